package faults

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/cli"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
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

// A world is one test's namespace, and what other clients do in it.
type world struct {
	testing.TB
	server *testserver.Server
	ns     string
	others dynamic.Interface
}

func newWorld(t testing.TB) *world { return worldOn(t, testserver.Shared(t)) }

func worldOn(t testing.TB, server *testserver.Server) *world {
	config := server.Config()
	config.WarningHandler = rest.NoWarnings{}
	return &world{TB: t, server: server, ns: server.Namespace(t), others: dynamic.NewForConfigOrDie(config)}
}

// in returns the same world for a subtest.
func (w *world) in(t testing.TB) *world {
	inner := *w
	inner.TB = t
	return &inner
}

// check does not stop the test, so a proxy's goroutines may call it.
func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Error(err)
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// parse reads one manifest, in which $NS stands for the namespace.
func (w *world) parse(format string, args ...any) *object {
	w.Helper()
	parsed := &object{}
	w.must(yaml.Unmarshal([]byte(strings.ReplaceAll(fmt.Sprintf(format, args...), "$NS", w.ns)), parsed))
	return parsed
}

func (w *world) configMap(name, data string) *object {
	return w.parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: $NS}, data: {%s}}`, name, data)
}

func (w *world) resource(of *object) dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(of.GroupVersionKind())
	return w.others.Resource(plural).Namespace(of.GetNamespace())
}

// get returns nil for an object that does not exist.
func (w *world) get(of *object) *object {
	w.Helper()
	live, err := w.resource(of).Get(context.Background(), of.GetName(), metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		w.check(err)
	}
	return live
}

func (w *world) create(manager string, manifest *object) *object {
	w.Helper()
	live, err := w.resource(manifest).Create(context.Background(), manifest, metav1.CreateOptions{FieldManager: manager})
	w.check(err)
	return live
}

func (w *world) patch(manager string, of *object, patch string, subresource ...string) *object {
	w.Helper()
	options := metav1.PatchOptions{FieldManager: manager}
	live, err := w.resource(of).Patch(context.Background(), of.GetName(), types.MergePatchType, []byte(patch), options, subresource...)
	w.check(err)
	return live
}

func (w *world) remove(of *object) {
	w.Helper()
	if err := w.resource(of).Delete(context.Background(), of.GetName(), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		w.check(err)
	}
}

// options completes a test's options.
func (w *world) options(options fieldwarden.Options) fieldwarden.Options {
	options.FieldManager, options.Namespace = us, w.ns
	if options.Recreate {
		options.RecreateDir = w.TempDir()
	}
	return options
}

func (w *world) connect(config *rest.Config, cache string) *fieldwarden.Client {
	w.Helper()
	client, err := fieldwarden.New(config, fieldwarden.Options{FieldManager: us, CacheDir: cache})
	w.must(err)
	return client
}

// directClients holds one Client for each server, as an operator would keep it.
var directClients sync.Map

func (w *world) direct() *fieldwarden.Client {
	kept, _ := directClients.LoadOrStore(w.server, w.connect(w.server.Config(), schemaCache))
	return kept.(*fieldwarden.Client)
}

func (w *world) with(client *fieldwarden.Client, options fieldwarden.Options) *fieldwarden.Client {
	w.Helper()
	client, err := client.With(w.options(options))
	w.must(err)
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
	w.must(err)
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
