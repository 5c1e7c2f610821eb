package planner

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// keepSiblings fixes the loss of what nobody owns in an object or list of which
// we let go. The server's merge removes one whole once no part of it has an
// owner. That is right for its defaults, but drift needs a revert to go, and what
// is kept or ignored does not go at all.
func (d *decider) keepSiblings(t trial, f *draft) string {
	if t.err != nil {
		return ""
	}
	lost := d.lostSiblings(t)
	valid := func(fields []fieldpath.Path) bool {
		with := t.clone()
		with.rewrite, with.putBack = true, fields
		return d.try(with).err == nil
	}
	f.putBack = lost
	if lost != nil && !valid(lost) {
		// Some cannot stand without our fields, as a probe's timeout cannot without its handler.
		f.putBack = nil
		for probes := 0; len(lost) > 0 && probes < maxProbes; probes++ {
			parent, n := lost[0][:len(lost[0])-1], 1
			for n < len(lost) && lost[n][:len(lost[n])-1].Equals(parent) {
				n++
			}
			if more := slices.Concat(f.putBack, lost[:n]); valid(more) {
				f.putBack = more
			}
			lost = lost[n:]
		}
	}
	if f.putBack == nil {
		return ""
	}
	return "keeps " + someOf(ownership.PathStrings(f.putBack)) + ", which the server would remove along with your last field there"
}

// lostSiblings lists the fields that a trial should have left, in the object's order.
func (d *decider) lostSiblings(t trial) []fieldpath.Path {
	owned := allFields(t.base.Entries)
	base, merged, result := tree.NewFinder(t.base.Content), tree.NewFinder(t.merged.Content), tree.NewFinder(t.result.Content)
	lost := roots(tree.Filter(d.liveFields, func(field fieldpath.Path) bool {
		if tree.Touches(owned, field) && !d.ignores(field) || merged.Has(field) || result.Has(field) || tree.Empty(base.Value(field)) {
			return false
		}
		for n := 1; n < len(field); n++ {
			// It goes with its item of a list or map, or with a value that the manifest replaces.
			around, isItem := merged.Value(field[:n]), field[n-1].FieldName == nil || d.liveFields.Has(field[:n]) && owned.Has(field[:n])
			if around == nil && isItem || around != nil && !tree.Equal(emptyLike(around), emptyLike(base.Value(field[:n]))) {
				return false
			}
		}
		kept := d.kind.Keeps(field, d.live.Content) && !d.kind.Allocates(field, d.live.Content)
		return kept || d.ignores(field) || d.mayHoldLeftovers() && (d.sortOwnerless().leftovers.Has(field) || d.sortOwnerless().unproven.Has(field))
	}))
	slices.SortFunc(lost, func(a, b fieldpath.Path) int { return base.Place(a).Compare(base.Place(b)) })
	return lost
}

// putBack adds to the result of a merge the fields that a draft keeps in spite of it.
func (d *decider) putBack(merged tree.Map, f draft) {
	base := tree.NewFinder(f.base.Content)
	for _, field := range f.putBack {
		v, last := tree.Copy(base.Value(field)), len(field)-1
		if field[last].FieldName != nil {
			tree.Set(merged, field, v)
			continue
		}
		list, _ := valueAt(merged, field[:last]).([]any)
		// An item follows the nearest one that it followed before.
		old, _ := base.Value(field[:last]).([]any)
		keys, at := tree.Below(d.liveFields, field[:last]...), 0
		for i := base.Index(old, field[last]) - 1; i >= 0 && at == 0; i-- {
			at = tree.Index(list, keyOf(old, i, keys)) + 1
		}
		tree.Set(merged, field[:last], slices.Insert(list, at, v))
	}
}
