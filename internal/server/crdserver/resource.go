package crdserver

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	listers "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresourcedefinition"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// The limits that kube-apiserver has by default.
const (
	RequestTimeout      = time.Minute
	MinWatchTimeout     = 30 * time.Minute
	MaxRequestBodyBytes = 3 << 20
)

// Resource is a kind to serve and the place where its objects live.
type Resource struct {
	// CRD is the definition as a user writes it. Its status is worked out here.
	CRD *apiextensionsv1.CustomResourceDefinition
	// Storage is called at the first request, once for each version.
	Storage StorageFunc
	// Admission may be nil. It sees dry runs, which never reach a storage's writes.
	Admission admission.Interface
	// Wrap, if set, is middleware for this resource's requests.
	Wrap func(http.Handler) http.Handler
	// NoGarbageCollector keeps a deletion's propagation policy from adding a finalizer.
	NoGarbageCollector bool
	// DeleteWorkers is how many objects of a collection are deleted at a time. The default is one.
	DeleteWorkers int
	// StatusOwnsMetadata lets a write to status own, and conflict on, the labels and other metadata
	// that it sends and cannot change. Kubernetes 1.34 does that, and the handlers of 1.37 do not.
	StatusOwnsMetadata bool
}

// Validate returns what a server would object to if crd were created.
func Validate(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) field.ErrorList {
	crd = crd.DeepCopy()
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	internal := &apiextensions.CustomResourceDefinition{}
	if err := apiserver.Scheme.Convert(crd, internal, nil); err != nil {
		return field.ErrorList{field.InternalError(field.NewPath("spec"), err)}
	}
	customresourcedefinition.NewStrategy(apiserver.Scheme).PrepareForCreate(ctx, internal)
	return validation.ValidateCustomResourceDefinition(ctx, internal)
}

// servedResource has an upstream handler to itself. A changed CRD gets a new
// one, because upstream retires the old state from a goroutine that sleeps.
type servedResource struct {
	crd     *apiextensionsv1.CustomResourceDefinition
	handler func() (http.Handler, error)
	// openAPIV2 describes each served version.
	openAPIV2 func() ([]*spec.Swagger, error)
}

func newServedResource(resource Resource, authz authorizer.UnconditionalAuthorizer) *servedResource {
	resource.CRD = established(resource.CRD)
	return &servedResource{
		crd:       resource.CRD,
		handler:   sync.OnceValues(func() (http.Handler, error) { return newHandler(resource, authz) }),
		openAPIV2: sync.OnceValues(func() ([]*spec.Swagger, error) { return describeV2(resource.CRD) }),
	}
}

func (s *servedResource) name() string { return s.crd.Name }

func (s *servedResource) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler, err := s.handler()
	if err != nil {
		WriteError(w, r, apierrors.NewInternalError(err))
		return
	}
	handler.ServeHTTP(w, r)
}

func established(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinition {
	crd = crd.DeepCopy()
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
	crd.Status.AcceptedNames = crd.Spec.Names
	// The condition has no time: the handler holds a create for two seconds after a recent one.
	apihelpers.RemoveCRDCondition(crd, apiextensionsv1.Established)
	crd.Status.Conditions = append(crd.Status.Conditions, apiextensionsv1.CustomResourceDefinitionCondition{
		Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue,
	})
	return crd
}

func newHandler(resource Resource, authz authorizer.UnconditionalAuthorizer) (http.Handler, error) {
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	if err := indexer.Add(resource.CRD); err != nil {
		return nil, err
	}
	if resource.Admission == nil {
		resource.Admission = admission.NewChainHandler()
	}
	if resource.StatusOwnsMetadata {
		resource = answeringProbes(resource)
	}
	const servers = 1
	upstream, err := apiserver.NewCustomResourceDefinitionHandler(
		nil, nil, // discovery requests never reach it
		fixedInformer{indexer: indexer},
		http.HandlerFunc(NotFound),
		RESTOptions{Storage: resource.Storage, DeleteWorkers: resource.DeleteWorkers, NoGarbageCollector: resource.NoGarbageCollector},
		resource.Admission,
		nil, // the CRD is established already
		NoServices{}, nil,
		servers, authz, RequestTimeout, MinWatchTimeout,
		map[string]*spec.Schema{}, // nil would switch the CRD's merge schema off
		MaxRequestBodyBytes,
	)
	if err != nil {
		return nil, fmt.Errorf("serving %s: %w", resource.CRD.Name, err)
	}
	var handler http.Handler = upstream
	if resource.StatusOwnsMetadata {
		handler = withStatusOwningMetadata(upstream, resource.CRD)
	}
	if resource.Wrap != nil {
		return resource.Wrap(handler), nil
	}
	return handler, nil
}

// NoServices keeps a webhook from dialling the name or the cluster IP of a Service, which mean nothing here.
type NoServices struct{}

// ResolveEndpoint always fails.
func (NoServices) ResolveEndpoint(namespace, name string, _ int32) (*url.URL, error) {
	return nil, fmt.Errorf("this server cannot reach the Service %s/%s: give the webhook a url", namespace, name)
}

// fixedInformer is an informer over CRDs that never change.
type fixedInformer struct {
	cache.SharedIndexInformer
	indexer cache.Indexer
}

func (f fixedInformer) Informer() cache.SharedIndexInformer { return f }

func (f fixedInformer) Lister() listers.CustomResourceDefinitionLister {
	return listers.NewCustomResourceDefinitionLister(f.indexer)
}

func (fixedInformer) AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return nil, nil //nolint:nilnil // There are no events, and upstream discards the registration.
}
