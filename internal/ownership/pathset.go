package ownership

import (
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A PathSet answers for many Paths at once, in a time that does not grow with their number.
// A hold on every key of a large map is thousands of them. The nil PathSet is empty.
type PathSet struct {
	// ends are the positions of the paths that end here.
	ends []int
	// The rest of the others, by what selects their next element.
	every   *PathSet
	names   map[string]*PathSet
	values  map[string]*PathSet
	indexes map[int]*PathSet
	keyed   []keyedPaths
}

// keyedPaths are those that select an item by the same fields.
type keyedPaths struct {
	names  []string
	values map[string]*PathSet
}

// NewPathSet returns the set of some paths.
func NewPathSet(paths []Path) *PathSet {
	if len(paths) == 0 {
		return nil
	}
	root := &PathSet{}
	for i, path := range paths {
		set := root
		for _, element := range path.elements {
			set = set.grow(element)
		}
		if set != root {
			set.ends = append(set.ends, i)
		}
	}
	return root
}

func (s *PathSet) grow(element fieldpath.PathElement) *PathSet {
	switch {
	case element.FieldName != nil:
		return branch(&s.names, *element.FieldName)
	case element.Value != nil:
		return branch(&s.values, scalarText((*element.Value).Unstructured()))
	case element.Index != nil:
		return branch(&s.indexes, *element.Index)
	case element.Key != nil:
		var names []string
		for _, key := range *element.Key {
			names = append(names, key.Name)
		}
		i := slices.IndexFunc(s.keyed, func(k keyedPaths) bool { return slices.Equal(k.names, names) })
		if i < 0 {
			i, s.keyed = len(s.keyed), append(s.keyed, keyedPaths{names: names})
		}
		text, _ := s.keyed[i].textOf(keysOf(element))
		return branch(&s.keyed[i].values, text)
	}
	if s.every == nil {
		s.every = &PathSet{}
	}
	return s.every
}

func branch[K comparable](branches *map[K]*PathSet, key K) *PathSet {
	if *branches == nil {
		*branches = map[K]*PathSet{}
	}
	if (*branches)[key] == nil {
		(*branches)[key] = &PathSet{}
	}
	return (*branches)[key]
}

func keysOf(element fieldpath.PathElement) tree.Map {
	keys := tree.Map{}
	for _, key := range *element.Key {
		keys[key.Name] = key.Value.Unstructured()
	}
	return keys
}

// textOf joins the values of the selecting fields, if an item has them all.
func (k keyedPaths) textOf(item any) (text string, ok bool) {
	fields, _ := item.(tree.Map)
	var b strings.Builder
	for _, name := range k.names {
		v, has := fields[name]
		if !has {
			return "", false
		}
		b.WriteString(strconv.Quote(scalarText(v)))
	}
	return b.String(), true
}

func (k keyedPaths) selecting(item any) *PathSet {
	if text, ok := k.textOf(item); ok {
		return k.values[text]
	}
	return nil
}

// Covers reports whether [Path.Covers] is true of any of the paths.
func (s *PathSet) Covers(field fieldpath.Path, content tree.Map) bool {
	return s.covers(field, 0, content)
}

func (s *PathSet) covers(field fieldpath.Path, depth int, content tree.Map) bool {
	if s == nil || s.ends != nil || depth == len(field) {
		return s != nil && s.ends != nil
	}
	have, goesOn := field[depth], func(next *PathSet) bool { return next.covers(field, depth+1, content) }
	if goesOn(s.every) {
		return true
	}
	if have.FieldName != nil {
		return goesOn(s.names[*have.FieldName])
	}
	// The item is looked for only if its element does not answer a selector.
	lookUp := func() (item any, index int) {
		parent, _ := tree.Get(content, field[:depth])
		list, _ := parent.([]any)
		if index = tree.Index(list, have); index >= 0 {
			item = list[index]
		}
		return item, index
	}
	for _, keyed := range s.keyed {
		var item any
		if have.Key != nil {
			item = keysOf(have)
		}
		if keys, _ := item.(tree.Map); slices.ContainsFunc(keyed.names, func(name string) bool { return keys[name] == nil }) {
			item, _ = lookUp()
		}
		if goesOn(keyed.selecting(item)) {
			return true
		}
	}
	if s.values != nil && have.Value != nil && goesOn(s.values[scalarText((*have.Value).Unstructured())]) {
		return true
	}
	if s.indexes == nil && (s.values == nil || have.Value != nil) {
		return false
	}
	item, index := lookUp()
	return index >= 0 && (goesOn(s.indexes[index]) || have.Value == nil && goesOn(s.values[scalarText(item)]))
}

// A Place is where a path of a [PathSet] leads in some content. List items are given by their index.
type Place struct {
	At fieldpath.Path
	// Path is the position of the path among those that the set was made from.
	Path int
}

// Find is [Path.Find] for all the paths. The places are in order, and one that
// several paths name comes once for each.
func (s *PathSet) Find(content tree.Map) []Place {
	places := s.find(nil, content, nil)
	slices.SortStableFunc(places, func(a, b Place) int { return a.At.Compare(b.At) })
	return places
}

func (s *PathSet) find(found []Place, v any, at fieldpath.Path) []Place {
	if s == nil {
		return found
	}
	for _, path := range s.ends {
		found = append(found, Place{at.Copy(), path})
	}
	switch v := v.(type) {
	case tree.Map:
		if s.every == nil && s.names == nil {
			break
		}
		for name, child := range v {
			if s.every != nil || s.names[name] != nil {
				next := append(at, fieldpath.FieldNameElement(name)) //nolint:gocritic // Siblings take turns at the same memory.
				found = s.names[name].find(s.every.find(found, child, next), child, next)
			}
		}
	case []any:
		for i, item := range v {
			next := append(at, fieldpath.IndexElement(i)) //nolint:gocritic // As above.
			found = s.indexes[i].find(s.every.find(found, item, next), item, next)
			if s.values != nil {
				found = s.values[scalarText(item)].find(found, item, next)
			}
			for _, keyed := range s.keyed {
				found = keyed.selecting(item).find(found, item, next)
			}
		}
	}
	return found
}

// Depth returns the number of elements in the path.
func (p Path) Depth() int { return len(p.elements) }
