package commit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	// maxSends bounds the writes of one object. It is higher than maxDecisions
	// because a write that loses only to a change of status costs no dry run.
	maxSends = 100
	// grace is how long a write in flight may go on after the run has been
	// cancelled, so that we can tell whether it was stored.
	grace = 3 * time.Second
)

// A writer carries one step out.
type writer struct {
	Checked
	api     API
	journal Journal
	// ctx ends a little after the run's context.
	ctx context.Context
	// saved is the state that the journal holds, and expected what its write was to make of it.
	saved    cluster.Raw
	expected tree.Map
}

// Write carries a step out, with whatever has to follow its write. The journal may be
// nil, unless the step is a Recreate.
func Write(ctx context.Context, api API, checked Checked, journal Journal) Result {
	lingering, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, func() { cancel(context.Cause(ctx)) }) })
	defer stop()

	w := &writer{Checked: checked, api: api, journal: journal, ctx: lingering}
	if then := w.reach(ctx, maxDecisions); then != nil {
		w.followUp(then)
	}
	return w.Result
}

// reach sends the decision's write, and decides again while the object moves and ctx
// lasts. It returns what has to follow the write that was stored, if anything.
func (w *writer) reach(ctx context.Context, mostDecisions int) (then *planner.FollowUp) {
	// unanswered is a step whose write may have been stored without our hearing,
	// or may yet be: an object that has not moved is no proof against that.
	var unanswered *plan.Step
	for sends, decisions := 1, 1; w.Step.Action.Writes(); sends++ {
		doubt, err := w.store()
		if err == nil {
			then = w.decision.Then
			break
		}
		if w.Step.Outcome == plan.Written {
			w.fail(err)
			break
		}
		if doubt && unanswered == nil {
			unanswered = new(w.Step)
		}
		current, readErr := w.api.Get(w.ctx, w.target.Key)
		if readErr != nil || current.Version() == w.Seen.Version() {
			w.fail(err)
			break
		}
		replay := w.answers
		if !w.holdsFor(current) {
			replay = nil
			decisions++
		}
		if sends == maxSends || decisions > mostDecisions {
			w.fail(fmt.Errorf("%w: %w", errMoved, err))
			break
		}
		w.Seen = current
		w.decide(ctx, w.api, replay)
		if ctx.Err() != nil || EndsRun(ctx, w.Cause) {
			break
		}
	}
	if unanswered != nil {
		w.resolveDoubt(*unanswered)
	}
	return then
}

// resolveDoubt says what became of a step whose write got no answer.
func (w *writer) resolveDoubt(unanswered plan.Step) {
	switch {
	case !w.Stopped() && (w.Step.Outcome == plan.Written || w.Step.Action == plan.Unchanged):
		unanswered.SavedTo = w.Step.SavedTo
		w.Step = unanswered
		w.Step.Outcome = plan.Written
	case w.Step.Outcome == plan.NotWritten:
		w.Step.Outcome = plan.Unknown
	}
}

// fail notes that a step which was fine to carry out went wrong.
func (w *writer) fail(err error) {
	w.Cause = w.scrubber(*cmp.Or(w.decision.Write, &planner.Write{}), nil).Error(err)
	w.Step.Failure = planner.Describe(w.Cause)
}

// store sends the write, on the condition that the object is as it was seen. It sets
// the step's Outcome once something has been stored.
func (w *writer) store() (doubt bool, err error) {
	live, err := w.live()
	if err != nil {
		return false, err
	}
	options := cluster.WriteOptions{If: cluster.Missing}
	if live != nil {
		options.If = cluster.VersionOf(live.Content)
		if err := w.save(live); err != nil {
			return false, err
		}
	}
	if w.Step.Action == plan.Recreate {
		return w.deleteForRecreate(options)
	}
	write := *w.decision.Write
	reply, err := w.send(w.ctx, w.api, live, write, options)
	if err != nil {
		return reply.Doubt, err
	}
	w.Step.Outcome = plan.Written
	if write.Verb == planner.VerbDelete {
		return false, nil
	}
	w.Stored = reply.Body
	erased := w.undoIfOwnersErased(live, write)
	if w.saved != nil {
		if err := w.journal.After(w.target.Key, w.Stored); err != nil {
			w.warn(err.Error())
		}
	}
	if erased != nil || w.decision.Verify == nil {
		return false, erased
	}
	answer, err := w.Stored.Object(w.target.Key.Resource)
	if err != nil {
		return false, err
	}
	return false, w.decision.Verify(answer)
}

// save puts the object that the write is about to replace into the journal.
func (w *writer) save(live *ownership.Object) error {
	// A state that is our own doing, by a write whose answer was lost, must not
	// take the place of the one from before the run.
	known := w.saved != nil && (w.holdsFor(w.saved) || w.expected != nil && planner.SameContent(live.Content, w.expected))
	if w.journal == nil || known {
		return nil
	}
	if err := w.journal.Before(w.target.Key, w.Step.Action, w.Seen, w.decision.Expected); err != nil {
		return err
	}
	w.saved, w.expected = w.Seen, w.decision.Expected
	return nil
}

// followUp reaches the goals that follow a write. It goes on for a moment after the run
// has been cancelled, so as to leave no object half done.
func (w *writer) followUp(then *planner.FollowUp) {
	var gone time.Time
	for then != nil {
		next, err := w.nextWriter(then)
		failure := then.Failure
		if err == nil {
			gone = cmp.Or(gone, time.Now())
			following := next.reach(w.ctx, maxSends)
			if w.Step.Action == plan.Recreate && w.Stored == nil && w.outwaitsOldSelf(next.Cause, gone) {
				continue
			}
			then = following
			err, w.Stored = next.Cause, next.Stored
			if w.Stored == nil {
				w.Stored = next.Seen
			}
			for _, warning := range next.warnings {
				w.warn(warning)
			}
		}
		if err != nil {
			if w.Step.Action == plan.Recreate {
				failure = "the old object was deleted and is saved in " + w.Step.SavedTo + ", but " + failure
			}
			w.fail(fmt.Errorf("%s: %w", failure, err))
			return
		}
	}
}

func (w *writer) nextWriter(then *planner.FollowUp) (next *writer, err error) {
	next = &writer{api: w.api, ctx: w.ctx}
	var stored *ownership.Object
	seen := w.Stored
	if seen != nil {
		stored, err = seen.Object(w.target.Key.Resource)
	} else {
		// The new object of a recreate is what the journal has yet to hear of.
		next.journal, next.saved = onlyAfter{w.journal}, w.saved
		seen, err = w.awaitGone()
	}
	if err != nil {
		return nil, err
	}
	next.Checked = Check(w.ctx, w.api, Target{w.target.Key, then.Goal(stored)}, seen)
	return next, nil
}
