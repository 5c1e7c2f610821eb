// Package controllers does, for the fake server, the part of kube-controller-manager's work that
// tests miss most: garbage collection, namespace deletion, default service accounts and aggregated
// roles. It can also report workloads as ready, in place of their controllers and the kubelet.
//
// One goroutine learns of changes from the storage and decides what to do. The writes run beside it,
// and go through the API, so that admission sees them and a slow webhook holds up only its own objects.
package controllers

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
	"github.com/fieldwarden/fieldwarden/internal/server/memstore"
)

// Options say which controllers run.
type Options struct {
	// Lifecycle runs garbage collection, namespace deletion, default service accounts, the aggregation
	// of roles, and the release of claims and volumes.
	Lifecycle bool
	// ReadyWorkloads gives workloads the status that they would have in a healthy cluster.
	ReadyWorkloads bool
}

// Server is what the controllers need of the server that they run in.
type Server struct {
	DB      *memstore.DB
	Objects *builtin.Reader
	Mapper  meta.RESTMapper
	// ResourceAt returns a served version of the resource that is stored under a prefix.
	ResourceAt func(prefix string) (schema.GroupVersionResource, bool)
	// ConfigFor returns the configuration of a controller's service account in kube-system.
	ConfigFor func(account string) *rest.Config
}

// A controller turns changes into tasks.
type controller interface {
	// observe is told of a change after the index has taken it in. One of the two objects may be nil.
	observe(before, after *object)
}

// Manager runs the controllers of one server.
type Manager struct {
	server      Server
	index       *index
	controllers []controller
	tasks       *queue
}

// New returns a manager that has yet to look at the server.
func New(server Server, options Options) *Manager {
	m := &Manager{server: server, index: newIndex(server.DB), tasks: newQueue()}
	if options.Lifecycle {
		m.controllers = append(m.controllers, newCollector(m), newNamespaces(m), newAggregator(m), newProtection(m))
	}
	if options.ReadyWorkloads {
		m.controllers = append(m.controllers, newWorkloads(m))
	}
	return m
}

// Run works until the context ends. It calls started when it has dealt with the objects that were there before.
func (m *Manager) Run(ctx context.Context, started func()) {
	defer m.tasks.running.Wait()
	changed := m.settle(ctx, math.MaxInt64)
	started()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-m.tasks.wake:
		}
		changed = m.settle(ctx, slowWrite)
	}
}

// slowWrite is how long a round waits for its writes. A slower one goes on beside the later rounds.
const slowWrite = 100 * time.Millisecond

// settle works in rounds until one brings no task. It returns a channel that closes at the next change.
// A round sees all that the one before wrote, so the same deletes nearly always end in the same way.
func (m *Manager) settle(ctx context.Context, patience time.Duration) <-chan struct{} {
	for {
		changed := m.index.update(func(before, after *object) {
			for _, c := range m.controllers {
				c.observe(before, after)
			}
		})
		if ctx.Err() != nil || !m.tasks.runRound(ctx, patience) {
			return changed
		}
	}
}
