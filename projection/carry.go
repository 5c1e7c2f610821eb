package projection

import (
	"reflect"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// In this file, raw is a value as the backing object has it, shown is what the view made of it,
// and wanted is what a write makes of that.

const (
	replacesHidden = "the backing object holds a value here that the view cannot show, and this write would replace it; " +
		"ask an administrator to correct or remove that value"
	losesHiddenInItems = "items of this list hold values that the view does not show, and this write could lose them; " +
		"use two writes: one that edits items, and one that adds, removes or reorders them"
)

// carry returns wanted with all that raw holds and users were not shown. It refuses a write that leaves no place for that.
func carry(raw, shown, wanted any, s *structuralschema.Structural, path *field.Path) (any, *field.Error) {
	hidden := !fits(raw, s)
	if (hidden || raw == nil) && reflect.DeepEqual(shown, wanted) {
		return raw, nil // What was shown is a default, which the write only repeats.
	}
	rawMap, isMap := raw.(map[string]any)
	rawList, isList := raw.([]any)
	switch wanted := wanted.(type) {
	case map[string]any:
		if isMap && !hidden {
			shownMap, _ := shown.(map[string]any)
			return wanted, carryMembers(rawMap, shownMap, wanted, s, path)
		}
	case []any:
		if isList && (!hidden || isGranular(s)) {
			shownList, _ := shown.([]any)
			return carryItems(rawList, shownList, wanted, s, path)
		}
	}
	if holdsHidden(raw, shown, s) && raw != nil {
		return nil, field.Forbidden(path, replacesHidden)
	}
	return wanted, nil
}

func carryMembers(raw, shown, wanted map[string]any, s *structuralschema.Structural, path *field.Path) *field.Error {
	for key, rawMember := range raw {
		shownMember, wasShown := shown[key]
		wantedMember, isWanted := wanted[key]
		switch {
		case isWanted:
			carried, problem := carry(rawMember, shownMember, wantedMember, memberSchema(s, key), path.Child(key))
			if problem != nil {
				return problem
			}
			wanted[key] = carried
		case !wasShown:
			wanted[key] = rawMember
		default:
			if rest, found := hiddenPart(rawMember, shownMember, memberSchema(s, key)); found {
				wanted[key] = rest
			}
		}
	}
	return nil
}

// hiddenPart returns what must stay of raw when a write removes what was shown of it.
// The hidden values inside a shown item of a list go with their item.
func hiddenPart(raw, shown any, s *structuralschema.Structural) (any, bool) {
	if !fits(raw, s) || (raw == nil && shown != nil) {
		return raw, true
	}
	switch raw := raw.(type) {
	case map[string]any:
		shownMap, _ := shown.(map[string]any)
		rest := map[string]any{}
		_ = carryMembers(raw, shownMap, rest, s, nil) // It refuses only for a member that is wanted.
		return rest, len(rest) > 0
	case []any:
		rest := slices.DeleteFunc(slices.Clone(raw), func(item any) bool { return showsItem(item, s) })
		return rest, len(rest) > 0
	}
	return nil, false
}

// holdsHidden reports whether anything in raw, at any depth, is missing from shown.
func holdsHidden(raw, shown any, s *structuralschema.Structural) bool {
	if !fits(raw, s) {
		return true
	}
	switch raw := raw.(type) {
	case map[string]any:
		shownMap, _ := shown.(map[string]any)
		for key, member := range raw {
			if shownMember, wasShown := shownMap[key]; !wasShown || holdsHidden(member, shownMember, memberSchema(s, key)) {
				return true
			}
		}
	case []any:
		shownList, _ := shown.([]any)
		if len(shownList) != len(raw) {
			return true
		}
		for i, item := range raw {
			if holdsHidden(item, shownList[i], itemSchema(s)) {
				return true
			}
		}
	}
	return false
}

// carryItems carries the hidden values of each item that stays, and puts the hidden items back in their places.
func carryItems(raw, shown, wanted []any, s *structuralschema.Structural, path *field.Path) ([]any, *field.Error) {
	if reflect.DeepEqual(raw, shown) {
		return wanted, nil
	}
	sources := slices.DeleteFunc(slices.Clone(raw), func(item any) bool { return !showsItem(item, s) })
	if len(sources) == 0 {
		shown = nil // If anything was shown, it was the list's default.
	}
	if len(sources) != len(shown) {
		return nil, field.Forbidden(path, replacesHidden)
	}
	origins, unsure := pairItems(shown, wanted, s)
	for _, at := range unsure {
		if holdsHidden(sources[at], shown[at], itemSchema(s)) {
			return nil, field.Forbidden(path, losesHiddenInItems)
		}
	}
	for i, at := range origins {
		var problem *field.Error
		if wanted[i], problem = carry(sources[at], shown[at], wanted[i], itemSchema(s), path.Index(i)); problem != nil {
			return nil, problem
		}
	}
	for i, item := range raw {
		if !showsItem(item, s) {
			wanted = slices.Insert(wanted, min(i, len(wanted)), item)
		}
	}
	return wanted, nil
}

// pairItems maps the index of each wanted item to that of the shown item which it came from. In a keyed list it goes
// by key. In another it pairs equal items, and then those that were changed in their place. unsure lists the shown
// items that may have been either removed or changed.
func pairItems(shown, wanted []any, s *structuralschema.Structural) (origins map[int]int, unsure []int) {
	unpaired := map[string][]int{}
	for i, item := range shown {
		id := identity(item, s)
		unpaired[id] = append(unpaired[id], i)
	}
	origins, paired := map[int]int{}, make([]bool, len(shown))
	var changed []int
	for i, item := range wanted {
		id := identity(item, s)
		if len(unpaired[id]) == 0 {
			changed = append(changed, i)
			continue
		}
		at := unpaired[id][0]
		origins[i], unpaired[id], paired[at] = at, unpaired[id][1:], true
	}
	if s != nil && len(s.XListMapKeys) > 0 {
		return origins, nil
	}
	for _, i := range changed {
		if len(shown) == len(wanted) && !paired[i] {
			origins[i], paired[i] = i, true
		}
	}
	for at := range shown {
		if !paired[at] && len(origins) < len(wanted) {
			unsure = append(unsure, at)
		}
	}
	return origins, unsure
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
