package fakecluster

import (
	"encoding/json"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

// mergeSchema returns a schema that takes any content, and merges as the first converter that knows the kind does.
// It returns nil if none has fields for it.
func mergeSchema(converters []managedfields.TypeConverter, gvk schema.GroupVersionKind) *apiextensionsv1.JSONSchemaProps {
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(gvk)
	for _, converter := range converters {
		value, err := converter.ObjectToTyped(empty)
		if err != nil {
			continue
		}
		root := translate(value.Schema(), value.TypeRef(), nil)
		if root.Type != "object" {
			return nil
		}
		for _, own := range []string{"apiVersion", "kind", "metadata"} {
			delete(root.Properties, own) // the server knows these
		}
		root.Nullable = false
		return &root
	}
	return nil
}

// translate keeps how a type merges. Its ancestors are the named types above it, since a CRD cannot recurse.
func translate(types *smd.Schema, ref smd.TypeRef, ancestors []string) apiextensionsv1.JSONSchemaProps {
	props := apiextensionsv1.JSONSchemaProps{Nullable: true, XPreserveUnknownFields: new(true)}
	if ref.NamedType != nil {
		if slices.Contains(ancestors, *ref.NamedType) {
			return props
		}
		ancestors = append(slices.Clip(ancestors), *ref.NamedType)
	}
	switch atom, _ := types.Resolve(ref); {
	case atom.Scalar != nil: // also a type that may be anything
	case atom.List != nil:
		props.Type, props.XPreserveUnknownFields = "array", nil
		props.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(translate(types, atom.List.ElementType, ancestors))}
		if atom.List.ElementRelationship == smd.Associative {
			associate(&props, types, atom.List)
		}
	case atom.Map != nil:
		props.Type, props.Properties = "object", map[string]apiextensionsv1.JSONSchemaProps{}
		for _, field := range atom.Fields {
			props.Properties[field.Name] = translate(types, field.Type, ancestors)
		}
		if values := translate(types, atom.Map.ElementType, ancestors); len(props.Properties) == 0 && values.Type != "" {
			props.XPreserveUnknownFields, props.AdditionalProperties = nil, &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &values}
		}
		if atom.Map.ElementRelationship == smd.Atomic {
			props.XMapType = new("atomic")
		}
	}
	return props
}

// associate makes a list merge by its items' keys, or as a set. A key keeps its default, without which an item that omits it has no identity.
func associate(props *apiextensionsv1.JSONSchemaProps, types *smd.Schema, list *smd.List) {
	if len(list.Keys) == 0 {
		props.XListType = new("set")
		return
	}
	item, _ := types.Resolve(list.ElementType)
	properties := props.Items.Schema.Properties
	if properties == nil {
		return // its items recurse, so from here on it is one value
	}
	props.XListType, props.XListMapKeys = new("map"), list.Keys
	for _, name := range list.Keys {
		field, _ := item.FindField(name)
		if text, err := json.Marshal(field.Default); err == nil && field.Default != nil {
			key := properties[name]
			key.Default = &apiextensionsv1.JSON{Raw: text}
			properties[name] = key
		}
	}
}
