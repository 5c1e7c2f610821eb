// Package model is the schema of one kind, as upstream's merge code needs it,
// and that code's operations on plain content. It is pure.
package model

import (
	"fmt"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A Model is the schema of one kind. It is safe for concurrent use.
type Model struct {
	parser  typed.ParseableType
	root    string
	schemas map[string]*spec.Schema
}

// Deduced stands in for a schema that the server does not publish. It takes
// every list for atomic, so it is not fit to rewrite an object with.
var Deduced = &Model{parser: typed.DeducedParseableType}

// Parse reads what [Document.Extract] returned.
func Parse(data []byte, kind schema.GroupVersionKind) (*Model, error) {
	var parts extract[*spec.Schema]
	if err := jsonv2.Unmarshal(data, &parts, lenient); err != nil {
		return nil, fmt.Errorf("reading the schema of %s: %w", kind.Kind, err)
	}
	return New(parts.Root, parts.Schemas)
}

// New returns the Model of the schema called root.
func New(root string, schemas map[string]*spec.Schema) (*Model, error) {
	converted, err := schemaconv.ToSchemaFromOpenAPI(schemas, false)
	if err != nil {
		return nil, fmt.Errorf("converting the schema %s: %w", root, err)
	}
	parser := typed.Parser{Schema: smd.Schema{Types: converted.Types}}
	return &Model{parser: parser.Type(root), root: root, schemas: schemas}, nil
}

// Custom reports whether the kind is not built in, so that its schema may
// change at any time.
func (m *Model) Custom() bool {
	return !strings.HasPrefix(m.root, "io.k8s.api.") && !strings.Contains(m.root, ".pkg.apis.")
}

// Validate checks a manifest as the server's merge code does: for unknown
// fields, wrong types and repeated list keys.
func (m *Model) Validate(manifest tree.Map) error {
	_, err := m.parser.FromUnstructured(manifest)
	return err
}

// typed takes content that is stored, and so may hold one list key twice.
func (m *Model) typed(content tree.Map) (*typed.TypedValue, error) {
	return m.parser.FromUnstructured(content, typed.AllowDuplicates)
}

// untracked are the fields that the server records no owner for.
var untracked = fieldpath.NewSet(
	tree.Path("apiVersion"), tree.Path("kind"), tree.Path("metadata"),
	tree.Path("metadata", "name"), tree.Path("metadata", "namespace"), tree.Path("metadata", "uid"),
	tree.Path("metadata", "resourceVersion"), tree.Path("metadata", "generation"), tree.Path("metadata", "selfLink"),
	tree.Path("metadata", "creationTimestamp"), tree.Path("metadata", "managedFields"),
)

// Untracked reports whether the server records no owner for a field.
func Untracked(field fieldpath.Path) bool { return len(field) <= 2 && untracked.Has(field) }

// Fields returns the fields that applying content would own.
func (m *Model) Fields(content tree.Map) (*fieldpath.Set, error) {
	value, err := m.typed(content)
	if err != nil {
		return nil, err
	}
	fields, err := value.ToFieldSet()
	if err != nil {
		return nil, err
	}
	return fields.Difference(untracked), nil
}

// Extract returns the part of content that some of its fields make up.
func (m *Model) Extract(content tree.Map, fields *fieldpath.Set) (tree.Map, error) {
	value, err := m.typed(content)
	if err != nil {
		return nil, err
	}
	part, _ := value.ExtractItems(fields.Leaves(), typed.WithAppendKeyFields()).AsValue().Unstructured().(tree.Map)
	return part, nil
}

// IsDeletionStamp reports whether a field is one that a delete sets.
func IsDeletionStamp(field fieldpath.Path) bool {
	return field.Equals(tree.Path("metadata", "deletionTimestamp")) || field.Equals(tree.Path("metadata", "deletionGracePeriodSeconds"))
}
