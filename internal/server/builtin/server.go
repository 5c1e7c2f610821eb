// Package builtin serves Kubernetes' own kinds with upstream's handlers and
// generic registry. Package recorded says which kinds there are and how they
// merge, and package kinds has their defaults and validation.
package builtin

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apitypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/kinds"
	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// Options configure a [Server].
type Options struct {
	Storage   crdserver.StorageFunc
	Admission admission.Interface
	// Authorizer decides whether an apply or update may create.
	Authorizer authorizer.UnconditionalAuthorizer
	Reviewer   Reviewer
	// ServiceRange is where Services get their cluster IPs.
	ServiceRange netip.Prefix
	// SkipValidation drops the kinds' own rules for valid objects and immutable fields.
	SkipValidation bool
}

// Server serves the built-in kinds of one cluster. It opens each at its first request.
type Server struct {
	*types
	options   Options
	addresses kinds.Addresses

	mu        sync.Mutex
	endpoints map[schema.GroupVersionResource]endpoint
}

// endpoint is what the requests to one resource or subresource share.
type endpoint struct {
	storage rest.Storage
	scope   *handlers.RequestScope
}

// New returns a server over the given storage.
func New(options Options) *Server {
	return &Server{
		types: shared(), options: options, addresses: kinds.Addresses{Range: options.ServiceRange},
		endpoints: map[schema.GroupVersionResource]endpoint{},
	}
}

// Handler returns a handler for one request, or nil if it is not for a built-in resource.
// Upstream's handlers cannot be shared: they write to their arguments.
func (s *Server) Handler(info *request.RequestInfo) http.Handler {
	path := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	if info.Subresource != "" {
		path.Resource += "/" + info.Subresource
	}
	resource, ok := s.byPath[path]
	if !ok || !info.IsResourceRequest {
		return nil
	}
	if !inScope(resource, info) {
		return http.HandlerFunc(crdserver.NotFound)
	}
	opened, err := s.open(path, resource)
	if err != nil {
		return failing(err)
	}
	if slices.Contains(resource.Verbs, info.Verb) {
		if handler := opened.handler(info.Verb, s.options.Admission); handler != nil {
			return handler
		}
	}
	return failing(apierrors.NewMethodNotSupported(resource.groupResource(), info.Verb))
}

func failing(err error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { crdserver.WriteError(w, r, err) })
}

func inScope(resource Resource, info *request.RequestInfo) bool {
	if resource.Namespaced {
		return info.Namespace != "" || info.Verb == "list" || info.Verb == "watch"
	}
	return info.Namespace == "" || info.Resource == "namespaces"
}

func (s *Server) open(path schema.GroupVersionResource, resource Resource) (endpoint, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if opened, ok := s.endpoints[path]; ok {
		return opened, nil
	}
	storage, err := s.newStorage(resource)
	if err != nil {
		return endpoint{}, fmt.Errorf("opening %s: %w", resource.Name, err)
	}
	scope, err := s.newScope(resource, storage)
	if err != nil {
		return endpoint{}, fmt.Errorf("serving %s: %w", resource.Name, err)
	}
	s.endpoints[path] = endpoint{storage, scope}
	return s.endpoints[path], nil
}

// handler relies on each storage having the verbs that were recorded for it.
func (e endpoint) handler(verb string, admit admission.Interface) http.Handler {
	storage, scope := e.storage, e.scope
	switch verb {
	case "get":
		return handlers.GetResource(storage.(rest.Getter), scope)
	case "list", "watch":
		return handlers.ListResource(storage.(rest.Lister), storage.(rest.Watcher), scope, verb == "watch", crdserver.MinWatchTimeout)
	case "create":
		if named, ok := storage.(rest.NamedCreater); ok {
			return handlers.CreateNamedResource(named, scope, admit)
		}
		return handlers.CreateResource(storage.(rest.Creater), scope, admit)
	case "update":
		return handlers.UpdateResource(storage.(rest.Updater), scope, admit)
	case "patch":
		return handlers.PatchResource(storage.(rest.Patcher), scope, admit, []string{
			string(apitypes.JSONPatchType), string(apitypes.MergePatchType),
			string(apitypes.StrategicMergePatchType), string(apitypes.ApplyYAMLPatchType),
		})
	case "delete":
		return handlers.DeleteResource(storage.(rest.GracefulDeleter), true, scope, admit)
	case "deletecollection":
		return handlers.DeleteCollection(storage.(rest.CollectionDeleter), true, scope, admit)
	default:
		return nil
	}
}

func (s *Server) newScope(resource Resource, storage rest.Storage) (*handlers.RequestScope, error) {
	kind := resource.GroupVersionKind()
	scheme, codecs := s.scheme, s.codecs
	if kind == crdKind {
		scheme, codecs = apiserver.Scheme, apiserver.Codecs
	}
	name, subresource := resource.names()
	scope := &handlers.RequestScope{
		Namer:          handlers.ContextBasedNaming{Namer: meta.NewAccessor(), ClusterScoped: !resource.Namespaced},
		Serializer:     codecs,
		ParameterCodec: metav1.ParameterCodec,
		Creater:        scheme, Convertor: copyingConvertor{scheme}, Defaulter: scheme, Typer: scheme,
		UnsafeConvertor:          shallowConvertor{scheme},
		Authorizer:               s.options.Authorizer,
		EquivalentResourceMapper: s.equivalents(),
		TableConvertor:           rest.NewDefaultTableConvertor(resource.groupResource()),
		Resource:                 resource.GroupVersion.WithResource(name),
		Subresource:              subresource,
		Kind:                     kind,
		HubGroupVersion:          internalVersion(kind),
		MetaGroupVersion:         metav1.SchemeGroupVersion,
		MaxRequestBodyBytes:      crdserver.MaxRequestBodyBytes,
	}
	if table, ok := storage.(rest.TableConvertor); ok {
		scope.TableConvertor = table
	}
	var reset map[fieldpath.APIVersion]fieldpath.Filter
	if strategy, ok := storage.(rest.ResetFieldsStrategy); ok {
		reset = fieldpath.NewExcludeFilterSetMap(strategy.GetResetFields())
	}
	converter, err := typeConverters()[resource.GroupVersion.Group]()
	if err != nil {
		return nil, err
	}
	scope.FieldManager, err = managedfields.NewDefaultFieldManager(
		converter, scope.UnsafeConvertor, scheme, scheme, kind, scope.HubGroupVersion, subresource, reset)
	return scope, err
}

// isServed leaves out what needs a kubelet or a proxy, such as logs and exec.
func isServed(resource Resource, t *types) bool {
	name, subresource := resource.names()
	if _, ok := actions[resource.Name]; ok {
		return true
	}
	if subresource == "" {
		return slices.Contains(resource.Verbs, "watch")
	}
	parent, ok := t.byPath[resource.GroupVersion.WithResource(name)]
	_, isPart := kinds.For(parent.GroupVersionKind().GroupKind()).Parts[subresource]
	return ok && (isPart || subresource == "status" || subresource == "scale")
}
