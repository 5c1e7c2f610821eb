package planner

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A loss is a field that a trial takes from another owner.
type loss struct {
	owner ownership.Entry
	field fieldpath.Path
	// harmless says that the stored value stays the same.
	harmless bool
}

// losses lists what others lose by the local merge, which knows of stringData,
// and by the server's, which knows of other API versions. That includes their
// fields inside a list item that we drop, which the server removes unasked.
func (d *decider) losses(t trial) (losses []loss) {
	before, after := tree.NewFinder(t.base.Content), tree.NewFinder(t.result.Content)
	for _, entry := range t.base.Entries {
		if d.isOurs(entry) {
			continue
		}
		leaves, lost := entry.Fields.Leaves(), fieldpath.NewSet()
		if t.merged != nil {
			lost = leaves.Difference(fieldsOf(entry, t.merged))
		}
		if len(t.result.Entries) > 0 {
			// The server knows nothing of the fields that a latent repair gave it.
			known := leaves
			if !t.rewrite && len(d.live.Entries) > 0 {
				known = leaves.Intersection(fieldsOf(entry, d.live))
			}
			lost = lost.Union(known.Difference(fieldsOf(entry, t.result)))
		}
		for _, field := range tree.Paths(lost) {
			old, had := before.Get(field)
			v, has := after.Get(field)
			// A manifest that sets an empty value does not give an allocation back: it wipes it.
			givenBack := !has && d.kind.Allocates(field, t.base.Content) && !d.sets(field)
			if d.unseen(field) || field.Equals(setPath) || d.ignores(field) || givenBack {
				continue
			}
			foreignName := !had && !has && entry.APIVersion != d.Step.Object.APIVersion
			losses = append(losses, loss{entry, field, !foreignName && tree.Equal(old, v)})
		}
	}
	return losses
}

// useLiveSpelling avoids false conflicts. The server compares before it defaults and
// respells, so a manifest that means the live value can still conflict with
// it. Sending the live spelling makes us a co-owner instead.
func (d *decider) useLiveSpelling(t trial) trial {
	manifest, base := tree.NewFinder(t.manifest), tree.NewFinder(t.base.Content)
	respelled := slices.DeleteFunc(d.losses(t), func(lost loss) bool {
		return !lost.harmless || !d.ours(t.result).Has(lost.field) || tree.Equal(manifest.Value(lost.field), base.Value(lost.field))
	})
	if len(respelled) == 0 {
		return t
	}
	f := t.clone()
	var absent []fieldpath.Path
	for _, lost := range respelled {
		if v, ok := base.Get(lost.field); ok {
			tree.Set(f.manifest, manifest.Place(lost.field), tree.Copy(v))
		} else {
			absent = append(absent, lost.field)
		}
	}
	tree.DeleteAll(f.manifest, absent)
	return d.try(f)
}

func (d *decider) conflicts(t trial) (conflicts []plan.Conflict) {
	var live, wanted *tree.Finder
	for _, lost := range d.losses(t) {
		if lost.harmless {
			continue
		}
		if live == nil {
			before, after := secret.MaskPair(t.base.Content, t.result.Content)
			live, wanted = tree.NewFinder(before), tree.NewFinder(after)
		}
		conflict := plan.Conflict{
			Path: pathString(lost.field), Manager: d.managerOf(lost.owner),
			Live: rawAt(live, lost.field), Wanted: rawAt(wanted, lost.field),
		}
		if conflict.Wanted == nil && d.sets(lost.field) { // The server stores no empty value.
			conflict.Wanted = rawAt(tree.NewFinder(secret.Mask(t.manifest)), lost.field)
		}
		conflicts = append(conflicts, conflict)
	}
	slices.SortStableFunc(conflicts, func(a, b plan.Conflict) int { return strings.Compare(a.Path, b.Path) })
	return conflicts
}

// refuseConflicts refuses the step unless there are none, or they are forced.
func (d *decider) refuseConflicts(conflicts []plan.Conflict) (refused bool) {
	if len(conflicts) == 0 {
		return false
	}
	var managers, paths []string
	var remedies []plan.Remedy
	for _, conflict := range conflicts {
		managers, paths = appendNew(managers, conflict.Manager.String()), appendNew(paths, conflict.Path)
		remedies = appendNew(remedies, d.remedyFor(conflict))
	}
	if d.ForceConflicts {
		d.Step.Reasons = append(d.Step.Reasons, plan.Reason{
			Rule: "force-conflicts", Message: "takes " + phrase.Count(len(paths), "field") + " from " + someOf(managers),
		})
		return false
	}
	d.refuse(&plan.Refusal{
		Reason:    plan.Conflicting,
		Message:   "conflicts with " + someOf(managers) + " on " + phrase.Count(len(paths), "field"),
		Conflicts: conflicts,
		Remedies:  remedies,
	})
	return true
}

// remedyFor picks the narrowest consent that ends a conflict for good. Forcing
// a field that a controller keeps would only start a fight.
func (d *decider) remedyFor(conflict plan.Conflict) plan.Remedy {
	manager := conflict.Manager
	byHand := manager.Kind == plan.Person || manager.Kind == plan.KubectlApply
	kept := manager.Kind == plan.Controller || manager.Subresource == "scale" ||
		strings.HasSuffix(manager.Name, "-controller") && manager.Kind == plan.UnknownManager
	switch {
	case kept && !byHand && conflict.Wanted != nil, !byHand && d.isHelmsSecretValue(conflict):
		return plan.Remedy{Flag: "ignore", Value: conflict.Path}
	case d.Share || slices.Contains(d.Trust, manager.Name) || conflict.Wanted == nil && !byHand:
	case byHand:
		return plan.Remedy{Flag: "revert", Value: "manual"}
	case manager.Kind == plan.DeployTool || manager.Name == ownership.BeforeFirstApply:
		return plan.Remedy{Flag: "take-over", Value: manager.Name}
	}
	return plan.Remedy{Flag: "force-conflicts"}
}

// shortScan bounds a search that would otherwise make long lists quadratic.
const shortScan = 256

func appendNew[T comparable](list []T, item T) []T {
	// Equal items come in runs, and a long list holds distinct paths in order.
	if slices.Contains(list[max(len(list)-shortScan, 0):], item) {
		return list
	}
	return append(list, item)
}
