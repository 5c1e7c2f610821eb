package main

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

// addNewerFields adds the fields that the Go types have and the recorded server
// lacks, from client-go's merge schema. An object that set one could otherwise not be applied.
func addNewerFields(schemas map[string]object) error {
	sample, err := applyconfigurations.NewTypeConverter(scheme.Scheme).ObjectToTyped(
		&corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}})
	if err != nil {
		return err
	}
	t := translator{from: sample.Schema(), to: schemas}
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		definition, known := t.from.FindNamedType(name)
		properties := dig(schemas[name], "properties")
		if !known || definition.Map == nil || properties == nil {
			continue
		}
		for _, field := range definition.Fields {
			if properties[field.Name] == nil {
				properties[field.Name] = t.field(field)
			}
		}
	}
	return nil
}

// translator turns merge schemas into OpenAPI.
type translator struct {
	from *smd.Schema
	to   map[string]object
}

func (t translator) field(field smd.StructField) object {
	result := t.reference(field.Type)
	if field.Default != nil && field.Type.Inlined.Scalar != nil {
		result["default"] = field.Default
	}
	return result
}

func (t translator) reference(ref smd.TypeRef) object {
	if ref.NamedType == nil {
		return t.atom(ref.Inlined)
	}
	name := *ref.NamedType
	if name == "__untyped_atomic_" || name == "__untyped_deduced_" {
		return object{"x-kubernetes-preserve-unknown-fields": true}
	}
	if t.to[name] == nil {
		t.to[name] = object{} // ends the recursion of a type that holds itself
		definition, _ := t.from.FindNamedType(name)
		t.to[name] = t.atom(definition.Atom)
	}
	return object{"allOf": []object{{"$ref": "#/components/schemas/" + name}}}
}

func (t translator) atom(atom smd.Atom) object {
	switch {
	case atom.Scalar != nil:
		return scalar(*atom.Scalar)
	case atom.List != nil:
		return t.list(atom.List)
	default:
		return t.mapping(atom.Map)
	}
}

func scalar(kind smd.Scalar) object {
	switch kind {
	case smd.String, smd.Boolean:
		return object{"type": string(kind)}
	case smd.Numeric:
		return object{"type": "integer"}
	default:
		return object{"x-kubernetes-preserve-unknown-fields": true}
	}
}

func (t translator) list(list *smd.List) object {
	result := object{"type": "array", "items": t.reference(list.ElementType), "x-kubernetes-list-type": "atomic"}
	switch {
	case len(list.Keys) > 0:
		result["x-kubernetes-list-type"], result["x-kubernetes-list-map-keys"] = "map", list.Keys
	case list.ElementRelationship == smd.Associative:
		result["x-kubernetes-list-type"] = "set"
	}
	return result
}

func (t translator) mapping(m *smd.Map) object {
	result := object{"type": "object"}
	if m.ElementRelationship == smd.Atomic {
		result["x-kubernetes-map-type"] = "atomic"
	}
	if len(m.Fields) == 0 {
		result["additionalProperties"] = t.reference(m.ElementType)
		return result
	}
	properties := object{}
	for _, field := range m.Fields {
		properties[field.Name] = t.field(field)
	}
	result["properties"] = properties
	return result
}
