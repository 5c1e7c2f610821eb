package builtin

import (
	"reflect"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/recorded"
)

// documented is what the Go types of k8s.io/api know about themselves.
type documented interface {
	OpenAPIModelName() string
	SwaggerDoc() map[string]string
}

// describe gives the schemas the descriptions that `kubectl explain` prints, from the Go types.
func describe(schemas map[string]*spec.Schema, gv recorded.GroupVersion) {
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(t reflect.Type) {
		if seen[t] {
			return
		}
		seen[t] = true
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(t.Elem())
		case reflect.Struct:
			if doc, ok := reflect.New(t).Interface().(documented); ok && schemas[doc.OpenAPIModelName()] != nil {
				describeOne(schemas[doc.OpenAPIModelName()], t)
			}
			for field := range t.Fields() {
				visit(field.Type)
			}
		default:
		}
	}
	for _, t := range shared().scheme.KnownTypes(gv.Name()) {
		visit(t)
	}
}

// describeOne also covers the fields of embedded types, which JSON shows as the type's own.
func describeOne(schema *spec.Schema, t reflect.Type) {
	for field := range t.Fields() {
		if field.Anonymous && field.Type.Kind() == reflect.Struct && field.Name != "ObjectMeta" && field.Name != "ListMeta" {
			describeOne(schema, field.Type)
		}
	}
	doc, ok := reflect.New(t).Interface().(documented)
	if !ok {
		return
	}
	for name, text := range doc.SwaggerDoc() {
		if property, ok := schema.Properties[name]; ok {
			property.Description = text
			schema.Properties[name] = property
		}
	}
	schema.Description = doc.SwaggerDoc()[""]
}
