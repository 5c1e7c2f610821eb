package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
)

// listsAtOnce bounds the pages that are in memory.
const listsAtOnce = 8

// Skipped is a kind, or a whole API version, that could not be read.
type Skipped struct {
	// Cluster is set in the report of a fleet.
	Cluster string `json:"cluster,omitempty"`
	// Resource is a name such as "deployments.apps" or "metrics.k8s.io/v1beta1".
	Resource string `json:"resource"`
	// Forbidden says that the user may not list it.
	Forbidden bool `json:"forbidden"`
	// Message is the server's error.
	Message string `json:"message"`

	cause error
}

// A scanned is one object that a scan came upon.
type scanned struct {
	*ownership.Object
	key cluster.Key
	// target is the position in the scope of what selected it.
	target int
}

// A scanner reads the objects of a scope.
type scanner struct {
	*scope
	client *Client
	// metadataOnly leaves out all of a listed object but its metadata.
	metadataOnly bool
	// visit is called from several goroutines.
	visit func(scanned)

	mu       sync.Mutex
	progress Progress
	skipped  []Skipped
}

// run returns the kinds that it could not list. It fails if a named object is
// missing, the server is gone, or nothing at all could be read.
func (s *scanner) run(ctx context.Context) ([]Skipped, error) {
	problems := make([]error, len(s.targets))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(listsAtOnce)
	for i, t := range s.targets {
		group.Go(func() error {
			defer s.advance(1, 0)
			var err error
			if t.name != "" {
				err = s.get(groupCtx, i)
			} else {
				err = s.list(groupCtx, i)
			}
			if _, silent := errors.AsType[*cluster.UnreachableError](err); silent || groupCtx.Err() != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			if t.name != "" {
				problems[i] = err
			} else if err != nil {
				s.skip(t.Name(), err)
			}
			return nil
		})
	}
	if err := cmp.Or(group.Wait(), errors.Join(problems...)); err != nil {
		return nil, err
	}
	if len(s.skipped) > 0 && len(s.skipped) == len(s.targets) {
		return nil, fmt.Errorf("no kind could be listed: %w", s.skipped[0].cause)
	}
	if len(s.Targets) == 0 {
		for version, cause := range s.catalog.Broken {
			s.skip(version.String(), cause)
		}
	}
	slices.SortFunc(s.skipped, func(a, b Skipped) int { return cmp.Compare(a.Resource, b.Resource) })
	if s.progress.Read == 0 {
		return s.skipped, s.checkNamespace(ctx)
	}
	return s.skipped, nil
}

func (s *scanner) get(ctx context.Context, i int) error {
	key := s.targets[i].key()
	raw, err := s.client.cluster.Get(ctx, key)
	if err != nil {
		return fmt.Errorf("%s: %w", key.Ref(), err)
	}
	if raw == nil {
		return notFound(key)
	}
	defer s.advance(0, 1)
	return s.decode(raw, i, key)
}

func (s *scanner) list(ctx context.Context, i int) error {
	t := s.targets[i]
	options := cluster.ListOptions{Namespace: t.namespace, LabelSelector: s.selector, MetadataOnly: s.metadataOnly}
	seen := map[[2]string]bool{} // A list that expires begins again.
	var damaged error
	err := s.client.cluster.List(ctx, t.Resource, options, func(page cluster.Page) bool {
		before := len(seen)
		for _, raw := range page.Items {
			namespace, name := raw.Name()
			if id := [2]string{namespace, name}; !seen[id] {
				seen[id] = true
				damaged = cmp.Or(damaged, s.decode(raw, i, cluster.Key{Resource: t.Resource, Namespace: namespace, Name: name}))
			}
		}
		s.advance(0, len(seen)-before)
		return true
	})
	return cmp.Or(err, damaged)
}

func (s *scanner) decode(raw cluster.Raw, target int, key cluster.Key) error {
	object, err := raw.Object(key.Resource)
	if err != nil {
		return fmt.Errorf("%s: %w", key.Ref(), err)
	}
	s.visit(scanned{Object: object, key: key, target: target})
	return nil
}

func (s *scanner) advance(targets, objects int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress = Progress{
		Phase: fieldwarden.Reading, Done: s.progress.Done + targets, Total: len(s.targets), Read: s.progress.Read + objects,
	}
	s.client.progress(s.progress)
}

func (s *scanner) skip(resource string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.skipped = append(s.skipped, Skipped{
		Resource: resource, Forbidden: apierrors.IsForbidden(cause), Message: cause.Error(), cause: cause,
	})
}

// checkNamespace keeps a misspelled namespace from passing as a healthy one.
func (s *scanner) checkNamespace(ctx context.Context) error {
	if !slices.ContainsFunc(s.targets, func(t target) bool { return t.namespace != "" }) {
		return nil
	}
	namespaces := cluster.Resource{GroupVersionKind: kinds.Namespace.WithVersion("v1"), Plural: "namespaces"}
	key := cluster.Key{Resource: namespaces, Name: s.Namespace}
	if raw, err := s.client.cluster.Get(ctx, key); raw == nil && err == nil {
		return notFound(key)
	}
	return nil
}

func notFound(key cluster.Key) error {
	err := apierrors.NewNotFound(schema.GroupResource{Group: key.Resource.Group, Resource: key.Resource.Plural}, key.Name)
	err.ErrStatus.Message = key.Ref().String() + " does not exist"
	return err
}
