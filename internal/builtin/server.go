// Package builtin serves Kubernetes' own kinds with upstream's handlers and
// generic registry. Package recorded says which kinds there are and how they
// merge, and package kinds has their defaults and validation.
package builtin

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apitypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/builtin/kinds"
	"github.com/fieldwarden/fieldwarden/internal/crdserver"
)

// Options configure a [Server].
type Options struct {
	Storage   crdserver.StorageFunc
	Admission admission.Interface
	// SkipValidation drops the kinds' own rules for valid objects and immutable fields.
	SkipValidation bool
}

// Server holds the handlers of one cluster. It builds each at its first request.
type Server struct {
	*types
	options   Options
	addresses kinds.Addresses

	mu       sync.Mutex
	handlers map[schema.GroupVersionResource]map[string]http.Handler // by path, then verb
}

// New returns a server over the given storage.
func New(options Options) *Server {
	return &Server{types: shared(), options: options, handlers: map[schema.GroupVersionResource]map[string]http.Handler{}}
}

// Handler returns the handler for a request, or nil if it is not for a built-in resource.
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
	byVerb, err := s.handlersFor(path, resource)
	if err == nil && byVerb[info.Verb] == nil {
		err = apierrors.NewMethodNotSupported(resource.groupResource(), info.Verb)
	}
	if err != nil {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { crdserver.WriteError(w, r, err) })
	}
	return byVerb[info.Verb]
}

func inScope(resource Resource, info *request.RequestInfo) bool {
	if resource.Namespaced {
		return info.Namespace != "" || info.Verb == "list" || info.Verb == "watch"
	}
	return info.Namespace == "" || info.Resource == "namespaces"
}

func (s *Server) handlersFor(path schema.GroupVersionResource, resource Resource) (map[string]http.Handler, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if byVerb, ok := s.handlers[path]; ok {
		return byVerb, nil
	}
	storage, err := s.newStorage(resource)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", resource.Name, err)
	}
	scope, err := s.newScope(resource, storage)
	if err != nil {
		return nil, fmt.Errorf("serving %s: %w", resource.Name, err)
	}
	byVerb := map[string]http.Handler{}
	for _, verb := range resource.Verbs {
		if newHandler(verb, storage, scope, s.options.Admission) == nil {
			continue
		}
		// Upstream's handlers serve one request each: they write to their arguments.
		byVerb[verb] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			newHandler(verb, storage, scope, s.options.Admission).ServeHTTP(w, r)
		})
	}
	s.handlers[path] = byVerb
	return byVerb, nil
}

// newHandler relies on each storage having the verbs that were recorded for it.
func newHandler(verb string, storage rest.Storage, scope *handlers.RequestScope, admit admission.Interface) http.Handler {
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
		Creater:        scheme, Convertor: scheme, Defaulter: scheme, Typer: scheme,
		UnsafeConvertor:          shallowConvertor{scheme},
		Authorizer:               authorizerfactory.NewAlwaysAllowAuthorizer(),
		EquivalentResourceMapper: runtime.NewEquivalentResourceRegistry(),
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

// isServed leaves out what needs a kubelet, a proxy or users, such as logs, exec and token reviews.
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
