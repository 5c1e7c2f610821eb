package ownership

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A Path names a field, or with [*] many fields, and all that lies below.
//
//	.spec.replicas
//	.spec.containers[name=app].image
//	.spec.ports[port=53,protocol=UDP]
//	.metadata.annotations["a.b/c"]
//	.metadata.finalizers[="example.com/hold"]
//	.rules[0].verbs
//	.webhooks[*].clientConfig.caBundle
//
// An item may be selected by any of its fields, not only by its list's keys.
// The zero Path names nothing.
type Path struct {
	// An element with nothing set is [*].
	elements fieldpath.Path
}

// PathOf returns the Path of one member of a field set.
func PathOf(field fieldpath.Path) Path { return Path{field.Copy()} }

// String returns the path in the form that [ParsePath] reads. It holds no
// control characters.
func (p Path) String() string {
	var b strings.Builder
	for _, element := range p.elements {
		switch {
		case element.FieldName != nil && isBare(*element.FieldName, ""):
			b.WriteString("." + *element.FieldName)
		case element.FieldName != nil:
			b.WriteString("[" + strconv.Quote(*element.FieldName) + "]")
		case element.Key != nil:
			keys := make([]string, len(*element.Key))
			for i, key := range *element.Key {
				keys[i] = formatScalar(key.Name) + "=" + formatScalar(key.Value.Unstructured())
			}
			b.WriteString("[" + strings.Join(keys, ",") + "]")
		case element.Value != nil:
			b.WriteString("[=" + formatScalar((*element.Value).Unstructured()) + "]")
		case element.Index != nil:
			b.WriteString("[" + strconv.Itoa(*element.Index) + "]")
		default:
			b.WriteString("[*]")
		}
	}
	return b.String()
}

func formatScalar(v any) string {
	text := scalarText(v)
	if isBare(text, "./:@+") {
		return text
	}
	return strconv.Quote(text)
}

// scalarText is how selectors compare values, so that [port=53] finds the
// number as well as the string.
func scalarText(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(v)
}

func isBare(text, also string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		word := r == '_' || r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
		return !word && !strings.ContainsRune(also, r)
	})
}

// Covers reports whether field is one that p names, or lies below one. The
// object's content decides selectors that field's own keys do not answer.
func (p Path) Covers(field fieldpath.Path, content map[string]any) bool {
	if len(p.elements) == 0 || len(field) < len(p.elements) {
		return false
	}
	for i, want := range p.elements {
		if !selectsElement(want, field[:i+1], content) {
			return false
		}
	}
	return true
}

// selectsElement reports whether want selects the last element of field.
func selectsElement(want fieldpath.PathElement, field fieldpath.Path, content tree.Map) bool {
	have := field[len(field)-1]
	switch {
	case want == fieldpath.PathElement{}:
		return true
	case want.FieldName != nil || have.FieldName != nil:
		return want.FieldName != nil && have.FieldName != nil && *want.FieldName == *have.FieldName
	case want.Value != nil && have.Value != nil:
		return selectsItem(want, (*have.Value).Unstructured(), -1)
	case want.Key != nil && have.Key != nil:
		keys, answered := keysOf(have), true
		for _, key := range *want.Key {
			answered = answered && keys[key.Name] != nil
		}
		if answered {
			return selectsItem(want, keys, -1)
		}
	}
	parent, _ := tree.Get(content, field[:len(field)-1])
	list, _ := parent.([]any)
	i := tree.Index(list, have)
	return i >= 0 && selectsItem(want, list[i], i)
}

func selectsItem(want fieldpath.PathElement, item any, index int) bool {
	switch {
	case want.FieldName != nil:
		return false
	case want.Index != nil:
		return *want.Index == index
	case want.Value != nil:
		return scalarText(item) == scalarText((*want.Value).Unstructured())
	case want.Key != nil:
		fields, _ := item.(tree.Map)
		for _, key := range *want.Key {
			if v, ok := fields[key.Name]; !ok || scalarText(v) != scalarText(key.Value.Unstructured()) {
				return false
			}
		}
	}
	return true
}

// Find returns the places in content that p names, in order. List items are
// given by their index.
func (p Path) Find(content map[string]any) []fieldpath.Path {
	if len(p.elements) == 0 {
		return nil
	}
	return find(nil, content, nil, p.elements)
}

func find(found []fieldpath.Path, v any, at, rest fieldpath.Path) []fieldpath.Path {
	if len(rest) == 0 {
		return append(found, at.Copy())
	}
	want := rest[0]
	switch v := v.(type) {
	case tree.Map:
		if want == (fieldpath.PathElement{}) {
			for _, name := range slices.Sorted(maps.Keys(v)) {
				found = find(found, v[name], append(at, fieldpath.FieldNameElement(name)), rest[1:])
			}
		} else if child, ok := tree.Child(v, want); ok {
			found = find(found, child, append(at, want), rest[1:])
		}
	case []any:
		for i, item := range v {
			if selectsItem(want, item, i) {
				found = find(found, item, append(at, fieldpath.IndexElement(i)), rest[1:])
			}
		}
	}
	return found
}

// PathStrings returns paths as users write them, sorted, each once.
func PathStrings(paths []fieldpath.Path) []string {
	texts := make([]string, len(paths))
	for i, path := range paths {
		texts[i] = PathOf(path).String()
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
