package histories

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

type object = map[string]any

type form int

const (
	scalar form = iota
	record      // named fields
	table       // a map
	keyed       // a list of records with keys
	set         // a list of distinct scalars
	list        // a list that is always atomic
)

// A shape is as much of a schema as it takes to draw values, to tell their
// fields apart, and to write a CRD. A nil shape stands for a field that no
// history sets, which therefore is the server's.
type shape struct {
	form   form
	values []any             // of a scalar
	fields map[string]*shape // of a record
	item   *shape            // of the other forms
	keys   []string          // the key fields of a keyed list, or the keys that a table may have

	atomic, required, nullable, immutable bool
	// union allows at most one of a record's fields.
	union bool
	// preset is the default. computed says that there is one, but not a constant.
	preset   any
	computed bool
	// rare keeps a field out of most objects.
	rare bool
}

func (s *shape) field(name string) *shape {
	switch {
	case s == nil:
		return nil
	case s.form == table:
		return s.item
	}
	return s.fields[name]
}

func (s *shape) hasItems() bool { return s != nil && (s.form == keyed || s.form == set) }

func (s *shape) isWhole() bool { return s != nil && (s.atomic || s.form == list || s.form == scalar) }

var bareName = regexp.MustCompile(`^[\w-]+$`)

// The oracle spells paths as users do, so it can compare them with a plan's.
func fieldStep(name string) string {
	if bareName.MatchString(name) {
		return "." + name
	}
	return fmt.Sprintf("[%q]", name)
}

func keyStep(keys object) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		parts = append(parts, fmt.Sprintf("%s=%v", name, keys[name]))
	}
	return "[" + strings.Join(parts, ",") + "]"
}

func valueStep(v any) string { return fmt.Sprintf("[=%v]", v) }

// itemStep names an item of a keyed list or of a set.
func (s *shape) itemStep(item any) string {
	if s.form == set {
		return valueStep(item)
	}
	fields, _ := item.(object)
	keys := object{}
	for _, name := range s.keys {
		if keys[name] = fields[name]; fields[name] == nil {
			keys[name] = s.item.fields[name].preset
		}
	}
	return keyStep(keys)
}

// within reports whether path is ancestor or lies below it.
func within(path, ancestor string) bool {
	rest, ok := strings.CutPrefix(path, ancestor)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// A node is one place in an object.
type node struct {
	path   string
	parent *node
	shape  *shape
	value  any
	// A leaf has a value that is owned as a whole. Empty values are not leaves.
	leaf, isItem, isKey bool
}

// item returns the innermost list item that holds the node, or nil.
func (n *node) item() *node {
	for n = n.parent; n != nil && !n.isItem; {
		n = n.parent
	}
	return n
}

// filter copies a value without the nodes that keep rejects.
func (n *node) filter(keep func(*node) bool) any {
	switch v := n.value.(type) {
	case object:
		if n.leaf {
			return clone(v)
		}
		kept := object{}
		for name, value := range v {
			child := n.child(fieldStep(name), n.shape.field(name), value)
			child.isKey = n.isItem && slices.Contains(n.parent.shape.keys, name)
			if keep(child) {
				kept[name] = child.filter(keep)
			}
		}
		return kept
	case []any:
		if !n.shape.hasItems() {
			return clone(v)
		}
		kept := []any{}
		for _, item := range v {
			child := n.child(n.shape.itemStep(item), n.shape.item, item)
			if child.isItem = true; keep(child) {
				kept = append(kept, child.filter(keep))
			}
		}
		return kept
	}
	return n.value
}

func (n *node) child(step string, s *shape, value any) *node {
	_, isObject := value.(object)
	leaf := !empty(value) && (s.isWhole() || s == nil && !isObject)
	return &node{path: n.path + step, parent: n, shape: s, value: value, leaf: leaf}
}

func (s *shape) filter(content object, keep func(*node) bool) object {
	kept, _ := (&node{shape: s, value: content}).filter(keep).(object)
	return kept
}

func (s *shape) without(content object, path string) object {
	return s.filter(content, func(n *node) bool { return n.path != path })
}

// nodes are the places in an object, by path. They share memory with it.
type nodes map[string]*node

func (s *shape) nodes(content object) nodes {
	all := nodes{}
	s.filter(content, func(n *node) bool {
		all[n.path] = n
		return true
	})
	return all
}

func (all nodes) paths(accept func(*node) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool { return !accept(all[path]) })
}

// text returns the JSON at a path, or "" for an absent or empty value.
func (all nodes) text(path string) string {
	if n := all[path]; n != nil && !empty(n.value) {
		return text(n.value)
	}
	return ""
}

// order returns the steps to the items of a list.
func (n *node) order() (steps []string) {
	if items, ok := n.value.([]any); ok && n.shape.hasItems() {
		for _, item := range items {
			steps = append(steps, n.shape.itemStep(item))
		}
	}
	return steps
}

// merge lays one value over another, as a person with an editor would.
func (s *shape) merge(base, overlay any) any {
	if s.isWhole() || empty(base) {
		return clone(overlay)
	}
	switch overlay := overlay.(type) {
	case object:
		merged, _ := clone(base).(object)
		if s != nil && s.union {
			maps.DeleteFunc(merged, func(name string, _ any) bool { return overlay[name] == nil })
		}
		for name, v := range overlay {
			merged[name] = s.field(name).merge(merged[name], v)
		}
		return merged
	case []any:
		merged, _ := clone(base).([]any)
		for _, item := range overlay {
			if i := slices.IndexFunc(merged, func(old any) bool { return s.itemStep(old) == s.itemStep(item) }); i >= 0 {
				merged[i] = s.item.merge(merged[i], item)
			} else {
				merged = append(merged, clone(item))
			}
		}
		return merged
	}
	return overlay
}

func (s *shape) overlaid(base, overlay object) object {
	merged, _ := s.merge(base, overlay).(object)
	return merged
}

// reversed copies an object with the list at path in the opposite order.
func (s *shape) reversed(content object, path string) object {
	content = clone(content)
	if n := s.nodes(content)[path]; n != nil {
		items, _ := n.value.([]any)
		slices.Reverse(items)
	}
	return content
}

func empty(v any) bool {
	switch v := v.(type) {
	case object:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return v == nil
}

func clone[T any](v T) T {
	var copied any = v
	switch v := copied.(type) {
	case object:
		fields := make(object, len(v))
		for name, child := range v {
			fields[name] = clone(child)
		}
		copied = fields
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = clone(item)
		}
		copied = items
	}
	result, _ := copied.(T)
	return result
}

func text(v any) string {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// section returns the object under some names, or nil.
func section(content object, names ...string) object {
	for _, name := range names {
		content, _ = content[name].(object)
	}
	return content
}
