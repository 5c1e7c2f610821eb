package guarded

import (
	"encoding/json"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// contentOf returns a copy of an object as decoded JSON.
func contentOf(obj client.Object) (content tree.Map, err error) {
	encoded, err := json.Marshal(obj)
	if err == nil {
		err = utiljson.Unmarshal(encoded, &content)
	}
	if err != nil {
		return nil, fmt.Errorf("the object %q has no JSON form: %w", obj.GetName(), err)
	}
	return content, nil
}

func emptyLike(obj runtime.Object) client.Object {
	empty, _ := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
	return empty
}

func versionOf(obj client.Object) cluster.Version {
	return cluster.Version{UID: string(obj.GetUID()), ResourceVersion: obj.GetResourceVersion()}
}

// An argument is what an apply was called with: a client.Object, or a runtime.ApplyConfiguration.
type argument struct{ pointer any }

// fill replaces the argument with a stored object.
func (a argument) fill(call call, stored cluster.Raw) error {
	if loose, ok := a.pointer.(runtime.Unstructured); ok {
		decoded, err := stored.Unstructured(cluster.Resource{GroupVersionKind: call.object.GroupVersionKind()})
		if err == nil {
			loose.SetUnstructuredContent(decoded.Object)
		}
		return err
	}
	reflect.ValueOf(a.pointer).Elem().SetZero()
	if err := utiljson.Unmarshal(stored, a.pointer); err != nil {
		return fmt.Errorf("%s was applied, but the stored object does not fit %T: %w", call.object, a.pointer, err)
	}
	if typed, ok := a.pointer.(runtime.Object); ok {
		typed.GetObjectKind().SetGroupVersionKind(call.object.GroupVersionKind())
	}
	return nil
}

// fillFrom is fill for a decoded object, which the caller must not use again.
func (a argument) fillFrom(call call, stored client.Object) error {
	if reflect.TypeOf(a.pointer) == reflect.TypeOf(stored) {
		reflect.ValueOf(a.pointer).Elem().Set(reflect.ValueOf(stored).Elem())
		return nil
	}
	encoded, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return a.fill(call, encoded)
}
