package projection_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/projection"
)

const chartKind = `
- view: {apiVersion: example.com/v1, kind: %[1]s, plural: %[2]ss, specSchemaFile: %[2]s.schema.json}
  backing:
    {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, plural: helmreleases, namePrefix: %[2]s-, template: {spec: {interval: 1m}}}
  fields: [{view: .spec, backing: .spec.values}]`

// loadCharts loads a file with a kind for each schema. They are called A, B and so on.
func loadCharts(t *testing.T, schemas ...string) projection.File {
	t.Helper()
	files := map[string]string{"p.yaml": "apiVersion: fieldwarden.io/v1\nkind: Projection\nkinds:"}
	for i, schema := range schemas {
		name := string(rune('a' + i))
		files["p.yaml"] += fmt.Sprintf(chartKind, strings.ToUpper(name), name)
		files[name+".schema.json"] = schema
	}
	folder := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return lab.Must(projection.Load(filepath.Join(folder, "p.yaml")))(t)
}

func TestAChartsSchemaLoadsAsItIsPublished(t *testing.T) {
	t.Parallel()
	loaded := loadCharts(t, `{
  "$schema": "https://json-schema.org/draft/2020-12/schema", "$id": "values", "x-order": ["image"], "additionalProperties": false,
  "$defs": {
    "port": {"type": "integer", "exclusiveMinimum": 0, "examples": [80]},
    "node": {"properties": {"next": {"$ref": "#/$defs/node"}}}
  },
  "required": ["image"],
  "properties": {
    "image": {"type": "object", "default": {}, "required": ["tag"], "properties": {"tag": {"type": "string", "default": "v1", "x-ui": 1, "form": true}}},
    "port": {"allOf": [{"$ref": "#/$defs/port"}], "default": 80},
    "chain": {"$ref": "#/$defs/node"},
    "extra": {"type": "object"},
    "labels": {"type": "object", "patternProperties": {"^a": {"type": "string"}}, "additionalProperties": false},
    "name": {"type": ["string", "null"]},
    "alias": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "limit": {"type": ["integer", "string"]},
    "either": {"oneOf": [{"type": "boolean"}, {"type": "array"}]},
    "mode": {"const": "fast"},
    "args": {"type": "array", "uniqueItems": true},
    "free": true
  }
}`)
	if loaded.Faults != nil {
		t.Fatal(loaded.Faults)
	}
	wantEqual(t, "notes", len(loaded.Notes), 4)
	w := newWorld(t, loaded.Kinds...)
	wantAt(t, w.apply("a", "metadata: {labels: {a: b}}"), "spec", "{image: {tag: v1}, port: 80}")
	const all = `{image: {tag: v2}, port: 1, chain: {next: {next: {}}}, extra: {a: {b: 1}}, labels: {a: b}, name: null, alias: x,
  limit: 5Gi, either: [1], mode: fast, args: [a, {b: c}], free: 1.5}`
	w.apply("a", "spec: "+all)
	wantAt(t, w.get(), "spec", all)
	for _, bad := range []string{"port: 0", "mode: slow", "name: 1", "limit: true", "alias: 1"} {
		_, err := w.merge(w.view, "db", "spec: {"+bad+"}")
		wantStatus(t, err, http.StatusUnprocessableEntity, "spec."+strings.Split(bad, ":")[0])
	}
	_, err := w.tryApply("b", "spec: {extra: {a: {b: 2}}}", metav1.ApplyOptions{})
	wantStatus(t, err, http.StatusConflict, ".spec.extra.a.b")
}

func TestEveryFaultIsReportedAndTheOtherKindsLoad(t *testing.T) {
	t.Parallel()
	bomb := `{"$defs": {"d0": {"type": "string"}`
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf(`, "d%d": {"properties": {"a": {"$ref": "#/$defs/d%d"}, "b": {"$ref": "#/$defs/d%[2]d"}}}`, i, i-1)
	}
	loaded := loadCharts(t, `{"properties": {
  "a": {"type": "string", "patern": "x"},
  "b": {"type": "integer", "default": "many"},
  "c": {"type": "object", "default": {}, "required": ["d"], "properties": {"d": {"type": "string"}}},
  "e": {"$ref": "#/$defs/absent"}}}`, `{}`, `{"properties": `, bomb+`}, "$ref": "#/$defs/d39"}`)
	for _, want := range []string{
		"a.schema.json:2: properties.a.patern: unknown key", "a.schema.json:3: properties.b.default", "a.schema.json:4: properties.c.default.d",
		`a.schema.json:5: properties.e["$ref"]: refers to nothing`, "kinds[2].view.specSchemaFile: ", "at most 100000 subschemas",
	} {
		if !strings.Contains(fmt.Sprint(loaded.Faults), want) {
			t.Errorf("want %s in:\n%v", want, loaded.Faults)
		}
	}
	wantEqual(t, "faults", strings.Count(fmt.Sprint(loaded.Faults), "\n")+1, 6)
	if len(loaded.Kinds) != 1 || loaded.Kinds[0].View.Names.Kind != "B" {
		t.Errorf("%d kinds loaded, want only B", len(loaded.Kinds))
	}
}
