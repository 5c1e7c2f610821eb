package owners

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// fieldAt is one field met on a walk.
type fieldAt struct {
	// path is only valid during the visit.
	path fieldpath.Path
	// summed is false where the owners' sets already say all there is to say:
	// that a map, a list item or an item's key is there.
	summed bool
	sum    uint32
}

// walk visits every field of values. It needs no schema: the paths in owned show
// which lists have keys, and a list that they do not enter counts as one value.
func walk(values map[string]any, owned *fieldpath.Set, visit func(fieldAt)) {
	w := walker{visit: visit}
	w.members(values, owned, nil)
}

type walker struct {
	visit func(fieldAt)
	path  fieldpath.Path
	// spelled is path as it enters a checksum.
	spelled []byte
}

func (w *walker) members(values map[string]any, owned *fieldpath.Set, key *value.FieldList) {
	for name, member := range values {
		isKey := key != nil && slices.ContainsFunc(*key, func(f value.Field) bool { return f.Name == name })
		w.enter(fieldpath.PathElement{FieldName: &name}, name, member, owned, isKey)
	}
}

// enter visits one child. id is its name, its key or, in a set, itself.
func (w *walker) enter(element fieldpath.PathElement, id, child any, parent *fieldpath.Set, spelledByPath bool) {
	depth, length := len(w.path), len(w.spelled)
	w.path, w.spelled = append(w.path, element), appendValue(w.spelled, id)
	defer func() { w.path, w.spelled = w.path[:depth], w.spelled[:length] }()

	var owned *fieldpath.Set
	isMember := false
	if parent != nil {
		owned, _ = parent.Children.Get(element)
		isMember = parent.Members.Has(element)
	}
	known := isMember || owned != nil
	if spelledByPath {
		w.report(!known, nil)
		return
	}
	switch child := child.(type) {
	case map[string]any:
		if isMember && owned == nil && element.Key == nil {
			w.report(true, child) // Owned as a whole: it may be atomic, and then a lost key changes it.
		} else {
			w.report(!known, nil)
		}
		w.members(child, owned, element.Key)
	case []any:
		w.list(child, owned)
	default:
		w.report(true, child)
	}
}

func (w *walker) list(items []any, owned *fieldpath.Set) {
	example, ok := anyElement(owned)
	if !ok || (example.Key == nil && example.Value == nil) {
		w.report(true, items)
		return
	}
	w.report(false, nil)
	for _, item := range items {
		if example.Value != nil {
			member := value.NewValueInterface(item)
			w.enter(fieldpath.PathElement{Value: &member}, item, item, owned, true)
			continue
		}
		fields, _ := item.(map[string]any)
		var key value.FieldList
		id := map[string]any{}
		for _, f := range *example.Key {
			if part, ok := fields[f.Name]; ok {
				key, id[f.Name] = append(key, value.Field{Name: f.Name, Value: value.NewValueInterface(part)}), part
			}
		}
		w.enter(fieldpath.PathElement{Key: &key}, id, item, owned, false)
	}
}

func (w *walker) report(summed bool, content any) {
	f := fieldAt{path: w.path, summed: summed}
	if summed {
		sum := sha256.Sum256(appendValue(append(w.spelled, '='), content))
		f.sum = binary.BigEndian.Uint32(sum[:])
	}
	w.visit(f)
}

// anyElement returns a first element of one of the paths in set, which may be nil.
func anyElement(set *fieldpath.Set) (element fieldpath.PathElement, found bool) {
	if set != nil {
		// A loop over upstream's Children.All panics if it is left early.
		take := func(e fieldpath.PathElement) { element, found = e, true }
		set.Children.Iterate(take)
		set.Members.Iterate(take)
	}
	return element, found
}
