package owners_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/projection/owners"
)

const widgetSchema = `
type: object
x-kubernetes-group-version-kind: [{group: example.com, version: v1, kind: Widget}]
properties:
  apiVersion: {type: string}
  kind: {type: string}
  metadata: {type: object, x-kubernetes-preserve-unknown-fields: true}
  status: {type: object, x-kubernetes-preserve-unknown-fields: true}
  spec:
    type: object
    properties:
      size: {type: integer}
      ratio: {type: number}
      color: {type: string}
      args: {type: array, items: {type: string}}
      tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
      selector: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
      ports: &ports
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [port]
        items: {type: object, properties: {port: {type: integer}, name: {type: string}}}
      extra: *ports
      resources:
        type: object
        properties:
          requests: &amounts {type: object, additionalProperties: {type: string}}
          limits: *amounts
`

const widget = `
apiVersion: example.com/v1
kind: Widget
metadata:
  name: w
  labels: {team: a}
  managedFields:
  - manager: alice
    operation: Apply
    apiVersion: example.com/v1
    time: "2026-01-02T03:04:05Z"
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata: {f:labels: {f:team: {}}}
      f:spec:
        f:size: {}
        f:ratio: {}
        f:args: {}
        f:selector: {}
        f:tags: {'v:"x"': {}}
        f:ports: {'k:{"port":80}': {.: {}, f:port: {}, f:name: {}}}
  - manager: bob
    operation: Update
    apiVersion: example.com/v1
    subresource: status
    time: "2026-01-02T03:04:06Z"
    fieldsType: FieldsV1
    fieldsV1: {f:status: {f:phase: {}}}
spec:
  size: 9007199254740993
  ratio: 0.5
  color: unowned
  args: [a, b]
  selector: {a: b, c: d}
  tags: [x]
  ports: [{port: 80, name: http}]
status: {phase: Ready}
`

func parse(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}

func widgetTypes(t testing.TB) managedfields.TypeConverter {
	t.Helper()
	var schema spec.Schema
	if err := yaml.Unmarshal([]byte(widgetSchema), &schema); err != nil {
		t.Fatal(err)
	}
	types, err := managedfields.NewTypeConverter(map[string]*spec.Schema{"Widget": &schema}, false)
	if err != nil {
		t.Fatal(err)
	}
	return types
}

func stored(t testing.TB, view owners.Object) *unstructured.Unstructured {
	t.Helper()
	backing := &unstructured.Unstructured{}
	if err := owners.Store(view, backing); err != nil {
		t.Fatal(err)
	}
	return backing
}

func annotated(text string) *unstructured.Unstructured {
	backing := &unstructured.Unstructured{}
	backing.SetAnnotations(map[string]string{owners.Annotation: text})
	return backing
}

// ownerOf maps each owned path to its manager.
func ownerOf(t testing.TB, view owners.Object) map[string]string {
	t.Helper()
	byPath := map[string]string{}
	for _, entry := range view.GetManagedFields() {
		set := fieldpath.NewSet()
		if err := set.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
			t.Fatal(err)
		}
		for path := range set.All() {
			byPath[path.String()] += strings.TrimSuffix(entry.Manager+"/"+entry.Subresource, "/")
		}
	}
	return byPath
}

func TestOwnersComeBackAsTheyWere(t *testing.T) {
	for name, want := range map[string]*unstructured.Unstructured{"small": parse(t, widget), "large": withPorts(t, 5000, sameName)} {
		got := want.DeepCopy()
		got.SetManagedFields(nil)
		if err := owners.Restore(got, stored(t, want), nil); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %.2000s", name, diff)
		}
	}
}

