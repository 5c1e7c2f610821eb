package fakecluster

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
	"github.com/fieldwarden/fieldwarden/internal/server/fakeserver"
)

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// kindFinder says how the server serves a kind, and has it serve those that only a Go type defines.
type kindFinder struct {
	server   *fakeserver.Server
	settings *settings
	// movedToDefault lists the seeds that named no namespace and needed one.
	movedToDefault []objectName
	withStatus     []schema.GroupVersionKind

	mu sync.Mutex
}

type objectName struct {
	kind schema.GroupKind
	name string
}

// scopeHint is what a call gives away about the scope of its kind.
type scopeHint int

const (
	noHint scopeHint = iota
	looksNamespaced
	looksClusterScoped
)

func hintOf(namespace string) scopeHint {
	if namespace == "" {
		return looksClusterScoped
	}
	return looksNamespaced
}

func kindOf(obj runtime.Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	if _, ok := obj.(*apiextensionsv1.CustomResourceDefinition); ok {
		return crdKind, nil
	}
	gvk, err := apiutil.GVKForObject(obj, scheme)
	if runtime.IsNotRegisteredError(err) {
		return gvk, notRegisteredError{err}
	}
	return gvk, err
}

type notRegisteredError struct{ error }

func (e notRegisteredError) Unwrap() error { return e.error }
func (notRegisteredError) Error() string {
	return "its Go type is not in the scheme: add it, and pass the scheme to WithScheme"
}

// declareAll serves the kinds of the seeds and of the scheme that nothing else defines.
func (k *kindFinder) declareAll(seeds []seed) error {
	if b := k.settings.builder; b != nil {
		for _, obj := range b.withStatus {
			gvk, err := kindOf(obj, k.settings.schemeOrDefault())
			if err != nil {
				return fmt.Errorf("WithStatusSubresource: %T: %w", obj, err)
			}
			k.withStatus = append(k.withStatus, gvk)
		}
	}
	hints := map[schema.GroupKind]scopeHint{}
	for _, one := range seeds {
		if kind := one.GroupVersionKind().GroupKind(); hints[kind] != looksNamespaced {
			hints[kind] = hintOf(one.GetNamespace())
		}
	}
	wanted := k.customTypes()
	for _, one := range seeds {
		wanted = append(wanted, one.GroupVersionKind())
	}
	for _, gvk := range wanted {
		k.find(gvk, hints[gvk.GroupKind()])
	}
	return nil
}

// customTypes returns the scheme's kinds of object, outside Kubernetes' own groups.
func (k *kindFinder) customTypes() []schema.GroupVersionKind {
	types := k.settings.schemeOrDefault().AllKnownTypes()
	all := slices.DeleteFunc(slices.Collect(maps.Keys(types)), func(gvk schema.GroupVersionKind) bool {
		return builtin.IsGroup(gvk.Group) || gvk.Version == runtime.APIVersionInternal ||
			!reflect.PointerTo(types[gvk]).Implements(reflect.TypeFor[metav1.Object]())
	})
	slices.SortFunc(all, func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) })
	return all
}

// find returns how a kind is served. A Go type does not say whether its kind is namespaced,
// so a made CRD follows the hints for as long as it has no objects.
func (k *kindFinder) find(gvk schema.GroupVersionKind, hint scopeHint) (fakeserver.Kind, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	kind, served := k.server.Find(gvk)
	switch {
	case served && !kind.Declared:
		return kind, true
	case !served && k.settings.builder == nil && !k.settings.schemeOrDefault().Recognizes(gvk):
		return kind, false
	case !served:
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		kind = fakeserver.Kind{GroupVersionKind: gvk, Plural: strings.ToLower(plural.Resource), Namespaced: true, HasStatus: k.hasStatus(gvk)}
		if b := k.settings.builder; b != nil {
			kind.Schema = mergeSchema(b.converters, gvk)
		}
	}
	wanted := kind
	if mapping := k.mapping(gvk); mapping != nil {
		wanted.Plural, wanted.Namespaced = mapping.Resource.Resource, mapping.Scope.Name() == meta.RESTScopeNameNamespace
	} else if hint != noHint && !k.server.HasObjects(kind) {
		wanted.Namespaced = hint == looksNamespaced
	}
	if !served || wanted.Namespaced != kind.Namespaced {
		k.server.Declare(wanted)
	}
	return k.server.Find(gvk)
}

func (k *kindFinder) mapping(gvk schema.GroupVersionKind) *meta.RESTMapping {
	if b := k.settings.builder; b != nil && b.mapper != nil {
		if mapping, err := b.mapper.RESTMapping(gvk.GroupKind(), gvk.Version); err == nil {
			return mapping
		}
	}
	return nil
}

func (k *kindFinder) hasStatus(gvk schema.GroupVersionKind) bool {
	if k.settings.builder != nil {
		return slices.Contains(k.withStatus, gvk)
	}
	_, has := k.settings.schemeOrDefault().AllKnownTypes()[gvk].FieldByName("Status")
	return has
}
