package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden/internal/model"
)

// How long a CRD that was written may take to be served, and its schema to be published.
const (
	servedWithin    = 30 * time.Second
	publishedWithin = 10 * time.Second
	// changedWithin is for a wait that may run out with nothing wrong: not every change
	// to a CRD shows in its schema, and not every kind has one.
	changedWithin = 3 * time.Second
	pollInterval  = 100 * time.Millisecond
)

// A Session is a Cluster for the length of one run. A Cluster may be kept for months and
// remembers only what exists. A Session also remembers what is missing, so that it is
// not asked for again for each object, and it knows which answers are older than the run.
type Session struct {
	*Cluster
	began time.Time

	resources memo[schema.GroupVersionKind, outcome[Resource]]
	current   memo[schema.GroupVersionKind, outcome[Resource]]
	preferred memo[schema.GroupKind, outcome[Resource]]
	models    memo[schema.GroupVersionKind, outcome[*model.Model]]
	// compared holds the kinds whose schema has been compared with their CRD.
	compared  memo[schema.GroupVersionKind, struct{}]
	refreshed sync.Once
}

// Session starts a Session.
func (c *Cluster) Session() *Session { return &Session{Cluster: c, began: time.Now()} }

// Resource looks a kind up, perhaps in what an earlier run has learned.
func (s *Session) Resource(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	return remember(ctx, &s.resources, kind, func() (Resource, error) { return s.Cluster.Resource(ctx, kind) })
}

// CurrentResource is Resource by an answer of this run. It is for what no failed request
// would reveal: that a status subresource, or a version that we do not write, has come or gone.
func (s *Session) CurrentResource(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	if scheme.Scheme.IsGroupRegistered(kind.Group) && kind.Version == "v1" {
		return s.Resource(ctx, kind)
	}
	return remember(ctx, &s.current, kind, func() (Resource, error) { return s.resourceSince(ctx, kind, s.began) })
}

// CheckServed returns an [UnknownKindError] if a read has shown that a resource is no
// longer served. It makes no request otherwise.
func (s *Session) CheckServed(ctx context.Context, resource Resource) error {
	if s.Cluster.resources.has(resource.GroupVersion().String()) {
		if _, err := s.Cluster.Resource(ctx, resource.GroupVersionKind); err == nil {
			return nil
		}
	}
	_, err := s.CurrentResource(ctx, resource.GroupVersionKind)
	return err
}

// Preferred looks a kind up in the best version that serves it.
func (s *Session) Preferred(ctx context.Context, kind schema.GroupKind) (Resource, error) {
	return remember(ctx, &s.preferred, kind, func() (Resource, error) { return s.Cluster.Preferred(ctx, kind) })
}

// Model returns the schema of a kind. It waits for that of a new CRD to be published.
func (s *Session) Model(ctx context.Context, kind schema.GroupVersionKind) (*model.Model, error) {
	return remember(ctx, &s.models, kind, func() (*model.Model, error) {
		found, err := s.Cluster.Model(ctx, kind)
		if !errors.Is(err, model.ErrMissing) || !s.awaitFirstModel(ctx, kind) {
			return found, err
		}
		return s.Cluster.Model(ctx, kind)
	})
}

// awaitFirstModel reports whether a schema that is missing has come. It waits only once
// for a kind that never gets one, as that of an aggregated API may not.
func (s *Session) awaitFirstModel(ctx context.Context, kind schema.GroupVersionKind) bool {
	if _, inVain := s.schemas.unpublished.Load(kind); inVain {
		return false
	}
	resource, err := s.Resource(ctx, kind)
	if err != nil {
		return false
	}
	limit := changedWithin
	_, err = s.definition(ctx, resource)
	if err == nil && s.publishesSchemas(ctx) {
		limit = publishedWithin
	} else if !apierrors.IsForbidden(err) {
		return false
	}
	came := s.awaitModel(ctx, kind, limit, func(*model.Model) bool { return true })
	if !came && ctx.Err() == nil {
		s.schemas.unpublished.Store(kind, true)
	}
	return came
}

// ModelChanged reports whether the schema of a resource is no longer the one that a
// decision used. That one may be from an earlier run, so the first call asks the server.
// If the CRD is ahead of what is published, or may not be read and the server has
// disproved the schema, the new one is waited for.
func (s *Session) ModelChanged(ctx context.Context, resource Resource, used *model.Model, disproved bool) bool {
	kind := resource.GroupVersionKind
	s.refreshed.Do(s.Refresh)
	if current, err := s.Model(ctx, kind); err != nil || current != used || !used.Custom() {
		return err == nil && current != used
	}
	_, _, _ = s.compared.get(ctx, kind, func() (struct{}, error) {
		version, err := s.definition(ctx, resource)
		switch defined := version.Schema.Root; {
		case err == nil && defined != nil && !used.Reflects(defined):
			s.awaitModel(ctx, kind, publishedWithin, func(m *model.Model) bool { return m != used })
		case disproved:
			s.awaitModel(ctx, kind, changedWithin, func(m *model.Model) bool { return m != used })
		}
		s.models.forget(kind)
		return struct{}{}, nil
	})
	current, err := s.Model(ctx, kind)
	return err == nil && current != used
}

// AwaitKind waits until the server has taken in a CRD that this run wrote: it serves the
// kind, and publishes a schema other than old. If it never does, the next lookup says so.
// Call Refresh afterwards.
func (s *Session) AwaitKind(ctx context.Context, kind schema.GroupVersionKind, old *model.Model) {
	err := wait.PollUntilContextTimeout(ctx, pollInterval, servedWithin, true, func(ctx context.Context) (bool, error) {
		s.Forget(kind.GroupVersion())
		_, err := s.Cluster.Resource(ctx, kind)
		return err == nil, nil
	})
	if err == nil {
		s.awaitModel(ctx, kind, changedWithin, func(m *model.Model) bool { return m != old })
	}
}

func (s *Session) awaitModel(ctx context.Context, kind schema.GroupVersionKind, limit time.Duration, wanted func(*model.Model) bool) bool {
	return nil == wait.PollUntilContextTimeout(ctx, pollInterval, limit, true, func(ctx context.Context) (bool, error) {
		s.RefreshModels()
		current, err := s.Cluster.Model(ctx, kind)
		return err == nil && wanted(current), nil
	})
}

// Refresh makes the next lookups ask whether the API has changed.
func (s *Session) Refresh() {
	s.RefreshModels()
	s.models.forgetAll()
	s.resources.forgetAll()
	s.current.forgetAll()
}
