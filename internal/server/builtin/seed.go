package builtin

import (
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/kinds"
)

// Stored returns the JSON of an object as the storage holds it, and the resource that it is stored under.
// The object gets its defaults and what a create would generate. It keeps its status and is not validated.
func (r Resource) Stored(text []byte) (schema.GroupResource, []byte, error) {
	kind := r.GroupVersionKind()
	if kind == crdKind {
		_, err := runtime.Decode(apiserver.Codecs.UniversalDeserializer(), text)
		return r.groupResource(), text, err
	}
	t, hub, rules := shared(), kinds.Hub(kind), kinds.For(kind.GroupKind())
	obj, err := runtime.Decode(t.codecs.UniversalDecoder(internalVersion(kind)), text)
	if err != nil {
		return schema.GroupResource{}, nil, err
	}
	if accessor := obj.(metav1.Object); rules.Generation != nil && accessor.GetGeneration() == 0 {
		accessor.SetGeneration(1)
	}
	if rules.PrepareCreate != nil {
		status := reflect.ValueOf(member(obj, "Status").Interface())
		rules.PrepareCreate(obj)
		member(obj, "Status").Set(status)
	}
	data, err := runtime.Encode(t.storageCodec(hub), obj)
	return t.byKind[hub].groupResource(), data, err
}
