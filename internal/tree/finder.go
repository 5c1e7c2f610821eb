package tree

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// shortList is the length up to which a scan beats an index.
const shortList = 16

// A Finder is Get for many paths in content that does not change meanwhile.
// It indexes long lists, so that visiting all their items takes linear time.
type Finder struct {
	content Map
	indexes map[listID]map[string]int
}

// listID names one list, by its memory, and the key fields it is indexed by.
type listID struct {
	first *any
	keys  string
}

// NewFinder returns a Finder for content. It is not safe for concurrent use.
func NewFinder(content Map) *Finder { return &Finder{content: content} }

// Get returns the value at path.
func (f *Finder) Get(path fieldpath.Path) (any, bool) {
	var v any = f.content
	for _, element := range path {
		var ok bool
		if v, ok = f.Child(v, element); !ok {
			return nil, false
		}
	}
	return v, true
}

// Child is the function Child, for a part of the Finder's content.
func (f *Finder) Child(v any, element fieldpath.PathElement) (any, bool) {
	list, isList := v.([]any)
	if !isList {
		return Child(v, element)
	}
	if i := f.Index(list, element); i >= 0 {
		return list[i], true
	}
	return nil, false
}

// Place returns path with the list items that exist named by their index, so
// that the functions of this package get there without a search.
func (f *Finder) Place(path fieldpath.Path) fieldpath.Path {
	place := path.Copy()
	var v any = f.content
	for i, element := range path {
		if list, isList := v.([]any); isList {
			if index := f.Index(list, element); index >= 0 {
				place[i] = fieldpath.IndexElement(index)
			}
		}
		v, _ = Child(v, place[i])
	}
	return place
}

// Value is Get with nil for a missing value.
func (f *Finder) Value(path fieldpath.Path) any {
	v, _ := f.Get(path)
	return v
}

// Has reports whether there is a value at path.
func (f *Finder) Has(path fieldpath.Path) bool {
	_, ok := f.Get(path)
	return ok
}

// Index is the function Index, for a list of the Finder's content.
func (f *Finder) Index(list []any, element fieldpath.PathElement) int {
	if len(list) <= shortList || (element.Key == nil && element.Value == nil) {
		return Index(list, element)
	}
	var names []string
	var wanted any
	if element.Key == nil {
		wanted = (*element.Value).Unstructured()
	} else {
		fields := Map{}
		for _, key := range *element.Key {
			names = append(names, key.Name)
			fields[key.Name] = key.Value.Unstructured()
		}
		wanted = fields
	}
	id := listID{&list[0], strings.Join(names, "\x00")}
	index, ok := f.indexes[id]
	if !ok {
		index = make(map[string]int, len(list))
		for i, item := range list {
			index[identity(item, names)] = i
		}
		if f.indexes == nil {
			f.indexes = map[listID]map[string]int{}
		}
		f.indexes[id] = index
	}
	if i, ok := index[identity(wanted, names)]; ok {
		return i
	}
	if _, partial := index[partialKey]; partial {
		return Index(list, element)
	}
	return -1
}

// partialKey stands for every item that leaves out one of the key fields.
const partialKey = "?"

func identity(item any, names []string) string {
	if names == nil {
		return fmt.Sprintf("%#v", item)
	}
	fields, _ := item.(Map)
	var id []byte
	for _, name := range names {
		v, ok := fields[name]
		if !ok {
			return partialKey
		}
		id = fmt.Appendf(id, "%#v,", v)
	}
	return string(id)
}

// A hole marks a list item that DeleteAll is about to take out.
type hole struct{}

// DeleteAll is Delete for many paths, in linear time. Indexes in them count the
// items as they were before.
func DeleteAll(root Map, paths []fieldpath.Path) {
	finder := NewFinder(root)
	var places []fieldpath.Path
	for _, path := range paths {
		if len(path) > 0 && finder.Has(path) {
			places = append(places, finder.Place(path))
		}
	}
	for _, place := range places {
		if place[len(place)-1].FieldName != nil {
			Delete(root, place)
		} else if Has(root, place) {
			Set(root, place, hole{})
		}
	}
	closeHoles(root)
}

// PruneAll is Prune, in linear time, for places that exist, are of one length and
// give list items by their index.
func PruneAll(root Map, places []fieldpath.Path) {
	if len(places) == 0 {
		return
	}
	DeleteAll(root, places)
	for _, place := range places {
		deleteEmptyAround(root, place)
	}
}

func closeHoles(v any) any {
	switch v := v.(type) {
	case Map:
		for name, child := range v {
			v[name] = closeHoles(child)
		}
	case []any:
		v = slices.DeleteFunc(v, func(item any) bool { return item == hole{} })
		for i, item := range v {
			v[i] = closeHoles(item)
		}
		return v
	}
	return v
}
