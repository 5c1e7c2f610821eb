// Package file reads projection files. It checks what needs no API server code, and
// finds the line for the faults that are found later.
package file

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

const (
	apiVersion = "fieldwarden.io/v1"
	kindName   = "Projection"
)

// File is a projection file that was read.
type File struct {
	Kinds  []Kind
	config *yamlfile.Config
}

// Kind is one item of a file's kinds.
type Kind struct {
	View     apiextensionsv1.CustomResourceDefinitionSpec
	Backing  Backing
	Resource schema.GroupVersionResource
	Fields   Fields
}

// Backing is the backing section of a kind.
type Backing struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Plural     string            `json:"plural"`
	NamePrefix string            `json:"namePrefix"`
	Labels     map[string]string `json:"labels"`
	Template   map[string]any    `json:"template"`
}

type document struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Kinds      []kindText `json:"kinds"`
}

type kindText struct {
	View    viewText    `json:"view"`
	Backing Backing     `json:"backing"`
	Fields  []fieldText `json:"fields"`
}

type viewText struct {
	APIVersion string                                           `json:"apiVersion"`
	Kind       string                                           `json:"kind"`
	Plural     string                                           `json:"plural"`
	Singular   string                                           `json:"singular"`
	ShortNames []string                                         `json:"shortNames"`
	Categories []string                                         `json:"categories"`
	Scope      apiextensionsv1.ResourceScope                    `json:"scope"`
	Schema     *apiextensionsv1.JSONSchemaProps                 `json:"schema"`
	Columns    []apiextensionsv1.CustomResourceColumnDefinition `json:"columns"`
	Scale      *apiextensionsv1.CustomResourceSubresourceScale  `json:"scale"`
}

type fieldText struct {
	View    string `json:"view"`
	Backing string `json:"backing"`
}

// Parse reads the text of a file. Its error is a [yamlfile.Errors].
func Parse(name string, data []byte) (*File, error) {
	rawKinds, err := readLoosely(name, data)
	if err != nil {
		return nil, err
	}
	var doc document
	config, err := yamlfile.Decode(name, data, &doc)
	if err != nil {
		return nil, err
	}
	c := &checker{config: config}
	if len(doc.Kinds) == 0 {
		c.fail([]any{"kinds"}, "must list at least one kind")
	}
	f := &File{config: config}
	for i, text := range doc.Kinds {
		c.root = []any{"kinds", i}
		raw, _ := rawKinds[i].(tree.Map)
		c.schemaKeys(tree.Field[tree.Map](raw, "view", "schema"), []any{"view", "schema"})
		f.Kinds = append(f.Kinds, c.kind(text))
	}
	if len(c.problems) > 0 {
		return nil, c.problems
	}
	return f, nil
}

// readLoosely returns the kinds as they are written. It comes first, so that a file of
// another kind or a later version is not answered with a list of unknown keys.
func readLoosely(name string, data []byte) ([]any, error) {
	var raw tree.Map
	config, err := yamlfile.Decode(name, data, &raw)
	switch {
	case err != nil:
		return nil, err
	case raw["kind"] != kindName:
		return nil, yamlfile.Errors{config.Errorf([]any{"kind"}, "must be %s", kindName)}
	case raw["apiVersion"] != apiVersion:
		return nil, yamlfile.Errors{config.Errorf([]any{"apiVersion"}, "must be %s", apiVersion)}
	}
	return tree.Field[[]any](raw, "kinds"), nil
}

type checker struct {
	config   *yamlfile.Config
	root     []any
	problems yamlfile.Errors
}

func (c *checker) fail(path []any, format string, args ...any) {
	c.problems = append(c.problems, c.config.Errorf(slices.Concat(c.root, path), format, args...))
}

