package planner

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// drift lists the fields of an object that only people or other deploy tools
// own, and some leftovers. It needs no schema.
func (d *decider) drift(object *ownership.Object, leftovers *fieldpath.Set) (drift []plan.Drift) {
	var drifters, others []ownership.Entry
	for _, entry := range object.Entries {
		if d.byHand(entry) || d.claimable(entry) && entry.Kind() == plan.DeployTool && !entry.IsOneOf(d.Trust) {
			drifters = append(drifters, entry)
		} else {
			others = append(others, entry)
		}
	}
	if d.Share || drifters == nil && (leftovers == nil || leftovers.Empty()) {
		return nil
	}
	content, wanted, all := tree.NewFinder(secret.Mask(object.Content)), allFields(others), allFields(object.Entries)
	add := func(fields *fieldpath.Set, manager *plan.Manager, remedy plan.Remedy) {
		for _, field := range roots(fields) {
			drift = append(drift, plan.Drift{Path: pathString(field), Value: rawAt(content, field), Manager: manager, Remedy: remedy})
		}
	}
	for _, entry := range drifters {
		movable := d.movable(entry)
		if movable == nil {
			continue
		}
		remedy := plan.Remedy{Flag: "take-over", Value: entry.Manager}
		if d.byHand(entry) {
			remedy = plan.Remedy{Flag: "revert", Value: "manual"}
		}
		add(tree.Filter(movable, func(field fieldpath.Path) bool {
			// A list item is told as one; a map or list, by its parts.
			container := field[len(field)-1].FieldName != nil && tree.Below(all, field...) != nil
			return !container && !tree.Touches(wanted, field) && !tree.IsKey(field) && !tree.Empty(content.Value(field)) &&
				!d.unseen(field) && !field.Equals(tree.Path("metadata", "annotations", lastAppliedAnnotation))
		}), new(d.managerOf(entry)), remedy)
	}
	if leftovers != nil {
		add(leftovers, nil, plan.Remedy{Flag: "revert", Value: "unowned"})
	}
	slices.SortStableFunc(drift, func(a, b plan.Drift) int { return strings.Compare(a.Path, b.Path) })
	return drift
}
