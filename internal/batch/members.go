package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// findLabelled returns a task, with only its metadata seen, for each object in a scope
// that has the set's label. It also returns the kinds in which it cannot look, because
// their CRDs serve no version at present.
func (s *setRun) findLabelled(scope applyset.Scope, manifests []*Task) (all []*Task, unserved sets.Set[schema.GroupKind], err error) {
	kinds := scope.Kinds.UnsortedList()
	found, hidden := make([][]*Task, len(kinds)), make([]bool, len(kinds))
	var lists errgroup.Group
	lists.SetLimit(s.api.Concurrency())
	for i, kind := range kinds {
		lists.Go(func() (err error) {
			found[i], err = s.findLabelledOf(kind, scope.Namespaces, manifests)
			if cluster.IsUnknownKind(err) {
				hidden[i], err = s.isDefined(kind) // If not, its objects went with its CRD.
			}
			return err
		})
	}
	err = lists.Wait()
	unserved = sets.New[schema.GroupKind]()
	for i, kind := range kinds {
		if hidden[i] {
			unserved.Insert(kind)
		}
	}
	all = slices.Concat(found...)
	slices.SortFunc(all, func(a, b *Task) int {
		return cmp.Or(cmp.Compare(a.Ref.Kind, b.Ref.Kind), cmp.Compare(a.Ref.Namespace, b.Ref.Namespace), cmp.Compare(a.Ref.Name, b.Ref.Name))
	})
	return all, unserved, err
}

func (s *setRun) findLabelledOf(kind schema.GroupKind, namespaces sets.Set[string], manifests []*Task) ([]*Task, error) {
	resource, err := s.resourceOfKind(kind, manifests)
	if err != nil {
		return nil, err
	}
	tasks, err := s.listLabelled(resource, namespaces)
	if !apierrors.IsNotFound(err) {
		return tasks, err
	}
	// The version has been removed since it was looked up.
	s.api.Forget(resource.GroupVersion())
	if resource, err = s.api.Cluster.Preferred(s.ctx, kind); err != nil {
		return nil, err
	}
	if tasks, err = s.listLabelled(resource, namespaces); apierrors.IsNotFound(err) {
		return nil, &cluster.UnknownKindError{Kind: resource.GroupVersionKind} // Discovery is behind.
	}
	return tasks, err
}

func (s *setRun) listLabelled(resource cluster.Resource, recorded sets.Set[string]) (tasks []*Task, err error) {
	namespaces := sets.List(recorded)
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
		if namespace != "" && !recorded.Has(namespace) {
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

// isDefined reports whether a kind that is not served still has a CRD, and so may have
// objects. For a user who may not read CRDs it has none.
func (r *run) isDefined(kind schema.GroupKind) (bool, error) {
	crds := cluster.Resource{GroupVersionKind: kinds.CRD.WithVersion("v1"), Plural: "customresourcedefinitions"}
	found, err := r.listMetadata(crds, "", "")
	for i := 0; i < len(found) && err == nil; i++ {
		_, name := found[i].Name()
		if _, group, _ := strings.Cut(name, "."); group != kind.Group {
			continue
		}
		var raw cluster.Raw
		raw, err = r.api.Get(r.ctx, cluster.Key{Resource: crds, Name: name})
		if crd, damaged := raw.Object(crds); damaged == nil && kinds.Defined(crd.Content) == kind {
			return tree.Field[string](crd.Content, "metadata", "deletionTimestamp") == "", nil
		}
	}
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	return false, err
}

// kindsOf returns the kinds of the resources that an older kubectl recorded.
func (r *run) kindsOf(resources []string) (sets.Set[schema.GroupKind], error) {
	found := sets.New[schema.GroupKind]()
	if len(resources) == 0 {
		return found, nil
	}
	catalog, err := r.api.Catalog(r.ctx)
	if err != nil {
		return nil, err
	}
	for _, served := range catalog.Kinds() {
		if slices.Contains(resources, served.Name()) {
			found.Insert(served.GroupKind())
		}
	}
	for version, cause := range catalog.Broken {
		if slices.ContainsFunc(resources, func(name string) bool { return schema.ParseGroupResource(name).Group == version.Group }) {
			return nil, fmt.Errorf("discovering %s: %w", version, cause)
		}
	}
	return found, nil
}

// occupied returns the part of a scope that still has members, although the run has dealt
// with all that it found there: another run may have added some since.
func (s *setRun) occupied(drop applyset.Scope, leaving []*Task) (applyset.Scope, error) {
	scope := s.recorded
	if parent, err := s.parent.Seen.Object(s.parent.Key.Resource); err == nil {
		scope = scope.Union(s.Set.Read(parent.Content).Scope)
	}
	if len(drop.Namespaces) == 0 {
		scope.Kinds = drop.Kinds
	}
	labelled, unserved, err := s.findLabelled(scope, nil)
	done := s.copies.Clone()
	for _, t := range leaving {
		if !t.remainsMember() {
			done.Insert(t.Seen.Version().UID)
		}
	}
	members := s.Set.ScopeOf(refsOf(filter(labelled, func(t *Task) bool { return !done.Has(t.Seen.Version().UID) }))...)
	members.Kinds = members.Kinds.Union(unserved)
	return members, err
}

// followVersions moves the deletes of a kind to another API version, if the run has just
// made its CRD stop serving the one that they were planned in.
func (r *run) followVersions(leaving, manifests []*Task) {
	for _, crd := range filter(manifests, func(t *Task) bool { return t.id().kind == kinds.CRD && t.Step.Outcome == plan.Written }) {
		kind := kinds.Defined(crd.Manifest)
		stranded := filter(leaving, func(t *Task) bool {
			_, served := resourceOf(crd.Manifest, t.Key.Resource.GroupVersionKind)
			return t.id().kind == kind && t.Step.Action == plan.Delete && t.Step.Outcome == plan.NotWritten && !served
		})
		if len(stranded) == 0 {
			continue
		}
		resource, served := firstServed(crd.Manifest, kind)
		if served {
			r.api.AwaitKind(r.ctx, resource.GroupVersionKind, nil)
		}
		r.each(stranded, func(t *Task) {
			err := fmt.Errorf("it cannot be deleted, because %s now serves no version", crd.Ref)
			if served {
				t.Key.Resource = resource
				t.Seen, err = r.api.Get(r.ctx, t.Key)
			}
			if err != nil {
				r.fail(t, err)
				return
			}
			r.decide(t)
		})
		r.note(stranded...)
	}
}

func firstServed(crd tree.Map, kind schema.GroupKind) (cluster.Resource, bool) {
	for _, item := range tree.Field[[]any](crd, "spec", "versions") {
		version, _ := item.(tree.Map)
		if resource, served := resourceOf(crd, kind.WithVersion(tree.Field[string](version, "name"))); served {
			return resource, true
		}
	}
	return cluster.Resource{}, false
}
