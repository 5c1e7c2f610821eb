package fieldwarden

import (
	"encoding/json"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// essence returns a copy of what people choose about an object: no status, no
// bookkeeping, and nothing that the control plane allocates.
func essence(kind kinds.Kind, content tree.Map) tree.Map {
	content = tree.Copy(planner.Visible(content))
	for _, place := range slices.Backward(kind.Allocated(content)) {
		tree.Prune(content, place)
	}
	return content
}

func sameContent(kind kinds.Kind, a, b tree.Map) bool {
	return tree.Equal(essence(kind, a), essence(kind, b))
}

// changesBetween compares two objects with no schema, so it names list items by
// their places. The objects must be masked already if the values are shown.
func changesBetween(before, after tree.Map) (changes []plan.Change) {
	var visit func(at fieldpath.Path, before, after any)
	visit = func(at fieldpath.Path, before, after any) {
		oldFields, _ := before.(tree.Map)
		newFields, _ := after.(tree.Map)
		oldItems, _ := before.([]any)
		newItems, _ := after.([]any)
		switch {
		case tree.Equal(before, after):
		case len(oldFields)+len(newFields) > 0 && (oldFields != nil || before == nil) && (newFields != nil || after == nil):
			for _, name := range tree.Names(oldFields, newFields) {
				visit(tree.Join(at, fieldpath.FieldNameElement(name)), oldFields[name], newFields[name])
			}
		case len(oldItems) > 0 && len(oldItems) == len(newItems):
			for i := range oldItems {
				visit(tree.Join(at, fieldpath.IndexElement(i)), oldItems[i], newItems[i])
			}
		default:
			changes = append(changes, plan.Change{Path: ownership.PathOf(at).String(), Before: rawJSON(before), After: rawJSON(after)})
		}
	}
	visit(nil, before, after)
	return changes
}

func rawJSON(v any) json.RawMessage {
	if v == nil {
		return nil
	}
	raw, _ := json.Marshal(v) // It was decoded from JSON.
	return raw
}

// sameOwners ignores the order of entries: the server sorts them by time, which
// every write of status moves.
func sameOwners(a, b []ownership.Entry) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(entry ownership.Entry) bool {
		i := slices.IndexFunc(b, entry.SameOwner)
		return i < 0 || !entry.Fields.Equals(b[i].Fields)
	})
}
