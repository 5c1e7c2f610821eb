package projection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/klog/v2"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// viewStorage stands where etcd would, under upstream's registry. It keeps no object between requests.
type viewStorage struct {
	*projector
	client  *backingClient
	turns   turns
	applies lastApplies
	gate    gate
}

var _ storage.Interface = (*viewStorage)(nil)

// objectID names a view, or with no name all views of a namespace.
type objectID struct {
	namespace, name string
}

func (id objectID) compare(other objectID) int {
	return cmp.Or(cmp.Compare(id.namespace, other.namespace), cmp.Compare(id.name, other.name))
}

func (s *viewStorage) parseKey(key string) objectID {
	rest := strings.TrimPrefix(strings.TrimPrefix(key, crdserver.KeyPrefix(s.resource)), "/")
	if s.crd.Spec.Scope == apiextensionsv1.ClusterScoped {
		return objectID{name: rest}
	}
	namespace, name, _ := strings.Cut(rest, "/")
	return objectID{namespace: namespace, name: name}
}

func (s *viewStorage) read(ctx context.Context, id objectID, resourceVersion string) (snapshot, error) {
	var live snapshot
	backing, err := s.client.get(ctx, id.namespace, s.backing.NamePrefix+id.name, resourceVersion)
	if err != nil && !isMissing(err) {
		return live, s.readError(ctx, id.name, err)
	}
	live.backing = backing
	if backing != nil && s.selects(backing) {
		live.view = s.view(ctx, backing)
	}
	state := requestFrom(ctx)
	if state.manifest != nil && live.view != nil && metadataOf(live.view)["managedFields"] == nil {
		if err := s.ownStoredFields(live, state.manifest.Bytes()); err != nil {
			klog.FromContext(ctx).V(2).Info("A first apply may conflict on defaults", "view", klog.KObj(live.view), "reason", err)
		}
	}
	return live, nil
}

// Get implements [storage.Interface].
func (s *viewStorage) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	id, state := s.parseKey(key), requestFrom(ctx)
	live, listed := state.listed.take(id)
	if !listed {
		var err error
		if live, err = s.read(ctx, id, options.ResourceVersion); err != nil {
			return err
		}
	}
	state.reads.put(id, live)
	switch {
	case live.view != nil:
		return assign(out, live.view.DeepCopy())
	case options.IgnoreNotFound:
		return assign(out, s.blank())
	}
	return storage.NewKeyNotFoundError(key, 0)
}

func asUnstructured(object runtime.Object) (*unstructured.Unstructured, error) {
	u, ok := object.(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("a view is unstructured, but the registry passed a %T", object)
	}
	return u, nil
}

func assign(out runtime.Object, view *unstructured.Unstructured) error {
	target, err := asUnstructured(out)
	if err == nil {
		target.Object = view.Object
	}
	return err
}

// Versioner implements [storage.Interface]. A view has the resourceVersion of its backing object.
func (s *viewStorage) Versioner() storage.Versioner { return storage.APIObjectVersioner{} }

// ReadinessCheck implements [storage.Interface].
func (s *viewStorage) ReadinessCheck() error { return nil }

// The rest of the interface serves a watch cache and the object counts of etcd, and a projection has neither.

// Stats implements [storage.Interface].
func (s *viewStorage) Stats(context.Context) (storage.Stats, error) {
	return storage.Stats{}, errors.ErrUnsupported
}

// RequestWatchProgress implements [storage.Interface].
func (s *viewStorage) RequestWatchProgress(context.Context) error { return errors.ErrUnsupported }

// GetCurrentResourceVersion implements [storage.Interface].
func (s *viewStorage) GetCurrentResourceVersion(context.Context) (uint64, error) {
	return 0, errors.ErrUnsupported
}

// EnableResourceSizeEstimation implements [storage.Interface].
func (s *viewStorage) EnableResourceSizeEstimation(storage.KeysFunc) error { return nil }

// CompactRevision implements [storage.Interface].
func (s *viewStorage) CompactRevision() int64 { return 0 }
