package batch

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A setRun is what a run knows of its ApplySet. The parent's scope is widened before the
// first member is written and narrowed after the last is deleted, so wherever a run
// stops, the scope holds every member. A run with no set has a nil setRun, on which
// planPrune, planRecord, widen, confirm and narrow do nothing.
//
// Another run may add a member just as this one drops its kind. So each looks again after
// its write: this one for members, and the other at the parent. One of them sees the other.
type setRun struct {
	*run
	// parent is the step that the plan shows, which stands for both writes.
	parent *Task
	// newHome is the task that creates the parent's namespace, if there is one.
	newHome *Task
	// recorded is the scope that the run found, needed is that of its manifests,
	// and emptied is what is left with no member once it has pruned.
	recorded, needed, emptied applyset.Scope
	// inherited are the kinds that an older kubectl recorded in a form that we do not write.
	inherited applyset.Scope
	// copies are the uids of objects that have only a copy of the set's label.
	copies sets.Set[string]
}

func parentKey(parent plan.Ref) cluster.Key {
	plural := map[string]string{"Secret": "secrets", "ConfigMap": "configmaps"}[parent.Kind]
	resource := cluster.Resource{GroupVersionKind: parent.GroupVersionKind(), Plural: plural, Namespaced: true}
	return cluster.Key{Resource: resource, Namespace: parent.Namespace, Name: parent.Name}
}

// openSet reads the parent, and stops it unless the set is ours to work on.
func (r *run) openSet(tasks []*Task, index index) *setRun {
	if r.Set == nil || r.ctx.Err() != nil {
		return nil
	}
	members := filter(tasks, func(t *Task) bool { return t.policy.Set != "" && !t.policy.Share })
	parent := &Task{Ref: r.Set.Parent, Target: commit.Target{Key: parentKey(r.Set.Parent)}}
	s := &setRun{run: r, parent: parent, needed: r.Set.ScopeOf(refsOf(members)...), recorded: r.Set.ScopeOf(), copies: sets.New[string]()}
	defer s.blockIfStopped()
	if home := index.namespace(parent.Ref.Namespace); home != nil && home.Step.Action == plan.Create {
		s.newHome = home
	}
	if index[parent.id()] != nil {
		r.fail(parent, planner.Invalid("it is in the manifests, so it cannot also record the set: give the set another name"))
		return s
	}
	seen, err := r.api.Get(r.ctx, parent.Key)
	if err != nil {
		r.fail(parent, fmt.Errorf("reading the record of the set: %w", err))
		return s
	}
	parent.Seen = seen
	// Only the guard counts so far: what the parent should hold depends on the prune.
	if guarded := s.decideRecord(applyset.Scope{}); guarded.Stopped() {
		parent.Result = guarded.Result
	} else if live, err := seen.Object(parent.Key.Resource); err == nil {
		record := r.Set.Read(live.Content)
		if s.inherited.Kinds, err = r.kindsOf(record.Resources); err != nil {
			r.fail(parent, fmt.Errorf("reading the record of the set: %w", err))
		}
		s.recorded = record.Union(s.inherited)
	}
	return s
}

func (s *setRun) usable() bool { return s != nil && s.ctx.Err() == nil && !s.parent.Stopped() }

// blockIfStopped keeps members from being written that the parent would not record.
func (s *setRun) blockIfStopped() {
	if s.parent.Stopped() {
		s.blocked.Store(true)
	}
}

func (s *setRun) record(drop applyset.Scope, skipDryRun bool) planner.Record {
	return planner.Record{Set: *s.Set, Add: s.needed.Union(s.inherited.Without(drop)), Drop: drop, Policy: s.Rules.Base, SkipDryRun: skipDryRun}
}

// decideRecord returns a task for one write of the parent, decided without a request.
func (s *setRun) decideRecord(drop applyset.Scope) *Task {
	t := &Task{Ref: s.parent.Ref, Target: commit.Target{Key: s.parent.Key, Goal: s.record(drop, true)}}
	t.Seen = s.parent.Seen
	s.decide(t)
	return t
}

// planRecord decides the step that the plan shows for the parent.
func (s *setRun) planRecord() {
	if !s.usable() {
		return
	}
	// Creating the parent is the first write of a run, and so is its own check.
	s.parent.Goal = s.record(s.emptied, s.newHome != nil || s.parent.Seen == nil && !s.DryRun)
	s.decide(s.parent)
	s.postponeBlocked(s.parent)
	if s.newHome != nil && s.parent.Step.Action.Writes() {
		s.parent.Step.WaitsFor = &s.newHome.Ref
	}
	s.blockIfStopped()
}

// widen records where members are about to be written.
func (s *setRun) widen() {
	if !s.usable() {
		return
	}
	defer s.blockIfStopped()
	if s.newHome != nil {
		s.write(s.newHome, s.journal)
		if s.newHome.Stopped() {
			s.fail(s.parent, errors.New("the set cannot be recorded without "+s.newHome.Ref.String()))
			return
		}
	}
	s.writeRecord(applyset.Scope{})
}

// withParent returns some tasks and that of the parent, if there is one.
func (s *setRun) withParent(tasks []*Task) []*Task {
	if s == nil {
		return tasks
	}
	return append(slices.Clip(tasks), s.parent)
}

