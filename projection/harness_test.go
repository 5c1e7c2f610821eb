package projection_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/projection"
)

const (
	exampleFile     = "../examples/redis/projection.yaml"
	selectingLabel  = "apps.cozystack.io/application.kind"
	stateAnnotation = "fieldwarden.io/view-state"
)

var (
	redises  = schema.GroupVersionResource{Group: "apps.cozystack.io", Version: "v1alpha1", Resource: "redises"}
	releases = schema.GroupVersionResource{Group: "helm.toolkit.fluxcd.io", Version: "v2", Resource: "helmreleases"}
)

func TestMain(m *testing.M) { testserver.Main(m) }

// exampleKinds are shared by all tests, which must not change them.
var exampleKinds = sync.OnceValues(func() ([]projection.Kind, error) { return projection.ReadFile(exampleFile) })

var releaseCRD struct {
	sync.Mutex
	installed bool
}

// newLab returns a lab on a server that has the HelmRelease CRD.
func newLab(t testing.TB) *lab.Lab {
	t.Helper()
	l := lab.New(t)
	releaseCRD.Lock()
	defer releaseCRD.Unlock()
	if !releaseCRD.installed {
		l.InstallCRD(lab.Parse(t, string(lab.Must(os.ReadFile("../examples/redis/helmrelease-crd.yaml"))(t))))
		releaseCRD.installed = true
	}
	return l
}

// world is one namespace of the real server, with a projection in front of it.
type world struct {
	t             testing.TB
	cluster       *testserver.Server
	kinds         []projection.Kind
	namespace     string
	backingConfig *rest.Config
	config        *rest.Config // of the projection
	view          dynamic.ResourceInterface
	backing       dynamic.ResourceInterface

	mu        sync.Mutex
	requests  []string // of the projection to the backing server
	warnings  []string
	intercept lab.Interceptor
}

// newWorld serves the Redis example, or else the given kinds. The clients are for the first.
func newWorld(t testing.TB, kinds ...projection.Kind) *world {
	t.Helper()
	l := newLab(t)
	if len(kinds) == 0 {
		kinds = lab.Must(exampleKinds())(t)
	}
	w := &world{t: t, cluster: l.Server, backingConfig: l.Server.Config(), kinds: kinds}
	if kinds[0].View.Scope != "Cluster" {
		w.namespace = l.Namespace
	}
	w.backing = l.Dynamic.Resource(kinds[0].Backing.Resource).Namespace(w.namespace)
	w.config, w.view = w.startProjector()
	return w
}

// newWritableWorld serves the example with a status that users may write.
func newWritableWorld(t testing.TB) *world {
	t.Helper()
	return newWorld(t, lab.Must(variant(t, "    schema:\n", "    writableStatus: true\n    schema:\n"))(t)...)
}

func (w *world) startProjector() (*rest.Config, dynamic.ResourceInterface) {
	backing := lab.Intercept(w.backingConfig, w.record)
	server := httptest.NewServer(lab.Must(projection.NewHandler(backing, w.kinds, projection.HandlerOptions{}))(w.t))
	w.t.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL, QPS: -1, WarningHandler: w}
	view := w.kinds[0].View
	resource := schema.GroupVersionResource{Group: view.Group, Version: view.Versions[0].Name, Resource: view.Names.Plural}
	return config, dynamic.NewForConfigOrDie(config).Resource(resource).Namespace(w.namespace)
}

func (w *world) record(request *http.Request, next http.RoundTripper) (*http.Response, error) {
	line := request.Method
	if strings.HasSuffix(request.URL.Path, "/status") {
		line += " status"
	}
	if request.URL.Query().Has("dryRun") {
		line += " dry"
	}
	w.mu.Lock()
	w.requests = append(w.requests, line)
	intercept := w.intercept
	w.mu.Unlock()
	if intercept != nil {
		return intercept(request, next)
	}
	return next.RoundTrip(request)
}

func (w *world) setIntercept(intercept lab.Interceptor) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.intercept = intercept
}

func (w *world) HandleWarningHeader(_ int, _, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.warnings = append(w.warnings, text)
}

// during returns the backing requests and the warnings that do causes.
func (w *world) during(do func()) (requests, warnings string) {
	w.mu.Lock()
	w.requests, w.warnings = nil, nil
	w.mu.Unlock()
	do()
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.requests, ", "), strings.Join(w.warnings, "\n")
}

