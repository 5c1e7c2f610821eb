package projection

import (
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

func structuralOf(schema *apiextensionsv1.JSONSchemaProps) (*structuralschema.Structural, error) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(schema, &internal, nil); err != nil {
		return nil, err
	}
	return structuralschema.NewStructural(&internal)
}

// editSchema lets edit change schema, which lies at path, and each schema below it.
func editSchema(schema *apiextensionsv1.JSONSchemaProps, path []string, edit func(*apiextensionsv1.JSONSchemaProps, []string)) {
	edit(schema, path)
	for name, property := range schema.Properties {
		editSchema(&property, append(slices.Clip(path), name), edit)
		schema.Properties[name] = property
	}
	if schema.Items != nil && schema.Items.Schema != nil {
		editSchema(schema.Items.Schema, append(slices.Clip(path), anyItem), edit)
	}
	if schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil {
		editSchema(schema.AdditionalProperties.Schema, append(slices.Clip(path), anyItem), edit)
	}
}

// fillDefaults gives each default the defaults below it, as an object gets them. A server
// checks a default as it is written, and so refuses {} where a property with a default is required.
func fillDefaults(schema *apiextensionsv1.JSONSchemaProps, _ []string) {
	if schema.Default == nil || (schema.Type != "object" && schema.Type != "array") {
		return
	}
	structural, err := structuralOf(schema)
	if err != nil || structural.Default.Object == nil {
		return // The validation of the schema reports it.
	}
	value := runtime.DeepCopyJSONValue(structural.Default.Object)
	defaulting.Default(value, structural)
	schema.Default.Raw, _ = json.Marshal(value) // It was decoded from JSON.
}

// dropDemands keeps a schema from requiring or defaulting a reserved key, which would fail every write.
func (r reservedKeys) dropDemands(schema *apiextensionsv1.JSONSchemaProps, path []string) {
	schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool { return r.covers(append(slices.Clip(path), name)) })
	if schema.Default == nil || len(path) == 0 {
		return
	}
	if r.covers(path) {
		schema.Default = nil
		return
	}
	var value any
	if json.Unmarshal(schema.Default.Raw, &value) != nil {
		return // The validation of the schema reports it.
	}
	r.each(value, slices.Clip(path), func(parent map[string]any, path []string) {
		delete(parent, path[len(path)-1])
		schema.Default.Raw, _ = json.Marshal(value) // It was decoded from JSON.
	})
}