func TestAnEditOfTheBackingObjectMovesExactlyItsFields(t *testing.T) {
	const edit, gone = owners.EditManager, ""
	for _, c := range []struct {
		name, from, to string
		moved          map[string]string
	}{
		{"last digit of a 64-bit integer", "740993", "740992", map[string]string{".spec.size": edit}},
		{"removed value", "  ratio: 0.5\n", "", map[string]string{".spec.ratio": gone}},
		{"unowned value", "color: unowned", "color: red", map[string]string{".spec.color": edit}},
		{"order of an atomic list", "[a, b]", "[b, a]", map[string]string{".spec.args": edit}},
		{"key lost from an atomic map", "{a: b, c: d}", "{a: b}", map[string]string{".spec.selector": edit}},
		{"key changed in an atomic map", "{a: b, c: d}", "{a: b, c: e}", map[string]string{".spec.selector": edit}},
		{"member of a set", "tags: [x]", "tags: [z]", map[string]string{`.spec.tags[="x"]`: gone, `.spec.tags[="z"]`: edit}},
		{"field of an item", "name: http", "name: web", map[string]string{".spec.ports[port=80].name": edit}},
		{"new item", "ports: [{", "ports: [{port: 1}, {", map[string]string{".spec.ports[port=1]": edit, ".spec.ports[port=1].port": edit}},
		{"new keyed list", "  color:", "  extra: [{port: 1}]\n  color:", map[string]string{".spec.extra": edit, ".spec.extra[port=1]": edit, ".spec.extra[port=1].port": edit}},
		{"label", "{team: a}", "{team: b}", map[string]string{".metadata.labels.team": edit}},
		{"status", "phase: Ready", "phase: Failed", map[string]string{".status.phase": edit + "/status"}},
		{"metadata that nobody owns", "name: w", "name: w\n  resourceVersion: '7'", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			before, after := parse(t, widget), parse(t, strings.Replace(widget, c.from, c.to, 1))
			want := ownerOf(t, before)
			maps.Copy(want, c.moved)
			maps.DeleteFunc(want, func(_, manager string) bool { return manager == gone })
			if err := owners.Restore(after, stored(t, before), widgetTypes(t)); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, ownerOf(t, after)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEditsAddUpUnderOneManagerAndTakeTheBackingObjectsTime(t *testing.T) {
	view := parse(t, widget)
	backing := stored(t, view)
	when := metav1.NewTime(time.Date(2026, 5, 6, 7, 8, 9, 0, time.UTC))
	backing.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kubectl-edit", Time: &when}})
	for _, name := range []string{"size", "ratio"} {
		view.Object["spec"].(map[string]any)[name] = int64(1)
		if err := errors.Join(owners.Restore(view, backing, nil), owners.Store(view, backing)); err != nil {
			t.Fatal(err)
		}
	}
	entries, byPath := view.GetManagedFields(), ownerOf(t, view)
	if len(entries) != 3 || !entries[2].Time.Equal(&when) || byPath[".spec.size"] != owners.EditManager || byPath[".spec.ratio"] != owners.EditManager {
		t.Errorf("entries = %v", entries)
	}
}

func TestAWholeFloatIsTheIntegerThatAServerReturns(t *testing.T) {
	view := parse(t, widget)
	view.Object["spec"].(map[string]any)["ratio"] = 2.0
	backing := stored(t, view)
	view.Object["spec"].(map[string]any)["ratio"] = int64(2)
	if err := owners.Restore(view, backing, nil); err != nil || ownerOf(t, view)[".spec.ratio"] != "alice" {
		t.Errorf("error = %v, owners = %v", err, ownerOf(t, view))
	}
}

func TestTheAnnotationIsDeterministicAndLeavesOthersAlone(t *testing.T) {
	for _, view := range []*unstructured.Unstructured{parse(t, widget), withPorts(t, 500, sameName)} {
		want := stored(t, view).GetAnnotations()
		want["other"] = "kept"
		entries := view.GetManagedFields()
		view.SetManagedFields([]metav1.ManagedFieldsEntry{entries[1], entries[0]})
		backing := &unstructured.Unstructured{}
		backing.SetAnnotations(map[string]string{"other": "kept"})
		if err := owners.Store(view, backing); err != nil || !maps.Equal(want, backing.GetAnnotations()) {
			t.Errorf("error = %v, annotations = %.200v", err, backing.GetAnnotations())
		}
		view.SetManagedFields(nil)
		if err := owners.Store(view, backing); err != nil || len(backing.GetAnnotations()) != 1 {
			t.Errorf("with no owners: error = %v, annotations = %.200v", err, backing.GetAnnotations())
		}
	}
}

func TestAViewThatCopiedTheAnnotationLosesItAndShowsNoEdit(t *testing.T) {
	want := parse(t, widget)
	backing := stored(t, want)
	got := want.DeepCopy()
	got.SetAnnotations(backing.GetAnnotations())
	if err := owners.Restore(got, backing, nil); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func sameName(int) string { return "http" }

// withPorts returns the widget with n list items, all alice's.
func withPorts(t testing.TB, n int, name func(int) string) *unstructured.Unstructured {
	view := parse(t, widget)
	var ports []any
	owned := map[string]any{}
	for i := range n {
		ports = append(ports, map[string]any{"port": int64(i), "name": name(i)})
		owned[fmt.Sprintf(`k:{"port":%d}`, i)] = map[string]any{".": map[string]any{}, "f:port": map[string]any{}, "f:name": map[string]any{}}
	}
	view.Object["spec"].(map[string]any)["ports"] = ports
	alice := view.Object["metadata"].(map[string]any)["managedFields"].([]any)[0].(map[string]any)
	alice["fieldsV1"].(map[string]any)["f:spec"].(map[string]any)["f:ports"] = owned
	return view
}

func TestTwentyThousandListItemsFit(t *testing.T) {
	text := stored(t, withPorts(t, 20000, sameName)).GetAnnotations()[owners.Annotation]
	if !strings.HasPrefix(text, "v1+gzip:") {
		t.Errorf("annotation = %.50s", text)
	}
	t.Logf("%d bytes", len(text))
}

func TestOwnersThatDoNotFitRefuseTheWrite(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	owning := func(n int, key func(int) string) *unstructured.Unstructured {
		keys := make([]string, n)
		for i := range keys {
			keys[i] = `"f:` + key(i) + `":{}`
		}
		view := parse(t, widget)
		entries := view.GetManagedFields()
		entries[0].FieldsV1 = metav1.NewFieldsV1("{" + strings.Join(keys, ",") + "}")
		view.SetManagedFields(entries)
		return view
	}
	for name, c := range map[string]struct {
		view  *unstructured.Unstructured
		other string
	}{
		"compressed":   {view: owning(10000, func(int) string { return fmt.Sprintf("%x%x%x", random.Uint64(), random.Uint64(), random.Uint64()) })},
		"decoded":      {view: owning(5, func(i int) string { return fmt.Sprint(i, strings.Repeat("a", 1<<20)) })},
		"no room left": {view: parse(t, widget), other: strings.Repeat("a", 256<<10-100)},
	} {
		backing := annotated("before")
		backing.SetAnnotations(map[string]string{owners.Annotation: "before", "other": c.other})
		before := backing.DeepCopy()
		if err := owners.Store(c.view, backing); !apierrors.IsRequestEntityTooLargeError(err) || !strings.Contains(err.Error(), `Widget "w"`) {
			t.Errorf("%s: error = %v", name, err)
		}
		if !cmp.Equal(before, backing) {
			t.Errorf("%s: the backing object changed", name)
		}
	}
}

func TestThisPackageDoesNotImportTheAPIServer(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "k8s.io/apimachinery/") || strings.Contains(string(out), "k8s.io/apiserver") {
		t.Errorf("error = %v, imports:\n%s", err, out)
	}
}

func BenchmarkStoreAndRestoreAfterAnEdit(b *testing.B) {
	for _, n := range []int{500, 5000} {
		b.Run(fmt.Sprint(n, "items"), func(b *testing.B) {
			view, edited := withPorts(b, n, sameName), withPorts(b, n, func(i int) string { return []string{"http", "web"}[i%2] })
			for b.Loop() {
				if err := owners.Restore(edited, stored(b, view), nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
