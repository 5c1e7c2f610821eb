package projection

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/rest"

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

// watchDrain is the time over which open watches are ended at shutdown, so that their clients do not all return at once.
const watchDrain = 5 * time.Second

// NewServerConfig returns the settings that [NewServer] starts from. Apply upstream's
// RecommendedOptions to them, with no Etcd, for TLS and delegated authentication and authorization.
func NewServerConfig() *genericapiserver.RecommendedConfig {
	config := crdserver.NewGenericConfig()
	config.ShutdownWatchTerminationGracePeriod = watchDrain
	return config
}

// A ServerOption changes how [NewServer] serves.
type ServerOption func(*gatekeeper)

// KeepGoing makes a server ready although it cannot serve some of its kinds. A request for a resource that it does not
// know is then answered with 503 and not with 404, from which the garbage collector would conclude that an owner is gone.
//
// Pass the API versions of the kinds that you left out, such as [File.FaultyVersions]. They stay in discovery, if need be
// with no resources. Otherwise their APIServices would be unavailable, and the cluster could not delete a namespace.
func KeepGoing(leftOut ...schema.GroupVersion) ServerOption {
	return func(g *gatekeeper) { g.keepGoing, g.versions = true, append(g.versions, leftOut...) }
}

// NewServer returns an aggregated API server for the kinds. It reaches the backing objects with config.ClientConfig.
//
// It starts to serve a kind once it has listed the backing objects, and has found no object in the cluster that names
// one of the views by a uid which it would not serve. Until then it answers 503, is not ready, and logs why.
// A kind that has failed that check is also left out of discovery, so that the cluster's controllers do not wait for it.
func NewServer(
	config *genericapiserver.RecommendedConfig, kinds []Kind, options ...ServerOption,
) (*genericapiserver.GenericAPIServer, error) {
	storages, err := newStorages(config.ClientConfig, kinds)
	if err != nil {
		return nil, err
	}
	keeper := &gatekeeper{cluster: config.ClientConfig, storages: storages, admission: config.AdmissionControl}
	for _, option := range options {
		option(keeper)
	}
	for _, s := range storages {
		keeper.versions = append(keeper.versions, s.kind.GroupVersion())
		config.AddReadyzChecks(keeper.readiness(s))
	}
	buildChain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(handler http.Handler, config *genericapiserver.Config) http.Handler {
		return buildChain(keeper.guard(handler), config)
	}
	server, resources, err := crdserver.NewGeneric("fieldwarden-projector", config, crdserver.Options{AlwaysListed: keeper.versions})
	if err != nil {
		return nil, err
	}
	keeper.resources = resources
	for _, s := range storages {
		// The cluster caches discovery for a minute, so a kind is listed from the start, and not only once it is checked.
		resources.Set(s.served(config.AdmissionControl))
	}
	if config.ShutdownWatchTerminationGracePeriod > 0 {
		// The server waits for other requests in any case. This is how long it waits for a watcher that does not read.
		server.ShutdownTimeout = config.ShutdownWatchTerminationGracePeriod
	}
	return server, server.AddPostStartHook("open-projected-kinds", func(hook genericapiserver.PostStartHookContext) error {
		go keeper.run(hook)
		return nil
	})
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
		storages[i] = &viewStorage{
			projector: p, client: &backingClient{rest: client, resource: kind.Backing.Resource}, applies: newLastApplies(),
		}
	}
	return storages, nil
}

func (s *viewStorage) served(admit admission.Interface) crdserver.Resource {
	chain := admission.NewChainHandler(dryRunCheck{s})
	if admit != nil {
		chain = admission.NewChainHandler(admit, dryRunCheck{s})
	}
	return crdserver.Resource{
		CRD:           s.crd,
		Storage:       func(crdserver.StorageConfig) (storage.Interface, error) { return s, nil },
		Admission:     chain,
		Wrap:          func(next http.Handler) http.Handler { return s.guardStatus(withRequestState(next)) },
		DeleteWorkers: deleteWorkers,
	}
}
