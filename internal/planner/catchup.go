package planner

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// catchUp makes a hand edit ours alone once the manifest has the same value. The server
// would leave the person as a co-owner, and our next change of the field would conflict.
func (d *decider) catchUp(t trial, adopting bool) trial {
	if d.Share || t.merged == nil {
		return t
	}
	ours := d.ours(t.result)
	var f *draft
	for i, entry := range t.base.Entries {
		if !d.byHand(entry) {
			continue
		}
		matched := entry.Fields.Intersection(fieldsOf(entry, t.result)).Intersection(ours)
		if entry.KindWith(d.Person) == plan.KubectlApply {
			// It may also be the object's earlier deployer, whose fields only a take-over moves.
			if adopting {
				continue
			}
			matched = matched.Difference(d.ours(d.live))
		}
		matched = tree.Filter(matched, func(field fieldpath.Path) bool { return !d.spares(field) })
		if !d.holdsValue(matched) {
			continue
		}
		if f == nil {
			f = new(t.clone())
		}
		f.base.Entries[i].Fields = d.restOfEdit(entry.Fields, matched, ours)
		f.because("catch-up", "the manifest now has the values that %s set, so you become their only owner", ownership.ManagerOf(entry))
	}
	if f == nil {
		return t
	}
	f.base.Entries, f.rewrite, f.mustWrite = withoutEmpty(f.base.Entries), true, true
	if next := d.try(*f); next.err == nil && CheckSize(next.write) == nil {
		return next
	}
	return t
}

// holdsValue reports whether some fields are more than the objects and lists around other fields.
func (d *decider) holdsValue(fields *fieldpath.Set) bool {
	return slices.ContainsFunc(tree.Paths(fields), func(field fieldpath.Path) bool {
		v := valueAt(d.live.Content, field)
		return !d.unseen(field) && !tree.Empty(v) && tree.Below(d.liveFields, field...) == nil
	})
}

// restOfEdit returns what a person keeps of an edit. An Update entry also holds the objects
// and lists that the edit made, and the server's defaults in them. Those go with their content.
func (d *decider) restOfEdit(edit, matched, ours *fieldpath.Set) *fieldpath.Set {
	inMatchedPart := func(field fieldpath.Path) bool {
		for n := 1; n < len(field); n++ {
			if edit.Has(field[:n]) && tree.Touches(matched, field[:n]) {
				return true
			}
		}
		return false
	}
	values := tree.Filter(edit.Leaves().Difference(matched), func(field fieldpath.Path) bool {
		return !inMatchedPart(field) || !d.isMereDefault(field) && (!tree.Touches(ours, field) || ours.Has(field))
	})
	return tree.Filter(edit.Difference(matched), func(field fieldpath.Path) bool { return tree.Touches(values, field) })
}

// sharesWithPerson reports, with no dry run, that there may be a hand edit to catch up with.
func (d *decider) sharesWithPerson() bool {
	return slices.ContainsFunc(d.live.Entries, func(entry ownership.Entry) bool {
		if entry.KindWith(d.Person) != plan.Person || !d.byHand(entry) {
			return false
		}
		shared := tree.Paths(entry.Fields.Leaves().Intersection(d.ours(d.live)))
		return slices.ContainsFunc(shared, func(field fieldpath.Path) bool { return !d.spares(field) })
	})
}
