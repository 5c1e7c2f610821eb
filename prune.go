package fieldwarden

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/plan"
)

// planPrune adds a step for each member that has left the manifests. It reports
// false if it cannot tell which those are.
func (r *run) planPrune() bool {
	labelled, err := r.findLabelled()
	if err != nil {
		r.fail(r.parent, fmt.Errorf("finding the members of the set: %w", err))
		return false
	}
	var leaving []*item
	var staying []plan.Ref
	isWanted := r.wanted()
	for _, it := range labelled {
		if it.member = true; !isWanted(it) {
			if metadata, err := it.seen.Object(it.key.Resource); err != nil || r.selects(metadata.Content) {
				leaving = append(leaving, it)
				continue
			}
		}
		staying = append(staying, it.ref)
	}
	r.readLive(leaving)
	others := slices.Concat(staying, refsOf(r.items), refsOf(r.unselected))
	if r.options.Prune {
		others = append(others, r.set.Parent)
	}
	r.planRemovals(leaving, others)
	if len(staying) > 0 || slices.ContainsFunc(leaving, (*item).remainsMember) {
		spareHolders(leaving, r.set.Parent)
	}
	for _, it := range leaving {
		if it.Step.Action != "" && !it.stranger {
			r.items = append(r.items, it)
		}
		if it.remainsMember() {
			staying = append(staying, it.ref)
		}
	}
	r.emptied = r.recorded.Without(r.set.ScopeOf(staying...).Union(r.needed))
	return r.ctx.Err() == nil
}

func refsOf(items []*item) []plan.Ref {
	refs := make([]plan.Ref, len(items))
	for i, it := range items {
		refs[i] = it.ref
	}
	return refs
}

// wanted returns a test for whether a live object is one of the manifests, in
// whatever API version, and even if that manifest is faulty or not selected.
func (r *run) wanted() func(*item) bool {
	ids := sets.New[objectID]()
	for _, it := range slices.Concat(r.items, r.unselected) {
		id := it.id()
		// Its kind's scope may be unknown, and only one of these can exist.
		ids.Insert(objectID{id.kind, cmp.Or(id.namespace, r.set.Parent.Namespace), id.name}, objectID{id.kind, "", id.name})
	}
	// Two API groups may serve one object, as they do an Event.
	uids := sync.OnceValue(func() sets.Set[string] {
		uids := sets.New[string]()
		for _, it := range r.items {
			uids.Insert(it.seen.Version().UID)
		}
		return uids.Delete("")
	})
	return func(it *item) bool { return ids.Has(it.id()) || uids().Has(it.seen.Version().UID) }
}

// findLabelled returns an item, with only its metadata seen, for each object in
// the recorded scope that has the set's label.
func (r *run) findLabelled() ([]*item, error) {
	kinds := r.recorded.Kinds.UnsortedList()
	found, errs := make([][]*item, len(kinds)), make([]error, len(kinds))
	var lists sync.WaitGroup
	for i, kind := range kinds {
		lists.Go(func() { found[i], errs[i] = r.findLabelledOf(kind) })
	}
	lists.Wait()
	all := slices.Concat(found...)
	slices.SortFunc(all, func(a, b *item) int {
		return cmp.Or(cmp.Compare(a.ref.Kind, b.ref.Kind), cmp.Compare(a.ref.Namespace, b.ref.Namespace), cmp.Compare(a.ref.Name, b.ref.Name))
	})
	return all, cmp.Or(append(errs, nil)...)
}

func (r *run) findLabelledOf(kind schema.GroupKind) (items []*item, err error) {
	resource, err := r.resourceOfKind(kind)
	if cluster.IsUnknownKind(err) {
		return nil, nil // Its objects went with its CRD.
	} else if err != nil {
		return nil, err
	}
	namespaces := sets.List(r.recorded.Namespaces)
	var found []cluster.Raw
	oneByOne := resource.Namespaced && len(namespaces) == 1
	if !oneByOne {
		found, err = r.listMetadata(resource, r.set.Selector(), "")
		oneByOne = resource.Namespaced && apierrors.IsForbidden(err)
	}
	for i := 0; oneByOne && i < len(namespaces) && (i == 0 || err == nil); i++ {
		var more []cluster.Raw
		more, err = r.listMetadata(resource, r.set.Selector(), namespaces[i])
		found = append(found, more...)
	}
	for _, raw := range found {
		namespace, name := raw.Name()
		if namespace != "" && !r.recorded.Namespaces.Has(namespace) {
			continue // We never wrote there, so it is a copy.
		}
		key := cluster.Key{Resource: resource, Namespace: namespace, Name: name}
		items = append(items, &item{ref: key.Ref(), key: key, seen: raw})
	}
	return items, err
}

// resourceOfKind spares a request where a manifest has already found the kind.
func (r *run) resourceOfKind(kind schema.GroupKind) (cluster.Resource, error) {
	for _, it := range r.items {
		if it.key.Resource.GroupKind() == kind && !it.unserved {
			return it.key.Resource, nil
		}
	}
	return r.preferred(kind)
}

// membership tells a member of the set from an object that only has its label.
// A controller may have copied that, or a person along with all the rest. A
// lookalike is worth a word to the user, which a controller's copy is not.
func (r *run) membership(it *item, live *ownership.Object) (member, lookalike bool) {
	marks := live.Marks()
	has := func(sort plan.OwnerType) bool {
		return slices.ContainsFunc(marks, func(mark plan.Owner) bool { return mark.Type == sort })
	}
	if !has(plan.SetOwner) || marks[0].Name != r.set.ID() {
		return false, false
	}
	label := marks[0]
	// A bare Adopt is not enough here: it would make every copy a member.
	named := slices.Concat([]string{it.policy.Manager}, it.policy.AdoptFrom, it.policy.TakeOver)
	lookalike = has(plan.ManagerOwner) && !has(plan.ControllerOwner)
	return slices.ContainsFunc(named, label.Is) || len(live.Entries) == 0 && lookalike, lookalike
}

// remainsMember reports whether a member that was up for deletion stays in the set.
func (it *item) remainsMember() bool {
	return it.member && (it.Step.Action == plan.Keep && !it.lost || it.stopped())
}

// prune deletes the members that have left, if all else has succeeded.
func (r *run) prune() {
	if r.flawless() {
		r.removeStages()
	}
}

// flawless reports whether nothing at all has gone wrong so far.
func (r *run) flawless() bool {
	return r.ctx.Err() == nil && !slices.ContainsFunc(r.items, (*item).stopped) && (r.parent == nil || !r.parent.stopped())
}
