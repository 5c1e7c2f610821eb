package fakecluster

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// linkOwners completes each owner reference that has no uid and names a seed. SetControllerReference makes
// those from a fixture with no uid. The owner is about to get one, and would no longer own its dependents.
func linkOwners(seeds []seed) {
	for _, dependent := range seeds {
		for _, item := range tree.Field[[]any](dependent.Object, "metadata", "ownerReferences") {
			reference, ok := item.(tree.Map)
			if !ok || tree.Field[string](reference, "uid") != "" {
				continue
			}
			for _, owner := range seeds {
				if !owner.isNamedBy(reference, dependent.GetNamespace()) {
					continue
				}
				if owner.GetUID() == "" {
					owner.SetUID(uuid.NewUUID())
				}
				reference["uid"] = string(owner.GetUID())
			}
		}
	}
}

// isNamedBy allows for a fixture's reference that leaves out its apiVersion.
func (s seed) isNamedBy(reference tree.Map, namespace string) bool {
	apiVersion := tree.Field[string](reference, "apiVersion")
	named := schema.FromAPIVersionAndKind(apiVersion, tree.Field[string](reference, "kind"))
	return s.GetName() == tree.Field[string](reference, "name") && s.GetKind() == named.Kind &&
		(apiVersion == "" || s.GroupVersionKind().Group == named.Group) &&
		(s.GetNamespace() == "" || s.GetNamespace() == namespace)
}
