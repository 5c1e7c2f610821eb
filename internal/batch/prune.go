package batch

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// planPrune returns a decided task for each member that is not among the manifests,
// selected or not. It stops the parent if it cannot tell which those are.
func (s *setRun) planPrune(tasks, unselected []*Task) (leaving []*Task) {
	if !s.usable() {
		return nil
	}
	labelled, unserved, err := s.findLabelled(s.recorded, tasks)
	if err != nil {
		s.fail(s.parent, fmt.Errorf("finding the members of the set: %w", err))
		s.blockIfStopped()
		return nil
	}
	manifests := slices.Concat(tasks, unselected)
	isWanted := s.wanted(manifests)
	// Of those that stay, only the deployed must: the others have a copy of the label.
	var staying, deployed []plan.Ref
	for _, t := range labelled {
		switch {
		case isWanted(t):
			staying = append(staying, t.Ref)
		case s.selectsSeen(t):
			leaving = append(leaving, t)
		default:
			staying = append(staying, t.Ref)
			if t.deployed() {
				deployed = append(deployed, t.Ref)
			}
		}
	}
	s.observe(leaving)
	for _, t := range leaving {
		t.Goal = planner.Remove{Rules: s.Rules, Member: true}
	}
	others := slices.Concat(deployed, s.refsOfManifests(tasks, unselected))
	if s.Prune {
		others = append(others, s.Set.Parent)
	}
	s.planRemovals(leaving, tasks, others)
	if len(staying)+len(unserved) > 0 || slices.ContainsFunc(leaving, (*Task).remainsMember) {
		s.around.keep(s.Set.Parent)
		s.reconsider(slices.Concat(tasks, leaving))
	}
	s.stopAtUnread(leaving)
	remaining := s.Set.ScopeOf(slices.Concat(staying, refsOf(filter(leaving, (*Task).remainsMember)))...).Union(s.needed)
	for _, kind := range unserved.UnsortedList() {
		s.warnings = append(s.warnings, fmt.Sprintf("the members of the kind %s are not pruned, because its CRD serves no version", kind))
		remaining.Kinds.Insert(kind)
		remaining.Namespaces = s.recorded.Namespaces
	}
	s.emptied = s.recorded.Without(remaining)
	for _, t := range filter(leaving, func(t *Task) bool { return t.Notes.CopiedLabel }) {
		s.copies.Insert(t.Seen.Version().UID)
	}
	return filter(leaving, func(t *Task) bool { return !t.undecided() && !t.Notes.CopiedLabel })
}

// deployed reports whether an object's label of a set is no copy.
func (t *Task) deployed() bool {
	metadata, err := t.Seen.Object(t.Key.Resource)
	if err != nil {
		return true
	}
	_, deployed := metadata.SetMembership()
	return deployed
}

func (r *run) selectsSeen(t *Task) bool {
	if r.Selector == nil {
		return true
	}
	metadata, err := t.Seen.Object(t.Key.Resource)
	return err != nil || r.selects(metadata.Content)
}

// wanted returns a test for whether a live object is one of the manifests, in
// whatever API version, and even if that manifest is faulty.
func (s *setRun) wanted(manifests []*Task) func(*Task) bool {
	ids := sets.New[objectID]()
	for _, t := range manifests {
		id := t.id()
		// Its kind's scope may be unknown, and only one of these can exist.
		ids.Insert(objectID{id.kind, cmp.Or(id.namespace, s.Set.Parent.Namespace), id.name}, objectID{id.kind, "", id.name})
	}
	// Two API groups may serve one object, as they do an Event.
	uids := sync.OnceValue(func() sets.Set[string] {
		uids := sets.New[string]()
		for _, t := range manifests {
			uids.Insert(t.Seen.Version().UID)
		}
		return uids.Delete("")
	})
	return func(t *Task) bool { return ids.Has(t.id()) || uids().Has(t.Seen.Version().UID) }
}

// refsOfManifests names the objects of a run's manifests. One that is not selected has not
// been resolved, so it is named both with the run's namespace and with none.
func (r *run) refsOfManifests(tasks, unselected []*Task) []plan.Ref {
	refs := refsOf(slices.Concat(tasks, unselected))
	for _, ref := range refsOf(unselected) {
		if ref.Namespace == "" {
			ref.Namespace = r.Namespace
			refs = append(refs, ref)
		}
	}
	return refs
}

// stopAtUnread fails each delete of an object that is among the manifests which were not read.
func (s *setRun) stopAtUnread(leaving []*Task) {
	deleting := filter(leaving, (*Task).destroys)
	if s.Unread == nil || len(deleting) == 0 {
		return
	}
	folders := map[objectID]plan.Source{}
	for _, t := range newTasks(s.Unread()) {
		for _, ref := range s.refsOfManifests(nil, []*Task{t}) {
			folders[idOf(ref)] = t.Source
		}
		folders[objectID{t.id().kind, "", t.Ref.Name}] = t.Source // Its kind may have no namespaces.
	}
	for _, t := range deleting {
		if source, held := folders[t.id()]; held {
			t.fail(planner.Invalid(fmt.Sprintf("it would be pruned, but it is in %s: add -R to read subfolders", source)))
			t.Step.Failure.Remedies = []plan.Remedy{{Flag: "recursive"}}
		}
	}
}

// remainsMember reports whether a member that was up for deletion stays in the set.
func (t *Task) remainsMember() bool {
	return t.Step.Action == plan.Keep && !t.Notes.LeftSet || t.Stopped()
}
