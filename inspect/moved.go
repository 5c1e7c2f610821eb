package inspect

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// alsoMoved returns the fields that a problem's fix transfers, and that the problem is not about.
func (s *subject) alsoMoved(p problem) []fieldpath.Path {
	if p.fix[0] != "transfer" || slices.Contains(p.fix, "--path") {
		return nil
	}
	moved := fieldpath.NewSet()
	if slices.Contains(p.fix, "--unowned") {
		s.addFields(moved, nil, ownership.Visible(s.Content))
	}
	// The fix names a manager, and so moves all its entries.
	for _, h := range s.Main(func(h *holder) bool { return h != s.ApplyEntry(p.fix[len(p.fix)-1]) }) {
		if slices.ContainsFunc(p.culprit, func(culprit *holder) bool { return culprit.Manager == h.Manager }) {
			moved = moved.Union(h.MovableFields())
		}
	}
	return tree.Paths(moved.RecursiveDifference(fieldpath.NewSet(p.fields...)))
}

// addFields adds the fields of an object that has no entries to name them. A list counts as one.
func (s *subject) addFields(set *fieldpath.Set, at fieldpath.Path, v any) {
	fields, isObject := v.(tree.Map)
	for name, child := range fields {
		s.addFields(set, tree.Join(at, fieldpath.FieldNameElement(name)), child)
	}
	if !isObject && !model.Untracked(at) && !kinds.Of(s.GroupKind()).Keeps(at, s.Content) {
		set.Insert(at)
	}
}
