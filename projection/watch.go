package projection

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/warning"
)

// Watch implements [storage.Interface]. Each watch of the view is one watch of the backing resource.
func (s *viewStorage) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	id := s.parseKey(key)
	query, err := s.query(id, options)
	if err != nil {
		return nil, err
	}
	query.AllowWatchBookmarks = options.Predicate.AllowWatchBookmarks
	// The handler also sets this for a plain watch from the start, and an older backing server would refuse it.
	if requestFrom(ctx).namesInitialEvents {
		query.SendInitialEvents, query.ResourceVersionMatch = options.SendInitialEvents, metav1.ResourceVersionMatchNotOlderThan
	}
	if deadline, ok := ctx.Deadline(); ok {
		// A server sends a last bookmark just before the time is up.
		query.TimeoutSeconds = new(max(1, int64(time.Until(deadline).Round(time.Second)/time.Second)))
	}
	ctx, cancel := context.WithCancel(ctx)
	source, err := s.client.watch(ctx, id.namespace, query)
	if err != nil {
		cancel()
		return nil, s.readError(ctx, "", err)
	}
	w := &viewWatch{events: make(chan watch.Event), cancel: cancel}
	// The headers are gone by the time of the first event, and must not be touched from here.
	go s.relay(warning.WithWarningRecorder(ctx, noWarnings{}), source, options.Predicate, w.events)
	return w, nil
}

func (s *viewStorage) relay(ctx context.Context, source watch.Interface, predicate storage.SelectionPredicate, events chan<- watch.Event) {
	defer close(events)
	defer source.Stop()
	for event := range source.ResultChan() {
		if ctx.Err() != nil {
			return // The end of ctx breaks the stream, which is no error of the backing server's.
		}
		event, ok := s.project(ctx, event, predicate)
		if !ok {
			continue
		}
		select {
		case events <- event:
		case <-ctx.Done():
			return
		}
	}
}

func (s *viewStorage) project(ctx context.Context, event watch.Event, predicate storage.SelectionPredicate) (watch.Event, bool) {
	backing, isObject := event.Object.(*unstructured.Unstructured)
	if event.Type == watch.Error || !isObject {
		status := metav1.Status{Status: metav1.StatusFailure, Code: 500, Message: "the backing server sent an event with no object"}
		if answer, ok := apierrors.FromObject(event.Object).(apierrors.APIStatus); ok {
			status = answer.Status()
		}
		return watch.Event{Type: watch.Error, Object: new(s.translateStatus("", status))}, true
	}
	if event.Type == watch.Bookmark {
		bookmark := s.blank()
		bookmark.SetResourceVersion(backing.GetResourceVersion())
		if end, ok := annotationOf(backing, metav1.InitialEventsAnnotationKey); ok {
			setAnnotation(bookmark, metav1.InitialEventsAnnotationKey, end)
		}
		return watch.Event{Type: watch.Bookmark, Object: bookmark}, true
	}
	view := s.matching(ctx, backing, predicate)
	return watch.Event{Type: event.Type, Object: view}, view != nil
}

type viewWatch struct {
	events chan watch.Event
	cancel context.CancelFunc
}

func (w *viewWatch) Stop()                          { w.cancel() }
func (w *viewWatch) ResultChan() <-chan watch.Event { return w.events }

type noWarnings struct{}

func (noWarnings) AddWarning(_, _ string) {}
