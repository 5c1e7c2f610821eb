// Package crdserver serves custom resources with upstream's own handlers, over
// storage that the caller supplies.
//
// Upstream's server learns of CRDs through an informer and seven controllers.
// This one is told by [Server.Set], so a kind is served, discovered and in the
// OpenAPI documents when that call returns. It starts no goroutine and has no
// CRD API of its own.
package crdserver

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Options configure a [Server]. The zero value serves custom resources alone.
type Options struct {
	// Authorizer decides whether an apply or update may create. Nil allows it.
	Authorizer authorizer.UnconditionalAuthorizer
	// Builtin lists what the caller serves itself, so that discovery and the
	// OpenAPI documents cover it too. Groups are listed in this order.
	Builtin []GroupVersion
	// AlwaysListed are in discovery even while they have no resource. An APIService is unavailable if its version is not.
	AlwaysListed []schema.GroupVersion
	// BuiltinOpenAPIV2 describes the same kinds in OpenAPI v2.
	BuiltinOpenAPIV2 func() (*spec.Swagger, error)
}

// GroupVersion is one version of an API group, as discovery shows it.
type GroupVersion struct {
	schema.GroupVersion
	Resources []metav1.APIResource
	OpenAPIV3 Document
}

// Server answers requests for custom resources, discovery and OpenAPI. It must
// run behind a filter that puts a [request.RequestInfo] into the context.
type Server struct {
	options Options

	mu        sync.RWMutex
	resources map[string]*servedResource // by CRD name
	catalog   func() *catalog
	documents documentCache
}

// New returns a server with no custom resources.
func New(options Options) *Server {
	if options.Authorizer == nil {
		options.Authorizer = authorizerfactory.NewAlwaysAllowAuthorizer()
	}
	s := &Server{options: options, resources: map[string]*servedResource{}}
	s.resetCatalog()
	return s
}

// Set serves a resource in place of any other of the same plural and group. It
// does not check the CRD: see [Validate].
func (s *Server) Set(resource Resource) {
	served := newServedResource(resource, s.options.Authorizer)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resources[served.name()] = served
	s.resetCatalog()
}

// Remove stops serving the resource named PLURAL.GROUP.
func (s *Server) Remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.resources, name)
	s.resetCatalog()
}

// resetCatalog defers the work to the first request for discovery, which many tests never make.
func (s *Server) resetCatalog() {
	resources := slices.Collect(maps.Values(s.resources))
	s.catalog = sync.OnceValue(func() *catalog {
		slices.SortFunc(resources, func(a, b *servedResource) int { return strings.Compare(a.name(), b.name()) })
		return newCatalog(s.options, resources, &s.documents)
	})
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info, ok := request.RequestInfoFrom(r.Context())
	if !ok {
		NotFound(w, r)
		return
	}
	s.mu.RLock()
	resource, catalog := s.resources[info.Resource+"."+info.APIGroup], s.catalog
	s.mu.RUnlock()
	switch {
	case !info.IsResourceRequest:
		catalog().ServeHTTP(w, r)
	case resource != nil:
		resource.ServeHTTP(w, r)
	default:
		NotFound(w, r)
	}
}

// NotFound answers as a server does for a path that it does not know.
func NotFound(w http.ResponseWriter, r *http.Request) {
	WriteError(w, r, apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false))
}

// WriteError answers with the Status that stands for err.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	responsewriters.ErrorNegotiated(err, apiserver.Codecs, schema.GroupVersion{Version: "v1"}, w, r)
}
