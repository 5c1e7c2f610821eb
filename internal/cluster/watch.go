package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	// watchLife is the longest that a Reflector asks the server to keep one
	// connection. One that lasts much longer has died without a word.
	watchLife = 10 * time.Minute
	// watchTries is how many connections in a row may fail. With the pauses
	// between them, that outlasts a restart of the server.
	watchTries = 15
)

// errVisitorDone ends a watch whose visitor has returned false.
var errVisitorDone = errors.New("the visitor wants no more events")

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
// connection is resumed where it broke. When the server cannot resume it, the
// objects are listed again, and visit gets what differs.
func (c *Cluster) Watch(ctx context.Context, resource Resource, options WatchOptions, visit func(WatchEvent) bool) error {
	connection := *c.client
	connection.Timeout = watchLife + c.timeout
	client, err := dynamic.NewForConfigAndClient(c.clientGoConfig(), &connection)
	if err != nil {
		return fmt.Errorf("setting up the watch: %w", err)
	}
	ctx, stop := context.WithCancelCause(withoutLogs(ctx))
	defer stop(nil)
	source := &watchSource{cluster: c, plural: resource.Plural, stop: stop}
	if !resource.Namespaced {
		options.Namespace = ""
	}
	source.objects = client.Resource(resource.GroupVersion().WithResource(resource.Plural)).Namespace(options.Namespace)
	source.selection.LabelSelector = options.LabelSelector
	if options.Name != "" {
		source.selection.FieldSelector = fields.OneTermEqualSelector("metadata.name", options.Name).String()
	}
	source.ListWatch = cache.ListWatch{ListWithContextFunc: source.list, WatchFuncWithContext: source.watch}
	store := &eventStore{emit: func(event WatchEvent) {
		if ctx.Err() == nil && !visit(event) {
			stop(errVisitorDone)
		}
	}}
	cache.NewReflectorWithOptions(source, &unstructured.Unstructured{}, store, cache.ReflectorOptions{
		Name:    resource.Plural,
		Logger:  &klog.Logger{},
		Backoff: &wait.Backoff{Duration: firstPause, Factor: 2, Jitter: 0.25, Steps: watchTries, Cap: longestPause},
	}).RunWithContext(ctx)
	if err := context.Cause(ctx); !errors.Is(err, errVisitorDone) {
		return err
	}
	return nil
}

// A watchSource makes a Reflector's requests. It also ends the watch when they
// keep failing, because a Reflector would try for ever.
type watchSource struct {
	cache.ListWatch
	cluster   *Cluster
	plural    string
	objects   dynamic.ResourceInterface
	selection metav1.ListOptions
	stop      context.CancelCauseFunc

	listed   bool // a list has succeeded
	failures int  // requests that failed since a watch last opened
	away     bool // one of those failed as if the server were down
}

// IsWatchListSemanticsUnSupported makes the Reflector start with a plain list,
// which every server answers.
func (*watchSource) IsWatchListSemanticsUnSupported() bool { return true }

// list ignores the Reflector's options, which allow a stale answer. A wait would
// then take the state from before our write for a ready one.
func (s *watchSource) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	var list *unstructured.UnstructuredList
	err := s.cluster.callClientGo(ctx, func(ctx context.Context) (err error) {
		list, err = s.objects.List(ctx, s.selection)
		return err
	})
	if err == nil && list.GetResourceVersion() == "" {
		err = fmt.Errorf("the server cannot watch %s", s.plural)
	}
	if err != nil {
		s.failed(err)
		return nil, err
	}
	s.listed = true
	return list, nil
}

func (s *watchSource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector, options.FieldSelector = s.selection.LabelSelector, s.selection.FieldSelector
	events, err := s.objects.Watch(ctx, options)
	if err != nil {
		s.failed(s.cluster.fromClientGo(ctx, err))
		return nil, err
	}
	s.failures, s.away = 0, false
	return events, nil
}

// failed ends the watch unless a later request may succeed.
func (s *watchSource) failed(err error) {
	s.failures++
	switch {
	case !s.listed || s.failures > watchTries:
		s.stop(err)
	case apierrors.IsResourceExpired(err) || apierrors.IsGone(err): // The Reflector lists again.
	case s.away: // A server that is starting denies requests until it has read the roles.
	case tries(err) == 1, apierrors.IsUnauthorized(err) && s.failures > triesWhenSilent:
		s.stop(err)
	case !apierrors.IsUnauthorized(err):
		s.away = true
	}
}

// An eventStore turns what a Reflector stores into events, and keeps no object.
type eventStore struct {
	emit func(WatchEvent)
	// seen holds the last resourceVersion of each object. It is nil before the first list.
	seen map[objectName]string
}

func (s *eventStore) Add(item any) error { return s.Update(item) }
func (s *eventStore) Resync() error      { return nil }

func (s *eventStore) Update(item any) error {
	object, name := reflected(item)
	if s.seen[name] == object.GetResourceVersion() {
		return nil
	}
	raw, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	s.seen[name] = object.GetResourceVersion()
	s.emit(WatchEvent{Namespace: name.namespace, Name: name.name, Object: raw})
	return nil
}

func (s *eventStore) Delete(item any) error {
	_, name := reflected(item)
	s.forget(name)
	return nil
}

func (s *eventStore) forget(name objectName) {
	delete(s.seen, name)
	s.emit(WatchEvent{Namespace: name.namespace, Name: name.name})
}

// Replace emits how a new list differs from the objects seen so far.
func (s *eventStore) Replace(items []any, _ string) error {
	gone := maps.Clone(s.seen)
	if s.seen == nil {
		s.seen = map[objectName]string{}
		defer s.emit(WatchEvent{Synced: true})
	}
	for _, item := range items {
		if err := s.Update(item); err != nil {
			return err
		}
		_, name := reflected(item)
		delete(gone, name)
	}
	for name := range gone {
		s.forget(name)
	}
	return nil
}

// reflected unpacks an item, whose type the Reflector has checked.
func reflected(item any) (*unstructured.Unstructured, objectName) {
	object, _ := item.(*unstructured.Unstructured)
	return object, objectName{object.GetNamespace(), object.GetName()}
}
