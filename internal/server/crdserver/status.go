package crdserver

import (
	"maps"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/controller/finalizer"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// upstreamHandler is what is exported of upstream's handler, whose type is not.
type upstreamHandler interface {
	http.Handler
	finalizer.CRClientGetter
}

// withStatusOwningMetadata gives status the field manager of Kubernetes 1.34, before its first request.
func withStatusOwningMetadata(handler upstreamHandler, crd *apiextensionsv1.CustomResourceDefinition) http.Handler {
	replace := sync.OnceValue(func() error { return replaceStatusFieldManagers(handler, crd) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, _ := request.RequestInfoFrom(r.Context()); info.Subresource == "status" {
			if err := replace(); err != nil {
				WriteError(w, r, apierrors.NewInternalError(err))
				return
			}
		}
		handler.ServeHTTP(w, r)
	})
}

func replaceStatusFieldManagers(handler upstreamHandler, crd *apiextensionsv1.CustomResourceDefinition) error {
	// This call makes the handler build its scopes.
	if _, err := handler.GetCustomResourceListerCollectionDeleter(crd); err != nil {
		return err
	}
	models, ignored := map[string]*spec.Schema{}, map[fieldpath.APIVersion]*fieldpath.Set{}
	for _, v := range crd.Spec.Versions {
		document, err := builder.BuildOpenAPIV3(crd, v.Name, builder.Options{})
		if err != nil {
			return err
		}
		maps.Copy(models, document.Components.Schemas)
		ignored[fieldpath.APIVersion(crd.Spec.Group+"/"+v.Name)] = fieldpath.NewSet(fieldpath.MakePathOrDie("spec"))
	}
	converter, err := managedfields.NewTypeConverter(models, crd.Spec.PreserveUnknownFields)
	if err != nil {
		return err
	}
	for _, scope := range statusScopes(handler) {
		scope.FieldManager, err = managedfields.NewDefaultCRDFieldManager(converter, scope.Convertor, scope.Defaulter, scope.Creater,
			scope.Kind, scope.HubGroupVersion, "status", fieldpath.NewExcludeFilterSetMap(ignored))
		if err != nil {
			return err
		}
	}
	return nil
}

// statusScopes reaches into the handler, which has no option for this. If a later release
// renames the fields it finds nothing, and status behaves as it does in that release.
func statusScopes(handler upstreamHandler) map[string]*handlers.RequestScope {
	storage := privateField[atomic.Value](reflect.ValueOf(handler), "customStorage")
	if storage == nil {
		return nil
	}
	byCRD := reflect.ValueOf(storage.Load())
	if byCRD.Kind() != reflect.Map {
		return nil
	}
	for _, served := range byCRD.Seq2() {
		if scopes := privateField[map[string]*handlers.RequestScope](served, "statusRequestScopes"); scopes != nil {
			return *scopes
		}
	}
	return nil
}

// privateField returns nil unless owner points to a struct with a field of that name and type.
func privateField[T any](owner reflect.Value, name string) *T {
	if owner.Kind() != reflect.Pointer || owner.Elem().Kind() != reflect.Struct {
		return nil
	}
	field := owner.Elem().FieldByName(name)
	if !field.IsValid() || field.Type() != reflect.TypeFor[T]() {
		return nil
	}
	return (*T)(field.Addr().UnsafePointer())
}
