package guarded

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/plan"
)

// identity is what a client has learned of who "we" are. An apply says that itself, by its manager
// and its manifest's controller. A delete says neither, and an update only repeats the controller
// that the live object has.
type identity struct {
	// parents holds the uids of the objects that we reconcile.
	parents *lru.Cache
	// readOutside holds the uids of the objects that were read outside a reconcile.
	readOutside *lru.Cache
	// reconciles holds the ids of the reconciles that have read their first object.
	reconciles *lru.Cache
	// managers holds the names under which we have created or applied.
	managers *lru.Cache
}

func newIdentity() identity {
	const concurrentReconciles = 1024
	return identity{lru.New(remembered), lru.New(remembered), lru.New(concurrentReconciles), lru.New(remembered)}
}

// noteRead takes the first object that a reconcile reads for a parent.
func (i identity) noteRead(ctx context.Context, obj client.Object) {
	switch id := controller.ReconcileIDFromContext(ctx); {
	case id == "":
		i.readOutside.Add(obj.GetUID(), nil)
	case !has(i.reconciles, id):
		i.reconciles.Add(id, nil)
		i.parents.Add(obj.GetUID(), nil)
	}
}

// isParent reports whether we reconcile an object. Where no controller runs the reconciler, as in a
// test, nothing tells the first read from the rest. A controller's reconcile does not count such
// reads, because webhooks and watch handlers make them too.
func (i identity) isParent(ctx context.Context, uid types.UID) bool {
	return has(i.parents, uid) || controller.ReconcileIDFromContext(ctx) == "" && has(i.readOutside, uid)
}

// noteOwned learns from an object that we have created or applied.
func (i identity) noteOwned(manager string, obj metav1.Object) {
	i.managers.Add(manager, nil)
	if parent := metav1.GetControllerOfNoCopy(obj); parent != nil {
		i.parents.Add(parent.UID, nil)
	}
}

// managersOf returns the names on an object under which we have written.
func (i identity) managersOf(live *ownership.Object) (names []string) {
	for _, entry := range live.Entries {
		names = append(names, entry.Manager)
	}
	for _, mark := range live.Marks() {
		if mark.Type == plan.ManagerOwner {
			names = append(names, mark.Name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !has(i.managers, name) })
}

func has(table *lru.Cache, key lru.Key) bool {
	_, found := table.Get(key)
	return found
}

// isOurController reports whether the controller of a live object is one of our parents.
func (c *guardedClient) isOurController(ctx context.Context, w plainWrite, current client.Object, live *ownership.Object) bool {
	actual, given := metav1.GetControllerOfNoCopy(current), metav1.GetControllerOfNoCopy(w.argument)
	if actual == nil || given != nil && given.UID != actual.UID {
		return false
	}
	var writers []string
	for _, mark := range live.Marks() {
		if mark.Type == plan.ControllerOwner {
			writers = mark.Managers
		}
	}
	// To read a StatefulSet is no claim on the Pods that the control plane makes for it.
	if slices.ContainsFunc(writers, func(name string) bool { return ownership.Entry{Manager: name}.Kind() == plan.Controller }) {
		return false
	}
	if c.identity.isParent(ctx, actual.UID) {
		return true
	}
	// The parent may have been read through another client. Then an update has to name it, this
	// program has to know its kind, and the reference has to have been written under this program's own name.
	return given != nil && !w.deletes && c.Scheme().Recognizes(schema.FromAPIVersionAndKind(actual.APIVersion, actual.Kind)) &&
		c.programName != ownership.KubebuilderManager && slices.Contains(writers, c.programName)
}
