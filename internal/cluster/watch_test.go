package cluster

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

func servedBy(t *testing.T, handler http.HandlerFunc) *Cluster {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(&rest.Config{Host: server.URL}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

var watchedPods = Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Pod"}, Plural: "pods"}

func TestAWatchResumesAndListsAgainWhenItMust(t *testing.T) {
	t.Parallel()
	object := func(name, version string) string {
		return fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":%q,"resourceVersion":%q}}`, name, version)
	}
	list := func(version string, items ...string) string {
		return fmt.Sprintf(`{"apiVersion":"v1","kind":"PodList","metadata":{"resourceVersion":%q},"items":[%s]}`, version, strings.Join(items, ","))
	}
	event := func(sort, object string) string { return fmt.Sprintf(`{"type":%q,"object":%s}`, sort, object) }
	script := []struct {
		from string // the resourceVersion that the request has to carry
		code int
		body string
	}{
		{"", 200, list("2", object("a", "1"), object("b", "2"))},
		{"2", 200, event("ADDED", object("c", "3")) + event("BOOKMARK", object("", "5"))},
		{"5", 200, event("MODIFIED", object("a", "6")) + `{"type":"MODI`},
		{"6", 503, "starting"},
		{"", 403, "still reading the roles"},
		{"", 200, list("7", object("a", "6"), object("b", "2"), object("c", "3"))},
		{"7", 200, event("ERROR", `{"apiVersion":"v1","kind":"Status","status":"Failure","code":410,"reason":"Expired"}`)},
		{"", 200, list("9", object("a", "6"), object("c", "8"))},
		{"9", 200, event("DELETED", object("a", "10"))},
		{"10", 403, "the role is gone"},
	}
	var requests atomic.Int32
	c := servedBy(t, func(w http.ResponseWriter, r *http.Request) {
		step := script[min(int(requests.Add(1)), len(script))-1]
		if from := r.URL.Query().Get("resourceVersion"); from != step.from {
			t.Errorf("a request starts from %q, not %q", from, step.from)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(step.code)
		fmt.Fprint(w, step.body)
	})
	var seen []string
	err := c.Watch(t.Context(), watchedPods, WatchOptions{}, func(event WatchEvent) bool {
		seen = append(seen, event.Name+"@"+event.Object.Version().ResourceVersion)
		return true
	})
	if want := []string{"a@1", "b@2", "@", "c@3", "a@6", "c@8", "b@", "a@"}; !slices.Equal(seen, want) || !apierrors.IsForbidden(err) {
		t.Errorf("saw %q, and then %v", seen, err)
	}
	if n := int(requests.Load()); n != len(script) {
		t.Errorf("it took %d requests to give up", n)
	}
}

func TestAWatchAndACatalogReportAFailureAndLogNothing(t *testing.T) {
	t.Parallel()
	c := servedBy(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Warning", `299 - "deprecated"`)
		w.WriteHeader(http.StatusForbidden)
	})
	var log strings.Builder
	ctx := klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Verbosity(10), textlogger.Output(&log))))
	watchErr := c.Watch(ctx, watchedPods, WatchOptions{}, func(WatchEvent) bool { return true })
	_, catalogErr := c.Catalog(ctx)
	if !apierrors.IsForbidden(watchErr) || !apierrors.IsForbidden(catalogErr) || log.Len() > 0 {
		t.Errorf("the watch gave %v, the catalog %v, and the log holds %q", watchErr, catalogErr, log.String())
	}
}

func TestAStaleAggregatedAPIStopsNothingElse(t *testing.T) {
	t.Parallel()
	group := func(name, freshness string) string {
		return fmt.Sprintf(`{"metadata":{"name":%q},"versions":[{"version":"v1","freshness":%q,"resources":[
			{"resource":"things","shortNames":["th"],"responseKind":{"kind":"Thing"},
			"subresources":[{"subresource":"status","responseKind":{"kind":"Thing"}}]}]}]}`, name, freshness)
	}
	var requests atomic.Int32
	catalog, err := servedBy(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path != "/apis" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList")
		fmt.Fprintf(w, `{"items":[%s,%s,%s]}`, group("stale.test", "Stale"), group("a.test.io", "Current"), group("a.test", "Current"))
	}).Catalog(t.Context())
	if err != nil || len(catalog.Broken) != 1 || requests.Load() != 2 {
		t.Fatalf("%d requests gave %v and %v", requests.Load(), catalog, err)
	}
	for name, want := range map[string]string{"th": "a.test.io", "things": "a.test.io", "things.a.test": "a.test"} {
		if served, err := catalog.Resolve(name); err != nil || served[0].Group != want || !served[0].HasStatus {
			t.Errorf("%s is %v (%v), not in %s", name, served, err, want)
		}
	}
}

func TestACatalogFallsBackToOneRequestAVersion(t *testing.T) {
	t.Parallel()
	answers := map[string]string{
		"/api":    `{"versions":["v1"]}`,
		"/api/v1": `{"resources":[{"name":"services","kind":"Service","shortNames":["svc"],"categories":["all"]},{"name":"services/status"}]}`,
		"/apis": `{"groups":[{"name":"serving.a.test","versions":[{"version":"v2"},{"version":"v1"}]},
			{"name":"broken.test","versions":[{"version":"v1"}]}]}`,
		"/apis/serving.a.test/v2": `{"resources":[{"name":"services","kind":"Service","categories":["all"]}]}`,
		"/apis/serving.a.test/v1": `{"resources":[{"name":"services","kind":"Service"},{"name":"routes","kind":"Route","shortNames":["service"]}]}`,
	}
	catalog, err := servedBy(t, func(w http.ResponseWriter, r *http.Request) {
		if answers[r.URL.Path] == "" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, answers[r.URL.Path])
	}).Catalog(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"svc": "v1 Service;", "Service": "v1 Service;", "services.v1.": "v1 Service;", "services.serving": "serving.a.test/v2 Service;",
		"service.v1.serving.a.test": "serving.a.test/v1 Service;", "routes": "serving.a.test/v1 Route;",
		"all": "v1 Service;serving.a.test/v2 Service;", "things.broken.test": "discovering broken.test/v1", "things": "the server has no resource type",
	} {
		served, err := catalog.Resolve(name)
		got := ""
		for _, kind := range served {
			got += kind.GroupVersion().String() + " " + kind.Kind + ";"
		}
		if got != want && (err == nil || !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("%s is %q (%v), not %q", name, got, err, want)
		}
	}
	for apiVersion, want := range map[string]bool{"serving.a.test/v1": false, "serving.a.test/v1beta1": true, "broken.test/v1": false} {
		if catalog.Removed(schema.FromAPIVersionAndKind(apiVersion, "Service")) != want {
			t.Errorf("%s counts as removed: %t", apiVersion, !want)
		}
	}
}
