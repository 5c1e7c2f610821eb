package tree

import (
	"iter"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Paths lists the members of a set. The caller may keep the paths.
func Paths(set *fieldpath.Set) []fieldpath.Path {
	var paths []fieldpath.Path
	set.Iterate(func(path fieldpath.Path) { paths = append(paths, path.Copy()) })
	return paths
}

// Filter returns the members of a set that keep accepts.
func Filter(set *fieldpath.Set, keep func(fieldpath.Path) bool) *fieldpath.Set {
	kept := fieldpath.NewSet()
	set.Iterate(func(path fieldpath.Path) {
		if keep(path) {
			kept.Insert(path)
		}
	})
	return kept
}

// Below returns the part of a set that lies below path, relative to path, or
// nil if there is none. The result shares memory with the set.
func Below(set *fieldpath.Set, path ...fieldpath.PathElement) *fieldpath.Set {
	for _, element := range path {
		if set == nil {
			return nil
		}
		set, _ = set.Children.Get(element)
	}
	return set
}

// Touches reports whether a set holds path or anything below it.
func Touches(set *fieldpath.Set, path fieldpath.Path) bool {
	return set.Has(path) || Below(set, path...) != nil
}

// Elements yields each first element of a set's paths once.
func Elements(set *fieldpath.Set) iter.Seq[fieldpath.PathElement] {
	return func(yield func(fieldpath.PathElement) bool) {
		if set == nil {
			return
		}
		for element := range set.Members.All() {
			if !yield(element) {
				return
			}
		}
		for element := range Parents(set) {
			if !set.Members.Has(element) && !yield(element) {
				return
			}
		}
	}
}

// Parents yields each first element that has paths below it. Upstream's iterator
// of those panics when its loop is left early.
func Parents(set *fieldpath.Set) iter.Seq[fieldpath.PathElement] {
	return func(yield func(fieldpath.PathElement) bool) {
		more := true
		set.Children.Iterate(func(element fieldpath.PathElement) { more = more && yield(element) })
	}
}

// Present returns the members of a set that have a value in content. An entry
// also records fields that the server leaves out because they are empty.
func Present(set *fieldpath.Set, content Map) *fieldpath.Set {
	finder := NewFinder(content)
	return Filter(set, finder.Has)
}

// IsKey reports whether path ends at a field that is part of its item's key.
func IsKey(path fieldpath.Path) bool {
	n := len(path)
	if n < 2 || path[n-1].FieldName == nil || path[n-2].Key == nil {
		return false
	}
	for _, key := range *path[n-2].Key {
		if key.Name == *path[n-1].FieldName {
			return true
		}
	}
	return false
}
