package projection

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fieldwarden/fieldwarden/projection/owners"
)

// viewDomain marks the labels, annotations and finalizers of a backing object that are
// its view's. They stay real labels and finalizers, so that the backing server does
// the selecting and holds a deletion, and the projection needs no memory.
const viewDomain = "view.fieldwarden.io"

// backingKey turns "team" into "view.fieldwarden.io/team", and "a.b/team" into "a.b.view.fieldwarden.io/team".
func backingKey(key string) string {
	if prefix, name, ok := strings.Cut(key, "/"); ok {
		return prefix + "." + viewDomain + "/" + name
	}
	return viewDomain + "/" + key
}

// viewKey undoes backingKey. It returns false for a key of the backing object's own.
func viewKey(key string) (string, bool) {
	domain, name, ok := strings.Cut(key, "/")
	if !ok || domain == viewDomain {
		return name, ok
	}
	if prefix, ok := strings.CutSuffix(domain, "."+viewDomain); ok {
		return prefix + "/" + name, true
	}
	return "", false
}

func isViewKey(key string) bool {
	_, ok := viewKey(key)
	return ok
}

func isOwnAnnotation(key string) bool { return key == owners.Annotation || key == stateAnnotation }

func metadataOf(object *unstructured.Unstructured) map[string]any {
	metadata, _ := object.Object["metadata"].(map[string]any)
	return metadata
}

// liftMetadata copies the view's labels, annotations and finalizers out of the backing object's metadata.
func liftMetadata(backing, view map[string]any) {
	for _, name := range []string{"labels", "annotations"} {
		all, _ := backing[name].(map[string]any)
		lifted := map[string]any{}
		for key, value := range all {
			if key, ok := viewKey(key); ok {
				lifted[key] = value
			}
		}
		if len(lifted) > 0 {
			view[name] = lifted
		}
	}
	all, _ := backing["finalizers"].([]any)
	var lifted []any
	for _, finalizer := range all {
		name, _ := finalizer.(string)
		if name, ok := viewKey(name); ok {
			lifted = append(lifted, name)
		}
	}
	if len(lifted) > 0 {
		view["finalizers"] = lifted
	}
	// Upstream takes an update of a dying object with no finalizers and no grace period
	// for its end, and does not store it. One that the backing object still holds must be.
	if backing["deletionTimestamp"] != nil && len(all) > len(lifted) && view["deletionGracePeriodSeconds"] == int64(0) {
		view["deletionGracePeriodSeconds"] = int64(1)
	}
}

// lowerMetadata gives backing the labels, annotations and finalizers of view, beside its own.
func lowerMetadata(view *metav1.ObjectMeta, backing *unstructured.Unstructured) {
	backing.SetLabels(lowerMap(view.Labels, backing.GetLabels()))
	backing.SetAnnotations(lowerMap(view.Annotations, backing.GetAnnotations()))
	lowerFinalizers(view.Finalizers, backing)
}

func lowerMap(view, backing map[string]string) map[string]string {
	merged := map[string]string{}
	for key, value := range backing {
		if !isViewKey(key) {
			merged[key] = value
		}
	}
	for key, value := range view {
		merged[backingKey(key)] = value
	}
	if len(merged) == 0 {
		return nil
	}
	return merged
}

// lowerFinalizers fills the places that the view's had, so that the order of the list stays.
func lowerFinalizers(view []string, backing *unstructured.Unstructured) {
	var merged []string
	for _, name := range backing.GetFinalizers() {
		switch {
		case !isViewKey(name):
			merged = append(merged, name)
		case len(view) > 0:
			merged, view = append(merged, backingKey(view[0])), view[1:]
		}
	}
	for _, name := range view {
		merged = append(merged, backingKey(name))
	}
	backing.SetFinalizers(merged)
}

// maxKeyPrefix is what is left of a key's prefix once viewDomain is added.
const maxKeyPrefix = validation.DNS1123SubdomainMaxLength - len("."+viewDomain)

func fitsBacking(key string) bool { return strings.IndexByte(key, '/') <= maxKeyPrefix }

func validateMetadata(view *metav1.ObjectMeta) field.ErrorList {
	var problems field.ErrorList
	check := func(name string, keys []string) {
		for _, key := range keys {
			path := field.NewPath("metadata", name).Key(key)
			if !fitsBacking(key) {
				problems = append(problems, field.TooLong(path, key, maxKeyPrefix))
			}
			if name == "annotations" && isOwnAnnotation(key) {
				problems = append(problems, field.Forbidden(path, "this annotation is the projection's own"))
			}
		}
	}
	check("labels", slices.Sorted(maps.Keys(view.Labels)))
	check("annotations", slices.Sorted(maps.Keys(view.Annotations)))
	check("finalizers", view.Finalizers)
	return problems
}
