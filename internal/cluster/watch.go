package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// watchLife is how long the server is asked to keep one connection. One that
	// lasts much longer has died without a word.
	watchLife = 5 * time.Minute
	// watchTries is how many connections in a row may fail. With the pauses
	// between them, that outlasts a restart of the server.
	watchTries = 15
)

// WatchOptions say which objects of a resource to watch.
type WatchOptions struct {
	// Namespace is empty for all of them.
	Namespace string
	// Name, if set, is the one object to watch. It need not exist.
	Name          string
	LabelSelector string
}

// A WatchEvent is the new state of one object, or the mark that Synced is.
type WatchEvent struct {
	Namespace, Name string
	// Object is nil for one that was deleted, or no longer matches the selector.
	Object Raw
	// Synced comes once, with no object, after those that existed at the start.
	Synced bool
}

// Watch calls visit with each object that exists, and then with each change,
// until visit returns false, the context ends or the server stays away. A lost
// connection is resumed where it broke. When the server no longer has that
// point, the objects are listed again, and visit gets what differs.
func (c *Cluster) Watch(ctx context.Context, resource Resource, options WatchOptions, visit func(WatchEvent) bool) error {
	w := &watcher{cluster: c, resource: resource, options: options, visit: visit}
	if err := w.list(ctx); err != nil {
		return err
	}
	w.emit(WatchEvent{Synced: true})
	// away says that the server has failed since it last made progress.
	for failures, away := 0, false; !w.stopped; {
		began, from := time.Now(), w.version
		var err error
		if from == "" {
			err = w.list(ctx)
		} else {
			err = w.stream(ctx)
		}
		if w.stopped {
			break
		}
		if from != "" && w.version != from || time.Since(began) > c.timeout {
			failures, away = 0, false
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
			w.version = ""
		case err == nil:
		case failures >= watchTries:
			return err
		// A server that is starting denies requests until it has read the roles.
		case tries(err) == 1 && !away, apierrors.IsUnauthorized(err) && failures >= triesWhenSilent && !away:
			return err
		case !apierrors.IsUnauthorized(err):
			away = true
		}
		select {
		case <-time.After(wait.Jitter(min(firstPause<<min(failures, watchTries), longestPause), 0.25)):
			failures++
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

type watcher struct {
	cluster  *Cluster
	resource Resource
	options  WatchOptions
	visit    func(WatchEvent) bool
	stopped  bool
	// version is the point to resume from, or empty when a list is due.
	version string
	// seen holds the resourceVersion that visit last got of each object.
	seen map[objectName]string
}

func (w *watcher) emit(event WatchEvent) { w.stopped = w.stopped || !w.visit(event) }

func (w *watcher) request() request {
	r := request{method: http.MethodGet, path: w.resource.path(w.options.Namespace, ""), query: url.Values{}}
	if w.options.Name != "" {
		r.query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", w.options.Name).String())
	}
	if w.options.LabelSelector != "" {
		r.query.Set("labelSelector", w.options.LabelSelector)
	}
	return r
}

// list reports how the objects differ from those seen. It takes them in one
// piece, which the server answers from its cache.
func (w *watcher) list(ctx context.Context) error {
	reply, err := w.cluster.do(ctx, w.request())
	if err != nil {
		return err
	}
	page, err := splitList(reply.Body)
	if err != nil {
		return fmt.Errorf("the server's answer is not a list of %s: %w", w.resource.Plural, err)
	}
	if page.ResourceVersion == "" {
		return fmt.Errorf("the server cannot watch %s", w.resource.Plural)
	}
	before := w.seen
	w.seen, w.version = make(map[objectName]string, len(page.Items)), page.ResourceVersion
	for _, item := range page.Items {
		name, version := identify(item)
		if w.seen[name] = version; before[name] != version {
			w.emit(WatchEvent{Namespace: name.namespace, Name: name.name, Object: item})
		}
		delete(before, name)
	}
	for name := range before {
		w.emit(WatchEvent{Namespace: name.namespace, Name: name.name})
	}
	return nil
}

// stream follows one connection to its end. It takes no slot of the window,
// which it would never give back.
func (w *watcher) stream(ctx context.Context) error {
	r := w.request()
	r.query.Set("watch", "true")
	r.query.Set("allowWatchBookmarks", "true")
	r.query.Set("resourceVersion", w.version)
	r.query.Set("timeoutSeconds", strconv.Itoa(int(watchLife.Seconds())))
	limited, cancel := context.WithTimeout(ctx, watchLife+w.cluster.timeout)
	defer cancel()
	silence := time.AfterFunc(w.cluster.timeout, cancel)
	response, err := w.cluster.open(limited, r)
	if !silence.Stop() && err != nil {
		err = context.DeadlineExceeded
	}
	if err != nil {
		return w.cluster.unreachable(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // The code alone says enough.
		return statusError(r, response, body)
	}
	for decoder := json.NewDecoder(response.Body); !w.stopped; {
		var event metav1.WatchEvent
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return w.cluster.unreachable(ctx, err)
		}
		if watch.EventType(event.Type) == watch.Error {
			return statusError(r, response, event.Object.Raw)
		}
		w.take(watch.EventType(event.Type), event.Object.Raw)
	}
	return nil
}

func (w *watcher) take(sort watch.EventType, object Raw) {
	name, version := identify(object)
	w.version = version
	switch sort {
	case watch.Added, watch.Modified:
		w.seen[name] = version
		w.emit(WatchEvent{Namespace: name.namespace, Name: name.name, Object: object})
	case watch.Deleted:
		delete(w.seen, name)
		w.emit(WatchEvent{Namespace: name.namespace, Name: name.name})
	}
}

func identify(object Raw) (name objectName, resourceVersion string) {
	var head struct {
		Metadata struct{ Namespace, Name, ResourceVersion string }
	}
	_ = json.Unmarshal(object, &head) // With no version, the watch lists again.
	return objectName{head.Metadata.Namespace, head.Metadata.Name}, head.Metadata.ResourceVersion
}
