package planner

import (
	"encoding/json"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

func pathString(path fieldpath.Path) string { return ownership.PathOf(path).String() }

// rawAt returns the JSON of the value at path, or nil if there is none.
func rawAt(content *tree.Finder, path fieldpath.Path) json.RawMessage {
	v, ok := content.Get(path)
	if !ok {
		return nil
	}
	raw, _ := json.Marshal(v) // It was decoded from JSON.
	return raw
}

// roots returns the members of a set that lie below no other member.
func roots(set *fieldpath.Set) []fieldpath.Path {
	return tree.Paths(tree.Filter(set, func(path fieldpath.Path) bool {
		for n := 1; n < len(path); n++ {
			if set.Has(path[:n]) {
				return false
			}
		}
		return true
	}))
}

// keyed turns the indexes in a path into keys, wherever the fields of content
// show the list to be keyed. Indexes into atomic lists stay.
func keyed(path fieldpath.Path, content tree.Map, fields *fieldpath.Set) fieldpath.Path {
	path = path.Copy()
	var v any = content
	for i, element := range path {
		if list, _ := v.([]any); element.Index != nil && *element.Index < len(list) {
			path[i] = keyOf(list, *element.Index, fields)
		}
		v, _ = tree.Child(v, element)
		fields = tree.Below(fields, path[i])
	}
	return path
}

// keyOf returns the element of a list's fields that names an item, or else its index.
func keyOf(list []any, index int, fields *fieldpath.Set) fieldpath.PathElement {
	for sample := range tree.Elements(fields) {
		if key := keyLike(sample, list[index]); fields.Members.Has(key) {
			return key
		}
		break
	}
	// An item that leaves out a key with a default is named with that default,
	// which no other item spells out.
	for element := range tree.Elements(fields) {
		if tree.Index(list[index:index+1], element) == 0 && tree.Index(list, element) == index {
			return element
		}
	}
	return fieldpath.IndexElement(index)
}

// keyLike names an item in the way that sample names another.
func keyLike(sample fieldpath.PathElement, item any) fieldpath.PathElement {
	if sample.Key == nil {
		return fieldpath.ValueElement(value.NewValueInterface(item))
	}
	fields, _ := item.(tree.Map)
	keys := slices.Clone(*sample.Key)
	for i := range keys {
		keys[i].Value = value.NewValueInterface(fields[keys[i].Name])
	}
	return fieldpath.PathElement{Key: &keys}
}

// enclosingItem returns the path of the innermost list item that holds the
// field, or nil.
func enclosingItem(field fieldpath.Path) fieldpath.Path {
	for n := len(field) - 1; n > 0; n-- {
		if field[n-1].FieldName == nil {
			return field[:n]
		}
	}
	return nil
}

// sharedPrefix counts the elements that two paths start with alike.
func sharedPrefix(a, b fieldpath.Path) int {
	n := 0
	for n < len(a) && n < len(b) && a[n].Equals(b[n]) {
		n++
	}
	return n
}

// someOf lists as many of some texts as fit in a line.
func someOf(texts []string) string { return phrase.First(3, texts) }
