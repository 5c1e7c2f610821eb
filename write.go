package fieldwarden

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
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

// halted reports whether the run may not write any more.
func (r *run) halted() bool {
	return r.ctx.Err() != nil || r.parent != nil && r.parent.stopped() ||
		!r.options.KeepGoing && slices.ContainsFunc(r.items, (*item).stopped)
}

// writeStages carries the steps out, stage after stage.
func (r *run) writeStages() {
	if r.halted() {
		return
	}
	due := r.where(func(it *item) bool {
		return !it.apart && it.Step.Outcome == plan.NotWritten && (it.Step.Action.Writes() || it.after != nil && !it.stopped())
	})
	r.begin(Writing, len(due))
	for stage := kinds.Definitions; stage <= kinds.Webhooks && !r.halted(); stage++ {
		items := filter(due, func(it *item) bool { return it.kind().Stage == stage })
		r.checkPostponed(filter(items, func(it *item) bool { return it.after != nil }))
		if r.halted() {
			return
		}
		r.carryOutAll(items)
	}
}

// carryOutAll makes the writes of one stage, until one goes wrong.
func (r *run) carryOutAll(items []*item) {
	var stop atomic.Bool
	r.each(items, func(it *item) {
		if stop.Load() {
			return
		}
		if r.carryOut(it); it.stopped() && !r.options.KeepGoing {
			stop.Store(true)
		}
		r.advance()
	})
}

// lingering returns a context that ends a little after the run's.
func (r *run) lingering() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(r.ctx))
	stop := context.AfterFunc(r.ctx, func() { time.AfterFunc(grace, func() { cancel(context.Cause(r.ctx)) }) })
	return ctx, func() { stop(); cancel(nil) }
}

// carryOut makes an item's write. If the object has moved, it decides again.
func (r *run) carryOut(it *item) {
	ctx, cancel := r.lingering()
	defer cancel()
	// unanswered is a step whose write may have been stored without our hearing,
	// or may yet be: an object that has not moved is no proof against that.
	var unanswered *plan.Step
	for sends, decisions := 1, 1; it.Step.Action.Writes(); sends++ {
		doubt, err := r.store(ctx, it)
		if err == nil || it.Step.Outcome != plan.NotWritten {
			r.failWrite(it, err)
			break
		}
		if doubt && unanswered == nil {
			unanswered = new(it.Step)
		}
		current, readErr := r.cluster.Get(ctx, it.key)
		if readErr != nil || current.Version() == it.seen.Version() {
			r.failWrite(it, err)
			break
		}
		onlyStatus := it.sameButStatus(current)
		if !onlyStatus {
			decisions++
		}
		if sends == maxSends || decisions > maxDecisions {
			r.failWrite(it, fmt.Errorf("%w: %w", errMoved, err))
			break
		}
		savedTo := it.Step.SavedTo
		it.seen = current
		r.decide(it, onlyStatus)
		if it.Step.SavedTo = savedTo; r.ctx.Err() != nil {
			break
		}
	}
	switch {
	case unanswered == nil:
	case !it.stopped() && (it.Step.Outcome == plan.Written || it.Step.Action == plan.Unchanged):
		it.Step = *unanswered
		it.Step.Outcome = plan.Written
	case it.Step.Outcome == plan.NotWritten:
		it.Step.Outcome = plan.Unknown
	}
	it.answers, it.Write = nil, nil
}

// failWrite notes that a step which was fine to carry out went wrong.
func (r *run) failWrite(it *item, err error) {
	if err == nil {
		return
	}
	r.abortOn(err)
	it.Cause = it.scrubber().Error(err)
	it.Step.Failure = planner.Describe(it.Cause)
}

// store sends an item's write, on the condition that the object is as it was
// seen. It sets the step's Outcome once something has been stored.
func (r *run) store(ctx context.Context, it *item) (doubt bool, err error) {
	var live *ownership.Object
	options := cluster.WriteOptions{If: cluster.Missing}
	if it.seen != nil {
		if live, err = it.seen.Object(it.key.Resource); err != nil {
			return false, err
		}
		options.If = cluster.VersionOf(live.Content)
	}
	if err := r.backUp(it); err != nil {
		return false, err
	}
	if it.Step.Action == plan.Recreate {
		return r.recreate(ctx, it, options)
	}
	reply, err := r.send(ctx, it, live, *it.Write, options)
	if err != nil {
		return reply.Doubt, err
	}
	it.Step.Outcome = plan.Written
	if it.Write.Verb == planner.Rewrite && it.judge == nil {
		if err := r.settle(ctx, it, reply.Body); err != nil {
			return false, fmt.Errorf("the change is stored, but tidying its owners failed; run again to finish: %w", err)
		}
	}
	return false, nil
}

// send makes one of the planner's writes, really or as a dry run.
func (r *run) send(ctx context.Context, it *item, live *ownership.Object, write planner.Write, options cluster.WriteOptions) (reply cluster.Reply, err error) {
	options.Manager = write.Manager
	switch write.Verb {
	case planner.Apply:
		reply, err = r.cluster.Apply(ctx, it.key, write.Content, write.Force, options)
	case planner.Rewrite:
		reply, err = r.cluster.Rewrite(ctx, it.key, live.Content, write.Content, write.Entries, options)
	case planner.Create:
		// This is a probe or a restore, whose warnings are not about a manifest.
		return r.cluster.Create(ctx, it.key, write.Content, options)
	case planner.Delete:
		reply, err = r.cluster.Delete(ctx, it.key, options)
	}
	if it.noteWarnings(reply); err == nil && !options.DryRun && write.Verb != planner.Delete {
		r.noteStored(it, reply.Body)
	}
	return reply, err
}

// settle finishes a rewrite, with a write that touches only managedFields.
func (r *run) settle(ctx context.Context, it *item, stored cluster.Raw) error {
	uid := stored.Version().UID
	var first *ownership.Object
	for sends := 1; stored != nil && stored.Version().UID == uid; sends++ {
		object, err := stored.Object(it.key.Resource)
		if err != nil {
			return err
		}
		first = cmp.Or(first, object)
		entries, needed := planner.Settle(object, *it.Write)
		if !needed || planner.Superseded(first, object, *it.Write) {
			return nil
		}
		options := cluster.WriteOptions{Manager: it.Write.Manager, If: stored.Version()}
		_, err = r.cluster.Rewrite(ctx, it.key, nil, nil, entries, options)
		if err == nil || !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) || sends == maxSends {
			return err
		}
		if stored, err = r.cluster.Get(ctx, it.key); err != nil {
			return err
		}
	}
	return nil
}
