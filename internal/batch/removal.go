package batch

import (
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// planRemovals decides on tasks that are up for deletion. Namespaces and CRDs come
// last, so that they are kept if they hold an object which has turned out to stay.
func (r *run) planRemovals(tasks []*Task, goal planner.Remove) {
	for _, definitions := range []bool{false, true} {
		now := filter(tasks, func(t *Task) bool { return !t.Stopped() && definitions == (t.kind().Stage == kinds.Definitions) })
		r.each(now, func(t *Task) {
			t.Goal = goal
			r.decide(t)
		})
		goal.Staying = slices.Concat(goal.Staying, refsOf(filter(tasks, (*Task).spared)))
	}
}

// spared reports whether an object that was up for deletion does not go.
func (t *Task) spared() bool { return t.Step.Action == plan.Keep || t.Stopped() }

// removeStages carries the deletes out, in the reverse order of writing. The
// namespace of the set's parent goes last, since the parent goes with it.
func (r *run) removeStages(leaving []*Task) {
	due := filter(leaving, func(t *Task) bool { return t.Step.Action == plan.Delete })
	if len(due) == 0 {
		return
	}
	const home = kinds.Definitions - 1
	stageOf := func(t *Task) kinds.Stage {
		if r.Set != nil && t.id() == (objectID{kind: kinds.Namespace, name: r.Set.Parent.Namespace}) {
			return home
		}
		return t.kind().Stage
	}
	r.begin(Deleting, len(due))
	for stage := kinds.Webhooks; stage >= home && !r.halted(); stage-- {
		now := filter(due, func(t *Task) bool { return stageOf(t) == stage })
		if stage <= kinds.Definitions {
			staying := refsOf(filter(leaving, (*Task).spared))
			if slices.ContainsFunc(leaving, (*Task).remainsMember) {
				staying = append(staying, r.Set.Parent)
			}
			r.spareHolders(now, staying...)
		}
		r.writeAll(now)
	}
}

// spareHolders keeps those namespaces and CRDs among some tasks that hold an
// object which has turned out to stay, and returns them.
func (r *run) spareHolders(tasks []*Task, staying ...plan.Ref) (kept []*Task) {
	for _, t := range tasks {
		goal, removes := t.Goal.(planner.Remove)
		if !removes || t.Step.Action != plan.Delete || t.kind().Stage != kinds.Definitions {
			continue
		}
		if holder, err := t.Seen.Object(t.Key.Resource); err == nil && planner.FirstHeld(holder, staying) != nil {
			goal.Staying = staying
			t.Goal = goal
			r.decide(t)
			kept = append(kept, t)
		}
	}
	return kept
}
