package memstore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
)

const (
	bookmarkInterval = time.Minute
	eventBuffer      = 100
)

// watcher reads the history at its own pace, so a slow one delays no write.
type watcher struct {
	store     *store
	keys      keyRange
	predicate storage.SelectionPredicate
	revision  int64 // every change up to here has been sent
	events    chan watch.Event
	stop      context.CancelFunc
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.events }
func (w *watcher) Stop()                          { w.stop() }

func (s *store) Watch(ctx context.Context, key string, opts storage.ListOptions) (watch.Interface, error) {
	key, err := storage.PrepareKey(s.Prefix, key, opts.Recursive)
	if err != nil {
		return nil, err
	}
	from, err := s.versioner.ParseResourceVersion(opts.ResourceVersion)
	if err != nil {
		return nil, err
	}
	w := &watcher{
		store: s, keys: keyRange{key: key, recursive: opts.Recursive}, predicate: opts.Predicate,
		revision: int64(min(from, math.MaxInt64)), events: make(chan watch.Event, eventBuffer),
	}
	withState := from == 0
	if opts.SendInitialEvents != nil {
		withState = *opts.SendInitialEvents
	}
	_, newest := s.db.bounds()
	if withState || from == 0 {
		w.revision = newest
	}
	ctx, w.stop = context.WithCancel(ctx)
	go w.run(ctx, func() error {
		if withState {
			if err := w.sendState(ctx, opts); err != nil {
				return err
			}
		}
		return w.follow(ctx)
	})
	return w, nil
}

// run ends the watch with an error event, unless its client has gone.
func (w *watcher) run(ctx context.Context, work func() error) {
	defer close(w.events)
	defer w.stop()
	err := work()
	if ctx.Err() != nil {
		return
	}
	var statusErr *apierrors.StatusError
	if !errors.As(err, &statusErr) {
		statusErr = apierrors.NewInternalError(err)
	}
	_ = w.send(ctx, watch.Error, &statusErr.ErrStatus)
}

func (w *watcher) send(ctx context.Context, kind watch.EventType, obj runtime.Object) error {
	select {
	case w.events <- watch.Event{Type: kind, Object: obj}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *watcher) sendState(ctx context.Context, opts storage.ListOptions) error {
	if err := w.store.checkReached(opts.ResourceVersion, w.revision); err != nil {
		return err
	}
	entries, ok := w.store.db.snapshot(w.store.Prefix, w.keys, w.revision)
	if !ok {
		return w.expired()
	}
	for _, e := range entries {
		if err := w.sendChange(ctx, change{after: e, revision: e.revision}); err != nil {
			return err
		}
	}
	if opts.SendInitialEvents == nil {
		return nil
	}
	return w.sendBookmark(ctx, true)
}

func (w *watcher) sendBookmark(ctx context.Context, endsInitialEvents bool) error {
	if !w.predicate.AllowWatchBookmarks {
		return nil
	}
	obj := w.store.New()
	if err := w.store.versioner.UpdateObject(obj, uint64(w.revision)); err != nil {
		return err
	}
	if endsInitialEvents {
		if err := storage.AnnotateInitialEventsEndBookmark(obj); err != nil {
			return err
		}
	}
	return w.send(ctx, watch.Bookmark, obj)
}

func (w *watcher) follow(ctx context.Context) error {
	bookmarks := time.NewTicker(bookmarkInterval)
	defer bookmarks.Stop()
	for {
		changes, next, ok := w.store.db.since(w.revision)
		if !ok {
			return w.expired()
		}
		for _, c := range changes {
			if w.keys.holds(c.key) {
				if err := w.sendChange(ctx, c); err != nil {
					return err
				}
			}
			w.revision = c.revision
		}
		select {
		case <-next:
		case <-bookmarks.C:
			if err := w.sendBookmark(ctx, false); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// sendChange reports an object that enters the selection as added, and one that leaves it as deleted.
func (w *watcher) sendChange(ctx context.Context, c change) error {
	after, err := w.store.matching(c.after, c.revision, w.predicate)
	if err != nil {
		return err
	}
	if after != nil && c.before.exists() && w.predicate.Empty() {
		return w.send(ctx, watch.Modified, after)
	}
	before, err := w.store.matching(c.before, c.revision, w.predicate)
	switch {
	case err != nil:
		return err
	case before != nil && after != nil:
		return w.send(ctx, watch.Modified, after)
	case after != nil:
		return w.send(ctx, watch.Added, after)
	case before != nil:
		return w.send(ctx, watch.Deleted, before)
	default:
		return nil
	}
}

func (w *watcher) expired() error {
	return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", w.revision, w.store.CompactRevision()))
}
