package inspect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// BlameOptions narrow a blame or a watch. A field has to pass both.
type BlameOptions struct {
	// Paths, such as .spec.containers[name=app].image, keep only what lies below them.
	Paths []string
	// Managers keep only the fields that one of them owns.
	Managers []string
}

// A Blame is one object with the owners of each field.
type Blame struct {
	// Cluster is set by [MergeAudits].
	Cluster string      `json:"cluster,omitempty"`
	Object  plan.Ref    `json:"object"`
	Source  plan.Source `json:"source,omitzero"`
	// Managers has one element for each entry of managedFields.
	Managers []plan.Manager `json:"managers"`
	// Fields are in the order of Lines.
	Fields   []Field  `json:"fields"`
	Warnings []string `json:"warnings,omitempty"`
	// Lines are the object as YAML, without managedFields.
	Lines  []Line `json:"-"`
	Stored Stored `json:"-"`
}

// A Field is a value that the server gives owners to: a scalar, an atomic list
// or object as a whole, or the existence of a list, an item or an object.
type Field struct {
	Path string `json:"path"`
	// Value is nil for a parent whose parts are Fields of their own. The values
	// of a Secret are masked.
	Value json.RawMessage `json:"value,omitempty"`
	// Owners is empty for a field that nobody owns.
	Owners []plan.Manager `json:"owners"`
}

// A Line is one line of YAML. It holds no control characters but tabs.
type Line struct {
	Text string
	// Field is what the line shows. It is nil for mere context, and for the
	// lines of a block of text, which the line before them speaks for.
	Field *Field
}

// Blame says who owns each field of some live objects, in the order of their
// targets. If only some kinds cannot be listed, it returns the objects of the
// others beside the error.
func (c *Client) Blame(ctx context.Context, selection Selection, options BlameOptions) ([]*Blame, error) {
	f, err := newFilter(options)
	if err != nil {
		return nil, err
	}
	scope, err := c.resolve(ctx, selection)
	if err != nil {
		return nil, err
	}
	byTarget := make([][]*Blame, len(scope.targets))
	shapes := make([]func() model.Shape, len(scope.targets))
	for i, t := range scope.targets {
		shapes[i] = sync.OnceValue(func() model.Shape { return c.shape(ctx, t.GroupVersionKind) })
	}
	skipped, err := (&scanner{scope: scope, client: c, visit: func(found scanned) {
		blame := f.blame(found.Object, shapes[found.target]())
		blame.Stored.Resource = found.key.Resource.Plural
		byTarget[found.target] = append(byTarget[found.target], blame)
	}}).run(ctx)
	if err != nil {
		return nil, err
	}
	problems := make([]error, len(skipped))
	for i, kind := range skipped {
		problems[i] = fmt.Errorf("listing %s: %w", kind.Resource, kind.cause)
	}
	return slices.Concat(byTarget...), errors.Join(problems...)
}

// A filter is BlameOptions, parsed. The zero filter keeps everything.
type filter struct {
	paths    []ownership.Path
	managers []string
}

func newFilter(options BlameOptions) (filter, error) {
	paths, err := parsePaths(options.Paths)
	return filter{paths, options.Managers}, err
}

func parsePaths(texts []string) ([]ownership.Path, error) {
	paths, problems := make([]ownership.Path, len(texts)), make([]error, len(texts))
	for i, text := range texts {
		paths[i], problems[i] = ownership.ParsePath(text)
	}
	return paths, errors.Join(problems...)
}

func (f filter) blame(object *ownership.Object, shape model.Shape) *Blame {
	blame := &Blame{Object: ownership.RefOf(object.Content), Managers: managersOf(object.Entries), Fields: []Field{}}
	guessed, _ := meta.UnsafeGuessKindToResource(blame.Object.GroupVersionKind())
	blame.Stored = Stored{guessed.Resource, createdAt(object.Content)}
	masked := secret.Mask(object.Content)
	root := divide(masked, object.Entries, shape)
	var chosen []*node
	for _, n := range f.onPaths(root, masked) {
		if field := fieldOf(n, blame.Managers); f.keeps(field.Owners) {
			chosen, blame.Fields = append(chosen, n), append(blame.Fields, field)
		}
	}
	printer := yamlPrinter{fields: make(map[*node]*Field, len(chosen)), narrowed: len(f.paths)+len(f.managers) > 0}
	for i, n := range chosen {
		printer.fields[n] = &blame.Fields[i]
	}
	blame.Lines = printer.print(root)
	for _, entry := range object.Entries {
		if entry.APIVersion != blame.Object.APIVersion {
			blame.Warnings = append(blame.Warnings, fmt.Sprintf(
				"%s wrote it as %s: a field that has another name in that version is shown with no owner",
				ownership.ManagerOf(entry), cmp.Or(entry.APIVersion, "no API version")))
		}
	}
	return blame
}

func (f filter) keeps(owners []plan.Manager) bool {
	return len(f.managers) == 0 || slices.ContainsFunc(owners, func(m plan.Manager) bool { return slices.Contains(f.managers, m.Name) })
}

// onPaths returns the fields that the paths name, in order. A path into an
// atomic value names that value.
func (f filter) onPaths(root *node, content tree.Map) (fields []*node) {
	places := fieldpath.NewSet()
	for _, path := range f.paths {
		for _, place := range path.Find(content) {
			places.Insert(place)
		}
	}
	var visit func(parent *node, places *fieldpath.Set, inside bool)
	visit = func(parent *node, places *fieldpath.Set, inside bool) {
		for _, n := range parent.children {
			element := n.element()
			if element.FieldName == nil {
				element = fieldpath.IndexElement(n.index)
			}
			named, below := inside || places.Members.Has(element), tree.Below(places, element)
			if n.isField() && (named || below != nil && len(n.children) == 0) {
				fields = append(fields, n)
			}
			if named || below != nil {
				visit(n, below, named)
			}
		}
	}
	visit(root, places, len(f.paths) == 0)
	return fields
}

func fieldOf(n *node, managers []plan.Manager) Field {
	field := Field{Path: ownership.PathOf(n.path).String(), Owners: make([]plan.Manager, len(n.owners))}
	for i, owner := range n.owners {
		field.Owners[i] = managers[owner]
	}
	if len(n.children) == 0 {
		field.Value = encodeValue(n.value)
	}
	return field
}

func encodeValue(v any) json.RawMessage {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return encodeValue(fmt.Sprint(v)) // YAML has numbers that JSON lacks.
	}
	return bytes.TrimSpace(encoded.Bytes())
}

func managersOf(entries []ownership.Entry) []plan.Manager {
	managers := make([]plan.Manager, len(entries))
	for i, entry := range entries {
		managers[i] = ownership.ManagerOf(entry)
	}
	return managers
}
