package guarded

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/plan"
)

// inFlight bounds the tables whose entries matter only while a reconcile runs.
const inFlight = 4096

// identity is what a client has learned of who "we" are. An apply says that itself, by its manager
// and its manifest's controller. A delete says neither, and an update usually only repeats the
// controller that the live object has.
type identity struct {
	// parents holds the uids of the objects for which we have created or applied a child.
	parents *lru.Cache
	// managers holds the names under which we have created or applied.
	managers *lru.Cache
	// handedOut holds the Controller field of each controller reference that Get has filled in.
	handedOut *lru.Cache
}

func newIdentity() identity {
	return identity{lru.New(remembered), lru.New(remembered), lru.New(inFlight)}
}

// noteOwned learns from an object that we have created or applied.
func (i identity) noteOwned(manager string, obj metav1.Object) {
	i.managers.Add(manager, nil)
	if parent := metav1.GetControllerOfNoCopy(obj); parent != nil {
		i.parents.Add(parent.UID, nil)
	}
}

// noteHandedOut skips an unstructured object, which has no Go value of its references.
func (i identity) noteHandedOut(obj client.Object) {
	if _, loose := obj.(runtime.Unstructured); loose {
		return
	}
	if reference := metav1.GetControllerOfNoCopy(obj); reference != nil {
		i.handedOut.Add(reference, reference.Controller)
	}
}

// setByCaller reports whether the caller has set an object's controller since Get filled it in, as
// the function given to CreateOrUpdate does. That names the controller as a manifest would.
//
// SetControllerReference overwrites the reference in place with equal values, so only its new
// pointer shows the call. A copy of the object has other addresses, and shows nothing.
func (i identity) setByCaller(reference *metav1.OwnerReference) bool {
	original, known := lookUp[*bool](i.handedOut, reference)
	return known && original != reference.Controller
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
// docs/operators-reference.md lists the same rules.
func (c *guardedClient) isOurController(ctx context.Context, w plainWrite, current client.Object, live *ownership.Object) (bool, error) {
	actual, given := metav1.GetControllerOfNoCopy(current), metav1.GetControllerOfNoCopy(w.argument)
	if actual == nil || given != nil && given.UID != actual.UID {
		return false, nil
	}
	var writers []string
	for _, mark := range live.Marks() {
		if mark.Type == plan.ControllerOwner {
			writers = mark.Managers
		}
	}
	parentKind := schema.FromAPIVersionAndKind(actual.APIVersion, actual.Kind)
	isOurName := func(name string) bool {
		// Other programs may have this one's name, so it counts only for a kind of parent that this one knows.
		return name != ownership.KubebuilderManager &&
			(name == w.manager || has(c.identity.managers, name) || name == c.programName && c.Scheme().Recognizes(parentKind))
	}
	switch {
	// To reconcile a StatefulSet is no claim on the Pods that the control plane makes for it.
	case slices.ContainsFunc(writers, func(name string) bool { return ownership.Entry{Manager: name}.Kind() == plan.Controller }):
		return false, nil
	case c.identity.setByCaller(given), has(c.identity.parents, actual.UID), slices.ContainsFunc(writers, isOurName):
		return true, nil
	}
	switch role, err := c.roleFor(ctx, parentKind, w.object.Namespace); {
	case err != nil:
		return false, err
	case role != roleSaysNothing:
		return role == roleOfItsOperator, nil
	}
	return slices.Contains(writers, ownership.KubebuilderManager) && c.subjects.include(ctx, parentKind.GroupKind(), actual.UID), nil
}
