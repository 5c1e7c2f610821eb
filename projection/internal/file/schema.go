package file

import (
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// schemaKeys reports misspelt keywords. The strict decoder cannot see them below
// items and additionalProperties, whose types decode themselves and ignore them.
func (c *checker) schemaKeys(schema tree.Map, place []any) {
	for _, key := range sortedKeys(schema) {
		at := slices.Concat(place, []any{key})
		if !isKeyword(key) {
			c.fail(at, "unknown key: a schema has no such keyword")
		}
		switch value := schema[key]; key {
		case "items", "additionalProperties", "not":
			child, _ := value.(tree.Map)
			c.schemaKeys(child, at)
		case "properties":
			properties, _ := value.(tree.Map)
			for _, name := range sortedKeys(properties) {
				child, _ := properties[name].(tree.Map)
				c.schemaKeys(child, slices.Concat(at, []any{name}))
			}
		case "allOf", "anyOf", "oneOf":
			choices, _ := value.([]any)
			for i, choice := range choices {
				child, _ := choice.(tree.Map)
				c.schemaKeys(child, slices.Concat(at, []any{i}))
			}
		}
	}
}

func isKeyword(key string) bool {
	for field := range reflect.TypeFor[apiextensionsv1.JSONSchemaProps]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == key {
			return true
		}
	}
	return false
}
