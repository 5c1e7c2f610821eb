package projection

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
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

// keyPrefix comes before a view's keys on the backing object. The empty one puts them under viewDomain.
type keyPrefix string

// backingKey with no prefix turns "team" into "view.fieldwarden.io/team", and "a.b/team" into "a.b.view.fieldwarden.io/team".
func (p keyPrefix) backingKey(key string) string {
	if p != "" {
		return string(p) + key
	}
	if domain, name, ok := strings.Cut(key, "/"); ok {
		return domain + "." + viewDomain + "/" + name
	}
	return viewDomain + "/" + key
}

// viewKey undoes backingKey. It returns false for a key of the backing object's own, and for one that no view could have.
func (p keyPrefix) viewKey(key string) (string, bool) {
	if p != "" {
		key, ok := strings.CutPrefix(key, string(p))
		return key, ok && len(keyFaults(key)) == 0 && !isOwnAnnotation(key)
	}
	domain, name, ok := strings.Cut(key, "/")
	if !ok || domain == viewDomain {
		return name, ok
	}
	if domain, ok := strings.CutSuffix(domain, "."+viewDomain); ok {
		return domain + "/" + name, !isOwnAnnotation(domain + "/" + name)
	}
	return "", false
}

func (p keyPrefix) isViewKey(key string) bool {
	_, ok := p.viewKey(key)
	return ok
}

// keyFaults ignores case, as a server does for an annotation.
func keyFaults(key string) []string { return content.IsLabelKey(strings.ToLower(key)) }

// maxKeyDomain is what is left of a key's domain once viewDomain is added.
const maxKeyDomain = validation.DNS1123SubdomainMaxLength - len("."+viewDomain)

// misfit says why the backing object cannot have a valid key of a view, or returns "".
func (p keyPrefix) misfit(key string) string {
	if p == "" {
		if strings.IndexByte(key, '/') > maxKeyDomain {
			return fmt.Sprintf("the part before the slash may have at most %d characters", maxKeyDomain)
		}
		return ""
	}
	if faults := keyFaults(p.backingKey(key)); len(faults) > 0 {
		return fmt.Sprintf("it is stored as %q, which is not valid: %s", p.backingKey(key), faults[0])
	}
	return ""
}

func isOwnAnnotation(key string) bool { return key == owners.Annotation || key == stateAnnotation }

func metadataOf(object *unstructured.Unstructured) map[string]any {
	metadata, _ := object.Object["metadata"].(map[string]any)
	return metadata
}

// lift copies the view's labels and annotations out of the backing object's metadata.
func (p keyPrefix) lift(backing, view map[string]any) {
	for _, name := range []string{"labels", "annotations"} {
		all, _ := backing[name].(map[string]any)
		lifted := map[string]any{}
		for key, value := range all {
			if key, ok := p.viewKey(key); ok {
				lifted[key] = value
			}
		}
		if len(lifted) > 0 {
			view[name] = lifted
		}
	}
}

// lower gives backing the labels and annotations of view, beside its own.
func (p keyPrefix) lower(view *metav1.ObjectMeta, backing *unstructured.Unstructured) {
	backing.SetLabels(p.lowerMap(view.Labels, backing.GetLabels()))
	backing.SetAnnotations(p.lowerMap(view.Annotations, backing.GetAnnotations()))
}

func (p keyPrefix) lowerMap(view, backing map[string]string) map[string]string {
	merged := map[string]string{}
	for key, value := range backing {
		if !p.isViewKey(key) {
			merged[key] = value
		}
	}
	for key, value := range view {
		merged[p.backingKey(key)] = value
	}
	if len(merged) == 0 {
		return nil
	}
	return merged
}

func (p keyPrefix) validate(view *metav1.ObjectMeta) field.ErrorList {
	var problems field.ErrorList
	check := func(name string, prefix keyPrefix, keys []string) {
		for _, key := range keys {
			path := field.NewPath("metadata", name).Key(key)
			if fault := prefix.misfit(key); fault != "" {
				problems = append(problems, field.Invalid(path, field.OmitValueType{}, fault))
			}
			if isOwnAnnotation(key) {
				problems = append(problems, field.Forbidden(path, "this key is reserved for the projector"))
			}
		}
	}
	check("labels", p, slices.Sorted(maps.Keys(view.Labels)))
	check("annotations", p, slices.Sorted(maps.Keys(view.Annotations)))
	check("finalizers", finalizerPrefix, view.Finalizers)
	return problems
}