// manifest completes YAML into a view, which is called "db" unless it says otherwise.
func (w *world) manifest(text string) *unstructured.Unstructured {
	object, view := lab.Parse(w.t, text), w.kinds[0].View
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: view.Group, Version: view.Versions[0].Name, Kind: view.Names.Kind})
	if object.GetName() == "" && object.GetGenerateName() == "" {
		object.SetName("db")
	}
	return object
}

func (w *world) tryApply(manager, text string, options metav1.ApplyOptions, subresource ...string) (*unstructured.Unstructured, error) {
	object := w.manifest(text)
	options.FieldManager = manager
	return w.view.Apply(w.t.Context(), object.GetName(), object, options, subresource...)
}

func (w *world) apply(manager, text string, subresource ...string) *unstructured.Unstructured {
	w.t.Helper()
	return lab.Must(w.tryApply(manager, text, metav1.ApplyOptions{}, subresource...))(w.t)
}

func (w *world) wantConflict(manager, text, owner, path string, subresource ...string) {
	w.t.Helper()
	_, err := w.tryApply(manager, text, metav1.ApplyOptions{}, subresource...)
	wantStatus(w.t, err, http.StatusConflict, `"`+owner+`"`, path)
}

func (w *world) get() *unstructured.Unstructured {
	w.t.Helper()
	return lab.Must(w.view.Get(w.t.Context(), "db", metav1.GetOptions{}))(w.t)
}

func (w *world) backingName() string { return w.kinds[0].Backing.NamePrefix + "db" }

func (w *world) release() *unstructured.Unstructured {
	w.t.Helper()
	return lab.Must(w.backing.Get(w.t.Context(), w.backingName(), metav1.GetOptions{}))(w.t)
}

func (w *world) merge(client dynamic.ResourceInterface, name, text string, subresource ...string) (*unstructured.Unstructured, error) {
	patch := lab.Must(json.Marshal(lab.Parse(w.t, text).Object))(w.t)
	return client.Patch(w.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "patcher"}, subresource...)
}

// edit changes the backing object directly.
func (w *world) edit(text string, subresource ...string) {
	w.t.Helper()
	lab.Must(w.merge(w.backing, w.backingName(), text, subresource...))(w.t)
}

// createRelease makes a backing object that the projection has never written.
func (w *world) createRelease(name string, selected bool, values string) {
	w.t.Helper()
	release := lab.Parse(w.t, fmt.Sprintf("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: %s}, spec: {interval: 1m, values: %s}}", name, values))
	if selected {
		release.SetLabels(map[string]string{selectingLabel: "Redis"})
	}
	lab.Must(w.backing.Create(w.t.Context(), release, metav1.CreateOptions{}))(w.t)
}

// wantAt compares the value at a dotted path with YAML. "null" stands for no value.
func wantAt(t testing.TB, object *unstructured.Unstructured, path, text string) {
	t.Helper()
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	got, want := lab.Must(json.Marshal(value))(t), lab.Must(json.Marshal(lab.Parse(t, "v: "+text).Object["v"]))(t)
	if string(got) != string(want) {
		t.Errorf("%s of %s = %s, want %s", path, object.GetKind(), got, want)
	}
}

func wantStatus(t testing.TB, err error, code int32, words ...string) {
	t.Helper()
	status, ok := err.(apierrors.APIStatus)
	if !ok || status.Status().Code != code {
		t.Fatalf("error = %#v, want status %d", err, code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error = %v, want %s in it", err, word)
		}
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// ownersOf lists the managers of a path, such as ".spec.replicas".
func ownersOf(t testing.TB, object *unstructured.Unstructured, path string) string {
	t.Helper()
	var managers []string
	for _, entry := range object.GetManagedFields() {
		set := fieldpath.NewSet()
		if err := set.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
			t.Error(err)
		}
		for owned := range set.All() {
			if owned.String() == path {
				managers = append(managers, entry.Manager)
			}
		}
	}
	slices.Sort(managers)
	return strings.Join(managers, ",")
}

// variant returns the example's kinds with parts of its text replaced, in pairs.
func variant(t testing.TB, pairs ...string) ([]projection.Kind, error) {
	t.Helper()
	text := string(lab.Must(os.ReadFile(exampleFile))(t))
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("the example has no %q", pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	path := t.TempDir() + "/p.yaml"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return projection.ReadFile(path)
}
