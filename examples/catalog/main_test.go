package main

import (
	"flag"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/projection"
)

var catalog = flag.String("catalog", "testdata", "the folder of definitions to try")

func TestMain(m *testing.M) { testserver.Main(m) }

func write(t *testing.T, text []byte) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachKindLoadsTakesItsDefaultsAndConflicts(t *testing.T) {
	l := lab.New(t)
	l.InstallCRD(l.Parse(string(lab.Must(os.ReadFile("../redis/helmrelease-crd.yaml"))(t))))
	kinds := lab.Must(projection.ReadFile(write(t, lab.Must(convert([]string{*catalog}))(t))))(t)
	server := httptest.NewServer(lab.Must(projection.NewHandler(l.Config(), kinds, projection.HandlerOptions{}))(t))
	t.Cleanup(server.Close)
	client := dynamic.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})
	wantSpecs := map[string]string{
		"Note":  "{}",
		"Queue": "{broker: {count: 3, journal: {days: 7}}, tags: {origin: catalog}, topics: [{name: events, parts: 1}]}",
	}
	for _, kind := range kinds {
		t.Run(kind.View.Names.Kind, func(t *testing.T) {
			apply := func(manager string, content object) (*unstructured.Unstructured, error) {
				view := &unstructured.Unstructured{Object: content}
				view.SetAPIVersion(group + "/v1alpha1")
				view.SetKind(kind.View.Names.Kind)
				view.SetName(kind.View.Names.Plural)
				views := client.Resource(view.GroupVersionKind().GroupVersion().WithResource(kind.View.Names.Plural)).Namespace(l.Namespace)
				return views.Apply(t.Context(), view.GetName(), view, metav1.ApplyOptions{FieldManager: manager})
			}
			spec := tree.Field[object](lab.Must(apply("first", nest([]string{"metadata", "labels", "a"}, "b")))(t).Object, "spec")
			schema := kind.View.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
			wantDefaults(t, ".spec", schema, spec)
			if want := wantSpecs[kind.View.Names.Kind]; want != "" {
				if diff := cmp.Diff(lab.Parse(t, "spec: "+want).Object["spec"], spec); diff != "" {
					t.Error(diff)
				}
			}
			path, first, second := contested(schema, "spec")
			if path == nil {
				path, first, second = []string{"spec", "anything"}, "a", "b" // A schema with no properties takes any key.
			}
			lab.Must(apply("first", nest(path, first)))(t)
			_, err := apply("second", nest(path, second))
			if want := `conflict with "first": .` + strings.Join(path, "."); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("error = %v, want %s", err, want)
			}
		})
	}
}

func wantDefaults(t *testing.T, path string, schema apiextensionsv1.JSONSchemaProps, value object) {
	for name, property := range schema.Properties {
		if property.Default != nil && value[name] == nil {
			t.Errorf("%s.%s lacks its default", path, name)
		}
		if members, ok := value[name].(object); ok {
			wantDefaults(t, path+"."+name, property, members)
		}
	}
}

// contested finds a field that takes any number, boolean or string, and two values for it.
func contested(schema apiextensionsv1.JSONSchemaProps, path ...string) (_ []string, first, second any) {
	switch schema.Type {
	case "integer":
		return path, int64(1), int64(2)
	case "boolean":
		return path, true, false
	case "string":
		if schema.Enum == nil && schema.Pattern == "" && schema.XValidations == nil {
			return path, "a", "b"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		if found, first, second := contested(schema.Properties[name], append(slices.Clip(path), name)...); found != nil {
			return found, first, second
		}
	}
	return nil, nil, nil
}

func nest(path []string, value any) object {
	if len(path) > 1 {
		value = nest(path[1:], value)
	}
	return object{path[0]: value}
}

func TestEachBadDefinitionIsNamed(t *testing.T) {
	good := string(lab.Must(os.ReadFile("testdata/redis.yaml"))(t))
	path := write(t, []byte(strings.Replace(good, `{"type"`, `{type`, 1)+"---\n"+strings.NewReplacer("chartRef", "chart", "{name: redis}", "{name: old}").Replace(good)))
	_, err := convert([]string{path})
	for _, want := range []string{`file.yaml:1: "redis": spec.application.openAPISchema is not a JSON object`, `"old": it needs`} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("error = %v, want %s", err, want)
		}
	}
}
