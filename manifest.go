package fieldwarden

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden/plan"
)

// A Manifest is an object that knows where it was read from, so that steps and
// errors can name the file and line. It is a [runtime.Object].
type Manifest struct {
	*unstructured.Unstructured
	Source plan.Source
}

// DeepCopyObject returns a copy that keeps the source.
func (m Manifest) DeepCopyObject() runtime.Object {
	return Manifest{Unstructured: m.DeepCopy(), Source: m.Source}
}

// Objects converts a slice of any one type of object to what a [Client] takes.
func Objects[T runtime.Object](objects []T) []runtime.Object {
	converted := make([]runtime.Object, len(objects))
	for i, object := range objects {
		converted[i] = object
	}
	return converted
}
