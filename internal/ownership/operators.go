package ownership

import (
	"fmt"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// KubebuilderManager is the name of every operator that kubebuilder has generated and nobody
// has renamed. An entry of this name may be any of them, so it proves nothing.
const KubebuilderManager = "manager"

// UserAnnotation tells apart the operators that are named [KubebuilderManager]. It holds the user that
// the guarded client of such an operator runs as, and counts on an object that has no controller.
const UserAnnotation = "fieldwarden.io/owner-user"

// managerMark completes the owner annotation's mark with the user, and reports whether both are the claimant's.
func (o *Object) managerMark(mark plan.Owner, claim Claim) (owner plan.Owner, ours bool) {
	user := o.metadata("annotations", UserAnnotation)
	if mark.Name != KubebuilderManager || controllerOf(o.Content) != nil {
		return mark, mark.Name == claim.Manager
	}
	if user != "" {
		mark.Unit = user
		mark.Evidence += fmt.Sprintf(" and runs as %q", user)
	}
	return mark, mark.Name == claim.Manager && user == claim.User
}

var finalizers = fieldpath.NewSet(tree.Path("metadata", "finalizers"))

// OnlyFinalizers reports whether a set holds no field but finalizers.
func OnlyFinalizers(fields *fieldpath.Set) bool {
	return fields.RecursiveDifference(finalizers).Empty()
}

// SameController reports whether two objects have the same controller, by its uid.
func SameController(a, b tree.Map) bool {
	uid := tree.Field[string](controllerOf(a), "uid")
	return uid != "" && uid == tree.Field[string](controllerOf(b), "uid")
}
