package kinds

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// DeployedFields returns the fields by which an entry has a say in an object: not what a
// take-over keeps, not our annotations, and no parent whose contents are all others'.
func DeployedFields(entry ownership.Entry, object *ownership.Object) *fieldpath.Set {
	kind := Of(object.GroupKind())
	return tree.Filter(entry.Fields.Leaves(), func(field fieldpath.Path) bool {
		return !kind.Keeps(field, object.Content) && !ownership.IsOurAnnotation(field) && !isMereParent(field, object)
	})
}

// isMereParent reports whether a field is a mere parent, left to an entry when all
// that it put inside went to others or was removed.
func isMereParent(field fieldpath.Path, object *ownership.Object) bool {
	if n := len(field); n >= 2 && (field[n-2:].Equals(tree.Path("metadata", "labels")) ||
		field[n-2:].Equals(tree.Path("metadata", "annotations"))) {
		return true
	}
	v, _ := tree.Get(object.Content, field[:min(len(field), 2)])
	if _, isText := v.(string); isText {
		return false // This spares a map of many keys a look at every entry for each.
	}
	return field[len(field)-1].FieldName != nil &&
		slices.ContainsFunc(object.Entries, func(entry ownership.Entry) bool { return tree.Below(entry.Fields, field...) != nil })
}
