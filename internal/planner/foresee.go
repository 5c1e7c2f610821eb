package planner

import (
	"slices"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// foreseeable reports whether the local merge can stand in for a trial's dry run. It can for an
// operator's commonest change, such as a new image: some of our fields get another plain value, no
// field comes or goes, and nobody else has a value that the server could drop along with ours.
//
// The write is still conditional and sent without force, so the server checks it as it would the dry run.
func (d *decider) foreseeable(t trial) bool {
	if t.merged == nil || t.rewrite {
		return false
	}
	ours := d.ours(d.live)
	unaffected := fieldpath.NewSet(tree.Path("metadata"), statusPath)
	if !ours.Equals(d.ours(t.merged)) || slices.ContainsFunc(d.live.Entries, func(entry ownership.Entry) bool {
		return !d.isOurs(entry) && entry.Subresource != "scale" && !entry.Fields.RecursiveDifference(unaffected).Empty()
	}) {
		return false
	}
	changed, expected := d.altered(ours, d.live.Content, d.mayBeDefault), tree.Copy(d.visible(d.live.Content))
	for _, field := range changed {
		// The server may put a default in the place of a blank value, and into an atomic one.
		v := d.inManifest.Value(field)
		if isBlank(v) || emptyLike(v) != nil || !tree.Set(expected, field, v) {
			return false
		}
	}
	// Anything else that differs is a default, a spelling or an order, of which only the server knows.
	return changed != nil && tree.Equal(expected, d.visible(t.merged.Content))
}

// restampAfter follows a write that had no dry run.
func restampAfter(goal Apply, write Write) *FollowUp {
	return &FollowUp{
		Goal:    func(stored *ownership.Object) Goal { return restamp{goal, write, stored} },
		Failure: "the change is stored, but our annotation is out of date",
	}
}

// restamp corrects our fingerprint if the server has stored something else than was foreseen, as it
// does when a webhook steps in. Otherwise every later apply would need a dry run.
type restamp struct {
	goal   Apply
	write  Write
	stored *ownership.Object
}

func (r restamp) Decide(live *ownership.Object, server Server, now time.Time) Decision {
	if live == nil || !StillHolds(r.goal, r.stored, live) {
		return unchanged()
	}
	write := r.write
	write.Content = tree.Copy(write.Content)
	newDecider(r.goal, live, server, now).stamp(write.Content, live, true)
	if tree.Same(write.Content, r.write.Content, appliedPath) {
		return unchanged()
	}
	return Decision{Step: plan.Step{Action: plan.Apply}, Write: &write}
}
