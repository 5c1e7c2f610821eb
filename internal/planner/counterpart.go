package planner

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// counterpart finds in one object the field of another, which a path names. It reports whether the
// list items around the field exist there.
func counterpart(path ownership.Path, field fieldpath.Path, from, to tree.Map, toFields *fieldpath.Set) (fieldpath.Path, bool) {
	found := field.Copy()
	for i, element := range field {
		switch {
		case element.FieldName != nil:
		case element.Index == nil:
			if i < len(field)-1 && !toFields.Has(found[:i+1]) {
				return nil, false
			}
		default:
			list, _ := valueAt(to, found[:i]).([]any)
			index, ok := pair(path, valueAt(from, field[:i+1]), list, found, i, to)
			found[i] = fieldpath.IndexElement(index)
			if !ok && i < len(field)-1 {
				return nil, false
			}
		}
	}
	return found, true
}

// pair finds the counterpart of an item of an atomic list, which has no keys.
// Among the items that the path selects it is the one of the same name, else
// the one at the same place, else the only one.
func pair(path ownership.Path, item any, list []any, field fieldpath.Path, at int, content tree.Map) (index int, ok bool) {
	nameOf := func(v any) string {
		fields, _ := v.(tree.Map)
		return tree.Field[string](fields, "name")
	}
	if i := *field[at].Index; i < len(list) && nameOf(list[i]) == nameOf(item) && path.Covers(field, content) {
		return i, true
	}
	var selected []int
	probe := field.Copy()
	for i := range list {
		probe[at] = fieldpath.IndexElement(i)
		if path.Covers(probe, content) {
			selected = append(selected, i)
		}
	}
	switch named := slices.IndexFunc(selected, func(i int) bool { return nameOf(list[i]) == nameOf(item) }); {
	case nameOf(item) != "" && named >= 0:
		return selected[named], true
	case nameOf(item) != "" && len(selected) == len(list):
		// The path selects any item, and this one has no namesake.
	case slices.Contains(selected, *field[at].Index):
		return *field[at].Index, true
	case len(selected) == 1 && len(list) > 1:
		return selected[0], true
	}
	return len(list), false
}
