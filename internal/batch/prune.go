package batch

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// planPrune returns a decided task for each member that is not among the manifests,
// selected or not. It stops the parent if it cannot tell which those are.
func (s *setRun) planPrune(tasks, unselected []*Task) (leaving []*Task) {
	if !s.usable() {
		return nil
	}
	labelled, err := s.findLabelled(tasks)
	if err != nil {
		s.fail(s.parent, fmt.Errorf("finding the members of the set: %w", err))
		s.blockIfStopped()
		return nil
	}
	manifests := slices.Concat(tasks, unselected)
	isWanted := s.wanted(manifests)
	var staying []plan.Ref
	for _, t := range labelled {
		if !isWanted(t) && s.selectsSeen(t) {
			leaving = append(leaving, t)
		} else {
			staying = append(staying, t.Ref)
		}
	}
	s.observe(leaving)
	others := slices.Concat(staying, refsOf(manifests))
	if s.Prune {
		others = append(others, s.Set.Parent)
	}
	s.planRemovals(leaving, planner.Remove{Rules: s.Rules, Member: true, Staying: others})
	staying = append(staying, refsOf(filter(leaving, (*Task).remainsMember))...)
	if len(staying) > 0 {
		staying = append(staying, refsOf(s.spareHolders(leaving, s.Set.Parent))...)
	}
	s.emptied = s.recorded.Without(s.Set.ScopeOf(staying...).Union(s.needed))
	return filter(leaving, func(t *Task) bool { return !t.undecided() && !t.Notes.CopiedLabel })
}

func (r *run) selectsSeen(t *Task) bool {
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

// findLabelled returns a task, with only its metadata seen, for each object in
// the recorded scope that has the set's label.
func (s *setRun) findLabelled(manifests []*Task) ([]*Task, error) {
	kinds := s.recorded.Kinds.UnsortedList()
	found := make([][]*Task, len(kinds))
	var lists errgroup.Group
	lists.SetLimit(s.api.Concurrency())
	for i, kind := range kinds {
		lists.Go(func() (err error) {
			found[i], err = s.findLabelledOf(kind, manifests)
			return err
		})
	}
	err := lists.Wait()
	all := slices.Concat(found...)
	slices.SortFunc(all, func(a, b *Task) int {
		return cmp.Or(cmp.Compare(a.Ref.Kind, b.Ref.Kind), cmp.Compare(a.Ref.Namespace, b.Ref.Namespace), cmp.Compare(a.Ref.Name, b.Ref.Name))
	})
	return all, err
}

func (s *setRun) findLabelledOf(kind schema.GroupKind, manifests []*Task) (tasks []*Task, err error) {
	resource, err := s.resourceOfKind(kind, manifests)
	if cluster.IsUnknownKind(err) {
		return nil, nil // Its objects went with its CRD.
	} else if err != nil {
		return nil, err
	}
	namespaces := sets.List(s.recorded.Namespaces)
	var found []cluster.Raw
	oneByOne := resource.Namespaced && len(namespaces) == 1
	if !oneByOne {
		found, err = s.listMetadata(resource, s.Set.Selector(), "")
		oneByOne = resource.Namespaced && apierrors.IsForbidden(err)
	}
	for i := 0; oneByOne && i < len(namespaces) && (i == 0 || err == nil); i++ {
		var more []cluster.Raw
		more, err = s.listMetadata(resource, s.Set.Selector(), namespaces[i])
		found = append(found, more...)
	}
	for _, raw := range found {
		namespace, name := raw.Name()
		if namespace != "" && !s.recorded.Namespaces.Has(namespace) {
			continue // We never wrote there, so it is a copy.
		}
		key := cluster.Key{Resource: resource, Namespace: namespace, Name: name}
		tasks = append(tasks, &Task{Ref: key.Ref(), Target: commit.Target{Key: key}, Result: commit.Result{Seen: raw}})
	}
	return tasks, err
}

// resourceOfKind spares a request where a manifest has already found the kind.
func (r *run) resourceOfKind(kind schema.GroupKind, manifests []*Task) (cluster.Resource, error) {
	for _, t := range manifests {
		if t.Key.Resource.GroupKind() == kind && !t.unserved() && t.Step.Action != plan.Fail {
			return t.Key.Resource, nil
		}
	}
	return r.api.Preferred(r.ctx, kind)
}

// remainsMember reports whether a member that was up for deletion stays in the set.
func (t *Task) remainsMember() bool {
	return t.Manifest == nil && (t.Step.Action == plan.Keep && !t.Notes.LeftSet || t.Stopped())
}
