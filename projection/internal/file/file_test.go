package file

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

const small = `apiVersion: fieldwarden.io/v1
kind: Projection
kinds:
- view: {apiVersion: a.b/v1, kind: A, plural: as, schema: {properties: {spec: {properties: {a: {}, b.c: {}}}}}}
  backing: {apiVersion: v1, kind: B, plural: bs}
  fields: [{view: .spec.a, backing: .data.x}, {view: '.spec["b.c"]', backing: '.metadata.labels["d/e"]'}]
`

// parse treats a fault of a kind as one of the file.
func parse(data []byte) ([]Kind, error) {
	kinds, err := Parse("p", data)
	for _, kind := range kinds {
		if kind.Faults != nil {
			return nil, kind.Faults
		}
	}
	return kinds, err
}

func TestAPathMayHaveQuotedNames(t *testing.T) {
	kinds, err := parse([]byte(small))
	if err != nil {
		t.Fatal(err)
	}
	want := Fields{{[]string{"spec", "a"}, []string{"data", "x"}}, {[]string{"spec", "b.c"}, []string{"metadata", "labels", "d/e"}}}
	if got := kinds[0].Fields; !reflect.DeepEqual(got, want) {
		t.Errorf("fields = %v", got)
	}
}

func TestAFilePastALimitIsRefused(t *testing.T) {
	for want, text := range map[string]string{
		"lists 1001 kinds, but the limit is 1000": small + strings.Repeat("- {}\n", maxKinds),
		"larger than the limit of 16 MiB":         small + "other: " + strings.Repeat("x", 16<<20),
	} {
		if _, err := Parse("p", []byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("error = %.200v, want %s", err, want)
		}
	}
}

func TestAFieldOfAnErrorGetsItsNameInTheView(t *testing.T) {
	fields := Fields{{view: []string{"spec"}, backing: []string{"spec", "values"}}}
	for path, want := range map[string]string{"spec.values": "spec", "spec.values.a[0]": "spec.a[0]", "spec.valuesFrom": "spec.valuesFrom", "": ""} {
		if got := fields.ViewPath(path); got != want {
			t.Errorf("%q is %q, want %q", path, got, want)
		}
	}
}

func TestAWriteThroughAScalarIsRefused(t *testing.T) {
	fields := Fields{{view: []string{"a"}, backing: []string{"spec", "values", "a"}}}
	backing := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"values": "text"}}}
	err := fields.ToBacking(&unstructured.Unstructured{Object: map[string]any{"a": true}}, backing)
	if err == nil || !strings.Contains(err.Error(), ".spec.values of the backing object is not an object") {
		t.Errorf("error = %v", err)
	}
}

// FuzzParse checks that a file is refused with its name, or gives a mapping that loses no value.
func FuzzParse(f *testing.F) {
	f.Add([]byte(small))
	for _, path := range []string{"../../../examples/redis/projection.yaml", "../../testdata/projection-v1.yaml"} {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parse(data)
		if err != nil {
			if _, ok := errors.AsType[yamlfile.Errors](err); !ok || !strings.HasPrefix(err.Error(), "p:") {
				t.Fatalf("error = %#v", err)
			}
			return
		}
		for _, kind := range parsed {
			view, backing := map[string]any{}, &unstructured.Unstructured{Object: map[string]any{}}
			for i, field := range kind.Fields {
				if err := set(view, field.view, int64(i)); err != nil {
					t.Fatal(err)
				}
			}
			if err := kind.Fields.ToBacking(&unstructured.Unstructured{Object: view}, backing); err != nil {
				t.Fatal(err)
			}
			if back, err := kind.Fields.ToView(backing); err != nil || !reflect.DeepEqual(view, back) {
				t.Fatalf("%v came back as %v, %v", view, back, err)
			}
		}
	})
}

func TestAValueThatABuiltInKindCannotHoldIsAFault(t *testing.T) {
	for _, c := range []struct{ backing, viewType, path, want string }{
		{"apiVersion: v1, kind: ConfigMap", "integer", ".data.port", "ConfigMap: a value in .data must be a string, but the type of .a is integer"},
		{"apiVersion: v1, kind: ConfigMap", "string", ".data.index.html", `Write a key with a dot in it as ["a.b"]`},
		{"apiVersion: v1, kind: ConfigMap, template: {data: {port: 80}}", "string", ".data.a", "template: ConfigMap: a value in .data must be a string"},
		{"apiVersion: v1, kind: ConfigMap", "object", ".data", ""},
		{"apiVersion: v1, kind: ConfigMap", "string", ".binaryData.a", ""},
		{"apiVersion: v1, kind: ConfigMap", "integer", ".aFieldOfALaterVersion", ""},
		{"apiVersion: apps/v1, kind: Deployment", "string", ".spec.replicas", "must be a number"},
		{"apiVersion: apps/v1, kind: Deployment", "object", ".spec.template.spec.containers", "must be a list"},
		{"apiVersion: apps/v1, kind: Deployment", "string", ".spec.strategy.rollingUpdate.maxSurge", ""},
		{"apiVersion: v1, kind: ResourceQuota", "integer", ".spec.hard.cpu", ""},
		{"apiVersion: a.b/v1, kind: Custom", "integer", ".data.port", ""},
		{"apiVersion: a.b/v1, kind: Custom", "boolean", ".metadata.annotations.a", "must be a string"},
	} {
		_, err := parse(fmt.Appendf(nil, `{apiVersion: fieldwarden.io/v1, kind: Projection, kinds: [{
  view: {apiVersion: a.b/v1, kind: A, plural: as, schema: {properties: {a: {type: %s}}}},
  backing: {%s, plural: bs}, fields: [{view: .a, backing: %s}]}]}`, c.viewType, c.backing, c.path))
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s at %s of %s: error = %v, want %q", c.viewType, c.path, c.backing, err, c.want)
		}
	}
}
