package scenarios

import (
	"cmp"
	"context"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// us is the manager that the tests apply as.
const us = "deployer"

// A world is one test's namespace on a real server, and the other clients in it.
// In its manifests, NS stands for the namespace, and a missing name is "app".
type world struct {
	*testing.T
	server    *testserver.Server
	namespace string
	dynamic   *dynamic.DynamicClient
	discovery *discovery.DiscoveryClient

	mu sync.Mutex
	// requests are those of the clients that w.client made, as "METHOD url".
	requests []string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return worldOn(t, testserver.Shared(t))
}

func worldOn(t *testing.T, server *testserver.Server) *world {
	t.Helper()
	config := server.Config()
	config.WarningHandler = rest.NoWarnings{}
	return &world{
		T: t, server: server, namespace: server.Namespace(t),
		dynamic: dynamic.NewForConfigOrDie(config), discovery: discovery.NewDiscoveryClientForConfigOrDie(config),
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) decode(text string, into any) {
	w.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(strings.NewReplacer("NS", w.namespace, "\t", " ").Replace(text)))
	w.must(err)
	w.must(utiljson.Unmarshal(encoded, into))
}

func (w *world) parse(manifest string) *unstructured.Unstructured {
	w.Helper()
	object := &unstructured.Unstructured{}
	w.decode(manifest, &object.Object)
	object.SetName(cmp.Or(object.GetName(), "app"))
	return object
}

func (w *world) resource(object *unstructured.Unstructured) dynamic.ResourceInterface {
	w.Helper()
	kind := object.GroupVersionKind()
	resources, err := w.discovery.ServerResourcesForGroupVersion(kind.GroupVersion().String())
	w.must(err)
	i := slices.IndexFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		w.Fatalf("the server has no %s", kind)
	}
	resource := w.dynamic.Resource(kind.GroupVersion().WithResource(resources.APIResources[i].Name))
	if resources.APIResources[i].Namespaced {
		return resource.Namespace(cmp.Or(object.GetNamespace(), w.namespace))
	}
	return resource
}

// get returns the live state of an object, or nil.
func (w *world) get(object *unstructured.Unstructured) *unstructured.Unstructured {
	w.Helper()
	live, err := w.resource(object).Get(w.Context(), object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	w.must(err)
	return live
}

// atRest is get, once the server has stopped writing to the object by itself, as
// it does to the status of a new CRD.
func (w *world) atRest(object *unstructured.Unstructured) (live *unstructured.Unstructured) {
	w.Helper()
	w.eventually("the object is at rest", func() bool {
		live = w.get(object)
		return live == nil || live.GetKind() != "CustomResourceDefinition" || valuesAt(live, ".status.conditions[type=Established].status") == `"True"`
	})
	return live
}

func (w *world) plainApply(manager string, object *unstructured.Unstructured, dryRun ...string) (*unstructured.Unstructured, error) {
	w.Helper()
	return w.resource(object).Apply(w.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: dryRun})
}

func (w *world) patch(manager string, object *unstructured.Unstructured, as types.PatchType, patch string, subresource ...string) {
	w.Helper()
	var decoded json.RawMessage
	w.decode(patch, &decoded)
	_, err := w.resource(object).Patch(w.Context(), object.GetName(), as, decoded, metav1.PatchOptions{FieldManager: manager}, subresource...)
	w.must(err)
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	err := wait.PollUntilContextTimeout(w.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		w.Fatalf("waiting until %s: %v", what, err)
	}
}

// define applies a CRD, and waits until the server publishes its new schema.
func (w *world) define(crd string) {
	w.Helper()
	object := w.parse(crd)
	versions := tree.Field[[]any](object.Object, "spec", "versions")
	last, _ := versions[len(versions)-1].(tree.Map)
	stamp := fmt.Sprint("revision-", time.Now().UnixNano())
	tree.Set(last, tree.Path("schema", "openAPIV3Schema", "description"), stamp)
	_, err := w.plainApply("installer", object)
	w.must(err)
	path := fmt.Sprintf("/apis/%s/%s", tree.Field[string](object.Object, "spec", "group"), last["name"])
	w.eventually("the CRD is published", func() bool {
		document, _ := w.discovery.RESTClient().Get().AbsPath("/openapi/v3" + path).DoRaw(w.Context())
		// The index, by which a Client tells that a schema has changed, follows a moment later.
		index, _ := w.discovery.RESTClient().Get().AbsPath("/openapi/v3").DoRaw(w.Context())
		listed := strings.Contains(string(index), fmt.Sprintf("%X", sha512.Sum512(document)))
		return listed && strings.Contains(string(document), stamp) && w.discovery.RESTClient().Get().AbsPath(path).Do(w.Context()).Error() == nil
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (w *world) client(options fieldwarden.Options) *fieldwarden.Client {
	w.Helper()
	config := w.server.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			w.mu.Lock()
			w.requests = append(w.requests, r.Method+" "+r.URL.RequestURI())
			w.mu.Unlock()
			return next.RoundTrip(r)
		})
	})
	client, err := fieldwarden.New(config, w.options(options))
	w.must(err)
	return client
}

func (w *world) options(options fieldwarden.Options) fieldwarden.Options {
	options.FieldManager, options.Namespace = cmp.Or(options.FieldManager, us), w.namespace
	options.RecreateDir = cmp.Or(options.RecreateDir, w.TempDir())
	return options
}

// asked returns, and forgets, the requests made so far that hold all of parts.
func (w *world) asked(parts ...string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	requests := w.requests
	w.requests = nil
	return slices.DeleteFunc(requests, func(request string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(request, part) })
	})
}

// apply applies objects, all of which must go through.
func (w *world) apply(client *fieldwarden.Client, objects ...runtime.Object) *plan.Plan {
	w.Helper()
	result, err := client.Apply(w.Context(), objects...)
	w.must(err)
	return result
}

// settled checks that another run stores nothing, and that the server agrees.
func (w *world) settled(client *fieldwarden.Client, options fieldwarden.Options, manifest *unstructured.Unstructured) plan.Step {
	w.Helper()
	var step plan.Step
	for _, options.Verify = range []bool{false, true} {
		again, err := client.With(w.options(options))
		w.must(err)
		w.asked()
		step = w.apply(again, manifest).Steps[0]
		writes := slices.DeleteFunc(w.asked("PATCH"), func(request string) bool { return strings.Contains(request, "dryRun") })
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
