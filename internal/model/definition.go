package model

import (
	"reflect"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

// mergeExtensions are the keys of a schema that say how values merge.
var mergeExtensions = []string{"x-kubernetes-list-type", "x-kubernetes-list-map-keys", "x-kubernetes-map-type"}

// Reflects reports whether the model has the fields that a CRD's schema has, and merges
// them in the same way. The server publishes a changed CRD a moment after it serves it.
func (m *Model) Reflects(defined *spec.Schema) bool {
	return m.reflects(m.schemas[m.root], defined, true)
}

func (m *Model) reflects(published, defined *spec.Schema, isResource bool) bool {
	published = m.resolve(published)
	if published == nil || defined == nil {
		return published == defined
	}
	for _, key := range mergeExtensions {
		if !reflect.DeepEqual(published.Extensions[key], defined.Extensions[key]) {
			return false
		}
	}
	embedded, _ := defined.Extensions.GetBool("x-kubernetes-embedded-resource")
	// The server publishes its own schemas for these.
	isServers := func(name string) bool {
		return (isResource || embedded) && (name == "apiVersion" || name == "kind" || name == "metadata")
	}
	for name := range published.Properties {
		if _, ok := defined.Properties[name]; !ok && !isServers(name) {
			return false
		}
	}
	for name, property := range defined.Properties {
		counterpart, ok := published.Properties[name]
		if !isServers(name) && (!ok || !m.reflects(&counterpart, &property, false)) {
			return false
		}
	}
	return m.reflects(itemsOf(published), itemsOf(defined), false)
}

// itemsOf returns the schema of a list's items or of a map's values, or nil.
func itemsOf(s *spec.Schema) *spec.Schema {
	switch {
	case s.Items != nil:
		return s.Items.Schema
	case s.AdditionalProperties != nil:
		return s.AdditionalProperties.Schema
	}
	return nil
}
