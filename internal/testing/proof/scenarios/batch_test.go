package scenarios

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/plan"
)

func (w *world) batch(manifests ...string) []runtime.Object {
	objects := make([]runtime.Object, len(manifests))
	for i, manifest := range manifests {
		objects[i] = fieldwarden.Manifest{Unstructured: w.parse(manifest), Source: plan.Source{File: "app.yaml", Line: i + 1}}
	}
	return objects
}

func named(name, fields string) string { return configMap("metadata: {name: " + name + "}, " + fields) }

func summary(result *plan.Plan) string {
	words := make([]string, len(result.Steps))
	for i, step := range result.Steps {
		if words[i] = string(step.Action); step.Outcome == plan.Written {
			words[i] += "!"
		} else if step.WaitsFor != nil {
			words[i] += "?"
		}
	}
	return strings.Join(words, " ")
}

// expect runs a batch. In want, "!" marks a step that was written and "?" one
// that waits for another.
func (w *world) expect(client *fieldwarden.Client, objects []runtime.Object, want string) error {
	w.Helper()
	result, err := client.Apply(w.Context(), objects...)
	if got := summary(result); got != want {
		w.Fatalf("the steps are %q, not %q: %v", got, want, err)
	}
	return err
}

func TestABatchMayHoldANamespaceACRDAndObjectsOfBoth(t *testing.T) {
	w := newWorld(t)
	client := w.client(options{})
	batch := func(properties, spec string) []runtime.Object {
		return w.batch(
			object("$NS.example.com/v1", "Widget", "metadata: {namespace: $NS-new}, spec: {"+spec+"}"),
			configMap("metadata: {namespace: $NS-new}"),
			widgetCRD(version("v1", "properties: {"+properties+"}")),
			object("v1", "Namespace", "metadata: {name: $NS-new}"),
		)
	}
	first := batch("a: {type: string}, b: {type: string}", "a: x, b: null")
	planned, err := client.Plan(t.Context(), first...)
	if got := summary(planned); err != nil || got != "create? create? create create" {
		t.Fatalf("the plan is %q: %v", got, err)
	}
	w.Must(w.expect(client, first, "create! create! create! create!"))
	w.Must(w.expect(client, first, "unchanged unchanged unchanged unchanged"))
	// The object uses a field that only the CRD beside it brings.
	w.Must(w.expect(client, batch("a: {type: string}, c: {type: string}", "a: x, c: x"), "apply! unchanged apply! unchanged"))
	// If it is invalid even so, the plan says what had been written by then.
	if err := w.expect(client, batch("a: {type: string}, c: {type: string}, d: {type: string}", "e: x"), "fail unchanged apply! unchanged"); err == nil {
		t.Error("an unknown field is no error")
	}
}

func TestOneObstacleStopsTheWholeBatchUnlessItKeepsGoing(t *testing.T) {
	w := newWorld(t)
	applied("other", named("theirs", "data: {a: b}"))(w, nil)
	batch := w.batch(named("good", ""), named("theirs", ""), named("Bad_Name", ""))
	err := w.expect(w.client(options{}), batch, "create refuse fail")
	_, refused := errors.AsType[*fieldwarden.RefusedError](err)
	if !refused || !apierrors.IsInvalid(err) || w.Get(w.parse(named("good", ""))) != nil {
		t.Errorf("got %v", err)
	}
	if err := w.expect(w.client(options{KeepGoing: true}), batch, "create! refuse fail"); err == nil {
		t.Error("keeping going hides the errors")
	}
}

func TestEveryProblemOfTheInputIsInOneReport(t *testing.T) {
	w := newWorld(t)
	problems := [][2]string{
		{named("fine", ""), ""},
		{named("fine", "data: {other: value}"), "given twice; the first is at app.yaml:1"},
		{"{apiVersion: v1}", "kind is missing"},
		{object("v1", "Konfig", ""), `no kind "Konfig"`},
		{object("batch/v1beta1", "CronJob", ""), "is served as batch/v1"},
		{named("typo", "dataa: {}"), ".dataa"},
		{named("a/../b", ""), "metadata.name"},
		{configMap("metadata: {namespace: elsewhere}"), `"elsewhere"`},
		{object("v1", "Namespace", "metadata: {name: $NS-new}"), ""},
		{secret("stringData: {pin: 123456}"), ".stringData.pin is a number"},
		{secret("metadata: {name: plain}, data: {password: 'not base64!'}"), ".data.password is not base64"},
	}
	var manifests []string
	for _, problem := range problems {
		manifests = append(manifests, problem[0])
	}
	result, err := w.client(options{EnforceNamespace: true}).Apply(t.Context(), w.batch(manifests...)...)
	for i, step := range result.Steps {
		want := problems[i][1]
		if step.Outcome != plan.NotWritten || (step.Failure == nil) != (want == "") {
			t.Errorf("line %d: %s", i+1, show(step))
		} else if want != "" && (!strings.Contains(step.Failure.Message, want) || !strings.Contains(err.Error(), fmt.Sprintf("(app.yaml:%d)", i+1))) {
			t.Errorf("line %d does not say %s: %s", i+1, want, step.Failure.Message)
		}
	}
	if text := err.Error(); strings.Contains(text, "123456") || strings.Contains(text, "not base64!") {
		t.Errorf("a Secret's value is in %s", text)
	}
}

