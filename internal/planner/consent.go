package planner

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// claimable reports whether an entry holds fields that an apply could hold.
func (d *decider) claimable(entry ownership.Entry) bool {
	return !d.isOurs(entry) && (entry.Subresource == "" || entry.Subresource == "scale")
}

// byHand reports whether an entry is a person's, on an object that is ours.
func (d *decider) byHand(entry ownership.Entry) bool {
	return d.claimable(entry) && !entry.IsOneOf(d.Trust) &&
		slices.Contains([]plan.ManagerKind{plan.Person, plan.KubectlApply}, entry.KindWith(d.Person))
}

// managerOf describes the manager of an entry, as the kind that the policy takes it for.
func (d *decider) managerOf(entry ownership.Entry) plan.Manager {
	manager := ownership.ManagerOf(entry)
	manager.Kind = entry.KindWith(d.Person)
	return manager
}

// movable returns the fields of an entry that would become ours, or nil if it
// holds only fields that are spared.
func (d *decider) movable(entry ownership.Entry) *fieldpath.Set {
	fields := tree.Filter(entry.Fields, func(field fieldpath.Path) bool {
		// A scale entry holds the replica count, wherever its kind keeps that.
		return !d.spares(field) && (entry.Subresource == "" || d.sets(field))
	})
	if fields.Intersection(entry.Fields.Leaves()).Empty() {
		return nil
	}
	return fields
}

// claim moves fields of other entries into our Apply entry. The merge then
// removes those that the manifest lacks. It returns the entries that lost some.
func (d *decider) claim(f *draft, fieldsToMove func(ownership.Entry) *fieldpath.Set) (losers []ownership.Entry) {
	claimed := fieldpath.NewSet()
	for i, entry := range f.base.Entries {
		if fields := fieldsToMove(entry); fields != nil {
			f.base.Entries[i].Fields = entry.Fields.Difference(fields)
			claimed, losers = claimed.Union(fields), append(losers, entry)
		}
	}
	if losers == nil {
		return nil
	}
	claimed = claimed.Union(tree.Filter(d.aliasesOf(losers), func(field fieldpath.Path) bool { return !d.spares(field) }))
	f.base.Entries = addEntry(withoutEmpty(f.base.Entries), ownership.Entry{
		Manager: d.Manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: d.Step.Object.APIVersion, Fields: claimed,
	})
	f.rewrite, f.mustWrite = true, true
	return losers
}

// claimFrom claims what is movable in the entries that chosen accepts.
func (d *decider) claimFrom(f *draft, chosen func(ownership.Entry) bool) []ownership.Entry {
	losers := d.claim(f, func(entry ownership.Entry) *fieldpath.Set {
		if !chosen(entry) {
			return nil
		}
		return d.movable(entry)
	})
	for i, entry := range f.base.Entries {
		if slices.ContainsFunc(losers, entry.SameOwner) {
			f.base.Entries[i].Fields = tree.Filter(entry.Fields, func(field fieldpath.Path) bool { return !d.isMereDefault(field) })
		}
	}
	f.base.Entries = withoutEmpty(f.base.Entries)
	return losers
}

// isMereDefault reports whether a spared field has the value that the manifest
// would get anyway, as a replica count of 1 does. The value stays in any case,
// but it is no reason for its old owner to stay too.
func (d *decider) isMereDefault(field fieldpath.Path) bool {
	if tree.Within(field, tree.Path("metadata")) || tree.Within(field, statusPath) || d.ignores(field) {
		return false
	}
	return tree.Has(d.newObject(), field) && tree.Same(d.newObject(), d.live.Content, field)
}

func (d *decider) takeOver(f *draft, consent Claims) {
	for _, entry := range d.claimFrom(f, func(entry ownership.Entry) bool { return d.takesOver(entry, consent) }) {
		f.because("take-over", "takes over the fields of %s", ownership.ManagerOf(entry))
	}
}

func (d *decider) revert(f *draft, consent Claims) {
	if consent.RevertManual {
		for _, entry := range d.claimFrom(f, d.byHand) {
			f.because("revert", "reverts the edits of %s", ownership.ManagerOf(entry))
		}
	}
	if consent.RevertUnowned {
		found := d.sortOwnerless()
		if leftovers := roots(found.leftovers); leftovers != nil {
			d.remove(f, leftovers...)
			f.because("revert", "removes %s that nobody owns", phrase.Count(len(leftovers), "field"))
		}
		if found.doubt != nil && d.RevertUnowned {
			d.warn("some fields that nobody owns were not removed, because a dry run could not show whether they are defaults: " +
				d.scrub(found.doubt.Error()))
		}
	}
}

// revertUnpinned removes the leftovers that only a trial sets free.
func (d *decider) revertUnpinned(t trial, consent Claims) trial {
	if !consent.RevertUnowned || t.merged == nil || !d.sortOwnerless().pinned {
		return t
	}
	leftovers := roots(d.sortOwnerlessAfter(t).leftovers)
	if !d.ForceConflicts {
		// What the merge took from others is a conflict, which this removal would hide.
		theirs := allFields(slices.DeleteFunc(slices.Clone(t.base.Entries), d.isOurs))
		leftovers = slices.DeleteFunc(leftovers, func(field fieldpath.Path) bool { return tree.Touches(theirs, field) })
	}
	if len(leftovers) == 0 {
		return t
	}
	f := t.clone()
	d.remove(&f, leftovers...)
	f.because("revert", "removes %s that would be left with no owner", phrase.Count(len(leftovers), "field"))
	return d.try(f)
}

// removeAbsent removes the paths that a policy says must not be there.
func (d *decider) removeAbsent(f *draft) {
	for _, path := range d.Absent {
		places := path.Find(f.base.Content)
		if places == nil {
			continue
		}
		for i, place := range places {
			places[i] = keyed(place, f.base.Content, d.liveFields)
		}
		d.remove(f, places...)
		f.because("absent", "removes %s", path)
	}
}
