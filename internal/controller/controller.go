// Package controller is fieldwarden-controller: it reports drift as it happens, and reverts it where asked.
//
// Every replica watches the metadata of every kind (discover.go, watch.go). It keeps a small
// snapshot of each object, and learns from two snapshots in a row what a single state cannot
// show (witness.go, rivalry.go). Only the leader reads the objects that look wrong, records
// Events (reconcile.go, events.go) and writes (revert.go).
package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/controller/metrics"
	"github.com/fieldwarden/fieldwarden/internal/judge"
)

// Name is the program's, and that of its Events' source.
const Name = "fieldwarden-controller"

// Options are the program's flags.
type Options struct {
	Rules               []fieldwarden.Rule
	RevertAfter         time.Duration
	MaxRevertsPerMinute int
	// Namespaces selects this replica's share. An object with no namespace counts as having no labels.
	Namespaces labels.Selector
	// Lease is nil if there is no election.
	Lease                        *Lease
	MetricsAddress, ProbeAddress string
	Log                          logr.Logger
}

type controller struct {
	Options
	config   *rest.Config
	cluster  *cluster.Cluster
	metadata metadata.Interface
	judge    judge.Judge
	policy   *policy
	store    *store
	metrics  *metrics.Metrics
	budget   *budget
	// recorded holds the names of the latest Events, to spare the server repeats that it would refuse.
	recorded *cache.LRUExpireCache

	catalog atomic.Pointer[cluster.Catalog]
	// kindsChanged asks for a new discovery.
	kindsChanged chan struct{}
	// listing holds a token for each list under way, which bounds the memory of a start.
	listing chan struct{}
	// synced says that every kind has been listed once, or has failed.
	synced atomic.Bool
	// term is held while this replica leads.
	term sync.Mutex
}

// Run runs the controller until the context ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	c, err := newController(config, options)
	if err != nil {
		return err
	}
	// The manager's own election would end the program with the lease, and so lose what it has seen.
	mgr, err := manager.New(c.config, manager.Options{
		Logger: c.Log, Metrics: server.Options{BindAddress: c.MetricsAddress}, HealthProbeBindAddress: c.ProbeAddress,
	})
	if err != nil {
		return err
	}
	err = errors.Join(
		runtimemetrics.Registry.Register(c.metrics),
		mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("synced", c.ready),
		mgr.Add(manager.RunnableFunc(c.followKinds)), mgr.Add(manager.RunnableFunc(c.campaign)))
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newController(config *rest.Config, options Options) (c *controller, err error) {
	config = rest.CopyConfig(config)
	// The number of workers bounds the requests, and the server's own fairness does the rest.
	config.QPS, config.UserAgent, config.WarningHandlerWithContext = -1, Name, rest.NoWarnings{}
	c = &controller{
		Options: options, config: config, store: newStore(options.Namespaces),
		budget: &budget{perMinute: options.MaxRevertsPerMinute}, recorded: cache.NewLRUExpireCache(rememberedEvents),
		kindsChanged: make(chan struct{}, 1), listing: make(chan struct{}, listsAtOnce),
	}
	if c.policy, err = newPolicy(options.Rules); err != nil {
		return nil, err
	}
	if c.cluster, err = cluster.New(config, cluster.Options{GetByList: true}); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("setting up the connection: %w", err)
	}
	inspector, err := inspect.New(config, inspect.Options{})
	if err != nil {
		return nil, err
	}
	c.judge, c.metrics = judge.Of(inspector, c.cluster), metrics.New(c.store.state)
	// A counter has to be scraped at zero for its first increase to show.
	for _, reason := range reasons {
		c.metrics.Events.WithLabelValues(reason)
	}
	for _, result := range []string{resultReverted, resultFailed, resultCapped} {
		c.metrics.Reverts.WithLabelValues(result)
	}
	return c, nil
}

func (c *controller) ready(*http.Request) error {
	if !c.synced.Load() {
		return errors.New("some kinds have not been listed yet")
	}
	return nil
}

// pause waits, and reports whether the context has lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
