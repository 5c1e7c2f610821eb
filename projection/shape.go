package projection

import (
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
)

// shape decides, by the view's schema, what users see of the mapped values.
type shape struct {
	schema   *structuralschema.Structural
	reserved reservedKeys
}

// hide removes reserved keys, fields that the schema lacks, and values of another type
// than it says. One such value would fail every apply and every typed client's list.
// It returns whether there was one.
func (s shape) hide(content map[string]any) (mistyped bool) {
	pruning.Prune(content, s.schema, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(content, s.schema)
	s.reserved.each(content, nil, func(parent map[string]any, path []string) { delete(parent, path[len(path)-1]) })
	sift(content, s.schema, &mistyped)
	return mistyped
}

// show turns mapped values into a view's content.
func (s shape) show(content map[string]any) (mistyped bool) {
	mistyped = s.hide(content)
	defaulting.Default(content, s.schema)
	return mistyped
}

// sift returns value, which fits s, without the parts that do not fit.
func sift(value any, s *structuralschema.Structural, mistyped *bool) any {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if schema := memberSchema(s, key); fits(member, schema) {
				value[key] = sift(member, schema, mistyped)
			} else {
				delete(value, key)
				*mistyped = true
			}
		}
	case []any:
		shown := value[:0]
		for _, item := range value {
			if showsItem(item, s) {
				shown = append(shown, sift(item, itemSchema(s), mistyped))
			} else {
				*mistyped = true
			}
		}
		return shown
	}
	return value
}

// fits reports whether a view shows value, or a part of it. A list whose items have owners of
// their own shows its good items. Any other list is one value, and one bad item hides all of it.
func fits(value any, s *structuralschema.Structural) bool {
	list, _ := value.([]any)
	switch {
	case s == nil || len(list) == 0 || !hasType(value, s):
		return hasType(value, s)
	case isGranular(s):
		return slices.ContainsFunc(list, func(item any) bool { return showsItem(item, s) })
	}
	return !slices.ContainsFunc(list, func(item any) bool { return !showsItem(item, s) })
}

// showsItem reports whether an item has the right type and, where owners name items, a key to be named by.
func showsItem(item any, list *structuralschema.Structural) bool {
	if !fits(item, itemSchema(list)) {
		return false
	}
	if !isGranular(list) {
		return true
	}
	fields, _ := item.(map[string]any)
	return item != nil && !slices.ContainsFunc(list.XListMapKeys, func(key string) bool {
		part := keyPart(fields, key, list)
		return part == nil || !hasType(part, memberSchema(list.Items, key))
	})
}

func isGranular(list *structuralschema.Structural) bool {
	return list != nil && list.XListType != nil && *list.XListType != "atomic"
}

func hasType(value any, s *structuralschema.Structural) bool {
	if s == nil || value == nil || (s.Type == "" && !s.XIntOrString) {
		return true
	}
	switch value.(type) {
	case map[string]any:
		return s.Type == "object"
	case []any:
		return s.Type == "array"
	case string:
		return s.Type == "string" || s.XIntOrString
	case int64:
		return s.Type == "integer" || s.Type == "number" || s.XIntOrString
	case float64:
		return s.Type == "number"
	default:
		return s.Type == "boolean"
	}
}

func keyPart(item map[string]any, key string, list *structuralschema.Structural) any {
	if part := item[key]; part != nil {
		return part
	}
	return list.Items.Properties[key].Default.Object
}

func memberSchema(s *structuralschema.Structural, key string) *structuralschema.Structural {
	if s == nil {
		return nil
	}
	if property, ok := s.Properties[key]; ok {
		return &property
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Structural
	}
	return nil
}

func itemSchema(s *structuralschema.Structural) *structuralschema.Structural {
	if s == nil {
		return nil
	}
	return s.Items
}
