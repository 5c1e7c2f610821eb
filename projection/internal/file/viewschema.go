package file

import (
	"path/filepath"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

// source is where a schema is written.
type source struct {
	config *yamlfile.Config
	place  []any
}

// viewSchema puts the schema of a view together from schema and specSchema or specSchemaFile. It returns nil if it cannot.
func (c *checker) viewSchema(view viewText) *apiextensionsv1.JSONSchemaProps {
	spec, hasSpec := c.specSchema(view)
	if view.Schema == nil && !hasSpec {
		c.fail([]any{"view", "schema"}, "a view needs a schema: set schema, specSchemaFile or specSchema")
		return nil
	}
	root := &apiextensionsv1.JSONSchemaProps{Type: "object"}
	if view.Schema != nil {
		root = c.translate(view.Schema, source{c.config, below(c.root, "view", "schema")})
	}
	if root == nil || (hasSpec && spec == nil) {
		return nil
	}
	// The server describes metadata itself, and does not let a schema open it.
	if metadata, ok := root.Properties["metadata"]; ok {
		metadata.XPreserveUnknownFields = nil
		root.Properties["metadata"] = metadata
	}
	if !hasSpec {
		return root
	}
	if _, twice := root.Properties["spec"]; twice {
		c.fail([]any{"view", "schema", "properties", "spec"}, "specSchemaFile or specSchema already describes .spec: remove one of the two")
	}
	if len(root.Properties) == 0 {
		root.Properties, root.XPreserveUnknownFields = map[string]apiextensionsv1.JSONSchemaProps{}, nil
	}
	if spec.Default == nil && mayBeEmpty(spec) {
		spec.Default = &apiextensionsv1.JSON{Raw: []byte("{}")} // A chart has its defaults even if no value is set.
	}
	root.Properties["spec"] = *spec
	return root
}

// specSchema returns true if the view has one, and nil beside it if that has a fault.
func (c *checker) specSchema(view viewText) (*apiextensionsv1.JSONSchemaProps, bool) {
	values := view.SpecSchema
	switch {
	case view.SpecSchemaFile == "" && values == nil:
		return nil, false
	case view.SpecSchemaFile == "":
		c.spec = source{c.config, below(c.root, "view", "specSchema")}
	case values != nil:
		c.fail([]any{"view", "specSchema"}, "set specSchema or specSchemaFile, not both")
		return nil, true
	default:
		path := view.SpecSchemaFile
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.folder, path)
		}
		data, err := yamlfile.ReadFile(path)
		if err == nil {
			c.spec.config, err = yamlfile.Decode(path, data, &values)
		}
		if err != nil {
			c.fail([]any{"view", "specSchemaFile"}, "%v", err)
			return nil, true
		}
	}
	return c.translate(tree.Merge(tree.Map{"type": "object"}, values), c.spec), true
}

func (c *checker) translate(schema tree.Map, from source) *apiextensionsv1.JSONSchemaProps {
	t := translator{config: from.config}
	translated := t.schema(schema, from.place)
	if t.count >= maxSchemas {
		c.problems = append(c.problems,
			from.config.Errorf(from.place, "the schema is too large: with each $ref expanded, it may hold at most %d subschemas", maxSchemas))
		return nil
	}
	c.problems, c.notes = append(c.problems, t.faults...), append(c.notes, t.notes...)
	var typed apiextensionsv1.JSONSchemaProps
	problems := from.config.DecodePart(from.place, translated, &typed)
	c.problems = append(c.problems, problems...)
	if problems != nil {
		return nil
	}
	return &typed
}

// mayBeEmpty reports whether {} is sure to be valid once the defaults below it are filled in.
func mayBeEmpty(schema *apiextensionsv1.JSONSchemaProps) bool {
	rules := len(schema.XValidations) + len(schema.AllOf) + len(schema.AnyOf) + len(schema.OneOf)
	return rules == 0 && schema.Not == nil && schema.MinProperties == nil &&
		!slices.ContainsFunc(schema.Required, func(name string) bool { return schema.Properties[name].Default == nil })
}
