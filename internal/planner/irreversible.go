package planner

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// explainByLaterChange explains a sound manifest that is invalid only because it
// would undo another manager's change, such as the growing of a claim. Force
// cannot end that conflict; ignoring the field does.
func (d *decider) explainByLaterChange(start draft, t trial, causes []cause) {
	changed, failure := fieldpath.NewSet(), d.Step.Failure
	var owners []plan.Manager
	for _, entry := range d.live.Entries {
		theirs := tree.Filter(entry.Fields.Leaves(), func(field fieldpath.Path) bool {
			objectedTo := slices.ContainsFunc(causes, func(c cause) bool { return c.path != nil && tree.Within(field, c.path) })
			return objectedTo && !d.isOurs(entry) && d.sets(field) && !tree.Same(d.live.Content, t.merged.Content, field)
		})
		if !theirs.Empty() {
			changed, owners = changed.Union(theirs), append(owners, ownership.ManagerOf(entry))
		}
	}
	if changed.Empty() {
		return
	}
	if _, err := d.createTwin(d.withoutOwnAllocations(d.sendable())); err != nil {
		return
	}
	ignoring := *d
	var paths []ownership.Path
	var remedies []plan.Remedy
	for _, field := range tree.Paths(changed) {
		paths = append(paths, ownership.PathOf(field))
		remedies = append(remedies, plan.Remedy{Flag: "ignore", Value: pathString(field)})
	}
	ignoring.ignoreToo(paths...)
	valid := ignoring.attempt(start, ignoring.Claims)
	d.broken = ignoring.broken
	if valid.err != nil {
		return
	}
	t.result = &ownership.Object{Content: t.merged.Content}
	conflicts := slices.DeleteFunc(d.conflicts(t), func(conflict plan.Conflict) bool {
		return !slices.Contains(remedies, plan.Remedy{Flag: "ignore", Value: conflict.Path})
	})
	if !d.ForceConflicts && !d.Recreate && d.refuseConflicts(conflicts) {
		d.Step.Failure, d.Cause, d.Step.Refusal.Remedies = nil, nil, remedies
		return
	}
	failure.Managers, failure.Remedies = owners, remedies
	for _, owner := range owners {
		failure.Hints = append(failure.Hints, "the server does not allow changing back the value that "+owner.String()+" set")
	}
}
