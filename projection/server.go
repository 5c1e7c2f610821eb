package projection

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// HandlerOptions fit a handler into an API server. The zero value admits everything.
type HandlerOptions struct {
	// Admission checks writes to the views.
	Admission admission.Interface
	// Authorizer decides only whether an apply may create. The filters in front of the handler must decide the rest.
	Authorizer authorizer.UnconditionalAuthorizer
}

// NewHandler returns a handler for the kinds, with their discovery under /apis and their
// schemas under /openapi. It reaches the backing objects with the rights of backing.
//
// It does not authenticate: put it behind the filters of an API server, or use [NewServer].
func NewHandler(backing *rest.Config, kinds []Kind, options HandlerOptions) (http.Handler, error) {
	storages, err := newStorages(backing, kinds)
	if err != nil {
		return nil, err
	}
	server := crdserver.New(crdserver.Options{Authorizer: options.Authorizer})
	for _, s := range storages {
		server.Set(s.served(options.Admission))
	}
	resolver := &request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")}
	alone := filters.WithAuditInit(filters.WithRequestInfo(filters.WithWarningRecorder(server), resolver))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, filtered := request.RequestInfoFrom(r.Context()); filtered {
			server.ServeHTTP(w, r)
		} else {
			alone.ServeHTTP(w, r)
		}
	}), nil
}

// NewServerConfig returns the settings that [NewServer] starts from. Apply upstream's
// RecommendedOptions to them, with no Etcd, for TLS and delegated authentication and authorization.
func NewServerConfig() *genericapiserver.RecommendedConfig { return crdserver.NewGenericConfig() }

// NewServer returns an aggregated API server for the kinds. It reaches the backing objects
// with config.ClientConfig, and is ready once it has been able to list those of each kind.
func NewServer(config *genericapiserver.RecommendedConfig, kinds []Kind) (*genericapiserver.GenericAPIServer, error) {
	storages, err := newStorages(config.ClientConfig, kinds)
	if err != nil {
		return nil, err
	}
	resources := make([]crdserver.Resource, len(storages))
	for i, s := range storages {
		resources[i] = s.served(config.AdmissionControl)
		config.AddReadyzChecks(s.readiness())
	}
	return crdserver.NewGeneric("fieldwarden-projector", config, resources...)
}

func newStorages(backing *rest.Config, kinds []Kind) ([]*viewStorage, error) {
	if backing == nil {
		return nil, errors.New("a projection needs a client configuration for the backing server")
	}
	if len(kinds) == 0 {
		return nil, errors.New("a projection needs at least one kind")
	}
	if err := validateKinds(kinds); err != nil {
		return nil, err
	}
	client, err := newRESTClient(backing)
	if err != nil {
		return nil, fmt.Errorf("connecting to the backing server: %w", err)
	}
	registerMetrics()
	storages := make([]*viewStorage, len(kinds))
	for i, kind := range kinds {
		p, err := newProjector(kind)
		if err != nil {
			return nil, fmt.Errorf("projected kind %q: %w", kind.View.Names.Kind, err)
		}
		storages[i] = &viewStorage{projector: p, client: &backingClient{rest: client, resource: kind.Backing.Resource}}
	}
	return storages, nil
}

func (s *viewStorage) served(admit admission.Interface) crdserver.Resource {
	chain := admission.NewChainHandler(dryRunCheck{s})
	if admit != nil {
		chain = admission.NewChainHandler(admit, dryRunCheck{s})
	}
	return crdserver.Resource{
		CRD:       s.crd,
		Storage:   func(crdserver.StorageConfig) (storage.Interface, error) { return s, nil },
		Admission: chain,
		Wrap:      withRequestState,
	}
}

// readiness stops a rollout whose file or RBAC is wrong. It stays true once it was: a later
// fault of one backing resource must not take every replica, and so every kind, out of service.
func (s *viewStorage) readiness() healthz.HealthChecker {
	var passed atomic.Bool
	return healthz.NamedCheck("backing-"+s.resource.String(), func(r *http.Request) error {
		if passed.Load() {
			return nil
		}
		if err := s.probe(r.Context()); err != nil {
			err = fmt.Errorf("%s: %w", s.backing.Resource.GroupResource(), err)
			// /readyz withholds the reason, and upstream logs it only when asked to be verbose.
			klog.FromContext(r.Context()).Error(err, "Not ready: a view cannot use its backing resource", "view", s.resource.String())
			return err
		}
		passed.Store(true)
		return nil
	})
}

func (s *viewStorage) probe(ctx context.Context) error {
	served, err := s.client.discover(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the cluster has no such resource in %s", s.backing.Resource.GroupVersion())
	case err != nil:
		return err
	case served.Kind != s.backing.Kind:
		return fmt.Errorf("its kind is %s, not %s", served.Kind, s.backing.Kind)
	case served.Namespaced != (s.crd.Spec.Scope == apiextensionsv1.NamespaceScoped):
		return fmt.Errorf("its scope is not %s, as the view's is", s.crd.Spec.Scope)
	}
	_, err = s.client.list(ctx, "", metav1.ListOptions{Limit: 1})
	return err
}