func TestAnUnknownFieldIsFoundBeforeItsNamespaceIsMade(t *testing.T) {
	w := newWorld(t)
	batch := w.batch(object("v1", "Namespace", "metadata: {name: $NS-new}"), configMap("metadata: {namespace: $NS-new}, dataa: {}"))
	if err := w.expect(w.client(options{}), batch, "create fail"); !strings.Contains(err.Error(), ".dataa") {
		t.Errorf("got %v", err)
	}
}

func TestBadOptionsAndEmptyInputAreErrors(t *testing.T) {
	w := newWorld(t)
	for name, bad := range map[string]options{
		"no manager":        {},
		"a long manager":    {FieldManager: strings.Repeat("m", 125), Share: true},
		"a bad path":        {FieldManager: us, Ignore: texts{"spec"}},
		"the identity":      {FieldManager: us, Ignore: texts{".metadata"}},
		"an empty name":     {FieldManager: us, TakeOver: texts{""}},
		"share with revert": {FieldManager: us, Share: true, Revert: fieldwarden.RevertAll},
	} {
		if _, err := fieldwarden.New(w.Server.Config(), bad); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
	for _, objects := range [][]runtime.Object{nil, {nil}, {fieldwarden.Manifest{}}} {
		if _, err := w.client(options{}).Apply(t.Context(), objects...); err == nil {
			t.Errorf("%v is accepted", objects)
		}
	}
}

func TestAKeptClientPaysOnceAndSeesNewCRDs(t *testing.T) {
	w := newWorld(t)
	client := w.client(options{})
	round := func(value int) {
		var runs sync.WaitGroup
		for i := range 8 {
			object := w.parse(named(fmt.Sprint("cm", i), fmt.Sprintf("data: {a: '%d'}", value)))
			runs.Go(func() {
				if _, err := client.Apply(t.Context(), object); err != nil {
					t.Error(err)
				}
			})
		}
		runs.Wait()
	}
	for value := range 3 {
		round(value)
	}
	learning := slices.DeleteFunc(w.requests.Take("GET"), func(request string) bool { return strings.Contains(request, "/namespaces/") })
	if len(learning) != 3 {
		t.Errorf("it took other requests than discovery, the index of schemas and one schema: %q", learning)
	}

	list := func(topology string) {
		w.InstallCRD(w.Parse(widgetCRD(version("v1", "properties: {tags: {type: array, x-kubernetes-list-type: "+topology+", items: {type: string}}}"))))
	}
	if err := w.expect(client, w.batch(widget("tags: [a]")), "fail"); err == nil {
		t.Fatal("an unknown kind is no error")
	}
	list("atomic")
	w.Must(w.expect(client, w.batch(widget("tags: [a]")), "create!"))
	w.Must(w.expect(client, w.batch(widget("tags: [a, b]")), "apply!"))
	list("set")
	w.Must(w.expect(client, w.batch(widget("tags: [a]")), "rewrite!"))
}

func TestReadsFitTheJob(t *testing.T) {
	w := newWorld(t)
	client := w.client(options{})
	var crowd, spread []string
	for i := range 120 {
		crowd = append(crowd, named(fmt.Sprint("cm", i), "data: {a: b}"))
	}
	for i := range 20 {
		w.Must(w.Server.CreateNamespace(t.Context(), fmt.Sprint(w.Namespace, i)))
		spread = append(spread, object("v1", "LimitRange", fmt.Sprintf("metadata: {namespace: $NS%d}, spec: {limits: [{type: Pod, max: {cpu: 0.5}}]}", i)))
	}
	w.apply(client, w.batch(slices.Concat(crowd, spread)...)...)
	for _, run := range []struct {
		name        string
		manifests   []string
		lists, gets int
	}{
		{"a few objects among many", crowd[:3], 0, 3},
		{"some more, after a glance at how many there are", crowd[90:96], 1, 6},
		{"all objects", crowd, 1, 0},
		{"objects in many namespaces", spread, 1, 0},
	} {
		w.requests.Take()
		if result := w.apply(client, w.batch(run.manifests...)...); result.Writes() {
			t.Errorf("%s: %s", run.name, summary(result))
		}
		requests := w.requests.Take()
		lists := len(slices.DeleteFunc(slices.Clone(requests), func(request string) bool { return !strings.Contains(request, "limit=") }))
		if diff := cmp.Diff([]int{run.lists, run.gets}, []int{lists, len(requests) - lists}); diff != "" {
			t.Errorf("%s took %q", run.name, requests)
		}
	}
}

func TestASchemaThatTheServerDisprovesIsWaitedFor(t *testing.T) {
	w := newWorld(t)
	list := func(topology string) {
		w.InstallCRD(w.Parse(widgetCRD(version("v1", "properties: {tags: {type: array, x-kubernetes-list-type: "+topology+", items: {type: string}}}"))))
	}
	list("atomic")
	// The index of schemas lags behind a CRD. Here it does for lag more requests.
	var index []byte
	var lag int
	config := lab.Intercept(w.Server.Config(), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err != nil || r.URL.Path != "/openapi/v3" {
			return response, err
		}
		defer func() { _ = response.Body.Close() }()
		if lag--; lag < 0 {
			index, err = io.ReadAll(response.Body)
		}
		return &http.Response{StatusCode: response.StatusCode, Body: io.NopCloser(bytes.NewReader(index))}, err
	})
	client, err := fieldwarden.New(config, w.options(options{}))
	w.Must(err)
	w.Must(w.expect(client, w.batch(widget("tags: [a]")), "create!"))
	w.Must(w.expect(client, w.batch(widget("tags: [a, b]")), "apply!"))
	list("set")
	lag = 1
	w.Must(w.expect(client, w.batch(widget("tags: [a]")), "rewrite!"))
}
