package faults

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/cli"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/plan"
)

var long = flag.Bool("long", false, "take every case, not a sample")

// us is the manager that the tests apply under.
const us = "us"

// asProgram is the variable that makes the test binary run as fieldwarden.
const asProgram = "FIELDWARDEN_TEST_AS_PROGRAM"

// schemaCache is a folder that clients share, so that few have to fetch schemas.
var schemaCache string

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Main("test"))
	}
	var err error
	if schemaCache, err = os.MkdirTemp("", "fieldwarden-schemas-"); err != nil {
		panic(err)
	}
	code := testserver.Run(m)
	_ = os.RemoveAll(schemaCache)
	os.Exit(code)
}

type object = unstructured.Unstructured

// A world is a lab that runs fieldwarden. Proxies' handlers write in it too, so a
// read or write that fails does not stop the test.
type world struct{ *lab.Lab }

func newWorld(t testing.TB) *world { return worldOn(t, testserver.Shared(t)) }

func worldOn(t testing.TB, server *testserver.Server) *world {
	return &world{lab.On(t, server).Concurrent()}
}

// in returns the same world for a subtest.
func (w *world) in(t testing.TB) *world { return &world{w.In(t)} }

func (w *world) configMap(name, data string) *object {
	return w.Parsef(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: $NS}, data: {%s}}`, name, data)
}

// options completes a test's options.
func (w *world) options(options fieldwarden.Options) fieldwarden.Options {
	options.FieldManager, options.Namespace = us, w.Namespace
	if options.Recreate {
		options.RecreateDir = w.TempDir()
	}
	return options
}

func (w *world) connect(config *rest.Config, cache string) *fieldwarden.Client {
	w.Helper()
	client, err := fieldwarden.New(config, fieldwarden.Options{FieldManager: us, CacheDir: cache})
	w.Must(err)
	return client
}

// directClients holds one Client for each server, as an operator would keep it.
var directClients sync.Map

func (w *world) direct() *fieldwarden.Client {
	kept, _ := directClients.LoadOrStore(w.Server, w.connect(w.Server.Config(), schemaCache))
	return kept.(*fieldwarden.Client)
}

func (w *world) with(client *fieldwarden.Client, options fieldwarden.Options) *fieldwarden.Client {
	w.Helper()
	client, err := client.With(w.options(options))
	w.Must(err)
	return client
}

func (w *world) try(client *fieldwarden.Client, options fieldwarden.Options, manifests ...*object) (*plan.Plan, error) {
	w.Helper()
	return w.with(client, options).Apply(w.Context(), fieldwarden.Objects(manifests)...)
}

// apply must succeed.
func (w *world) apply(options fieldwarden.Options, manifests ...*object) *plan.Plan {
	w.Helper()
	result, err := w.try(w.direct(), options, manifests...)
	w.Must(err)
	return result
}

// atRest checks that applying stores nothing, whether or not the server is asked.
func (w *world) atRest(options fieldwarden.Options, manifests ...*object) {
	w.Helper()
	for _, options.Verify = range []bool{false, true} {
		for _, step := range w.apply(options, manifests...).Steps {
			if step.Action != plan.Unchanged || len(step.Drift) > 0 {
				w.Errorf("one more run (verify %t): %s %s, changes %s, drift %v, %v", options.Verify, step.Action, step.Object, step.Changes, step.Drift, step.Reasons)
			}
		}
	}
}

// stepOf returns the zero Step for an object that the plan does not mention.
func stepOf(result *plan.Plan, of *object) plan.Step {
	if i := slices.IndexFunc(result.Steps, func(step plan.Step) bool { return step.Object == ownership.RefOf(of.Object) }); i >= 0 {
		return result.Steps[i]
	}
	return plan.Step{}
}

// version changes with every write, and is empty for no object.
func version(live *object) string {
	if live == nil {
		return ""
	}
	return string(live.GetUID()) + "@" + live.GetResourceVersion()
}

// field returns a value as text, or "<nil>".
func field(live *object, path ...string) string {
	var v any
	if live != nil {
		v, _, _ = unstructured.NestedFieldNoCopy(live.Object, path...)
	}
	return fmt.Sprint(v)
}

// owners lists who owns a field of some name anywhere in an object.
func owners(live *object, name string) (managers []string) {
	for _, entry := range live.GetManagedFields() {
		if strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+name+`"`) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// together runs subtests that spend most of their time waiting, more of them at
// once than there are cores.
type together struct {
	t     *testing.T
	slots chan struct{}
	sync.WaitGroup
}

func atOnce(t *testing.T, n int) *together { return &together{t: t, slots: make(chan struct{}, n)} }

func (g *together) run(name string, test func(*testing.T)) {
	g.slots <- struct{}{}
	g.Go(func() {
		defer func() { <-g.slots }()
		g.t.Run(name, test)
	})
}
