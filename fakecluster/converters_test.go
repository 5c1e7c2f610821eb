package fakecluster_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/fakecluster"
)

// widgetTypes is in the form that applyconfiguration-gen writes.
const widgetTypes = `types:
- name: widget
  map:
    fields:
    - {name: apiVersion, type: {scalar: string}}
    - {name: kind, type: {scalar: string}}
    - {name: spec, type: {namedType: spec}, default: {}}
- name: spec
  map:
    fields:
    - {name: model, type: {scalar: string}, default: ""}
    - {name: ports, type: {list: {elementType: {namedType: port}, elementRelationship: associative, keys: [port, protocol]}}}
    - {name: tags, type: {list: {elementType: {scalar: string}, elementRelationship: associative}}}
    - {name: args, type: {list: {elementType: {scalar: string}, elementRelationship: atomic}}}
    - {name: selector, type: {map: {elementType: {scalar: string}, elementRelationship: atomic}}}
    - {name: variants, type: {map: {elementType: {namedType: variant}}}}
    - {name: children, type: {list: {elementType: {namedType: spec}, elementRelationship: associative, keys: [model]}}}
- name: variant
  map:
    fields:
    - {name: tags, type: {list: {elementType: {scalar: string}, elementRelationship: associative}}}
- name: port
  map:
    fields:
    - {name: port, type: {scalar: numeric}, default: 0}
    - {name: protocol, type: {scalar: string}, default: TCP}
`

// oneTypeConverter reads every object as a widget.
type oneTypeConverter struct {
	managedfields.TypeConverter
	parser *typed.Parser
}

func (c oneTypeConverter) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	return c.parser.Type("widget").FromUnstructured(obj.(*unstructured.Unstructured).Object, options...)
}

func parse(t *testing.T, text string) (parsed doc) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(text), &parsed))
	return parsed
}

func TestTypeConvertersSayHowAKindWithNoCRDMerges(t *testing.T) {
	t.Parallel()
	parser, err := typed.NewParser(widgetTypes)
	must(t, err)
	for name, test := range map[string]struct{ first, second, want string }{
		"keys with a default": {`ports: [{port: 80}]`, `ports: [{port: 80, protocol: UDP}]`, `ports: [{port: 80, protocol: TCP}, {port: 80, protocol: UDP}]`},
		"a set":               {`tags: [a]`, `tags: [b]`, `tags: [a, b]`},
		"a map's values":      {`variants: {v: {tags: [a]}}`, `variants: {v: {tags: [b]}}`, `variants: {v: {tags: [a, b]}}`},
		"unknown fields":      {`other: {a: 1}`, `other: {b: 2}`, `other: {a: 1, b: 2}`},
		"an atomic list":      {`args: [a]`, `args: [b]`, ""},
		"an atomic map":       {`selector: {a: "1"}`, `selector: {b: "2"}`, ""},
		"a recursive type":    {`children: [{model: a}]`, `children: [{model: b}]`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := builder().WithTypeConverters(applyconfigurations.NewTypeConverter(clientgoscheme.Scheme), oneTypeConverter{parser: parser}).Build(t)
			got, err := applyTwice(t, c, widgetKind.GroupVersion().String(), "Widget", test.first, test.second)
			if test.want == "" {
				if !apierrors.IsConflict(err) {
					t.Errorf("got %v, want a conflict", err)
				}
			} else if must(t, err); !cmp.Equal(mustJSON(got), mustJSON(parse(t, test.want))) {
				t.Errorf("got %s, want %s", mustJSON(got), test.want)
			}
		})
	}
}

func TestGeneratedAndDeducedConvertersAreUnderstood(t *testing.T) {
	t.Parallel()
	c := fakecluster.NewClientBuilder().
		WithTypeConverters(applyconfigurations.NewTypeConverter(clientgoscheme.Scheme), managedfields.NewDeducedTypeConverter()).Build(t)
	first, second := `template: {spec: {containers: [{name: a}]}}`, `template: {spec: {containers: [{name: b}]}}`
	// No server has this version any more, so it gets a made CRD.
	got, err := applyTwice(t, c, "apps/v1beta2", "Deployment", first, second)
	if must(t, err); !cmp.Equal(got, parse(t, `template: {spec: {containers: [{name: a}, {name: b}]}}`)) {
		t.Errorf("got %v", got)
	}
	if _, err := applyTwice(t, c, "unheard.example.com/v1", "Thing", first, second); !apierrors.IsConflict(err) {
		t.Errorf("a deduced list gave %v, want a conflict", err)
	}
}

// applyTwice has two managers apply a spec each, and returns the second's answer.
func applyTwice(t *testing.T, c client.Client, apiVersion, kind, first, second string) (spec doc, err error) {
	t.Helper()
	obj := object(apiVersion, kind, "one", doc{"spec": parse(t, first)})
	must(t, c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("a")))
	obj = object(apiVersion, kind, "one", doc{"spec": parse(t, second)})
	err = c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("b"))
	return obj.Object["spec"].(doc), err
}
