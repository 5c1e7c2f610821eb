package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// releasedWithin is how long a deleted object may take to go, as a Service does while its load balancer is removed.
const releasedWithin = 2 * time.Minute

// putBackWithin is how long putting a member back may delay the end of a run.
const putBackWithin = 15 * time.Second

// postponeContested finds the tasks that are rejected only because another object of the run
// holds a unique value, such as a host or a node port, and makes them wait until it lets go.
// A member that is leaving the set goes first only with consent to recreate: until its
// successor is stored, neither exists. A restore needs none to take back what its run created.
func (r *run) postponeContested(tasks, leaving []*Task) {
	rejected := filter(tasks, func(t *Task) bool {
		return t.denied() || t.Step.Action == plan.Fail && t.Goal != nil && apierr.AlreadyAllocated.In(t.Step.Failure.Message)
	})
	if len(rejected) == 0 {
		return
	}
	releasing := filter(slices.Concat(tasks, leaving), func(t *Task) bool { return t.Seen != nil && t.Step.Action.Writes() })
	r.each(rejected, func(t *Task) { t.holders = r.holdersOf(t, releasing) })
	for _, t := range rejected {
		deletes := filter(t.holders, (*Task).deletes)
		switch {
		case t.holders == nil:
		case deletes != nil && !t.policy.Recreate && t.saved() == nil:
			t.Step.Failure.Remedies, t.holders = []plan.Remedy{{Flag: "recreate"}}, nil
			t.Step.Failure.Hints = append(t.Step.Failure.Hints,
				deletes[0].Ref.String()+" uses a value that it needs, and is pruned only afterwards; --recreate deletes that object first")
		default:
			for _, old := range deletes {
				old.Step.Reasons = append(old.Step.Reasons, plan.Reason{
					Rule: "recreate", Message: "is deleted first, because it uses a value that " + t.Ref.String() + " needs",
				})
			}
			t.postponeRejected(slices.MaxFunc(t.holders, func(a, b *Task) int { return int(a.stage() - b.stage()) }))
		}
	}
}

func (t *Task) deletes() bool { return t.Step.Action == plan.Delete }

// holdersOf returns the tasks that give up a value which a rejected task wants. It returns
// none unless a dry run shows that the task would be accepted with other values, and
// there is a sign that the value is taken, rather than banned.
func (r *run) holdersOf(t *Task, releasing []*Task) (holders []*Task) {
	contested, complaint := fieldpath.NewSet(), t.Step.Failure.Message
	for _, other := range filter(releasing, func(other *Task) bool { return other.id().kind == t.id().kind }) {
		live, err := other.Seen.Object(other.Key.Resource)
		if err != nil {
			continue
		}
		held := fieldpath.NewSet(kinds.Contested(t.Manifest, live.Content, complaint)...)
		if after := other.Step.After; after != nil {
			held = held.Difference(fieldpath.NewSet(kinds.Contested(t.Manifest, after.Object, complaint)...))
		}
		if !held.Empty() {
			contested, holders = contested.Union(held), append(holders, other)
		}
	}
	if holders == nil {
		return nil
	}
	var places []fieldpath.Path
	contested.Iterate(func(place fieldpath.Path) { places = append(places, place.Copy()) })
	probe := uncontested(t.Goal, places)
	if probe == nil || commit.Check(r.ctx, r.api, commit.Target{Key: t.Key, Goal: probe}, t.Seen).Stopped() {
		return nil
	}
	// A ban denies the holder too, which could then not even be put back.
	saysTaken := apierr.Taken.In(complaint) || apierr.AlreadyAllocated.In(complaint)
	cannotReturn := func(old *Task) bool { return old.deletes() && r.checkReturn(r.ctx, old).Step.Action != plan.Create }
	if !saysTaken && slices.ContainsFunc(holders, cannotReturn) {
		return nil
	}
	return holders
}

// uncontested returns a goal with other values in some places, or nil if it sets no values.
func uncontested(goal planner.Goal, places []fieldpath.Path) planner.Goal {
	switch goal := goal.(type) {
	case planner.Apply:
		goal.Manifest = kinds.Uncontested(goal.Manifest, places)
		return goal
	case planner.Restore:
		goal.Before = &ownership.Object{Content: kinds.Uncontested(goal.Before.Content, places), Entries: goal.Before.Entries}
		return goal
	}
	return nil
}

// checkReturn decides on creating an object that the run deletes once more, as it was.
func (r *run) checkReturn(ctx context.Context, old *Task) commit.Checked {
	before, err := old.Seen.Object(old.Key.Resource)
	if err != nil {
		failed := planner.Failed(err)
		return commit.Checked{Result: commit.Result{Step: failed.Step, Cause: failed.Cause}}
	}
	goal := planner.Restore{Before: before, Action: plan.Delete, Manager: r.Rules.Base.Manager, HasStatus: old.Key.Resource.HasStatus}
	return commit.Check(ctx, r.api, commit.Target{Key: old.Key, Goal: goal}, nil)
}

// putBackHolders creates the members again that went first for successors of which none
// was stored. It does so even after an interrupt, so as not to leave the value with nobody.
func (r *run) putBackHolders(tasks []*Task) {
	successors := map[*Task][]*Task{}
	for _, t := range tasks {
		for _, old := range filter(t.holders, func(old *Task) bool { return old.deletes() && old.Step.Outcome == plan.Written }) {
			successors[old] = append(successors[old], t)
		}
	}
	for old, waiting := range successors {
		if !r.troubled() || slices.ContainsFunc(waiting, func(t *Task) bool { return t.Step.Outcome == plan.Written }) {
			continue
		}
		news := "was deleted to free the value, and has been put back"
		if err := r.putBack(old); err != nil {
			news = fmt.Sprintf("was deleted to free the value and is saved in %s, but putting it back failed: %v", old.Step.SavedTo, err)
		}
		r.warnings = append(r.warnings, old.Ref.String()+" "+news)
	}
}

func (r *run) putBack(old *Task) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), putBackWithin)
	defer cancel()
	result := commit.Write(ctx, r.api, r.checkReturn(ctx, old), nil)
	if result.Step.Refusal != nil {
		return errors.New("it " + result.Step.Refusal.Message)
	}
	return result.Cause
}

// removeHolders deletes the members that are in the way of some tasks, unless something has
// gone wrong, as no prune does then. Each is saved first, as an object that is recreated is.
func (r *run) removeHolders(tasks []*Task) {
	var holders []*Task
	for _, t := range tasks {
		holders = append(holders, filter(t.holders, func(old *Task) bool {
			return old.deletes() && old.Step.Outcome == plan.NotWritten && !slices.Contains(holders, old)
		})...)
	}
	if r.troubled() {
		return
	}
	r.each(holders, func(old *Task) {
		file, err := r.journal.SaveAlone(old.Key, old.Seen)
		if err != nil {
			r.fail(old, fmt.Errorf("saving the object before deleting it: %w", err))
			return
		}
		uid := old.Seen.Version().UID
		r.write(old, r.journal)
		old.Step.SavedTo = file
		if old.Step.Outcome != plan.Written {
			return
		}
		// If it stays, the check of its successor fails and says why.
		_ = wait.PollUntilContextTimeout(r.ctx, recheckInterval, releasedWithin, true, func(ctx context.Context) (bool, error) {
			current, err := r.api.Get(ctx, old.Key)
			return current.Version().UID != uid, err
		})
	})
	r.note(holders...)
}
