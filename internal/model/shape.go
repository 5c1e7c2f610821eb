package model

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A Shape is how the server divides one value among owners. The zero Shape is
// that of a value with no known schema.
type Shape struct {
	schema *smd.Schema
	atom   smd.Atom
}

// NewShape returns the Shape of a type.
func NewShape(schema *smd.Schema, of smd.TypeRef) Shape {
	atom, _ := schema.Resolve(of)
	return Shape{schema, atom}
}

// Shape returns the Shape of a whole object.
func (m *Model) Shape() Shape { return NewShape(m.parser.Schema, m.parser.TypeRef) }

// Field returns the Shape of one field of an object.
func (s Shape) Field(name string) Shape {
	if s.atom.Map == nil {
		return Shape{}
	}
	if field, ok := s.atom.FindField(name); ok {
		return NewShape(s.schema, field.Type)
	}
	return NewShape(s.schema, s.atom.Map.ElementType)
}

// Lacks reports whether the schema says that an object cannot have a field.
func (s Shape) Lacks(name string) bool {
	if s.atom.Map == nil {
		return false
	}
	_, declared := s.atom.FindField(name)
	return !declared && s.atom.Map.ElementType == smd.TypeRef{}
}

// DropUnknown removes from v the fields that the schema lacks, as a lenient server does.
func (s Shape) DropUnknown(v any) {
	switch v := v.(type) {
	case tree.Map:
		maps.DeleteFunc(v, func(name string, _ any) bool { return s.Lacks(name) })
		for name, child := range v {
			s.Field(name).DropUnknown(child)
		}
	case []any:
		shape, _ := s.Item()
		for _, item := range v {
			shape.DropUnknown(item)
		}
	}
}

// At returns the Shape of the value at a path.
func (s Shape) At(path fieldpath.Path) Shape {
	for _, element := range path {
		if element.FieldName != nil {
			s = s.Field(*element.FieldName)
		} else {
			s, _ = s.Item()
		}
	}
	return s
}

// Element names an item of a keyed list or a set, as managedFields does.
func (s Shape) Element(item any) fieldpath.PathElement {
	if _, keys := s.Item(); len(keys) == 0 {
		return fieldpath.ValueElement(value.NewValueInterface(item))
	}
	var key value.FieldList
	for name, v := range s.keyOf(item) {
		key = append(key, value.Field{Name: name, Value: value.NewValueInterface(v)})
	}
	key.Sort()
	return fieldpath.PathElement{Key: &key}
}

// Item returns the Shape of a list's items, and the fields that are their key.
func (s Shape) Item() (item Shape, keys []string) {
	if s.atom.List == nil {
		return Shape{}, nil
	}
	return NewShape(s.schema, s.atom.List.ElementType), s.atom.Keys
}

// keyOf returns the key fields of an item of this list. One that the item leaves
// out has its default.
func (s Shape) keyOf(item any) tree.Map {
	shape, names := s.Item()
	fields, _ := item.(tree.Map)
	key := make(tree.Map, len(names))
	for _, name := range names {
		if v := fields[name]; v != nil {
			key[name] = v
		} else if shape.atom.Map != nil {
			if field, _ := shape.atom.FindField(name); field.Default != nil {
				key[name] = field.Default
			}
		}
	}
	return key
}

// Identity returns a text that tells an item of a keyed list from the others.
func (s Shape) Identity(item any) string {
	text, _ := json.Marshal(s.keyOf(item)) // Keys are scalars.
	return string(text)
}

// SpellKeys gives the list items in v the keys that they leave to a default.
func (s Shape) SpellKeys(v any) {
	switch v := v.(type) {
	case tree.Map:
		for name, child := range v {
			s.Field(name).SpellKeys(child)
		}
	case []any:
		shape, _ := s.Item()
		for _, item := range v {
			if fields, ok := item.(tree.Map); ok {
				maps.Copy(fields, s.keyOf(item))
			}
			shape.SpellKeys(item)
		}
	}
}

// Granular reports whether the parts of v have owners of their own, and whether
// the schema says so.
func (s Shape) Granular(v any) (granular, known bool) {
	switch v.(type) {
	case tree.Map:
		return s.atom.Map != nil && s.atom.Map.ElementRelationship != smd.Atomic, s.atom.Map != nil
	case []any:
		return s.atom.List != nil && s.atom.List.ElementRelationship == smd.Associative, s.atom.List != nil
	}
	return false, true
}

var testsPresence = regexp.MustCompile(`has\(self\.(\w+)\)`)

// IsArm reports whether the schema makes a field one of several that exclude
// or depend on each other: by oneOf, maxProperties or a CEL rule.
func (m *Model) IsArm(field fieldpath.Path) bool {
	name := field[len(field)-1].FieldName
	parent := m.schemaAt(field[:len(field)-1])
	if name == nil || parent == nil {
		return false
	}
	if parent.MaxProperties != nil && *parent.MaxProperties == 1 ||
		slices.ContainsFunc(parent.OneOf, func(arm spec.Schema) bool { return slices.Contains(arm.Required, *name) }) {
		return true
	}
	rules, _ := parent.Extensions["x-kubernetes-validations"].([]any)
	return slices.ContainsFunc(rules, func(item any) bool {
		rule, _ := item.(tree.Map)
		tested := map[string]bool{}
		for _, match := range testsPresence.FindAllStringSubmatch(tree.Field[string](rule, "rule"), -1) {
			tested[match[1]] = true
		}
		return tested[*name] && len(tested) > 1
	})
}

// Requires reports whether the object around a field has to have it.
func (m *Model) Requires(field fieldpath.Path) bool {
	name, parent := field[len(field)-1].FieldName, m.schemaAt(field[:len(field)-1])
	return name != nil && parent != nil && slices.Contains(parent.Required, *name)
}

// HasDefault reports whether the schema gives a field a default.
func (m *Model) HasDefault(field fieldpath.Path) bool {
	s := m.schemaAt(field)
	return s != nil && s.Default != nil
}

func (m *Model) schemaAt(path fieldpath.Path) *spec.Schema {
	s := m.resolve(m.schemas[m.root])
	for _, element := range path {
		var child *spec.Schema
		switch {
		case s == nil:
		case element.FieldName == nil && s.Items != nil:
			child = s.Items.Schema
		case element.FieldName == nil:
		case s.AdditionalProperties != nil:
			child = s.AdditionalProperties.Schema
		default:
			child = new(s.Properties[*element.FieldName])
		}
		s = m.resolve(child)
	}
	return s
}
