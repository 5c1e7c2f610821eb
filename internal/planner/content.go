package planner

import (
	"encoding/json"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// chosenContent returns a copy of what people choose about an object: no status, no
// bookkeeping, and nothing that the control plane allocates.
func chosenContent(content tree.Map) tree.Map {
	content = tree.Copy(ownership.Visible(content))
	for _, place := range slices.Backward(kindOf(content).Allocated(content)) {
		tree.Prune(content, place)
	}
	return content
}

// SameContent reports whether two states of an object agree in all that people choose.
func SameContent(a, b tree.Map) bool { return tree.Equal(chosenContent(a), chosenContent(b)) }

// StillHolds reports whether a decision about one state of an object holds for another:
// they differ in status only, and the goal does not set that.
func StillHolds(goal Goal, a, b *ownership.Object) bool {
	if apply, ok := goal.(Apply); !ok || apply.Manifest["status"] == nil {
		a, b = withoutStatus(a), withoutStatus(b)
	}
	return tree.Equal(withoutVersion(a.Content), withoutVersion(b.Content)) && sameOwners(a.Entries, b.Entries)
}

func withoutStatus(object *ownership.Object) *ownership.Object {
	rest := &ownership.Object{Content: maps.Clone(object.Content), Entries: slices.Clone(object.Entries)}
	delete(rest.Content, "status")
	for i, entry := range rest.Entries {
		rest.Entries[i].Fields = entry.Fields.RecursiveDifference(fieldpath.NewSet(statusPath))
	}
	rest.Entries = withoutEmpty(rest.Entries)
	return rest
}

func withoutVersion(content tree.Map) tree.Map {
	metadata := maps.Clone(tree.Field[tree.Map](content, "metadata"))
	delete(metadata, "resourceVersion")
	delete(metadata, "generation")
	content = maps.Clone(content)
	content["metadata"] = metadata
	return content
}

func kindOf(content tree.Map) kinds.Kind {
	return kinds.Of(ownership.RefOf(content).GroupVersionKind().GroupKind())
}

func uidOf(content tree.Map) string { return tree.Field[string](content, "metadata", "uid") }

func annotatedOwner(content tree.Map) string {
	return tree.Field[string](content, "metadata", "annotations", ownership.OwnerAnnotation)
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
