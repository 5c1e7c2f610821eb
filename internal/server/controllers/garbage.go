package controllers

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

const (
	foreground = metav1.FinalizerDeleteDependents
	orphan     = metav1.FinalizerOrphanDependents

	eventsPrefix = "/core/events"
)

// collector is the garbage collector. It looks at an object on the same occasions as the real one
// does, because the end state depends on them: an object that is given an owner whose foreground
// deletion has begun is not deleted for that alone.
type collector struct {
	*Manager
	client client
	// waiting holds the objects whose foreground deletion has begun, until they are gone.
	waiting sets.Set[types.UID]
	// gone holds the owners that were seen to go while they had dependents. Their kind may have gone with them.
	gone sets.Set[types.UID]
}

func newCollector(m *Manager) *collector {
	return &collector{m, m.clientFor("generic-garbage-collector"), sets.New[types.UID](), sets.New[types.UID]()}
}

func (c *collector) observe(before, after *object) {
	if before != nil {
		c.releaseOwners(before, after)
	}
	if after == nil {
		c.waiting.Delete(before.UID)
		for _, dependent := range c.index.dependentsOf(before.UID) {
			c.gone.Insert(before.UID)
			c.check(dependent)
		}
		return
	}
	for _, ref := range after.OwnerReferences {
		owner := c.index.byUID[ref.UID]
		matches := owner != nil && owner.Name == ref.Name && (owner.Namespace == "" || owner.Namespace == after.Namespace)
		if !matches && !before.names(ref.UID) {
			c.check(after)
		}
	}
	switch {
	case after.waitsOn(orphan) && !before.waitsOn(orphan):
		c.tasks.add("orphan", after, func() write { return c.orphanDependents(after) })
	case after.waitsOn(foreground) && !before.waitsOn(foreground):
		c.waiting.Insert(after.UID)
		for _, dependent := range c.index.dependentsOf(after.UID) {
			c.check(dependent)
		}
		c.check(after)
	}
}

// releaseOwners looks again at the owners that an object no longer holds up.
func (c *collector) releaseOwners(before, after *object) {
	for _, ref := range before.OwnerReferences {
		if after == nil && c.waiting.Has(ref.UID) || after != nil && blocks(before, ref.UID) && !blocks(after, ref.UID) {
			c.check(c.index.byUID[ref.UID])
		}
		if len(c.index.dependents[ref.UID]) == 0 {
			c.gone.Delete(ref.UID)
		}
	}
}

func blocks(dependent *object, owner types.UID) bool {
	return slices.ContainsFunc(dependent.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.UID == owner && ptr.Deref(ref.BlockOwnerDeletion, false)
	})
}

func (c *collector) check(o *object) {
	if o == nil || o.prefix == eventsPrefix { // the real collector does not watch Events
		return
	}
	c.tasks.add("collect", o, func() write {
		switch now := c.index.latest(o); {
		case now == nil:
			return nil
		case c.waiting.Has(now.UID):
			return c.finishForeground(now)
		case now.deleting(), len(now.OwnerReferences) == 0:
			return nil
		default:
			around := c.relativesOf(now)
			return func(ctx context.Context) error { return c.collect(ctx, now, around) }
		}
	})
}

func (c *collector) finishForeground(owner *object) write {
	blocked := false
	for _, dependent := range c.index.dependentsOf(owner.UID) {
		if blocks(dependent, owner.UID) && dependent.prefix != eventsPrefix {
			blocked = true
			if !c.waiting.Has(dependent.UID) {
				c.check(dependent)
			}
		}
	}
	if blocked {
		return nil
	}
	return func(ctx context.Context) error { return c.client.removeFinalizer(ctx, owner, foreground) }
}

// relatives is what the index knew of an object's owners and dependents when its round began.
type relatives struct {
	owners                        map[types.UID]*object
	gone                          sets.Set[types.UID]
	hasDependents, dependentWaits bool
}

