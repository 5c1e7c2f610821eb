package inspect_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(must(yaml.YAMLToJSON([]byte(text)))); err != nil {
		panic(err)
	}
	return object
}

// Manifests of an object called app, with the rest given as YAML.
func configMap(rest string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, " + rest + "}"
}

func annotated(annotations, rest string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, annotations: {" + annotations + "}}, " + rest + "}"
}

func service(spec string) string {
	return "{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {" + spec + "}}"
}

func deployment(spec, pod string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {" + spec +
		" selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {" + pod + "}}}}"
}

// A lab is a namespace on a real server, where other managers write to the
// object that was last named in a manifest.
type lab struct {
	*testing.T
	*inspect.Client
	config    *rest.Config
	dynamic   dynamic.Interface
	namespace string
	last      *unstructured.Unstructured
}

func newLab(t *testing.T) *lab {
	t.Parallel()
	return labOn(t, testserver.Shared(t))
}

func labOn(t *testing.T, server *testserver.Server) *lab {
	config := server.Config()
	config.WarningHandler = rest.NoWarnings{}
	return &lab{
		T: t, Client: must(inspect.New(config, inspect.Options{})),
		config: config, dynamic: must(dynamic.NewForConfig(config)), namespace: server.Namespace(t),
	}
}

func (l *lab) resource() dynamic.ResourceInterface {
	plural, _ := meta.UnsafeGuessKindToResource(l.last.GroupVersionKind())
	if strings.HasSuffix(plural.Group, ".k8s.io") && l.last.GetKind() != "Role" {
		return l.dynamic.Resource(plural)
	}
	return l.dynamic.Resource(plural).Namespace(l.namespace)
}

func (l *lab) check(_ *unstructured.Unstructured, err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) tryApply(manager, manifest string) (*unstructured.Unstructured, error) {
	l.last = parse(manifest)
	return l.resource().Apply(l.Context(), l.last.GetName(), l.last, metav1.ApplyOptions{FieldManager: manager, Force: true})
}

func (l *lab) apply(manager, manifest string) {
	l.Helper()
	l.check(l.tryApply(manager, manifest))
}

func (l *lab) create(manager, manifest string) {
	l.Helper()
	l.last = parse(manifest)
	l.check(l.resource().Create(l.Context(), l.last, metav1.CreateOptions{FieldManager: manager}))
}

func (l *lab) patch(manager, patch string, subresource ...string) {
	l.Helper()
	sort := types.StrategicMergePatchType
	if strings.HasSuffix(l.last.GroupVersionKind().Group, ".test") || subresource != nil {
		sort = types.MergePatchType
	}
	body := must(yaml.YAMLToJSON([]byte(patch)))
	l.check(l.resource().Patch(l.Context(), l.last.GetName(), sort, body, metav1.PatchOptions{FieldManager: manager}, subresource...))
}

func (l *lab) wipe() { l.patch("wiper", "metadata: {managedFields: [{}]}") }

// disown deletes a manager's entries, which leaves its fields with no owner.
func (l *lab) disown(manager string) {
	object := l.get()
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range object.GetManagedFields() {
		if entry.Manager != manager {
			entries = append(entries, entry)
		}
	}
	object.SetManagedFields(entries)
	l.check(l.resource().Update(l.Context(), object, metav1.UpdateOptions{}))
}

func (l *lab) get() *unstructured.Unstructured {
	return must(l.resource().Get(l.Context(), l.last.GetName(), metav1.GetOptions{}))
}

func (l *lab) selection() inspect.Selection {
	kind := l.last.GroupVersionKind()
	return inspect.Selection{Namespace: l.namespace, Targets: []string{kind.GroupKind().String() + "/" + l.last.GetName()}}
}

// define installs a kind called Widget, with versions given as YAML, and
// returns its group.
func (l *lab) define(versions string) string {
	l.Helper()
	group := l.namespace + ".test"
	l.apply("operator", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.`+group+`},
  spec: {group: `+group+`, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [`+versions+`]}}`)
	l.eventually("the kind is served, with its schema", func() bool {
		_, err := l.Blame(l.Context(), inspect.Selection{Targets: []string{"widgets." + group}}, inspect.BlameOptions{})
		if err != nil {
			return false
		}
		response, err := must(rest.HTTPClientFor(l.config)).Get(l.config.Host + "/openapi/v3/apis/" + group + "/v1")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return group
}

func (l *lab) eventually(what string, holds func() bool) {
	l.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.Fatalf("gave up waiting until %s", what)
		}
	}
}

// ownersAt returns the owners of one field as "name/Operation,...", or "absent".
func (l *lab) ownersAt(path string) string {
	for _, field := range must(l.Blame(l.Context(), l.selection(), inspect.BlameOptions{}))[0].Fields {
		if field.Path == path {
			return ownersOf(field)
		}
	}
	return "absent"
}

func ownersOf(field inspect.Field) string {
	var names []string
	for _, owner := range field.Owners {
		names = append(names, owner.Name+"/"+owner.Operation)
	}
	return strings.Join(names, ",")
}

func (l *lab) expectOwners(want map[string]string) {
	l.Helper()
	for path, owners := range want {
		if got := l.ownersAt(path); got != owners {
			l.Errorf("%s is owned by %q, not by %q", path, got, owners)
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// through returns a Client whose requests pass through intercept.
func (l *lab) through(intercept func(*http.Request, http.RoundTripper) (*http.Response, error)) *inspect.Client {
	config := rest.CopyConfig(l.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) { return intercept(r, next) })
	})
	return must(inspect.New(config, inspect.Options{}))
}
