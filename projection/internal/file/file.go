// Package file reads projection files. It checks what needs no API server code, and
// finds the line for the faults that are found later.
package file

import (
	"cmp"
	"path/filepath"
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
	// maxKinds bounds the check of a file, which compares each kind with every other.
	maxKinds = 1000
)

// Kind is one item of a file's kinds.
type Kind struct {
	View               apiextensionsv1.CustomResourceDefinitionSpec
	WritableStatus     bool
	ReserveTopKeysOnly bool
	Backing            Backing
	Resource           schema.GroupVersionResource
	Fields             Fields

	// Version is the view's API version. It is set even if the rest of the kind cannot be read.
	Version schema.GroupVersion

	// Faults keep the kind from being served. Notes do not.
	Faults, Notes yamlfile.Errors
	// Complete says that the kind has its names and a schema, so that it can be checked further even if it has faults.
	Complete bool

	checker *checker
}

// Backing is the backing section of a kind.
type Backing struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Plural     string            `json:"plural"`
	NamePrefix string            `json:"namePrefix"`
	KeyPrefix  string            `json:"keyPrefix"`
	SameUID    bool              `json:"sameUID"`
	Labels     map[string]string `json:"labels"`
	Template   map[string]any    `json:"template"`
}

type document struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Kinds      []any  `json:"kinds"`
}

type kindText struct {
	View    viewText    `json:"view"`
	Backing Backing     `json:"backing"`
	Fields  []fieldText `json:"fields"`
}

type viewText struct {
	APIVersion     string                                           `json:"apiVersion"`
	Kind           string                                           `json:"kind"`
	Plural         string                                           `json:"plural"`
	Singular       string                                           `json:"singular"`
	ShortNames     []string                                         `json:"shortNames"`
	Categories     []string                                         `json:"categories"`
	Scope          apiextensionsv1.ResourceScope                    `json:"scope"`
	Schema         tree.Map                                         `json:"schema"`
	SpecSchema     tree.Map                                         `json:"specSchema"`
	SpecSchemaFile string                                           `json:"specSchemaFile"`
	WritableStatus bool                                             `json:"writableStatus"`
	ReservedKeys   string                                           `json:"reservedKeys"`
	Columns        []apiextensionsv1.CustomResourceColumnDefinition `json:"columns"`
	Scale          *apiextensionsv1.CustomResourceSubresourceScale  `json:"scale"`

	// schema is what the three keys for schemas come to.
	schema *apiextensionsv1.JSONSchemaProps
}

type fieldText struct {
	View    string `json:"view"`
	Backing string `json:"backing"`
}

// Parse reads the text of the named file. Its error, a [yamlfile.Errors], is about the file as a whole. Each kind has its own faults.
func Parse(name string, data []byte) ([]Kind, error) {
	var raw tree.Map
	config, err := yamlfile.Decode(name, data, &raw)
	// These come first, so that a file of another kind or a later version is not answered with a list of unknown keys.
	switch {
	case err != nil:
		return nil, err
	case raw["kind"] != kindName:
		return nil, yamlfile.Errors{config.Errorf([]any{"kind"}, "must be %s", kindName)}
	case raw["apiVersion"] != apiVersion:
		return nil, yamlfile.Errors{config.Errorf([]any{"apiVersion"}, "must be %s", apiVersion)}
	}
	var doc document
	if problems := config.DecodePart(nil, raw, &doc); problems != nil {
		return nil, problems
	}
	if len(doc.Kinds) == 0 {
		return nil, yamlfile.Errors{config.Errorf([]any{"kinds"}, "must list at least one kind")}
	}
	if len(doc.Kinds) > maxKinds {
		return nil, yamlfile.Errors{config.Errorf([]any{"kinds"}, "lists %d kinds, but the limit is %d", len(doc.Kinds), maxKinds)}
	}
	kinds := make([]Kind, len(doc.Kinds))
	for i, item := range doc.Kinds {
		c := &checker{config: config, folder: filepath.Dir(name), root: []any{"kinds", i}}
		var text kindText
		if c.problems = config.DecodePart(c.root, item, &text); c.problems == nil {
			kinds[i] = c.kind(text)
		}
		kinds[i].Faults, kinds[i].Notes, kinds[i].checker = c.problems, c.notes, c
		kinds[i].Version = versionOf(item)
	}
	return kinds, nil
}

