package planner

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// finish describes a trial that may go ahead, and decides whether it is needed.
func (d *decider) finish(t trial) {
	changes := d.compare(d.live.Content, t.result.Content)
	transfers := d.transfers(t)
	needed := t.mustWrite || len(transfers) > 0 || d.changesVersion(t) || slices.ContainsFunc(changes, d.askedFor(t))

	leftovers, certain := fieldpath.NewSet(), true
	if !d.Share && d.mayHoldLeftovers() {
		found := d.sortOwnerless()
		if found.pinned && needed && t.merged != nil {
			found = d.sortOwnerlessAfter(t)
		}
		// Others may set a pinned field free without touching what a digest covers.
		leftovers, certain = d.staying(found.leftovers, t), found.doubt == nil && !found.pinned && d.schemaErr == nil
	}
	if !needed {
		d.Step.Action, d.Step.Reasons, d.Step.Drift = plan.Unchanged, nil, d.drift(d.live, leftovers)
		return
	}

	d.Step.Action = plan.Apply
	if t.rewrite {
		d.Step.Action = plan.Rewrite
	}
	// The write is conditional, so force could do no more than the dry run
	// showed. It is still sent only when it is needed.
	// A server that keeps no entries makes one up for each apply to conflict with.
	t.write.Force = d.keepsNoEntries() || slices.ContainsFunc(t.base.Entries, func(entry ownership.Entry) bool {
		return !d.isOurs(entry) && (entry.Fields.Has(appliedPath) || !entry.Fields.Equals(fieldsOf(entry, t.result)))
	})
	d.stamp(t.write.Content, t.result, certain && leftovers.Empty())
	write := t.write
	d.Write, d.Expected = &write, d.visible(t.result.Content)
	if t.rewrite {
		d.Then, d.Decision.Verify = tidyAfter(write), verifyOwners(d.live, write)
	}

	before, after := secret.MaskPair(d.visible(d.live.Content), d.Expected)
	d.Step.Before, d.Step.After = &unstructured.Unstructured{Object: before}, &unstructured.Unstructured{Object: after}
	d.Step.Reasons = slices.Concat(t.reasons, d.Step.Reasons)
	d.Step.Changes, d.Step.Transfers, d.Step.Drift = describeChanges(changes, before, after), transfers, d.drift(t.result, leftovers)
}

// verifyOwners notices a conversion webhook that went down between the dry run and the write.
// Our digest changes with the write, so the server should have made an entry for the rewrite.
func verifyOwners(live *ownership.Object, rewrite Write) func(*ownership.Object) error {
	otherVersion := func(entry ownership.Entry) bool { return entry.APIVersion != live.Content["apiVersion"] }
	if !slices.ContainsFunc(rewrite.Entries, otherVersion) || tree.Same(live.Content, rewrite.Content, appliedPath) {
		return nil
	}
	return func(answer *ownership.Object) error {
		if slices.ContainsFunc(answer.Entries, func(entry ownership.Entry) bool { return entry.Manager == rewrite.Manager }) {
			return nil
		}
		return errors.New("the change is stored, but the server did not update managedFields; run again to finish")
	}
}

// askedFor tells our changes from those that admission makes on any write, such
// as a new stamp. Writing for those would never end.
func (d *decider) askedFor(t trial) func(change) bool {
	if t.merged == nil {
		return func(change) bool { return true }
	}
	live, merged := tree.NewFinder(d.live.Content), tree.NewFinder(t.merged.Content)
	return func(c change) bool {
		old, had := live.Get(c.path)
		v, has := merged.Get(c.path)
		if list, isList := old.([]any); isList && len(list) == 0 && !has && !d.ours(d.live).Has(c.path) {
			return false // No entry records an empty list, so it goes with what is around it.
		}
		return had != has || !tree.Equal(old, v)
	}
}

// changesVersion reports whether our entry moves to another API version, which
// keeps it from naming a removed one later.
func (d *decider) changesVersion(t trial) bool {
	i := slices.IndexFunc(d.live.Entries, d.isOurs)
	return i >= 0 && d.live.Entries[i].APIVersion != d.Step.Object.APIVersion && len(t.result.Entries) > 0
}

// staying returns the leftovers that a trial leaves as they are.
func (d *decider) staying(leftovers *fieldpath.Set, t trial) *fieldpath.Set {
	base, result, owned := tree.NewFinder(t.base.Content), tree.NewFinder(t.result.Content), allFields(t.result.Entries)
	return tree.Filter(leftovers, func(field fieldpath.Path) bool {
		return !tree.Touches(owned, field) && result.Has(field) && tree.Equal(base.Value(field), result.Value(field))
	})
}

// transfers lists the changes of owner that a change of value does not explain:
// all that others lose, and what we gain or let go of while its value stays.
func (d *decider) transfers(t trial) (transfers []plan.Transfer) {
	if len(t.result.Entries) == 0 {
		return nil
	}
	live, result := tree.NewFinder(d.live.Content), tree.NewFinder(t.result.Content)
	// An entry also records empty and null fields, which are not worth a write.
	valued := func(fields *fieldpath.Set) *fieldpath.Set {
		return tree.Filter(fields, func(field fieldpath.Path) bool { return !d.unseen(field) && !tree.Empty(live.Value(field)) })
	}
	stays := func(field fieldpath.Path) bool { return tree.Equal(live.Value(field), result.Value(field)) }
	add := func(from *plan.Manager, to string, fields *fieldpath.Set) {
		if !fields.Empty() {
			transfers = append(transfers, plan.Transfer{From: from, To: to, Paths: ownership.PathStrings(tree.Paths(fields))})
		}
	}
	oursAfter := d.ours(t.result)
	gained := tree.Filter(valued(oursAfter.Leaves().Difference(d.ours(d.live))), func(field fieldpath.Path) bool {
		return stays(field) && tree.Below(d.liveFields, field...) == nil
	})
	for _, entry := range d.live.Entries {
		after := fieldsOf(entry, t.result)
		if !entry.Applied() && entry.APIVersion != d.Step.Object.APIVersion {
			relabelled := entry
			relabelled.APIVersion = d.Step.Object.APIVersion
			after = after.Union(fieldsOf(relabelled, t.result))
		}
		lost := tree.Filter(valued(entry.Fields.Leaves()), func(field fieldpath.Path) bool { return !tree.Touches(after, field) })
		if d.isOurs(entry) {
			add(new(ownership.ManagerOf(entry)), "", tree.Filter(lost, func(field fieldpath.Path) bool {
				return stays(field) && tree.Below(d.liveFields, field...) == nil
			}))
			continue
		}
		add(new(ownership.ManagerOf(entry)), d.Manager, lost.Intersection(oursAfter))
		add(new(ownership.ManagerOf(entry)), "", lost.Difference(oursAfter))
		gained = gained.Difference(lost)
	}
	add(nil, d.Manager, gained)
	return transfers
}
