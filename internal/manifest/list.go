package manifest

import (
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

// eachItem visits a document, or the items of a List, a typed list or a bare array.
func eachItem(document yamlfile.Document, visit func(value any, line int)) {
	walk(document.Value, document.Line, document.ItemLines, visit)
}

func walk(value any, line int, itemLines []int, visit func(value any, line int)) {
	items, isList := itemsOf(value)
	if !isList {
		visit(value, line)
		return
	}
	for i, item := range items {
		if i < len(itemLines) {
			line = itemLines[i]
		}
		if item != nil {
			walk(item, line, nil, visit)
		}
	}
}

func itemsOf(value any) (items []any, isList bool) {
	list, ok := value.(map[string]any)
	if !ok {
		items, isList = value.([]any)
		return items, isList
	}
	// A custom kind may end in "List" and have items too, but then it has a name.
	kind := text(list, "kind")
	itemKind, isList := strings.CutSuffix(kind, "List")
	if itemKind != "" && (!isList || text(list, "metadata", "name") != "") {
		return nil, false
	}
	written, hasItems := list["items"]
	items, ok = written.([]any)
	if !ok {
		return nil, isList && hasItems && written == nil
	}
	for _, item := range items {
		// The server leaves the type out of the items of a typed list.
		if object, ok := item.(map[string]any); ok && itemKind != "" && object["kind"] == nil {
			object["kind"] = itemKind
			if object["apiVersion"] == nil && list["apiVersion"] != nil {
				object["apiVersion"] = text(list, "apiVersion")
			}
		}
	}
	return items, isList || text(list, "metadata", "name") == ""
}

// isBrokenList reports whether what [eachItem] visits is a List whose items are no list.
func isBrokenList(object map[string]any) bool {
	return strings.HasSuffix(text(object, "kind"), "List") && text(object, "metadata", "name") == "" && object["items"] != nil
}
