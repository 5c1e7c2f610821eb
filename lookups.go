package fieldwarden

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/model"
)

// lookups holds one run's answers about the server's API. The Cluster remembers
// only what exists, so without these a missing kind or schema would be asked for
// again for each of its objects.
type lookups struct {
	resources onceEach[schema.GroupVersionKind, cluster.Resource]
	preferred onceEach[schema.GroupKind, cluster.Resource]
	models    onceEach[schema.GroupVersionKind, *model.Model]
	awaited   onceEach[schema.GroupVersionKind, struct{}]
	refreshed sync.Once
}

type onceEach[K comparable, V any] struct{ results sync.Map }

func (o *onceEach[K, V]) do(key K, fetch func() (V, error)) (V, error) {
	stored, ok := o.results.Load(key)
	if !ok {
		stored, _ = o.results.LoadOrStore(key, sync.OnceValues(fetch))
	}
	once, _ := stored.(func() (V, error))
	return once()
}

func (r *run) resource(kind schema.GroupVersionKind) (cluster.Resource, error) {
	return r.lookups.resources.do(kind, func() (cluster.Resource, error) { return r.cluster.Resource(r.ctx, kind) })
}

func (r *run) preferred(kind schema.GroupKind) (cluster.Resource, error) {
	return r.lookups.preferred.do(kind, func() (cluster.Resource, error) { return r.cluster.Preferred(r.ctx, kind) })
}

func (r *run) model(kind schema.GroupVersionKind) (*model.Model, error) {
	return r.lookups.models.do(kind, func() (*model.Model, error) { return r.cluster.Model(r.ctx, kind) })
}

// modelChanged reports whether the schema of a kind is no longer the one that a
// decision used. A Client that is kept may have fetched it long ago, so the
// first call of a run asks the server. If the server has disproved it, the new
// one may not be published yet, and is waited for once.
func (r *run) modelChanged(kind schema.GroupVersionKind, used *model.Model, disproved bool) bool {
	r.lookups.refreshed.Do(r.forgetAPI)
	if disproved {
		_, _ = r.lookups.awaited.do(kind, func() (struct{}, error) {
			r.awaitModel(kind, used)
			r.lookups.models.results.Delete(kind)
			return struct{}{}, nil
		})
	}
	current, err := r.model(kind)
	return err == nil && current != used
}

// awaitModel waits a little for a schema other than old to be published.
func (r *run) awaitModel(kind schema.GroupVersionKind, old *model.Model) {
	_ = wait.PollUntilContextTimeout(r.ctx, pollInterval, publishedWithin, true, func(ctx context.Context) (bool, error) {
		r.cluster.RefreshModels()
		current, err := r.cluster.Model(ctx, kind)
		return err == nil && current != old, nil
	})
}

func (r *run) forgetAPI() {
	r.cluster.RefreshModels()
	r.lookups.models.results.Clear()
	r.lookups.resources.results.Clear()
}