func (c *checker) kind(text kindText) Kind {
	before := len(c.problems)
	view := c.names("view", text.View.APIVersion, text.View.Kind, text.View.Plural)
	kind := Kind{
		View:     text.View.definition(view.GroupVersion()),
		Backing:  text.Backing,
		Resource: c.names("backing", text.Backing.APIVersion, text.Backing.Kind, text.Backing.Plural),
	}
	if text.View.Schema == nil {
		c.fail([]any{"view", "schema"}, "is required")
	}
	c.template(text.Backing.Template)
	if len(c.problems) == before {
		kind.Fields = c.fields(text)
	}
	return kind
}

func (c *checker) names(section, apiVersion, kind, plural string) schema.GroupVersionResource {
	for _, name := range [][2]string{{"apiVersion", apiVersion}, {"kind", kind}, {"plural", plural}} {
		if name[1] == "" {
			c.fail([]any{section, name[0]}, "is required")
		}
	}
	version, err := schema.ParseGroupVersion(apiVersion)
	if apiVersion != "" && (err != nil || (section == "view" && version.Group == "")) {
		c.fail([]any{section, "apiVersion"}, "must be GROUP/VERSION")
	}
	return version.WithResource(plural)
}

func (c *checker) template(template map[string]any) {
	for _, key := range []string{"apiVersion", "kind"} {
		if _, ok := template[key]; ok {
			c.fail([]any{"backing", "template", key}, "comes from backing.%s: remove it here", key)
		}
	}
	metadata, _ := template["metadata"].(map[string]any)
	for _, key := range sortedKeys(metadata) {
		if key != "labels" && key != "annotations" && key != "finalizers" && key != "ownerReferences" {
			c.fail([]any{"backing", "template", "metadata", key}, "a template's metadata has only labels, annotations, finalizers and ownerReferences")
		}
	}
}

func (v viewText) definition(version schema.GroupVersion) apiextensionsv1.CustomResourceDefinitionSpec {
	subresources := &apiextensionsv1.CustomResourceSubresources{Scale: v.Scale}
	if v.Schema != nil {
		if _, ok := v.Schema.Properties["status"]; ok {
			subresources.Status = &apiextensionsv1.CustomResourceSubresourceStatus{}
		}
	}
	return apiextensionsv1.CustomResourceDefinitionSpec{
		Group: version.Group,
		Scope: cmp.Or(v.Scope, apiextensionsv1.NamespaceScoped),
		Names: apiextensionsv1.CustomResourceDefinitionNames{
			Kind: v.Kind, Plural: v.Plural, Singular: v.Singular, ShortNames: v.ShortNames, Categories: v.Categories,
		},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: version.Version, Served: true, Storage: true,
			Schema:                   &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: v.Schema},
			Subresources:             subresources,
			AdditionalPrinterColumns: v.Columns,
		}},
	}
}

// places turns the start of a path in a CRD's spec into that in a file. The first match counts.
var places = [][2]string{
	{"view.validation.openAPIV3Schema", "view.schema"},
	{"view.additionalPrinterColumns", "view.columns"},
	{"view.subresources.scale", "view.scale"},
	{"view.names.listKind", "view.kind"},
	{"view.names", "view"},
	{"view.group", "view.apiVersion"},
	{"view.versions[0].name", "view.apiVersion"},
	{"view.version", "view.apiVersion"},
}

var pathStep = regexp.MustCompile(`\[([^\]]*)\]|[^.\[\]]+`)

// ErrorAt returns an error at the line of a field of one kind. The field is written as
// upstream's validation writes it, with "view" for the spec of the CRD.
func (f *File) ErrorAt(kind int, field, message string) error {
	for _, place := range places {
		if rest, ok := strings.CutPrefix(field, place[0]); ok {
			field = place[1] + strings.ReplaceAll(rest, ".JSONPath", ".jsonPath")
			break
		}
	}
	path := []any{"kinds", kind}
	for _, step := range pathStep.FindAllStringSubmatch(field, -1) {
		if index, err := strconv.Atoi(step[1]); err == nil && path[len(path)-1] != "properties" {
			path = append(path, index)
		} else {
			path = append(path, cmp.Or(step[1], step[0]))
		}
	}
	return yamlfile.Errors{f.config.Errorf(path, "%s", message)}
}
