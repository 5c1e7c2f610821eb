package crdserver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Upstream's handler has no option for the field manager of status. But it passes each
// request's scope to admission, and the scope's field manager is exported. So a probe, which
// is a dry-run patch of a made-up object, fetches the scope before the first real request.

// probe is the context value of that request.
type probe struct {
	object *unstructured.Unstructured
	scope  *handlers.RequestScope
}

type probeKey struct{}

// probeStorage finds the probe's object, which is not stored.
type probeStorage struct{ storage.Interface }

func (s probeStorage) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	p, ok := ctx.Value(probeKey{}).(*probe)
	if !ok {
		return s.Interface.Get(ctx, key, options, out)
	}
	p.object.DeepCopyInto(out.(*unstructured.Unstructured))
	return nil
}

// probeAdmission takes the probe's scope, and ends the probe before any other plugin sees it.
type probeAdmission struct{}

func (probeAdmission) Handles(operation admission.Operation) bool {
	return operation == admission.Update
}

func (probeAdmission) Admit(ctx context.Context, _ admission.Attributes, o admission.ObjectInterfaces) error {
	p, ok := ctx.Value(probeKey{}).(*probe)
	if !ok {
		return nil
	}
	p.scope, _ = o.(*handlers.RequestScope)
	return apierrors.NewBadRequest("the probe has reached admission")
}

// answeringProbes returns the resource with a storage and an admission that know the probe.
func answeringProbes(resource Resource) Resource {
	open := resource.Storage
	resource.Storage = func(config StorageConfig) (storage.Interface, error) {
		store, err := open(config)
		return probeStorage{store}, err
	}
	resource.Admission = admission.NewChainHandler(probeAdmission{}, resource.Admission)
	return resource
}

// withStatusOwningMetadata gives each version's status the field manager of Kubernetes 1.34, before its first request.
func withStatusOwningMetadata(upstream http.Handler, crd *apiextensionsv1.CustomResourceDefinition) http.Handler {
	prepare := map[string]func() error{}
	for _, v := range crd.Spec.Versions {
		if v.Served && v.Subresources != nil && v.Subresources.Status != nil {
			prepare[v.Name] = sync.OnceValue(func() error { return replaceStatusFieldManager(upstream, crd, v.Name) })
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context())
		if once := prepare[info.APIVersion]; once != nil && info.Subresource == "status" {
			if err := once(); err != nil {
				WriteError(w, r, apierrors.NewInternalError(fmt.Errorf("preparing the status of %s: %w", crd.Name, err)))
				return
			}
		}
		upstream.ServeHTTP(w, r)
	})
}

func replaceStatusFieldManager(upstream http.Handler, crd *apiextensionsv1.CustomResourceDefinition, version string) error {
	scope, err := statusScope(upstream, crd, version)
	if err != nil {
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
	scope.FieldManager, err = managedfields.NewDefaultCRDFieldManager(converter, scope.Convertor, scope.Defaulter, scope.Creater,
		scope.Kind, scope.HubGroupVersion, "status", fieldpath.NewExcludeFilterSetMap(ignored))
	return err
}

func statusScope(upstream http.Handler, crd *apiextensionsv1.CustomResourceDefinition, version string) (*handlers.RequestScope, error) {
	const name = "probe"
	info := &request.RequestInfo{
		IsResourceRequest: true, Verb: "patch", APIPrefix: "apis", APIGroup: crd.Spec.Group, APIVersion: version,
		Resource: crd.Spec.Names.Plural, Name: name, Subresource: "status",
	}
	if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
		info.Namespace = metav1.NamespaceDefault
	}
	p := &probe{object: &unstructured.Unstructured{}}
	p.object.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind})
	p.object.SetNamespace(info.Namespace)
	p.object.SetName(name)
	p.object.SetUID(name)
	p.object.SetResourceVersion("1")

	ctx := audit.WithAuditContext(request.WithRequestInfo(context.WithValue(context.Background(), probeKey{}, p), info))
	patch := httptest.NewRequestWithContext(ctx, http.MethodPatch, "/?dryRun=All", strings.NewReader("{}"))
	patch.Header.Set("Content-Type", string(types.MergePatchType))
	answer := httptest.NewRecorder()
	upstream.ServeHTTP(answer, patch)
	if p.scope == nil {
		return nil, errors.New("upstream's handler did not pass its scope to admission: " + answer.Body.String())
	}
	return p.scope, nil
}
