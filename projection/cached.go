package projection

import (
	"context"
	"errors"
	"hash/maphash"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/cache"
)

// An apply that is likely to write starts from the backing server's watch cache, which spares a read from etcd.
// The write is conditional, so it proves that the cached object was current. Every other outcome, such as a conflict
// or a no-op, is confirmed by a second read. So only an apply whose manifest has changed takes this way.

const (
	maxRememberedApplies = 10_000
	rememberApplyFor     = 24 * time.Hour
	// cachedReadTimeout gives up on a cache that is far behind, or on a resourceVersion from before etcd was restored.
	cachedReadTimeout = time.Second
)

// lastApplies remembers each manager's last apply to each view. It only saves time: no answer depends on it.
type lastApplies struct {
	seed    maphash.Seed
	entries *cache.LRUExpireCache
}

type applier struct {
	objectID
	manager string
}

type lastApply struct {
	manifestSum     uint64
	resourceVersion string
}

func newLastApplies() lastApplies {
	return lastApplies{seed: maphash.MakeSeed(), entries: cache.NewLRUExpireCache(maxRememberedApplies)}
}

// remember notes the view that a request has left, if the request is an apply.
func (l lastApplies) remember(state *requestState, id objectID, view *unstructured.Unstructured) {
	if state.manifest != nil {
		last := lastApply{manifestSum: maphash.Bytes(l.seed, state.manifest.Bytes()), resourceVersion: view.GetResourceVersion()}
		l.entries.Add(applier{id, state.manager}, last, rememberApplyFor)
	}
}

// changedSince returns the resourceVersion that the manager's last apply left, if this apply has another manifest.
func (l lastApplies) changedSince(state *requestState, id objectID) (resourceVersion string, changed bool) {
	if state.manifest == nil {
		return "", false
	}
	entry, _ := l.entries.Get(applier{id, state.manager})
	last, found := entry.(lastApply)
	return last.resourceVersion, found && last.manifestSum != maphash.Bytes(l.seed, state.manifest.Bytes())
}

// readCached returns a recent version of a view, if the request is likely to change it.
func (s *viewStorage) readCached(ctx context.Context, id objectID) (snapshot, bool) {
	notOlderThan, changed := s.applies.changedSince(requestFrom(ctx), id)
	if !changed {
		return snapshot{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, cachedReadTimeout)
	defer cancel()
	live, err := s.read(ctx, id, notOlderThan)
	live.cached = true
	// An update of a terminating view may turn into a delete, which must start from a current read.
	return live, err == nil && live.view != nil && live.view.GetDeletionTimestamp() == nil
}

// confirm returns outcome, which may be nil, unless it was worked out from a cached object that is out of date.
func (s *viewStorage) confirm(ctx context.Context, live snapshot, outcome error) error {
	if !live.cached {
		return outcome
	}
	current, err := s.client.get(ctx, live.backing.GetNamespace(), live.backing.GetName(), "")
	switch {
	case err != nil && !isMissing(err):
		return s.readError(ctx, live.view.GetName(), err)
	case err == nil && current.GetResourceVersion() == live.backing.GetResourceVersion():
		return outcome
	}
	return &movedError{cause: apierrors.NewConflict(s.resource, live.view.GetName(), errors.New("the object has been modified"))}
}

// isRefusal reports whether a write has certainly failed, and not only because its object has changed.
func isRefusal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code < http.StatusInternalServerError
}
