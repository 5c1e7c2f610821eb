package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
)

const (
	pageSize    = 500
	pageTimeout = 65 * time.Second
	listsAtOnce = 4
	// slowPage is how long a page may keep other kinds from being listed.
	slowPage = 2 * time.Second

	// A watch that ends within shortestStream may have been refused as too old, and proves nothing.
	shortestStream = time.Second

	firstPause = 250 * time.Millisecond
	// longestPause is between two tries of a kind that fails. One that we have never been
	// allowed to watch is asked for ever more rarely, up to longestForbidden.
	longestPause, longestForbidden = 15 * time.Second, 10 * time.Minute
)

var apiService = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}

// A kindWatch follows one kind. It is both the source and the store of a Reflector, because an
// informer would hold the kind's whole list in memory.
type kindWatch struct {
	cache.ListWatch
	*controller
	resource cluster.Resource
	objects  metadata.ResourceInterface
	// ctx is for the Reflector's calls that bring none.
	ctx context.Context
	// settled is called once the kind is watched, or has failed.
	settled func()
	// opened says that a watch has opened since the last list, and allowed that one ever has.
	opened, allowed bool
	// watchedUntil is the time up to which every change is known to have been taken in.
	watchedUntil time.Time
}

// watchKind follows a kind until the context ends, whatever goes wrong.
func (c *controller) watchKind(ctx context.Context, resource cluster.Resource, settled func()) {
	w := &kindWatch{
		controller: c, resource: resource, ctx: ctx, settled: settled,
		objects: c.metadata.Resource(resource.GroupVersion().WithResource(resource.Plural)),
	}
	w.WatchFuncWithContext = w.watch
	for delay := firstPause; ; delay *= 2 {
		began := time.Now()
		err := w.listAndWatch(ctx)
		if err != nil {
			w.fail(err)
		}
		switch {
		case w.opened && time.Since(began) > longestPause:
			delay = firstPause
		case apierrors.IsForbidden(err) && !w.allowed:
			delay = min(delay, longestForbidden)
		default:
			delay = min(delay, longestPause)
		}
		if !pause(ctx, wait.Jitter(delay, 0.25)) {
			return
		}
	}
}

func (w *kindWatch) listAndWatch(ctx context.Context) error {
	ctx, relist := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer relist()
	w.store.setRelist(w.resource, relist)
	w.opened = false
	version, err := w.list(ctx)
	if err == nil {
		// The objects have been taken in page by page, so the Reflector gets only the place to go on from.
		w.ListWithContextFunc = func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			return &metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: version}}, nil
		}
		err = cache.NewReflectorWithOptions(w, &metav1.PartialObjectMetadata{}, w, cache.ReflectorOptions{
			Name: w.resource.Plural, Backoff: &wait.Backoff{Duration: firstPause, Factor: 2, Jitter: 0.25, Steps: 4},
		}).ListAndWatchWithContext(ctx)
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // To be stopped is no failure.
	}
	return err
}

// IsWatchListSemanticsUnSupported makes the Reflector start with a plain list.
func (*kindWatch) IsWatchListSemanticsUnSupported() bool { return true }

// list always asks for the latest state: an older one would seem to undo what has been seen.
func (w *kindWatch) list(ctx context.Context) (version string, err error) {
	gone, listed, began := w.store.names(w.resource), map[string]bool{}, time.Now()
	// The next page is fetched while this one is taken in.
	pages := make(chan *metav1.PartialObjectMetadataList)
	var fetching errgroup.Group
	fetching.Go(func() error {
		defer close(pages)
		for options := (metav1.ListOptions{Limit: pageSize}); ; {
			page, err := w.page(ctx, options)
			if err != nil {
				return err
			}
			pages <- page
			if options.Continue = page.Continue; options.Continue == "" {
				return nil
			}
		}
	})
	for page := range pages {
		for i := range page.Items {
			meta := &page.Items[i].ObjectMeta
			w.observe(w.ctx, w.resource, meta, sighting{afterGap: true, watchedUntil: w.watchedUntil})
			delete(gone, objectName{meta.Namespace, meta.Name})
			if w.isNamespace() {
				listed[meta.Name] = true
			}
		}
		version = page.ResourceVersion
	}
	if err := fetching.Wait(); err != nil {
		return "", err
	}
	w.watchedUntil = began
	w.store.forget(w.resource, slices.Collect(maps.Keys(gone))...)
	if w.isNamespace() {
		w.store.keepNamespaces(func(name string) bool { return listed[name] })
	}
	w.noteChange()
	return version, nil
}

func (w *kindWatch) page(ctx context.Context, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	select {
	case w.listing <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	release := func() { <-w.listing }
	slow := time.AfterFunc(slowPage, release)
	defer func() {
		if slow.Stop() {
			release()
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	return w.objects.List(ctx, options)
}

func (w *kindWatch) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events, err := w.objects.Watch(ctx, options)
	if err != nil {
		if ctx.Err() == nil {
			w.fail(err)
		}
		return nil, err
	}
	w.opened, w.allowed = true, true
	w.store.setState(w.resource, stateWatching)
	w.settled()
	opened := time.Now()
	return stream{events, func() {
		if time.Since(opened) > shortestStream {
			w.watchedUntil = time.Now()
		}
	}}, nil
}

// A stream is a watch that says when the Reflector is done with it.
type stream struct {
	watch.Interface
	ended func()
}

func (s stream) Stop() {
	s.Interface.Stop()
	s.ended()
}

func (w *kindWatch) fail(err error) {
	state := stateFailing
	if apierrors.IsForbidden(err) {
		state = stateForbidden
	}
	if w.store.setState(w.resource, state) != state {
		w.Log.Info("A kind cannot be watched, and will be tried again", "kind", w.resource.GroupKind().String(), "cause", err.Error())
	}
	if apierrors.IsNotFound(err) {
		w.askForDiscovery()
	}
	w.settled()
}

func (w *kindWatch) isNamespace() bool { return w.resource.GroupKind() == kinds.Namespace }

// noteChange asks for a discovery if the objects of this kind define others.
func (w *kindWatch) noteChange() {
	if kind := w.resource.GroupKind(); kind == kinds.CRD || kind == apiService {
		w.askForDiscovery()
	}
}

// The methods below are a Reflector's store. It has checked the type of each item.

func (w *kindWatch) Add(item any) error        { return w.Update(item) }
func (*kindWatch) Replace([]any, string) error { return nil }
func (*kindWatch) Resync() error               { return nil }

func (w *kindWatch) Update(item any) error {
	object, _ := item.(*metav1.PartialObjectMetadata)
	w.observe(w.ctx, w.resource, &object.ObjectMeta, sighting{watchedUntil: time.Now()})
	w.noteChange()
	return nil
}

func (w *kindWatch) Delete(item any) error {
	object, _ := item.(*metav1.PartialObjectMetadata)
	w.store.forget(w.resource, objectName{object.Namespace, object.Name})
	if w.isNamespace() {
		w.store.keepNamespaces(func(name string) bool { return name != object.Name })
	}
	w.noteChange()
	return nil
}
