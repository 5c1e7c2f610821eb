package released

import (
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/load"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	input  = "testdata/v1/input/"
	stored = "testdata/v1/stored/"
	// manager is the field manager that the samples were applied under.
	manager = "platform"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// sample reads the objects of a file in stored.
func sample(t *testing.T, name string) []unstructured.Unstructured {
	t.Helper()
	text, err := os.ReadFile(stored + name)
	check(t, err)
	var list unstructured.UnstructuredList
	check(t, list.UnmarshalJSON(text))
	if len(list.Items) == 0 {
		t.Fatalf("%s holds no object", name)
	}
	return list.Items
}

// install puts a sample into the cluster exactly as the release left it, with the same uids.
func install(t *testing.T, name string) []unstructured.Unstructured {
	t.Helper()
	server, objects := testserver.Shared(t), sample(t, name)
	namespaces := []string{""}
	for _, object := range objects {
		if !slices.Contains(namespaces, object.GetNamespace()) {
			namespaces = append(namespaces, object.GetNamespace())
			check(t, server.CreateNamespace(t.Context(), object.GetNamespace()))
		}
		object.SetResourceVersion("")
		text, err := object.MarshalJSON()
		check(t, err)
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		server.Store(t, resource.Resource, object.GetNamespace(), object.GetName(), text)
	}
	return objects
}

func resourceOf(config *rest.Config, object unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return dynamic.NewForConfigOrDie(config).Resource(resource).Namespace(object.GetNamespace())
}

// live returns the cluster's copy of an object, or nil.
func live(t *testing.T, object unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	found, err := resourceOf(testserver.Shared(t).Config(), object).Get(t.Context(), object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	check(t, err)
	return found
}

func manifests(t *testing.T, paths ...string) []runtime.Object {
	t.Helper()
	objects, err := load.Files(paths...)
	check(t, err)
	return fieldwarden.Objects(objects)
}

// writeCounter counts the requests that are not reads. A dry run counts too.
type writeCounter struct {
	next   http.RoundTripper
	writes *atomic.Int32
}

func (c writeCounter) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		c.writes.Add(1)
	}
	return c.next.RoundTrip(request)
}

func newClient(t *testing.T, options fieldwarden.Options) (client *fieldwarden.Client, writes *atomic.Int32) {
	t.Helper()
	config, writes := testserver.Shared(t).Config(), new(atomic.Int32)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return writeCounter{next, writes} })
	client, err := fieldwarden.New(config, options)
	check(t, err)
	return client, writes
}

// wantActions compares the steps of a run with a map from "Kind/namespace/name" to the action.
func wantActions(t *testing.T, result *plan.Plan, want map[string]plan.Action) {
	t.Helper()
	got := map[string]plan.Action{}
	for _, step := range result.Steps {
		got[step.Object.String()] = step.Action
	}
	wantEqual(t, "the steps", got, want)
}
