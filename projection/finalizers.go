package projection

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// finalizerPrefix keeps a view's finalizers under viewDomain, whatever its labels are called.
const finalizerPrefix keyPrefix = ""

// lateFinalizers is how a terminating view differs from its backing object's finalizers. A delete with another
// propagation policy gives a view a new finalizer, and no update may add one to a terminating backing object.
type lateFinalizers struct {
	// Added is a finalizer of the view that the backing object lacks.
	Added string `json:"added,omitempty"`
	// Removed is one that the view has lost. The backing object keeps it, to be held for Added.
	Removed string `json:"removed,omitempty"`
}

func isCollectorFinalizer(name string) bool {
	return name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
}

// backingFinalizer shares the garbage collector's finalizers where the uid is shared. The collector
// takes the two objects for one, and may look for its finalizer on either.
func (b Backing) backingFinalizer(name string) string {
	if b.SameUID && isCollectorFinalizer(name) {
		return name
	}
	return finalizerPrefix.backingKey(name)
}

func (b Backing) viewFinalizer(name string) (string, bool) {
	if b.SameUID && isCollectorFinalizer(name) {
		return name, true
	}
	return finalizerPrefix.viewKey(name)
}

// liftFinalizers gives view the finalizers that are its own.
func (b Backing) liftFinalizers(backing, view *unstructured.Unstructured, late lateFinalizers) {
	terminating := metadataOf(backing)["deletionTimestamp"] != nil
	if !terminating {
		late = lateFinalizers{} // The object was restored from a copy.
	}
	var lifted []string
	heldByOthers := false
	for _, name := range backing.GetFinalizers() {
		name, ok := b.viewFinalizer(name)
		heldByOthers = heldByOthers || !ok
		if ok && name != late.Removed {
			lifted = append(lifted, name)
		}
	}
	if late.Added != "" {
		lifted = append(lifted, late.Added)
	}
	view.SetFinalizers(lifted)
	// Upstream takes an update of a terminating object with no finalizers and no grace period
	// for its end, and does not store it. One that the backing object still holds must be stored.
	if metadata := metadataOf(view); terminating && heldByOthers && metadata["deletionGracePeriodSeconds"] == int64(0) {
		metadata["deletionGracePeriodSeconds"] = int64(1)
	}
}

// lowerFinalizers gives backing the view's finalizers, beside its own, and returns what it could not store there.
func (b Backing) lowerFinalizers(view []string, backing *unstructured.Unstructured) (late lateFinalizers) {
	present := backing.GetFinalizers()
	var wanted []string
	for _, name := range view {
		lowered := b.backingFinalizer(name)
		if isCollectorFinalizer(name) && backing.GetDeletionTimestamp() != nil && !slices.Contains(present, lowered) {
			late.Added = name
		} else {
			wanted = append(wanted, lowered)
		}
	}
	// The new ones fill the places of the old, so that the order of the list stays.
	var merged []string
	needsHolder := late.Added != "" && len(wanted) == 0
	for _, name := range present {
		switch lifted, isViews := b.viewFinalizer(name); {
		case !isViews:
			merged = append(merged, name)
		case len(wanted) > 0:
			merged, wanted = append(merged, wanted[0]), wanted[1:]
		case needsHolder:
			merged, late.Removed, needsHolder = append(merged, name), lifted, false
		}
	}
	backing.SetFinalizers(slices.Concat(merged, wanted))
	return late
}
