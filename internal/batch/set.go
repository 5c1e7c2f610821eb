package batch

import (
	"errors"
	"fmt"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A setRun is what a run knows of its ApplySet. The parent's scope is widened before the
// first member is written and narrowed after the last is deleted, so wherever a run
// stops, the scope holds every member. A run with no set has a nil setRun, on which
// planPrune, planRecord, widen and narrow do nothing.
type setRun struct {
	*run
	// parent is the step that the plan shows, which stands for both writes.
	parent *Task
	// newHome is the task that creates the parent's namespace, if there is one.
	newHome *Task
	// recorded is the scope that the run found, needed is that of its manifests,
	// and emptied is what is left with no member once it has pruned.
	recorded, needed, emptied applyset.Scope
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
	s := &setRun{run: r, parent: parent, needed: r.Set.ScopeOf(refsOf(members)...), recorded: r.Set.ScopeOf()}
	defer s.blockIfStopped()
	if home := index.namespace(parent.Ref.Namespace); home != nil && home.Step.Action == plan.Create {
		s.newHome = home
	}
	if index[parent.id()] != nil {
		r.fail(parent, planner.Invalid("it is among the manifests, so it cannot also record the set: give the set another name"))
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
		s.recorded = r.Set.Read(live.Content).Scope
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
	return planner.Record{Set: *s.Set, Add: s.needed, Drop: drop, Policy: s.Rules.Base, SkipDryRun: skipDryRun}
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
	s.parent.Goal = s.record(s.emptied, s.newHome != nil)
	s.decide(s.parent)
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

// narrow forgets the kinds and namespaces that have no members left.
func (s *setRun) narrow(leaving []*Task) {
	if !s.usable() || s.troubled() {
		return
	}
	defer s.blockIfStopped()
	// A member may have been spared only when its turn came.
	drop := s.emptied.Without(s.Set.ScopeOf(refsOf(filter(leaving, (*Task).remainsMember))...))
	if len(drop.Kinds)+len(drop.Namespaces) > 0 {
		s.writeRecord(drop)
	}
}

// writeRecord makes one of the two writes, and folds its result into the parent's step.
// The parent is in no backup: a restore records its members anew.
func (s *setRun) writeRecord(drop applyset.Scope) {
	t := s.decideRecord(drop)
	s.write(t, nil)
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
