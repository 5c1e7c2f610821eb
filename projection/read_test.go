package projection_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/fieldwarden/fieldwarden/internal/server/fakeserver"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/projection"
)

func names(list *unstructured.UnstructuredList) string {
	var all []string
	for _, item := range list.Items {
		all = append(all, item.GetName())
	}
	return strings.Join(all, " ")
}

func TestAListSelectsByTheViewsOwnLabelsAndNames(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "metadata: {name: db, labels: {example.com/tier: gold}}")
	w.apply("a", "metadata: {name: two, labels: {example.com/tier: tin}}")
	w.apply("a", "metadata: {name: bare}")
	w.edit("metadata: {labels: {shard: one}}")
	for want, options := range map[string]metav1.ListOptions{
		"db":          {LabelSelector: "example.com/tier=gold"},
		"db two":      {LabelSelector: "example.com/tier"},
		"bare db":     {LabelSelector: "example.com/tier notin (tin)"},
		"":            {LabelSelector: "shard=one"},
		"bare db two": {LabelSelector: "!" + selectingLabel, FieldSelector: "metadata.namespace=" + w.namespace},
		"two":         {FieldSelector: "metadata.name=two"},
		"bare two":    {FieldSelector: "metadata.name!=db"},
	} {
		wantEqual(t, options.String(), names(lab.Must(w.view.List(t.Context(), options))(t)), want)
	}
	everywhere := dynamic.NewForConfigOrDie(w.config).Resource(redises)
	wantEqual(t, "in all namespaces", names(lab.Must(everywhere.List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=bare"}))(t)), "bare")
}

func TestPagesAreFullConsistentAndGoodOnAnyReplica(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"a", "b", "c", "redis-1", "redis-2", "redis-3", "redis-4", "redis-5", "z"} {
		w.createRelease(name, true, "{}")
	}
	var pages []string
	for options := (metav1.ListOptions{Limit: 2}); ; {
		_, replica := w.startProjector()
		page := lab.Must(replica.List(t.Context(), options))(t)
		pages = append(pages, names(page))
		if options.Continue = page.GetContinue(); options.Continue == "" {
			break
		}
		w.createRelease(fmt.Sprint("redis-9", len(pages)), true, "{}")
	}
	wantEqual(t, "pages", strings.Join(pages, "|"), "1 2|3 4|5")
}

func TestALongListIsPagedAndSurvivesAnExpiredPage(t *testing.T) {
	w := newWorld(t)
	for i := range 501 {
		w.createRelease(fmt.Sprint("redis-", i), true, "{}")
	}
	list := func() {
		wantEqual(t, "items", len(lab.Must(w.view.List(t.Context(), metav1.ListOptions{}))(t).Items), 501)
	}
	requests, _ := w.during(list)
	wantEqual(t, "requests", requests, "GET, GET")

	w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.URL.Query().Has("continue") {
			return answer(http.StatusGone, metav1.StatusReasonExpired), nil
		}
		return next.RoundTrip(r)
	})
	list()
	first := lab.Must(w.view.List(t.Context(), metav1.ListOptions{Limit: 1}))(t)
	_, err := w.view.List(t.Context(), metav1.ListOptions{Limit: 1, Continue: first.GetContinue()})
	wantStatus(t, err, http.StatusGone)
}

func nextEvent(t *testing.T, events watch.Interface) watch.Event {
	t.Helper()
	select {
	case event := <-events.ResultChan():
		return event
	case <-time.After(time.Minute):
		t.Fatal("no event came")
		return watch.Event{}
	}
}

func wantEvent(t *testing.T, events watch.Interface, want watch.EventType, name string) *unstructured.Unstructured {
	t.Helper()
	event := nextEvent(t, events)
	object, ok := event.Object.(*unstructured.Unstructured)
	if !ok || event.Type != want || object.GetName() != name || object.GetKind() != "Redis" {
		t.Fatalf("event = %s %v, want %s of %q", event.Type, event.Object, want, name)
	}
	return object
}

// It runs alone: a real server may time out a watch with no resourceVersion while other kinds are written.
func TestAWatchSeesObjectsEnterAndLeaveTheView(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "metadata: {labels: {tier: gold}}")
	all := lab.Must(w.view.Watch(t.Context(), metav1.ListOptions{}))(t)
	defer all.Stop()
	start := wantEvent(t, all, watch.Added, "db")
	gold := lab.Must(w.view.Watch(t.Context(), metav1.ListOptions{LabelSelector: "tier=gold", ResourceVersion: start.GetResourceVersion()}))(t)
	defer gold.Stop()

	w.createRelease("no-prefix", true, "{}")
	w.createRelease("redis-no-label", false, "{}")
	w.apply("a", "spec: {replicas: 1}")
	wantEqual(t, "owners", ownersOf(t, wantEvent(t, all, watch.Modified, "db"), ".spec.replicas"), "a")
	wantEvent(t, gold, watch.Deleted, "db")

	w.edit("{metadata: {labels: {" + selectingLabel + ": null}}, spec: {values: {replicas: 7}}}")
	wantAt(t, wantEvent(t, all, watch.Deleted, "db"), "spec", "{replicas: 1}")
	w.edit("metadata: {labels: {" + selectingLabel + ": Redis}}")
	wantEvent(t, all, watch.Added, "db")
	w.delete(metav1.DeleteOptions{})
	wantEvent(t, all, watch.Deleted, "db")
}

func TestAWatchHasBookmarks(t *testing.T) {
	w := newWorld(t)
	options := metav1.ListOptions{ResourceVersion: w.apply("a", "{}").GetResourceVersion(), AllowWatchBookmarks: true, TimeoutSeconds: new(int64(4))}
	events := lab.Must(w.view.Watch(t.Context(), options))(t)
	defer events.Stop()
	w.createRelease("redis-unselected", false, "{}")
	if bookmark := wantEvent(t, events, watch.Bookmark, ""); bookmark.GetResourceVersion() == "" {
		t.Errorf("bookmark = %v", bookmark)
	}
}

// The fake is the backing server here: whether a real one streams lists depends on its version and its etcd's.
func TestAStreamedListEndsWithItsBookmark(t *testing.T) {
	w := &world{t: t, kinds: lab.Must(projection.ReadFile(exampleFile))(t), namespace: "default"}
	fake := lab.Must(fakeserver.Start(fakeserver.Options{}))(t)
	t.Cleanup(fake.Close)
	fake.Declare(fakeserver.Kind{GroupVersionKind: releases.GroupVersion().WithKind("HelmRelease"), Plural: releases.Resource, Namespaced: true})
	w.backingConfig = fake.Config()
	_, w.view = w.startProjector()
	w.apply("a", "{}")
	events := lab.Must(w.view.Watch(t.Context(), metav1.ListOptions{
		SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	}))(t)
	defer events.Stop()
	wantEvent(t, events, watch.Added, "db")
	wantAt(t, wantEvent(t, events, watch.Bookmark, ""), "metadata.annotations", `{k8s.io/initial-events-end: "true"}`)
}

func TestAWatchPassesOnAnExpiry(t *testing.T) {
	w := newWorld(t)
	events := lab.Must(w.view.Watch(t.Context(), metav1.ListOptions{ResourceVersion: "1"}))(t)
	defer events.Stop()
	event := nextEvent(t, events)
	if status, ok := event.Object.(*metav1.Status); !ok || event.Type != watch.Error || status.Code != http.StatusGone || status.Reason != metav1.StatusReasonExpired {
		t.Errorf("event = %s %v", event.Type, event.Object)
	}
}
