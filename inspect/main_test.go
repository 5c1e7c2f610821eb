package inspect_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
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

// A world is a lab with an inspect.Client. Its methods write, as other managers, to
// the object that was last named in a manifest.
type world struct {
	*lab.Lab
	*inspect.Client
	last *unstructured.Unstructured
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return worldOn(t, testserver.Shared(t))
}

func worldOn(t *testing.T, server *testserver.Server) *world {
	base := lab.On(t, server)
	return &world{Lab: base, Client: must(inspect.New(base.Config(), inspect.Options{}))}
}

func (w *world) tryApply(manager, manifest string) (*unstructured.Unstructured, error) {
	w.last = w.Parse(manifest)
	return w.TryApply(w.last, metav1.ApplyOptions{FieldManager: manager, Force: true})
}

func (w *world) apply(manager, manifest string) {
	w.Helper()
	w.last = w.Parse(manifest)
	w.Apply(manager, w.last)
}

func (w *world) create(manager, manifest string) {
	w.Helper()
	w.last = w.Parse(manifest)
	w.Create(manager, w.last)
}

func (w *world) patch(manager, patch string, subresource ...string) {
	w.Helper()
	sort := types.StrategicMergePatchType
	if strings.HasSuffix(w.last.GroupVersionKind().Group, ".test") || subresource != nil {
		sort = types.MergePatchType
	}
	w.PatchAs(manager, w.last, sort, patch, subresource...)
}

func (w *world) wipe() { w.patch("wiper", "metadata: {managedFields: [{}]}") }

// disown deletes a manager's entries, which leaves its fields with no owner.
func (w *world) disown(manager string) {
	object := w.get()
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range object.GetManagedFields() {
		if entry.Manager != manager {
			entries = append(entries, entry)
		}
	}
	object.SetManagedFields(entries)
	w.Update("", object)
}

func (w *world) get() *unstructured.Unstructured {
	return must(w.Resource(w.last).Get(w.Context(), w.last.GetName(), metav1.GetOptions{}))
}

func (w *world) selection() inspect.Selection {
	kind := w.last.GroupVersionKind()
	return inspect.Selection{Namespace: w.Namespace, Targets: []string{kind.GroupKind().String() + "/" + w.last.GetName()}}
}

// define installs a kind called Widget, with versions given as YAML, and
// returns its group.
func (w *world) define(versions string) string {
	w.Helper()
	w.last = w.Parsef(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.test},
  spec: {group: $NS.test, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [%s]}}`, versions)
	w.InstallCRD(w.last)
	group := w.Namespace + ".test"
	lab.Retry(w, "the Client finds the kind", func() error {
		_, err := w.Blame(w.Context(), inspect.Selection{Targets: []string{"widgets." + group}}, inspect.BlameOptions{})
		return err
	})
	return group
}

// ownersAt returns the owners of one field as "name/Operation,...", or "absent".
func (w *world) ownersAt(path string) string {
	for _, field := range must(w.Blame(w.Context(), w.selection(), inspect.BlameOptions{}))[0].Fields {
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

func (w *world) expectOwners(want map[string]string) {
	w.Helper()
	for path, owners := range want {
		if got := w.ownersAt(path); got != owners {
			w.Errorf("%s is owned by %q, not by %q", path, got, owners)
		}
	}
}

// through returns a Client whose requests pass through intercept.
func (w *world) through(intercept lab.Interceptor) *inspect.Client {
	return must(inspect.New(lab.Intercept(w.Config(), intercept), inspect.Options{}))
}