func versionOf(kind any) schema.GroupVersion {
	sections, _ := kind.(tree.Map)
	return schema.FromAPIVersionAndKind(tree.Field[string](sections, "view", "apiVersion"), "").GroupVersion()
}

// checker collects the faults of one kind.
type checker struct {
	config *yamlfile.Config
	folder string
	root   []any
	// spec is where the schema of the spec is written, if that is not under view.schema.
	spec            source
	problems, notes yamlfile.Errors
}

func (c *checker) fail(path []any, format string, args ...any) {
	c.problems = append(c.problems, c.errorAt(path, format, args...))
}

func (c *checker) errorAt(path []any, format string, args ...any) *yamlfile.Error {
	inSpec := []any{"view", "schema", "properties", "spec"}
	if c.spec.config != nil && len(path) >= len(inSpec) && slices.Equal(path[:len(inSpec)], inSpec) {
		return c.spec.config.Errorf(below(c.spec.place, path[len(inSpec):]...), format, args...)
	}
	return c.config.Errorf(below(c.root, path...), format, args...)
}

func (c *checker) kind(text kindText) Kind {
	view := c.names("view", text.View.APIVersion, text.View.Kind, text.View.Plural)
	backing := c.names("backing", text.Backing.APIVersion, text.Backing.Kind, text.Backing.Plural)
	named := len(c.problems) == 0
	text.View.schema = c.viewSchema(text.View)
	kind := Kind{
		View: text.View.definition(view.GroupVersion()), Backing: text.Backing, Resource: backing,
		WritableStatus: text.View.WritableStatus, ReserveTopKeysOnly: text.View.ReservedKeys == "Top",
		Complete: named && text.View.schema != nil,
	}
	if !slices.Contains([]string{"", "Everywhere", "Top"}, text.View.ReservedKeys) {
		c.fail([]any{"view", "reservedKeys"}, "must be Everywhere or Top")
	}
	c.template(text.Backing.Template)
	if text.View.schema != nil {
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
		c.fail([]any{section, "apiVersion"}, "must be GROUP/VERSION, such as example.com/v1")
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
			c.fail([]any{"backing", "template", "metadata", key},
				"a template's metadata may set only labels, annotations, finalizers and ownerReferences")
		}
	}
}

func (v viewText) definition(version schema.GroupVersion) apiextensionsv1.CustomResourceDefinitionSpec {
	subresources := &apiextensionsv1.CustomResourceSubresources{Scale: v.Scale}
	if v.schema != nil {
		if _, ok := v.schema.Properties["status"]; ok {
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
			Schema:                   &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: v.schema},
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

// ErrorAt returns an error at the line of a field of the kind. The field is written as
// upstream's validation writes it, with "view" for the spec of the CRD.
func (k Kind) ErrorAt(field, message string) *yamlfile.Error {
	for _, place := range places {
		if rest, ok := strings.CutPrefix(field, place[0]); ok {
			field = place[1] + strings.ReplaceAll(rest, ".JSONPath", ".jsonPath")
			break
		}
	}
	var path []any
	for _, step := range pathStep.FindAllStringSubmatch(field, -1) {
		if index, err := strconv.Atoi(step[1]); err == nil && len(path) > 0 && path[len(path)-1] != "properties" {
			path = append(path, index)
		} else {
			path = append(path, cmp.Or(step[1], step[0]))
		}
	}
	return k.checker.errorAt(path, "%s", message)
}
