package faults

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestABrokenGroupStopsOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	client := w.connect(testproxy.Start(t, w.Server.Config(), func(x *testproxy.Exchange) {
		if strings.Contains(x.URL.Path, "/apis/apps") {
			x.Fail(http.StatusServiceUnavailable)
		}
	}).Config(), schemaCache)
	settings, web := w.configMap("settings", "a: b"), w.deployment("web", "a", "new")
	if _, err := w.try(client, fieldwarden.Options{}, settings, web); !strings.Contains(fmt.Sprint(err), "discovering apps/v1") || w.Get(settings) != nil {
		t.Errorf("a run that needs the group should name it and write nothing: %v", err)
	}
	_, err := w.try(client, fieldwarden.Options{}, settings)
	w.Must(err)

	// A member of a kind that cannot be looked up is not taken to be gone.
	options := fieldwarden.Options{Set: "shop", Prune: true}
	w.apply(options, settings, web)
	if _, err := w.try(client, options, settings); err == nil {
		t.Error("a prune succeeded that could not see all members")
	}
	if w.apply(options, settings); w.Get(web) != nil {
		t.Error("the set has forgotten its member")
	}
}

func TestA410InMidListLosesNoObject(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var manifests []*object
	for i := range 12 {
		manifests = append(manifests, w.configMap(fmt.Sprint("app-", i), "a: b"))
	}
	options := fieldwarden.Options{Set: "shop", Prune: true}
	w.apply(options, manifests...)
	var continued atomic.Int32
	client := w.connect(testproxy.Start(t, w.Server.Config(), func(x *testproxy.Exchange) {
		if query := x.URL.Query(); query.Has("continue") && continued.Add(1)%3 == 2 && continued.Load() < 9 {
			x.Fail(http.StatusGone)
		} else if query.Has("limit") {
			query.Set("limit", "5")
			x.URL.RawQuery = query.Encode()
		}
	}).Config(), schemaCache)
	for run, want := range []map[plan.Action]int{{plan.Unchanged: 12}, {plan.Unchanged: 2, plan.Delete: 10}} {
		continued.Store(0)
		result, err := w.try(client, options, manifests[:want[plan.Unchanged]]...)
		w.Must(err)
		got := map[plan.Action]int{}
		for _, step := range result.Steps {
			got[step.Action]++
		}
		if fmt.Sprint(got) != fmt.Sprint(want) || continued.Load() < 2 {
			t.Errorf("run %d: the steps are %v, after %d later pages", run, got, continued.Load())
		}
	}
}

// A run that is repeated at once may find its CRD stored, and not yet served.
func TestAnObjectWaitsForACRDThatIsNotServedYet(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	crd := w.crd(`{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`)
	w.apply(fieldwarden.Options{}, crd)
	var lookups atomic.Int32
	client := w.connect(testproxy.Start(t, w.Server.Config(), func(x *testproxy.Exchange) {
		if x.URL.Path == "/apis/"+w.Namespace+".test/v1" && lookups.Add(1) <= 3 {
			x.Fail(http.StatusNotFound)
		}
	}).Config(), schemaCache)
	widget := w.widget("first", "v1", "size: 1")
	if _, err := w.try(client, fieldwarden.Options{}, crd, widget); err != nil || w.Get(widget) == nil {
		t.Errorf("the object was not created: %v", err)
	}
}
