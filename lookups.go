package fieldwarden

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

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
// first call of a run asks the server.
func (r *run) modelChanged(kind schema.GroupVersionKind, used *model.Model) bool {
	r.lookups.refreshed.Do(r.forgetAPI)
	current, err := r.model(kind)
	return err == nil && current != used
}

func (r *run) forgetAPI() {
	r.cluster.RefreshModels()
	r.lookups.models.results.Clear()
	r.lookups.resources.results.Clear()
}
