package scenarios

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// us is the manager that the tests apply as.
const us = "deployer"

// A world is a lab that makes fieldwarden clients, and logs their requests.
type world struct {
	*lab.Lab
	requests lab.Requests
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return worldOn(t, testserver.Shared(t))
}

func worldOn(t *testing.T, server *testserver.Server) *world {
	t.Helper()
	return &world{Lab: lab.On(t, server)}
}

// parse reads a manifest, which is called "app" unless it has a name.
func (w *world) parse(manifest string) *unstructured.Unstructured {
	w.Helper()
	object := w.Parse(manifest)
	object.SetName(cmp.Or(object.GetName(), "app"))
	return object
}

// atRest is get, once the server has stopped writing to the object by itself, as
// it does to the status of a new CRD.
func (w *world) atRest(object *unstructured.Unstructured) (live *unstructured.Unstructured) {
	w.Helper()
	w.Eventually("the object is at rest", func() bool {
		live = w.Get(object)
		return live == nil || live.GetKind() != "CustomResourceDefinition" || valuesAt(live, ".status.conditions[type=Established].status") == `"True"`
	})
	return live
}

func (w *world) client(options fieldwarden.Options) *fieldwarden.Client {
	w.Helper()
	client, err := fieldwarden.New(w.requests.Record(w.Server.Config()), w.options(options))
	w.Must(err)
	return client
}

func (w *world) options(options fieldwarden.Options) fieldwarden.Options {
	options.FieldManager, options.Namespace = cmp.Or(options.FieldManager, us), w.Namespace
	options.RecreateDir = cmp.Or(options.RecreateDir, w.TempDir())
	return options
}

// apply applies objects, all of which must go through.
func (w *world) apply(client *fieldwarden.Client, objects ...runtime.Object) *plan.Plan {
	w.Helper()
	result, err := client.Apply(w.Context(), objects...)
	w.Must(err)
	return result
}

// wantUnchanged checks that another run stores nothing, and that the server agrees.
func (w *world) wantUnchanged(client *fieldwarden.Client, options fieldwarden.Options, manifest *unstructured.Unstructured) plan.Step {
	w.Helper()
	var step plan.Step
	for _, options.Verify = range []bool{false, true} {
		again, err := client.With(w.options(options))
		w.Must(err)
		w.requests.Take()
		step = w.apply(again, manifest).Steps[0]
		writes := slices.DeleteFunc(w.requests.Take("PATCH"), func(request string) bool { return strings.Contains(request, "dryRun") })
		if step.Action != plan.Unchanged || len(writes) > 0 {
			w.Fatalf("a second run (verify: %t) sent %q: %s", options.Verify, writes, show(step))
		}
	}
	return step
}

// valuesAt returns the JSON of the values at a path, joined by spaces.
func valuesAt(object *unstructured.Unstructured, path string) string {
	var values []string
	for _, place := range ownership.MustParsePath(path).Find(object.Object) {
		v, _ := tree.Get(object.Object, place)
		values = append(values, show(v))
	}
	return strings.Join(values, " ")
}

func managersOf(object *unstructured.Unstructured) string {
	var names []string
	for _, entry := range object.GetManagedFields() {
		names = append(names, entry.Manager+":"+string(entry.Operation))
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func show(v any) string {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}
