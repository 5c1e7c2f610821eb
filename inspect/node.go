package inspect

import (
	"cmp"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A node is one value of an object, with its owners. It has no children if the
// server gives owners to the value only as a whole.
type node struct {
	path  fieldpath.Path
	value any
	// index is the position in a list, for an item.
	index int
	// owners are positions among the object's entries.
	owners   []int
	children []*node
}

func (n *node) element() fieldpath.PathElement { return n.path[len(n.path)-1] }

// A divider cuts content into nodes.
type divider struct{ finder *tree.Finder }

// divide returns the root node of content.
func divide(content tree.Map, entries []ownership.Entry, shape model.Shape) *node {
	sets := make([]*fieldpath.Set, len(entries))
	for i, entry := range entries {
		sets[i] = entry.Fields
	}
	root := &node{value: content}
	divider{tree.NewFinder(content)}.addFields(root, content, sets, shape)
	return root
}

// add appends a child. For each entry, sets holds what it owns below parent.
func (d divider) add(parent *node, element fieldpath.PathElement, v any, sets []*fieldpath.Set, shape model.Shape) {
	n := &node{path: tree.Join(parent.path, element), value: v, index: len(parent.children)}
	parent.children = append(parent.children, n)
	below := make([]*fieldpath.Set, len(sets))
	divided := false
	for i, set := range sets {
		if set == nil {
			continue
		}
		if set.Members.Has(element) {
			n.owners = append(n.owners, i)
		}
		below[i] = tree.Below(set, element)
		divided = divided || below[i] != nil
	}
	// An entry spells an atomic value and an object that was empty alike, so
	// only a schema can tell whether it owns what is inside.
	granular, known := shape.Granular(v)
	switch v := v.(type) {
	case tree.Map:
		if divided || granular || !known && len(n.owners) == 0 {
			d.addFields(n, v, below, shape)
		}
	case []any:
		if divided || granular {
			d.addItems(n, v, below, shape)
		}
	}
}

func (d divider) addFields(parent *node, fields tree.Map, sets []*fieldpath.Set, shape model.Shape) {
	names := slices.SortedFunc(maps.Keys(fields), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(parent.path, a), rank(parent.path, b)), cmp.Compare(a, b))
	})
	for _, name := range names {
		child := shape.Field(name)
		if len(parent.path) == 0 && name == "metadata" {
			if _, known := child.Granular(fields[name]); !known {
				child = metadataShape()
			}
		}
		d.add(parent, fieldpath.FieldNameElement(name), fields[name], sets, child)
	}
}

// rank puts first what says which object or item this is, and status last.
func rank(parent fieldpath.Path, name string) int {
	switch top := len(parent) == 0; {
	case top && (name == "apiVersion" || name == "kind" || name == "metadata"):
		return -1
	case top && name == "status":
		return 1
	case top:
	case len(parent) == 1 && *parent[0].FieldName == "metadata" && (name == "name" || name == "namespace"):
		return -1
	case parent[len(parent)-1].Key != nil && tree.IsKey(tree.Join(parent, fieldpath.FieldNameElement(name))):
		return -1
	}
	return 0
}

// addItems names each item as the entries do, or else by the list's keys.
func (d divider) addItems(parent *node, items []any, sets []*fieldpath.Set, shape model.Shape) {
	itemShape, keys := shape.Item()
	recorded := make([]*fieldpath.PathElement, len(items))
	for _, set := range sets {
		for element := range tree.Elements(set) {
			if i := d.finder.Index(items, element); i >= 0 && recorded[i] == nil {
				recorded[i] = &element
			}
			if keys == nil && element.Key != nil {
				for _, key := range *element.Key {
					keys = append(keys, key.Name)
				}
			}
		}
	}
	for i, item := range items {
		if recorded[i] == nil {
			recorded[i] = new(itemElement(item, i, keys))
		}
		d.add(parent, *recorded[i], item, sets, itemShape)
	}
}

func itemElement(item any, index int, keys []string) fieldpath.PathElement {
	switch item := item.(type) {
	case tree.Map:
		var key value.FieldList
		for _, name := range keys {
			if v, ok := item[name]; ok {
				key = append(key, value.Field{Name: name, Value: value.NewValueInterface(v)})
			}
		}
		key.Sort()
		if len(key) > 0 {
			return fieldpath.PathElement{Key: &key}
		}
	case string, int64, float64, bool:
		return fieldpath.ValueElement(value.NewValueInterface(item))
	}
	return fieldpath.IndexElement(index)
}

// isField reports whether a node is worth a word: it is a value that can have
// owners, or a parent that has some.
func (n *node) isField() bool {
	return len(n.owners) > 0 || len(n.children) == 0 && !model.Untracked(n.path)
}

// walk visits the nodes below n, parents first.
func (n *node) walk(visit func(*node)) {
	for _, child := range n.children {
		visit(child)
		child.walk(visit)
	}
}