func (c *collector) relativesOf(o *object) relatives {
	r := relatives{owners: map[types.UID]*object{}, gone: sets.New[types.UID]()}
	for _, ref := range o.OwnerReferences {
		r.owners[ref.UID] = c.index.byUID[ref.UID]
		if c.gone.Has(ref.UID) {
			r.gone.Insert(ref.UID)
		}
	}
	for _, dependent := range c.index.dependents[o.UID] {
		r.hasDependents, r.dependentWaits = true, r.dependentWaits || c.waiting.Has(dependent.UID)
	}
	return r
}

// collect deletes an object whose owners are all gone or waiting for it. If some remain, it only drops the others.
func (c *collector) collect(ctx context.Context, o *object, around relatives) error {
	var remaining []metav1.OwnerReference
	awaited := false
	for _, ref := range o.OwnerReferences {
		owner, err := c.findOwner(ctx, o, ref, around)
		switch {
		case errors.Is(err, errOwnerOutOfReach):
			return nil
		case err != nil:
			return err
		case owner.waitsOn(foreground):
			awaited = true
		case owner != nil:
			remaining = append(remaining, ref)
		}
	}
	policy := metav1.DeletePropagationBackground
	switch {
	case len(remaining) == len(o.OwnerReferences):
		return nil
	case len(remaining) > 0:
		return c.client.patch(ctx, o, metadataPatch{OwnerReferences: &remaining})
	case awaited && around.hasDependents:
		policy = metav1.DeletePropagationForeground
		if around.dependentWaits {
			if err := c.unblockOwners(ctx, o); err != nil { // the owners may form a cycle
				return err
			}
		}
	case slices.Contains(o.Finalizers, orphan):
		policy = metav1.DeletePropagationOrphan
	case slices.Contains(o.Finalizers, foreground):
		policy = metav1.DeletePropagationForeground
	}
	unchanged := &metav1.Preconditions{ResourceVersion: &o.ResourceVersion} // or else it may have a new owner
	return c.client.delete(ctx, o, metav1.DeleteOptions{PropagationPolicy: &policy, Preconditions: unchanged})
}

var errOwnerOutOfReach = errors.New("a cluster-scoped object cannot have an owner in a namespace")

// findOwner returns nil if the owner does not exist. For a kind that is not served it cannot tell, and fails.
func (c *collector) findOwner(ctx context.Context, dependent *object, ref metav1.OwnerReference, around relatives) (*object, error) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	mapping, err := c.server.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil && around.gone.Has(ref.UID) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	namespace := ""
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = dependent.Namespace
		if namespace == "" {
			return nil, errOwnerOutOfReach
		}
	}
	// The real collector's workers run side by side, so an object sees its owners as they were before this round.
	if known := around.owners[ref.UID]; known != nil && known.Name == ref.Name && known.Namespace == namespace &&
		known.prefix == crdserver.KeyPrefix(mapping.Resource.GroupResource()) {
		return known, nil
	}
	owner, err := c.client.Resource(mapping.Resource).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && owner.GetUID() != ref.UID {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &object{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: owner.GetDeletionTimestamp(), Finalizers: owner.GetFinalizers()}}, nil
}

func (c *collector) unblockOwners(ctx context.Context, o *object) error {
	refs := slices.Clone(o.OwnerReferences)
	for i := range refs {
		if refs[i].BlockOwnerDeletion != nil {
			refs[i].BlockOwnerDeletion = new(false)
		}
	}
	return c.client.patch(ctx, o, metadataPatch{OwnerReferences: &refs})
}

func (c *collector) orphanDependents(owner *object) write {
	dependents := c.index.dependentsOf(owner.UID)
	return func(ctx context.Context) error {
		for _, dependent := range dependents {
			if dependent = c.index.latest(dependent); dependent == nil {
				continue
			}
			refs := slices.DeleteFunc(dependent.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID })
			if err := c.client.patch(ctx, dependent, metadataPatch{OwnerReferences: &refs}); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
		return c.client.removeFinalizer(ctx, c.index.latest(owner), orphan)
	}
}
