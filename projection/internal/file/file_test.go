package file

import (
	"errors"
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

func TestAPathMayHaveQuotedNames(t *testing.T) {
	f, err := Parse("p", []byte(small))
	if err != nil {
		t.Fatal(err)
	}
	want := Fields{{[]string{"spec", "a"}, []string{"data", "x"}}, {[]string{"spec", "b.c"}, []string{"metadata", "labels", "d/e"}}}
	if got := f.Kinds[0].Fields; !reflect.DeepEqual(got, want) {
		t.Errorf("fields = %v", got)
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
		parsed, err := Parse("p", data)
		if err != nil {
			if _, ok := errors.AsType[yamlfile.Errors](err); !ok || !strings.HasPrefix(err.Error(), "p:") {
				t.Fatalf("error = %#v", err)
			}
			return
		}
		for _, kind := range parsed.Kinds {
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
