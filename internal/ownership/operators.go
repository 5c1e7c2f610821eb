package ownership

import (
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// KubebuilderManager is the name of every operator that kubebuilder has generated and nobody
// has renamed. An entry of this name may be any of them, so it proves nothing.
const KubebuilderManager = "manager"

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
