package file

import (
	"encoding/json"
	"errors"
	"reflect"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// sampleOf returns a value of a schema's type, or nil if it has none.
func sampleOf(property *apiextensionsv1.JSONSchemaProps) any {
	switch property.Type {
	case "string":
		return "1"
	case "integer", "number":
		return 1
	case "boolean":
		return true
	case "array":
		return []any{}
	case "object":
		return tree.Map{}
	}
	return nil
}

// types reports each path, and a template, for which the backing server would refuse every write.
func (c *checker) types(fields Fields, text kindText) {
	kind := schema.FromAPIVersionAndKind(text.Backing.APIVersion, text.Backing.Kind)
	if wrong := misfit(kind, text.Backing.Template); wrong != nil {
		c.fail([]any{"backing", "template"}, "%s: a value in .%s must be %s", kind.Kind, wrong.Field, typeName(wrong.Type))
		return
	}
	for i, f := range fields {
		property, _ := propertyAt(text.View.schema, f.view) // The path was checked when it was read.
		probe, place := tree.Map{}, []any{"fields", i, "backing"}
		if text.Backing.Template != nil {
			probe = tree.Copy(text.Backing.Template)
		}
		if err := set(probe, f.backing, sampleOf(property)); err != nil {
			c.fail(place, "with this template, %v", err)
		} else if wrong := misfit(kind, probe); wrong != nil && wrong.Value == "object" && property.Type != "object" {
			c.fail(place, `%s: a value in .%s must be %s, and has no fields. Write a key with a dot in it as ["a.b"]`, kind.Kind, wrong.Field, typeName(wrong.Type))
		} else if wrong != nil {
			c.fail(place, "%s: a value in .%s must be %s, but the type of %s is %s. To convert values, write the mapping in Go",
				kind.Kind, wrong.Field, typeName(wrong.Type), Format(f.view), property.Type)
		}
	}
}

// misfit returns a value of content that has the wrong type. Of a custom resource it knows only
// the metadata. It lets unknown fields pass, which a later Kubernetes may have.
func misfit(kind schema.GroupVersionKind, content tree.Map) *json.UnmarshalTypeError {
	object, err := scheme.Scheme.New(kind)
	if err != nil {
		object = &metav1.PartialObjectMetadata{}
	}
	data, _ := json.Marshal(content) // It was decoded from YAML.
	wrong, _ := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(data, object))
	return wrong
}

func typeName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "a boolean"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return "a string in base64"
		}
		return "a list"
	default:
		return "a number"
	}
}
