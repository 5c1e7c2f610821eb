// Package controllers does, for the fake server, the part of kube-controller-manager's work that
// tests miss most: garbage collection, namespace deletion, default service accounts and aggregated
// roles. It can also report workloads as ready, in place of their controllers and the kubelet.
//
// All run in one goroutine. They learn of changes from the storage, and write through the API, so
// that admission sees their writes.
package controllers

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
	"github.com/fieldwarden/fieldwarden/internal/server/memstore"
)

// retryInterval is how long a failed task waits, as when a webhook is down or refuses.
const retryInterval = 250 * time.Millisecond

// Options say which controllers run.
type Options struct {
	// Lifecycle runs garbage collection, namespace deletion, default service accounts and the aggregation of roles.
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
	tasks       queue
	failed      queue
}

// New returns a manager that has yet to look at the server.
func New(server Server, options Options) *Manager {
	m := &Manager{server: server, index: newIndex(server.DB)}
	if options.Lifecycle {
		m.controllers = append(m.controllers, newCollector(m), newNamespaces(m), newAggregator(m))
	}
	if options.ReadyWorkloads {
		m.controllers = append(m.controllers, newWorkloads(m))
	}
	return m
}

// Run works until the context ends. It calls started when it has dealt with the objects that were there before.
func (m *Manager) Run(ctx context.Context, started func()) {
	changed := m.settle(ctx)
	started()
	retry := time.NewTicker(retryInterval)
	defer retry.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-retry.C:
			for _, t := range m.failed.take() {
				m.tasks.add(t.key, t.run)
			}
		}
		changed = m.settle(ctx)
	}
}

// settle works in rounds until one brings no task. It returns a channel that closes at the next change.
func (m *Manager) settle(ctx context.Context) <-chan struct{} {
	for {
		changed := m.index.update(func(before, after *object) {
			for _, c := range m.controllers {
				c.observe(before, after)
			}
		})
		round := m.tasks.take()
		if len(round) == 0 || ctx.Err() != nil {
			return changed
		}
		for _, t := range round {
			if err := t.run(ctx); err != nil && !apierrors.IsNotFound(err) {
				m.failed.add(t.key, t.run)
			}
		}
	}
}

type task struct {
	key string
	run func(context.Context) error
}

// queue holds tasks in order, and each key once.
type queue struct {
	tasks []task
	keys  map[string]bool
}

func (q *queue) add(key string, run func(context.Context) error) {
	if q.keys == nil {
		q.keys = map[string]bool{}
	}
	if !q.keys[key] {
		q.keys[key] = true
		q.tasks = append(q.tasks, task{key, run})
	}
}

func (q *queue) take() []task {
	tasks := q.tasks
	*q = queue{}
	return tasks
}

// client writes as one controller.
type client struct {
	dynamic.Interface
	resourceAt func(prefix string) (schema.GroupVersionResource, bool)
}

func (m *Manager) clientFor(account string) client {
	return client{dynamic.NewForConfigOrDie(m.server.ConfigFor(account)), m.server.ResourceAt}
}

// at returns the client for an object's resource and namespace.
func (c client) at(o *object) (dynamic.ResourceInterface, error) {
	resource, ok := c.resourceAt(o.prefix)
	if !ok {
		return nil, errors.New("no version of " + o.prefix + " is served")
	}
	return c.Resource(resource).Namespace(o.Namespace), nil
}

// delete deletes an object, and never another of the same name.
func (c client) delete(ctx context.Context, o *object, options metav1.DeleteOptions) error {
	resource, err := c.at(o)
	if err != nil {
		return err
	}
	options.Preconditions = cmp.Or(options.Preconditions, &metav1.Preconditions{})
	options.Preconditions.UID = &o.UID
	return resource.Delete(ctx, o.Name, options)
}
