package projection

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/util/json"
)

// hiddenPrefix starts the keys that no view shows or sets.
const hiddenPrefix = "_"

// shape decides, by the view's schema, what users see of the mapped values.
type shape struct {
	schema *structuralschema.Structural
}

// hide removes hidden keys, fields that the schema lacks, and values of another type
// than it says. One such value would fail every apply and every typed client's list.
// It returns whether there was one.
func (s shape) hide(content map[string]any) (mistyped bool) {
	pruning.Prune(content, s.schema, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(content, s.schema)
	sift(content, s.schema, &mistyped)
	return mistyped
}

// show turns mapped values into a view's content.
func (s shape) show(content map[string]any) (mistyped bool) {
	mistyped = s.hide(content)
	defaulting.Default(content, s.schema)
	return mistyped
}

// sift cleans what is inside value, and tells whether value itself may stay.
func sift(value any, s *structuralschema.Structural, mistyped *bool) bool {
	if !hasType(value, s) {
		return false
	}
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if strings.HasPrefix(key, hiddenPrefix) {
				delete(value, key)
			} else if !sift(member, memberSchema(s, key), mistyped) {
				delete(value, key)
				*mistyped = true
			}
		}
	case []any:
		for _, item := range value {
			if !sift(item, itemSchema(s), mistyped) || !isAddressable(item, s) {
				return false
			}
		}
	}
	return true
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

// isAddressable tells whether an owner's path can name this item of a list.
func isAddressable(item any, list *structuralschema.Structural) bool {
	if list == nil || list.XListType == nil || *list.XListType == "atomic" {
		return true
	}
	fields, _ := item.(map[string]any)
	return item != nil && !slices.ContainsFunc(list.XListMapKeys, func(key string) bool {
		return keyPart(fields, key, list) == nil
	})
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

// carry adds to wanted what raw holds and users were not shown, so that a write cannot lose it.
func carry(raw, shown, wanted any, s *structuralschema.Structural) any {
	switch wanted := wanted.(type) {
	case map[string]any:
		rawMap, _ := raw.(map[string]any)
		shownMap, _ := shown.(map[string]any)
		carryMembers(rawMap, shownMap, wanted, s)
	case []any:
		rawList, _ := raw.([]any)
		if shownList, _ := shown.([]any); len(rawList) == len(shownList) && !reflect.DeepEqual(rawList, shownList) {
			carryItems(rawList, shownList, wanted, s)
		}
	}
	return wanted
}

func carryMembers(raw, shown, wanted map[string]any, s *structuralschema.Structural) {
	for key, rawMember := range raw {
		shownMember, wasShown := shown[key]
		wantedMember, isWanted := wanted[key]
		switch {
		case isWanted:
			wanted[key] = carry(rawMember, shownMember, wantedMember, memberSchema(s, key))
		case !wasShown:
			wanted[key] = rawMember
		default:
			rest := map[string]any{}
			carry(rawMember, shownMember, rest, memberSchema(s, key))
			if len(rest) > 0 {
				wanted[key] = rest
			}
		}
	}
}

// carryItems pairs the items of a keyed list by key. In another list it pairs equal
// items, and then those that were changed in their place.
func carryItems(raw, shown, wanted []any, s *structuralschema.Structural) {
	unpaired := map[string][]int{}
	for i, item := range shown {
		id := identity(item, s)
		unpaired[id] = append(unpaired[id], i)
	}
	paired := make([]bool, len(shown))
	var changed []int
	for i, item := range wanted {
		id := identity(item, s)
		if len(unpaired[id]) == 0 {
			changed = append(changed, i)
			continue
		}
		at := unpaired[id][0]
		unpaired[id], paired[at] = unpaired[id][1:], true
		carry(raw[at], shown[at], item, itemSchema(s))
	}
	if len(shown) != len(wanted) || (s != nil && len(s.XListMapKeys) > 0) {
		return
	}
	for _, i := range changed {
		if !paired[i] {
			carry(raw[i], shown[i], wanted[i], itemSchema(s))
		}
	}
}

func identity(item any, list *structuralschema.Structural) string {
	if fields, ok := item.(map[string]any); ok && list != nil && len(list.XListMapKeys) > 0 {
		var key []any
		for _, name := range list.XListMapKeys {
			key = append(key, keyPart(fields, name, list))
		}
		item = key
	}
	text, _ := json.Marshal(item) // It was decoded from JSON.
	return string(text)
}

// firstHidden returns the path of a hidden key in value, or "".
func firstHidden(value any, path string) string {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if strings.HasPrefix(key, hiddenPrefix) {
				return path + "." + key
			}
			if found := firstHidden(value[key], path+"."+key); found != "" {
				return found
			}
		}
	case []any:
		for _, item := range value {
			if found := firstHidden(item, path+"[*]"); found != "" {
				return found
			}
		}
	}
	return ""
}

// firstMissing returns the path of a value that is in these and not in those, or "".
func firstMissing(these, those map[string]any, path string) string {
	for _, key := range slices.Sorted(maps.Keys(these)) {
		other, found := those[key]
		if members, ok := these[key].(map[string]any); ok {
			others, _ := other.(map[string]any)
			if missing := firstMissing(members, others, path+"."+key); missing != "" {
				return missing
			}
		} else if !found {
			return path + "." + key
		}
	}
	return ""
}

// jsonCopy copies value into the types that decoded JSON has. A Go mapping may return an int or a struct.
func jsonCopy(value any) (any, error) {
	var err error
	switch value := value.(type) {
	case nil, string, bool, int64, float64:
		return value, nil
	case map[string]any:
		out := make(map[string]any, len(value))
		for key, member := range value {
			if out[key], err = jsonCopy(member); err != nil {
				return nil, err
			}
		}
		return out, nil
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			if out[i], err = jsonCopy(item); err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var out any
	err = json.Unmarshal(data, &out)
	return out, err
}

func jsonCopyMap(values map[string]any) (map[string]any, error) {
	copied, err := jsonCopy(values)
	out, _ := copied.(map[string]any)
	return out, err
}
