package lab

import (
	"cmp"
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// The requests in this file do not use the test's context, so that a cleanup, or a
// handler that outlasts the test's body, can make them too.

// Resource returns the admin's client for an object's kind and namespace.
func (l *Lab) Resource(of *Object) dynamic.ResourceInterface {
	l.Helper()
	found := l.lookUp(of)
	resource := l.Dynamic.Resource(of.GroupVersionKind().GroupVersion().WithResource(found.Name))
	if found.Namespaced {
		return resource.Namespace(cmp.Or(of.GetNamespace(), l.Namespace))
	}
	return resource
}

// lookUp guesses at a kind that discovery does not list, such as one whose CRD is
// still to come. The server then answers the request itself, usually with NotFound.
func (l *Lab) lookUp(of *Object) metav1.APIResource {
	l.Helper()
	kind := of.GroupVersionKind()
	cached, _ := l.resources.Load(kind)
	if resource, ok := cached.(metav1.APIResource); ok {
		return resource
	}
	list, err := l.Discovery.ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if err == nil {
		for _, resource := range list.APIResources {
			if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
				l.resources.Store(kind, resource)
				return resource
			}
		}
	}
	l.report(ignoreNotFound(err))
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return metav1.APIResource{Name: plural.Resource, Namespaced: true}
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Get returns the live object with the same kind and name, or nil if there is none.
func (l *Lab) Get(of *Object) *Object {
	l.Helper()
	live, err := l.Resource(of).Get(context.Background(), of.GetName(), metav1.GetOptions{})
	l.report(ignoreNotFound(err))
	return live
}

// Create creates an object as a manager, and returns the result.
func (l *Lab) Create(manager string, object *Object) *Object {
	l.Helper()
	live, err := l.Resource(object).Create(context.Background(), object, metav1.CreateOptions{FieldManager: manager})
	l.report(err)
	return live
}

// Apply makes a forced server-side apply as a manager, and returns the result.
func (l *Lab) Apply(manager string, object *Object, subresource ...string) *Object {
	l.Helper()
	live, err := l.TryApply(object, metav1.ApplyOptions{FieldManager: manager, Force: true}, subresource...)
	l.report(err)
	return live
}

// TryApply makes a server-side apply that may fail.
func (l *Lab) TryApply(object *Object, options metav1.ApplyOptions, subresource ...string) (*Object, error) {
	l.Helper()
	return l.Resource(object).Apply(context.Background(), object.GetName(), object, options, subresource...)
}

// Update replaces an object as a manager, and returns the result.
func (l *Lab) Update(manager string, object *Object, subresource ...string) *Object {
	l.Helper()
	live, err := l.Resource(object).Update(context.Background(), object, metav1.UpdateOptions{FieldManager: manager}, subresource...)
	l.report(err)
	return live
}

// Patch sends a merge patch, written in YAML, as a manager, and returns the result.
func (l *Lab) Patch(manager string, of *Object, patch string, subresource ...string) *Object {
	l.Helper()
	return l.PatchAs(manager, of, types.MergePatchType, patch, subresource...)
}

// PatchAs is Patch for any type of patch.
func (l *Lab) PatchAs(manager string, of *Object, as types.PatchType, patch string, subresource ...string) *Object {
	l.Helper()
	body, err := toJSON(l.Expand(patch))
	if err != nil {
		l.report(err)
		return nil
	}
	options := metav1.PatchOptions{FieldManager: manager}
	live, err := l.Resource(of).Patch(context.Background(), of.GetName(), as, body, options, subresource...)
	l.report(err)
	return live
}

// Delete deletes an object if it exists. It does not wait for finalizers.
func (l *Lab) Delete(of *Object) {
	l.Helper()
	l.report(ignoreNotFound(l.Resource(of).Delete(context.Background(), of.GetName(), metav1.DeleteOptions{})))
}
