package owners

import (
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
)

const (
	// Annotation is the key, on the backing object, that holds the view's owners.
	Annotation = "fieldwarden.io/view-owners"
	// EditManager owns the fields of a view that were changed on its backing object.
	EditManager = "backing-edit"
)

// ErrDamaged is wrapped by what [Codec.Warn] hears of an annotation that cannot be read.
var ErrDamaged = errors.New("the stored field owners are damaged")

// Object is a Kubernetes object, typed or unstructured.
type Object interface {
	metav1.Object
	runtime.Object
}

// store records entries, and checksums of the values of view, in the [Annotation] of backing.
// The same owners and values always give the same annotation, so a no-op leaves backing as it was.
// If they do not fit beside the other annotations, backing is left alone.
func store(entries []entry, view, backing Object) error {
	annotations := maps.Clone(backing.GetAnnotations())
	previous := annotations[Annotation]
	delete(annotations, Annotation)
	if len(entries) > 0 {
		text, err := describe(view, entries, previous)
		if err != nil {
			return err
		}
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[Annotation] = text
		if err := validation.ValidateAnnotationsSize(annotations); err != nil {
			return tooLarge(view, err)
		}
	}
	setAnnotations(backing, annotations)
	return nil
}

// restore sets the managedFields of view from the [Annotation] of backing. It removes the
// annotation from view, in case the conversion copied it there. After an error, view has no owners.
func restore(view, backing Object, types managedfields.TypeConverter) error {
	text, found := annotationOf(backing)
	if _, copied := annotationOf(view); copied {
		annotations := maps.Clone(view.GetAnnotations())
		delete(annotations, Annotation)
		setAnnotations(view, annotations)
	}
	view.SetManagedFields(nil)
	if !found {
		return nil
	}
	stored, err := decode(text)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	parts, err := partsOf(view)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if err := stored.noteEdits(part, view, backing, types); err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
	}
	return setEntries(view, stored.entries)
}

// describe returns the annotation for view, which is previous if that says the same.
func describe(view Object, entries []entry, previous string) (string, error) {
	parts, err := partsOf(view)
	if err != nil {
		return "", err
	}
	r := record{entries: entries, sums: map[string]checksums{}}
	for _, part := range parts {
		if r.sums[part.name], err = part.checksums(entries); err != nil {
			return "", fmt.Errorf("storing the field owners of %q: %w", view.GetName(), err)
		}
	}
	text, err := r.encode(previous)
	if err != nil {
		return "", tooLarge(view, err)
	}
	return text, nil
}

func tooLarge(view Object, cause error) error {
	kind := view.GetObjectKind().GroupVersionKind()
	err := apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
		"the field owners of %s %q are too large to store, so nothing was written: %v", kind.Kind, view.GetName(), cause))
	err.ErrStatus.Details = &metav1.StatusDetails{Group: kind.Group, Kind: kind.Kind, Name: view.GetName()}
	return err
}

func annotationOf(object Object) (string, bool) {
	if u, ok := object.(*unstructured.Unstructured); ok {
		value, found, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", "annotations", Annotation)
		text, _ := value.(string)
		return text, found
	}
	text, found := object.GetAnnotations()[Annotation]
	return text, found
}

func setAnnotations(object Object, annotations map[string]string) {
	if len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
}

func setEntries(view Object, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	// An unstructured view takes the decoded fields as they are, which halves the cost of a list.
	if u, ok := view.(*unstructured.Unstructured); ok {
		if metadata, ok := u.Object["metadata"].(map[string]any); ok {
			list := make([]any, len(entries))
			for i, e := range entries {
				list[i] = e.unstructured()
			}
			metadata["managedFields"] = list
			return nil
		}
	}
	managed, err := toManagedFields(entries)
	view.SetManagedFields(managed)
	return err
}