// confirm records the members that the run has added once more, if another run has
// dropped their kind or namespace meanwhile. It does so even after a failure.
func (s *setRun) confirm(tasks []*Task) {
	if !s.usable() || !slices.ContainsFunc(tasks, (*Task).joinedSet) {
		return
	}
	seen, err := s.api.Get(s.ctx, s.parent.Key)
	if err != nil {
		s.failLate(fmt.Errorf("reading the record of the set again: %w", err))
		return
	}
	s.parent.Seen = seen
	s.writeRecord(applyset.Scope{})
	s.blockIfStopped()
}

// joinedSet reports whether a task's write may have made its object a member.
func (t *Task) joinedSet() bool {
	if t.policy.Set == "" || t.Step.Outcome == plan.NotWritten {
		return false
	}
	live, err := t.Seen.Object(t.Key.Resource)
	return t.Step.Action == plan.Create || t.Step.Action == plan.Recreate || err != nil || live.SetLabel() != t.policy.Set
}

// failLate notes an error on the parent's step, which may have been written by then.
func (s *setRun) failLate(err error) {
	if s.abortOn(err) {
		return
	}
	if s.parent.Step.Outcome == plan.NotWritten {
		s.parent.Step.Action = plan.Fail
	}
	s.parent.Step.Failure, s.parent.Cause = planner.Describe(err), err
	s.blockIfStopped()
}

// narrow forgets the kinds and namespaces that have no members left. The tasks in own
// have yet to be deleted.
func (s *setRun) narrow(leaving, own []*Task) {
	if !s.usable() || s.troubled() || s.emptied.Empty() {
		return
	}
	defer s.blockIfStopped()
	leaving = filter(leaving, func(t *Task) bool { return !slices.Contains(own, t) })
	occupied, ok := s.lookAgain(s.emptied, leaving)
	if drop := s.emptied.Without(occupied); ok && !drop.Empty() {
		s.writeRecord(drop)
		s.recordLateMembers(drop, leaving)
	}
}

// planRemoval decides the step that deletes the parent.
func (s *setRun) planRemoval() {
	if !s.usable() {
		return
	}
	s.parent.Goal = planner.RemoveRecord{Set: *s.Set, Emptied: s.recorded, Policy: s.Rules.Base}
	s.decide(s.parent)
	s.postponeBlocked(s.parent)
	s.blockIfStopped()
}

// remove deletes the parent, unless it turns out to have members left. The caller's own
// rights count as gone: after them, it could not.
func (s *setRun) remove(leaving []*Task) {
	if !s.usable() || s.troubled() {
		return
	}
	defer s.blockIfStopped()
	occupied, ok := s.lookAgain(s.recorded, leaving)
	switch {
	case !ok:
	case len(occupied.Kinds) > 0:
		s.parent.Step = plan.Step{Action: plan.Keep, Outcome: plan.NotWritten, Reasons: []plan.Reason{{
			Rule: "set", Message: "it records the set, which still has members",
		}}}
	default:
		s.write(s.parent, nil)
		if s.parent.Step.Outcome == plan.Written {
			s.recordLateMembers(s.recorded, leaving)
		}
	}
}

// lookAgain is occupied, and stops the parent on an error.
func (s *setRun) lookAgain(drop applyset.Scope, leaving []*Task) (occupied applyset.Scope, ok bool) {
	occupied, err := s.occupied(drop, leaving)
	if err != nil {
		s.failLate(fmt.Errorf("finding the members of the set again: %w", err))
	}
	return occupied, err == nil
}

// recordLateMembers puts back what has been dropped, as far as it has gained members meanwhile.
func (s *setRun) recordLateMembers(dropped applyset.Scope, leaving []*Task) {
	if !s.usable() {
		return
	}
	occupied, ok := s.lookAgain(dropped, leaving)
	if ok && len(occupied.Kinds) > 0 && !dropped.Without(occupied).Equal(dropped) {
		s.needed, s.inherited = s.needed.Union(occupied), applyset.Scope{}
		if s.parent.Step.Action == plan.Delete {
			s.parent.Step, s.parent.Seen = plan.Step{Action: plan.Unchanged}, nil
		}
		s.writeRecord(applyset.Scope{})
	}
}

// writeRecord makes one of the two writes, and folds its result into the parent's step.
// A backup does not save the parent: a restore records its members anew.
func (s *setRun) writeRecord(drop applyset.Scope) {
	t := s.decideRecord(drop)
	s.write(t, nil)
	s.parent.warnings = append(s.parent.warnings, t.warnings...)
	step := &s.parent.Step
	if step.Action == plan.Unchanged || t.Step.Action == plan.Refuse {
		step.Action = t.Step.Action
	}
	if t.Step.Outcome != plan.NotWritten && step.Outcome != plan.Written {
		step.Outcome = t.Step.Outcome
	}
	step.Refusal, step.Failure, step.WaitsFor, s.parent.Cause = t.Step.Refusal, t.Step.Failure, nil, t.Cause
	if t.Stored != nil {
		s.parent.Seen = t.Stored
	}
}
