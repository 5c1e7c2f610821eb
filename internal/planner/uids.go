package planner

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// Successors say, by the uid that an object had, which object stands in its place now.
type Successors map[string]Successor

// A Successor is the object that has the name of a former one. The zero value says
// that there is none.
type Successor struct {
	UID string
	// APIVersion is one that the server serves.
	APIVersion string
}

var ownerReferencesPath = tree.Path("metadata", "ownerReferences")

// ReferencedUIDs returns the uids by which an object names others.
func ReferencedUIDs(content tree.Map) (uids []string) {
	for _, item := range tree.Field[[]any](content, "metadata", "ownerReferences") {
		reference, _ := item.(tree.Map)
		uids = append(uids, tree.Field[string](reference, "uid"))
	}
	if field, uid := uidReference(content); field != nil {
		uids = append(uids, uid)
	}
	return uids
}

func uidReference(content tree.Map) (field fieldpath.Path, uid string) {
	field = kinds.UIDField(ownership.RefOf(content).GroupVersionKind().GroupKind())
	if uid, _ = valueAt(content, field).(string); field == nil || uid == "" {
		return nil, ""
	}
	return field, uid
}

// follow returns content whose references name the successors. An owner that has none is
// left out, or else the garbage collector would delete the object at once.
func (s Successors) follow(content tree.Map) tree.Map {
	if !slices.ContainsFunc(ReferencedUIDs(content), s.has) {
		return content
	}
	content = tree.Copy(content)
	var owners []any
	for _, item := range tree.Field[[]any](content, "metadata", "ownerReferences") {
		reference, _ := item.(tree.Map)
		successor, known := s[tree.Field[string](reference, "uid")]
		if known && successor.UID == "" {
			continue
		}
		if known && reference != nil {
			reference["uid"], reference["apiVersion"] = successor.UID, successor.APIVersion
		}
		owners = append(owners, item)
	}
	tree.Delete(content, ownerReferencesPath)
	if owners != nil {
		tree.Set(content, ownerReferencesPath, owners)
	}
	if field, uid := uidReference(content); s[uid].UID != "" {
		tree.Set(content, field, s[uid].UID)
	}
	return content
}

func (s Successors) has(uid string) bool {
	_, known := s[uid]
	return known
}

// followObject is follow, and also moves the entries' records of owner references, which
// are keyed by uid.
func (s Successors) followObject(object *ownership.Object) *ownership.Object {
	followed := &ownership.Object{Content: s.follow(object.Content), Entries: slices.Clone(object.Entries)}
	for i, entry := range followed.Entries {
		if tree.Below(entry.Fields, ownerReferencesPath...) == nil {
			continue
		}
		fields := fieldpath.NewSet()
		for _, field := range tree.Paths(entry.Fields) {
			if moved := s.followField(field, followed.Content); moved != nil {
				fields.Insert(moved)
			}
		}
		followed.Entries[i].Fields = fields
	}
	return followed
}

// followField returns nil for a field of an owner reference that was left out.
func (s Successors) followField(field fieldpath.Path, content tree.Map) fieldpath.Path {
	at := len(ownerReferencesPath)
	switch {
	case !tree.Within(field, ownerReferencesPath):
		return field
	case !tree.Has(content, ownerReferencesPath):
		return nil
	case len(field) == at || field[at].Key == nil || len(*field[at].Key) != 1:
		return field
	}
	uid, _ := (*field[at].Key)[0].Value.Unstructured().(string)
	successor, known := s[uid]
	switch {
	case !known:
		return field
	case successor.UID == "":
		return nil
	}
	moved := field.Copy()
	moved[at] = fieldpath.KeyElementByFields("uid", successor.UID)
	return moved
}
