package batch

import (
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/ready"
	"github.com/fieldwarden/fieldwarden/plan"
)

// planRemovals decides on tasks that are up for deletion, beside others that have been
// checked. Each has a [planner.Remove] as its goal. Namespaces and CRDs come last, so
// that they are kept if they hold an object which has turned out to stay.
func (r *run) planRemovals(leaving, others []*Task, staying []plan.Ref) {
	undecided := filter(leaving, func(t *Task) bool { return !t.Stopped() })
	if len(undecided) > 0 {
		r.around.keep(staying...)
		r.around.expectWrites(others)
		going := filter(undecided, func(t *Task) bool { return mayGo(t, staying) })
		r.around.expectDeletes(append(going, filter(others, (*Task).destroys)...))
	}
	for _, definitions := range []bool{false, true} {
		now := filter(undecided, func(t *Task) bool { return definitions == (t.kind().Stage == kinds.Definitions) })
		r.each(now, func(t *Task) {
			goal, _ := t.Goal.(planner.Remove)
			goal.Staying, goal.Around = staying, r.around
			t.Goal = goal
			r.decide(t)
		})
		staying = slices.Concat(staying, refsOf(filter(leaving, (*Task).spared)))
	}
	r.gates = filter(leaving, func(t *Task) bool { return kinds.IsAdmission(t.id().kind) && t.Step.Action == plan.Delete })
	all := slices.Concat(others, leaving)
	r.postponeBlocked(all...)
	r.reconsider(all)
}

// mayGo reports whether nothing in an object itself keeps it from being deleted.
func mayGo(t *Task, staying []plan.Ref) bool {
	goal, _ := t.Goal.(planner.Remove)
	goal.Staying = staying
	live, err := t.Seen.Object(t.Key.Resource)
	return err == nil && !goal.Spares(live)
}

// spared reports whether an object that was up for deletion does not go. One that only
// has a copy of the set's label never was.
func (t *Task) spared() bool {
	return t.Step.Action == plan.Keep && !t.Notes.CopiedLabel || t.Stopped()
}

// A turn is a place in the order of deleting.
type turn int

// The turns. Between those of custom kinds and of the parent's namespace, the stages of
// writing go backwards.
const (
	admissionTurn        turn = iota // it could block the rest
	finalizedCustomTurn              // it needs its operator, and whatever that reads
	finalizedBuiltinTurn             // the same, but it may be what the turn before needs
	customTurn                       // it may need a conversion webhook, or an APIService
	stageTurns
	homeTurn = stageTurns + turn(kinds.Webhooks-kinds.Definitions) + 1 // the set's parent goes with it
)

func (r *run) turnOf(t *Task, finalized bool) turn {
	kind := t.id().kind
	custom := t.kind().Stage == kinds.Workloads && !scheme.Scheme.IsGroupRegistered(kind.Group)
	switch {
	case kinds.IsAdmission(kind):
		return admissionTurn
	case finalized && custom:
		return finalizedCustomTurn
	case finalized:
		return finalizedBuiltinTurn
	case custom:
		return customTurn
	case r.Set != nil && t.id() == objectID{kind: kinds.Namespace, name: r.Set.Parent.Namespace}:
		return homeTurn
	}
	return stageTurns + turn(kinds.Webhooks-t.kind().Stage)
}

// staleAfter is how long a wait may last before the dependents are listed again.
const staleAfter = 10 * time.Second

// removeStages carries the deletes out, turn by turn. It returns those that would take
// the caller's own rights away, which are for removeOwnRights when all else is done.
func (r *run) removeStages(leaving []*Task) (own []*Task) {
	isDue := func(t *Task) bool { return t.Step.Action == plan.Delete && t.checked != nil }
	if !slices.ContainsFunc(leaving, isDue) || r.halted() {
		return nil
	}
	if r.waited > staleAfter {
		r.around.forget()
		r.reconsider(leaving)
		r.note(leaving...)
	}
	due := filter(leaving, isDue)
	own = r.ownRights(due)
	turns, held := map[turn][]*Task{}, map[*Task][]*Task{}
	for _, t := range filter(leaving, func(t *Task) bool { return (isDue(t) || t.terminating()) && !slices.Contains(own, t) }) {
		held[t] = r.heldByFinalizers(t)
		at := r.turnOf(t, held[t] != nil)
		turns[at] = append(turns[at], t)
	}
	order, spared := slices.Sorted(maps.Keys(turns)), len(filter(leaving, (*Task).spared))
	r.begin(Deleting, len(due))
	for _, at := range order {
		r.writeAll(turns[at])
		// An object that has been adopted meanwhile keeps its namespace, its CRD and its owners.
		if now := len(filter(leaving, (*Task).spared)); now > spared {
			r.keepRecord(leaving)
			r.reconsider(leaving)
			r.note(leaving...)
			spared = len(filter(leaving, (*Task).spared))
		}
		if left := filter(due, isDue); len(left) > 0 && (at == finalizedCustomTurn || at == finalizedBuiltinTurn) {
			r.awaitFinalizers(turns[at], held)
			r.begin(Deleting, len(left))
		}
	}
	return own
}

// keepRecord says that the set's parent stays, if a member does.
func (r *run) keepRecord(leaving []*Task) {
	if r.Set != nil && slices.ContainsFunc(leaving, (*Task).remainsMember) {
		r.around.keep(r.Set.Parent)
	}
}

// terminating reports whether an object that is up for deletion was being deleted already.
func (t *Task) terminating() bool { return t.Step.Action == plan.Unchanged && t.Seen != nil }

// heldByFinalizers returns a task for the object and for each of its dependents, as far
// as they cannot go without an operator. A namespace holds its operators, so it cannot go first.
func (r *run) heldByFinalizers(t *Task) []*Task {
	if t.id().kind == kinds.Namespace {
		return nil
	}
	held := r.around.finalized(t)
	if t.id().kind != kinds.CRD && kinds.NeedsOperator(t.Notes.Finalizers) {
		held = append(held, &Task{Ref: t.Ref, Target: t.Target, Result: commit.Result{Seen: t.Seen}})
	}
	return held
}

// awaitFinalizers waits until the objects that some deletes take have gone. If one stays,
// nothing more is deleted: it may be what that object needs.
func (r *run) awaitFinalizers(tasks []*Task, held map[*Task][]*Task) {
	tasks = filter(tasks, func(t *Task) bool { return t.Step.Outcome == plan.Written || t.terminating() })
	var awaited []*Task
	for _, t := range tasks {
		awaited = append(awaited, held[t]...)
	}
	r.await(awaited, func(t *Task) ready.Target { return ready.Target{Key: t.Key, Gone: true, UID: t.Seen.Version().UID} })
	for _, t := range tasks {
		stuck := filter(held[t], (*Task).Stopped)
		if len(stuck) == 0 {
			continue
		}
		t.Step.Failure, t.Cause = stuck[0].Step.Failure, stuck[0].Cause
		if stuck[0].Ref != t.Ref {
			t.Step.Failure.Message = "its dependent " + stuck[0].Ref.String() + ": " + t.Step.Failure.Message
		}
		t.Step.Failure.Hints = append(t.Step.Failure.Hints, "the other objects were not deleted, because its finalizers may need them")
		r.blocked.Store(true)
	}
}

// finishRemovals waits for the deleted objects if that is asked for, and then gives up
// the caller's own rights.
func (r *run) finishRemovals(leaving, own []*Task) {
	r.awaitGone(filter(leaving, func(t *Task) bool { return !slices.Contains(own, t) }))
	if !r.troubled() {
		r.removeOwnRights(own)
	}
}
