// Package tree reads and edits decoded JSON at the paths that managedFields
// uses. It needs no schema: a list item is found by the keys in its path.
package tree

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Map is a decoded JSON object.
type Map = map[string]any

// Path builds the path through some nested field names.
func Path(names ...string) fieldpath.Path {
	path := make(fieldpath.Path, len(names))
	for i, name := range names {
		path[i] = fieldpath.FieldNameElement(name)
	}
	return path
}

// Join returns path followed by more, sharing no memory with either.
func Join(path fieldpath.Path, more ...fieldpath.PathElement) fieldpath.Path {
	return slices.Concat(path, more)
}

// Within reports whether path is ancestor or lies below it.
func Within(path, ancestor fieldpath.Path) bool {
	return len(path) >= len(ancestor) && path[:len(ancestor)].Equals(ancestor)
}

// Equal compares two values. An integer equals the float of the same value.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case Map:
		b, ok := b.(Map)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case string, bool:
		return a == b
	case int64:
		if b, ok := b.(int64); ok {
			return a == b
		}
	}
	return value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}

// Empty reports whether v is null, or an object or list with nothing in it.
func Empty(v any) bool {
	switch v := v.(type) {
	case Map:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return v == nil
}

// AnyLeaf reports whether a value, or one inside its maps and lists, passes a test.
// The maps and lists themselves are not tested.
func AnyLeaf(v any, test func(any) bool) bool {
	switch v := v.(type) {
	case Map:
		for _, child := range v {
			if AnyLeaf(child, test) {
				return true
			}
		}
		return false
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return AnyLeaf(item, test) })
	}
	return test(v)
}

// Copy returns a deep copy of v.
func Copy[T any](v T) T {
	var copied any
	switch v := any(v).(type) {
	case Map:
		m := make(Map, len(v))
		for key, child := range v {
			m[key] = Copy(child)
		}
		copied = m
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = Copy(item)
		}
		copied = list
	default:
		copied = v
	}
	result, _ := copied.(T)
	return result
}

// Matches reports whether element names item, which is at index in its list.
func Matches(element fieldpath.PathElement, item any, index int) bool {
	matches, exactly := match(element, item, index)
	return matches && exactly
}

// match also accepts, as inexact, an item that leaves out some of the keys: a
// manifest may omit a key that has a default, such as a port's protocol.
func match(element fieldpath.PathElement, item any, index int) (matches, exactly bool) {
	switch {
	case element.Index != nil:
		return *element.Index == index, true
	case element.Value != nil:
		return Equal(item, (*element.Value).Unstructured()), true
	case element.Key == nil:
		return false, false
	}
	fields, _ := item.(Map)
	present := 0
	for _, key := range *element.Key {
		if v, ok := fields[key.Name]; ok {
			if !Equal(v, key.Value.Unstructured()) {
				return false, false
			}
			present++
		}
	}
	return present > 0, present == len(*element.Key)
}

// Index returns the position of the item that element names, or -1. Of two
// items with one key the last counts, as it does for an environment variable.
func Index(list []any, element fieldpath.PathElement) int {
	if element.Index != nil && *element.Index < len(list) {
		return max(*element.Index, -1)
	}
	inexact := -1
	for i := len(list) - 1; i >= 0; i-- {
		if matches, exactly := match(element, list[i], i); matches && exactly {
			return i
		} else if matches {
			inexact = i
		}
	}
	return inexact
}

// Child returns the part of v that one element names.
func Child(v any, element fieldpath.PathElement) (any, bool) {
	switch v := v.(type) {
	case Map:
		if element.FieldName != nil {
			child, ok := v[*element.FieldName]
			return child, ok
		}
	case []any:
		if i := Index(v, element); i >= 0 {
			return v[i], true
		}
	}
	return nil, false
}

// Get returns the value at path.
func Get(root any, path fieldpath.Path) (any, bool) {
	for _, element := range path {
		var ok bool
		root, ok = Child(root, element)
		if !ok {
			return nil, false
		}
	}
	return root, true
}

// Has reports whether there is a value at path.
func Has(root any, path fieldpath.Path) bool {
	_, ok := Get(root, path)
	return ok
}

// Same reports whether a and b hold equal values at path, or both lack it.
func Same(a, b any, path fieldpath.Path) bool {
	left, _ := Get(a, path)
	right, _ := Get(b, path)
	return Equal(left, right)
}

// Field returns the value under some nested field names, or T's zero value.
// Unlike Unstructured's accessors it is not put off by a bad neighbour.
func Field[T any](root Map, names ...string) T {
	var v any = root
	for _, name := range names {
		fields, _ := v.(Map)
		v = fields[name]
	}
	result, _ := v.(T)
	return result
}

// Set stores v at path. It creates missing objects on the way, and the list
// item that ends a path, but no item in the middle: then it reports false.
func Set(root Map, path fieldpath.Path, v any) bool {
	_, ok := set(root, path, v)
	return ok
}

func set(node any, path fieldpath.Path, v any) (any, bool) {
	if len(path) == 0 {
		return v, true
	}
	if name := path[0].FieldName; name != nil {
		fields, _ := node.(Map)
		child, ok := set(fields[*name], path[1:], v)
		if !ok {
			return node, false
		}
		if fields == nil {
			fields = Map{}
		}
		fields[*name] = child
		return fields, true
	}
	list, _ := node.([]any)
	i := Index(list, path[0])
	if i < 0 {
		if len(path) > 1 {
			return node, false
		}
		return append(list, v), true
	}
	child, ok := set(list[i], path[1:], v)
	list[i] = child
	return list, ok
}

// Delete removes the value at path, if there is one.
func Delete(root Map, path fieldpath.Path) {
	if len(path) == 0 {
		return
	}
	parentPath, last := path[:len(path)-1], path[len(path)-1]
	parent, _ := Get(root, parentPath)
	switch parent := parent.(type) {
	case Map:
		if last.FieldName != nil {
			delete(parent, *last.FieldName)
		}
	case []any:
		if i := Index(parent, last); i >= 0 {
			Set(root, parentPath, slices.Delete(slices.Clone(parent), i, i+1))
		}
	}
}

// Prune is Delete, and also removes the fields that this leaves empty.
func Prune(root Map, path fieldpath.Path) {
	if !Has(root, path) {
		return
	}
	Delete(root, path)
	deleteEmptyAround(root, path)
}

func deleteEmptyAround(root Map, path fieldpath.Path) {
	for n := len(path) - 1; n > 0 && path[n-1].FieldName != nil; n-- {
		if v, _ := Get(root, path[:n]); !Empty(v) {
			return
		}
		Delete(root, path[:n])
	}
}
