package kinds

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// keptEverywhere is kept on every kind, custom resources included.
var keptEverywhere = paths(
	".metadata.finalizers", ".metadata.ownerReferences", ".metadata.generateName", ".status", ".spec.replicas",
)

// keptAnnotations are prefixes of annotation keys that are kept at any depth,
// so in a pod template too.
var keptAnnotations = []string{
	"kubectl.kubernetes.io/restartedAt", // removing it would restart the pods again
	ownership.HoldAnnotation,
	"pv.kubernetes.io/",
	"volume.kubernetes.io/",
	"volume.beta.kubernetes.io/",
}

// Keeps reports whether a take-over, revert or repair leaves a field of an
// object as it is, unless the manifest sets it.
func (k Kind) Keeps(field fieldpath.Path, content tree.Map) bool {
	return k.Allocates(field, content) || AnyCovers(keptEverywhere, field, content) || keptAnnotation(field) ||
		AnyCovers(k.filled, field, content) && k.filledIf(content) || k.replicas != nil && field.Equals(k.replicas)
}

// Under returns the row as it holds under a manifest: what that leaves no use
// for is no longer kept.
func (k Kind) Under(manifest tree.Map) Kind {
	if k.allocatedWith != nil && manifest["spec"] != nil && !tree.Has(manifest, k.allocatedWith) {
		k.allocated = nil
	}
	return k
}

// WithReplicas returns the row of a custom kind that keeps its replica count in
// a field of its own choosing.
func (k Kind) WithReplicas(field fieldpath.Path) Kind {
	k.replicas = field
	return k
}

// Derives reports whether a field's default depends on other fields.
func (k Kind) Derives(field fieldpath.Path, content tree.Map) bool {
	return AnyCovers(k.derived, field, content)
}

// Allocates reports whether the server or the control plane fills a field in.
func (k Kind) Allocates(field fieldpath.Path, content tree.Map) bool {
	return AnyCovers(k.allocated, field, content)
}

// AnyCovers reports whether one of some paths covers a field.
func AnyCovers(paths []ownership.Path, field fieldpath.Path, content tree.Map) bool {
	return slices.ContainsFunc(paths, func(path ownership.Path) bool { return path.Covers(field, content) })
}

func keptAnnotation(field fieldpath.Path) bool {
	n := len(field)
	if n < 2 || field[n-1].FieldName == nil || field[n-2].FieldName == nil || *field[n-2].FieldName != "annotations" {
		return false
	}
	return slices.ContainsFunc(keptAnnotations, func(prefix string) bool {
		return strings.HasPrefix(*field[n-1].FieldName, prefix)
	})
}

// Local returns the places in an exported manifest whose values are valid only
// for the very object that it was exported from.
func (k Kind) Local(content tree.Map) []fieldpath.Path {
	if tree.Field[string](content, "spec", "clusterIP") == "None" || tree.Field[bool](content, "spec", "manualSelector") {
		return nil // A headless Service and a Job with its own selector chose these values.
	}
	var found []fieldpath.Path
	for _, path := range k.local {
		found = append(found, path.Find(content)...)
	}
	return found
}

// Allocated returns the places in content that hold allocated values.
func (k Kind) Allocated(content tree.Map) []fieldpath.Path {
	var found []fieldpath.Path
	for _, path := range k.allocated {
		found = append(found, path.Find(content)...)
	}
	return found
}
