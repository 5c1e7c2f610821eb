package inspect_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

func linesOf(blame *inspect.Blame) string {
	var b strings.Builder
	for _, line := range blame.Lines {
		b.WriteString(line.Text)
		if line.Field != nil {
			b.WriteString(" # " + ownersOf(*line.Field))
		}
		b.WriteString("\n")
	}
	return b.String()
}

func TestBlameTellsAnAtomicValueFromAnEmptyOneThatWasFilled(t *testing.T) {
	w := newWorld(t)
	w.apply("a", deployment("", "containers: [{name: app, image: a, resources: {}}]"))
	w.apply("b", deployment("", oneContainer))
	w.patch("lost", "spec: {template: {spec: {containers: [{name: app, resources: {limits: {cpu: 1}}, env: [{name: A}]}]}}}")
	w.disown("lost")
	options := inspect.BlameOptions{Paths: []string{
		".spec.selector.matchLabels.app", ".spec.template.spec.containers[image=a].resources", ".spec.template.spec.containers[0].env",
	}}
	live := must(w.Blame(t.Context(), w.selection(), options))[0]
	want := `spec:
  selector: # b/Apply,a/Apply
    matchLabels: # b/Apply,a/Apply
      app: a # b/Apply,a/Apply
  template:
    spec:
      containers:
      - name: app
        env:
        - name: A # 
        resources: # a/Apply
          limits:
            cpu: "1" # 
`
	if diff := cmp.Diff(want, linesOf(live)); diff != "" {
		t.Error(diff)
	}
	if got := live.Fields[1].Path; got != ".spec.template.spec.containers[name=app].env[name=A].name" {
		t.Errorf("an item that nobody owns is called %s", got)
	}
	if diff := cmp.Diff(live, blameSaved(w.get(), options)); diff != "" {
		t.Errorf("(-live +offline):\n%s", diff)
	}
}

func TestAnItemWithOwnersOfItsOwnGetsItsOwnLine(t *testing.T) {
	object := lab.Parse(t, `
apiVersion: a.test/v1
kind: Widget
metadata:
  name: app
  managedFields:
  - {manager: a, operation: Update, apiVersion: a.test/v1, fieldsV1: {"f:items": {'k:{"id":1}': {".": {}}, 'k:{"id":2}': {}}}}
  - {manager: b, operation: Apply, apiVersion: a.test/v1, fieldsV1: {"f:items": {'k:{"id":1}': {"f:id": {}}}}}
items: [{id: 1}, {id: 2, v: first}, {id: 2, v: second}]`)
	got := linesOf(blameSaved(object, inspect.BlameOptions{Paths: []string{".items"}}))
	want := "items:\n- # a/Update\n  id: 1 # b/Apply\n- id: 2 # a/Update\n  v: first # a/Update\n- id: 2 # a/Update\n  v: second # a/Update\n"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheLinesAreTheObjectAsYAMLAndSafeToPrint(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.SampledFrom([]rune("a1 \n\t:#-.\"'|e_\x1b\u2028"))), rapid.SampledFrom([]string{
		"on", "No", "null", "~", "0755", "1e3", "1:20", "2026-01-01", "<<", "=", "---", "0x1F", ".inf",
	}))
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		scalar := rapid.OneOf(text.AsAny(), rapid.Int64().AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil))
		if depth == 0 {
			return scalar
		}
		key := text.Filter(func(key string) bool { return len(key) < 64 })
		return rapid.OneOf(scalar, rapid.SliceOfN(value(depth-1), 0, 3).AsAny(), rapid.MapOfN(key, value(depth-1), 0, 3).AsAny())
	}
	widget := lab.Parse(t, "{apiVersion: a.test/v1, kind: Widget, metadata: {name: app}}")
	rapid.Check(t, func(t *rapid.T) {
		object := widget.DeepCopy()
		object.Object["spec"] = value(3).Draw(t, "spec")
		lines := linesOf(blameSaved(object, inspect.BlameOptions{}))
		if strings.ContainsFunc(lines, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }) {
			t.Fatalf("a terminal might obey %q", lines)
		}
		got, err := yaml.YAMLToJSON([]byte(lines))
		if want := must(json.Marshal(object.Object)); err != nil || string(got) != string(want) {
			t.Fatalf("%s\nreads as %s (%v), not as %s", lines, got, err, want)
		}
	})
}

func blameSaved(object *unstructured.Unstructured, options inspect.BlameOptions) *inspect.Blame {
	return must(inspect.BlameObjects([]fieldwarden.Manifest{{Unstructured: object}}, inspect.Selection{}, options))[0]
}

func TestASavedObjectThatCannotBeReadIsNamed(t *testing.T) {
	for want, object := range map[string]*unstructured.Unstructured{
		`ConfigMap/app: the managedFields entry of "a" is damaged`: lab.Parse(t,
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: app, managedFields: [{manager: a, fieldsV1: {"k:{": {}}}]}}`),
		"neither Apply nor Update":      lab.Parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: app, managedFields: [{manager: a, operation: apply}]}}`),
		"secret/db: a Secret has":       lab.Parse(t, `{apiVersion: v1, kind: secret, metadata: {name: db}}`),
		"Secret/db: a Secret has":       lab.Parse(t, `{apiVersion: core/v1, kind: Secret, metadata: {name: db}}`),
		"lacks its name":                lab.Parse(t, `{apiVersion: v1, kind: ConfigMap}`),
		"db: the object lacks its kind": {Object: map[string]any{"metadata": map[string]any{"name": "db"}, "data": "hunter2"}},
		"holds no object":               nil,
	} {
		_, err := inspect.BlameObjects([]fieldwarden.Manifest{{Unstructured: object}}, inspect.Selection{}, inspect.BlameOptions{})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v does not say %q", err, want)
		}
	}
}
