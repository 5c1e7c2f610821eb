package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Revert is the goal that an object be as its deployer left it. What it puts back belongs to
// the deployer, and it keeps no entry or annotation of its own.
type Revert struct {
	Hints deployer.Hints
	Rules DriftRules
	// Paths, if any, limit it to what lies below them. Without Rules.Wanted, it removes a
	// field only if one of them names that very field.
	Paths []ownership.Path
	// Seen, if set, limits it to this drift, so that it never undoes a write that came later.
	Seen *Drift
}

type reverter struct {
	Revert
	*ownerEdit
	finder *driftFinder
	// unsure are the fields that stay because nothing says what was there before.
	unsure []DriftField
}

// Decide is part of [Goal].
func (r Revert) Decide(live *ownership.Object, server Server, now time.Time) Decision {
	if live == nil {
		return Failed(errGone)
	}
	if refusal := terminatingRefusal(live); refusal != nil {
		return refused(refusal)
	}
	v := &reverter{Revert: r, ownerEdit: newOwnerEdit(live), finder: newDriftFinder(deployer.Find(live, r.Hints), r.Rules)}
	drift := v.finder.find(now)
	if drift.HoldErr != nil {
		return Failed(drift.HoldErr, live.Content)
	}
	chosen := v.choose(drift)
	if len(v.unsure) > 0 && r.Rules.Wanted == nil {
		return v.refuse()
	}
	for _, field := range v.unsure {
		v.warn("%s stays: it is not in the manifest, but the deploy tool may have set it", pathString(field.Path))
	}
	decision, err := v.write(chosen, server)
	if err != nil {
		var wanted tree.Map
		if r.Rules.Wanted != nil {
			wanted = r.Rules.Wanted.Content
		}
		return Failed(err, live.Content, wanted)
	}
	return decision
}

// choose returns the fields to revert, and says why the others stay.
func (v *reverter) choose(drift Drift) (chosen []DriftField) {
	var seen map[string]any
	if v.Seen != nil {
		seen = map[string]any{}
		for _, field := range v.Seen.Fields {
			seen[pathString(field.Path)] = field.Live
		}
	}
	for _, field := range drift.Fields {
		if !v.selects(field.Path) {
			continue
		}
		path, named := pathString(field.Path), len(v.Paths) > 0
		before, wasSeen := seen[path]
		switch known := field.Change == plan.FieldAdded || field.Wanted != nil; {
		case field.Hold != nil:
			v.warn("left alone: %s, %s", path, describeHold(*field.Hold))
		case seen != nil && (!wasSeen || !tree.Equal(before, field.Live)):
			v.warn("%s stays, because it changed while the revert was running", path)
		case field.Cause == plan.ByDeployer && !v.namesExactly(field):
			v.warn("%s stays: it differs from the manifest, but its deployer %q set it", path, field.Owner.Manager)
		case field.Wanted == nil && (field.Cause == plan.ByScale || v.finder.kind.Keeps(field.Path, v.live.Content)):
			v.warn("%s stays, because no manifest gives a value to put back", path)
		case field.Cause == plan.ByScale && !field.Counts && !v.namesExactly(field):
			v.warn("%s stays, because scaling is often on purpose. The next deploy may conflict with it; --strict or --path reverts it", path)
		case !field.Counts && !v.namesExactly(field):
			v.warn("%s stays, because it might not be a hand edit; --strict or --path reverts it", path)
		case known, named && field.Change == plan.FieldEdited && v.namesExactly(field):
			chosen = append(chosen, field)
		default:
			v.unsure = append(v.unsure, field)
		}
	}
	for _, path := range v.Paths {
		if !slices.ContainsFunc(drift.Fields, func(field DriftField) bool { return v.covers(path, field.Path) }) {
			v.warn("there is no drift at %s; \"drift\" lists the paths", path)
		}
	}
	return chosen
}

func (v *reverter) covers(path ownership.Path, field fieldpath.Path) bool {
	return path.Covers(field, v.live.Content) || v.Rules.Wanted != nil && path.Covers(field, v.Rules.Wanted.Content)
}

func (v *reverter) selects(field fieldpath.Path) bool {
	return len(v.Paths) == 0 || slices.ContainsFunc(v.Paths, func(path ownership.Path) bool { return v.covers(path, field) })
}

// namesExactly reports whether a path names the field itself, or an object around it that the
// same edit created. A path such as .data also takes in keys that the deployer set.
func (v *reverter) namesExactly(field DriftField) bool {
	return slices.ContainsFunc(v.Paths, func(path ownership.Path) bool {
		for n := 1; n <= len(field.Path); n++ {
			switch at := field.Path[:n]; {
			case !v.covers(path, at):
			case n == len(field.Path):
				return !strings.Contains(path.String(), "[*]")
			default:
				return field.Owner != nil && field.Owner.Fields.Has(at) && !v.finder.deployerSet(at)
			}
		}
		return false
	})
}

func (v *reverter) refuse() Decision {
	lines := []string{fmt.Sprintf("the cluster has no copy of what %q deployed, so these fields may have been added or changed:",
		v.finder.deployer)}
	for _, field := range v.unsure {
		lines = append(lines, fmt.Sprintf("  %s, set by %q", pathString(field.Path), field.Owner.Manager))
	}
	lines = append(lines,
		"to put back what was deployed, give the manifests, as in: flux build ... | fieldwarden revert -f -",
		"to remove a field that you know was added, name it, as in: "+plan.Remedy{Flag: "path", Value: pathString(v.unsure[0].Path)}.String())
	decision := refused(&plan.Refusal{Reason: plan.NoSource, Message: strings.Join(lines, "\n")})
	decision.Step.Warnings = v.step.Warnings
	return decision
}

// write edits the object in memory, and has the server check the result.
func (v *reverter) write(chosen []DriftField, server Server) (Decision, error) {
	deployed, err := v.deployedFields(server)
	if err != nil {
		return Decision{}, err
	}
	v.content = tree.Copy(v.live.Content)
	reverted := v.editContent(chosen)
	returned := tree.Filter(deployed, func(field fieldpath.Path) bool { return withinAny(reverted, field) })
	for _, field := range chosen {
		if field.Wanted != nil && !tree.Touches(deployed, field.Path) {
			returned.Insert(field.Path) // Only the deployer's record has it.
		}
	}
	returned = returned.Union(v.editedBack(deployed)).Union(v.leftByEarlierRevert(deployed))
	if len(v.step.Reasons) == 0 {
		return Decision{Step: plan.Step{Action: plan.Unchanged, Warnings: v.step.Warnings}}, nil
	}
	if err := v.relabel(server); err != nil {
		return Decision{}, err
	}
	heir := v.editOwners(reverted, returned)
	write := Write{Verb: VerbRewrite, Manager: ownership.RevertManager, Content: v.content, Entries: v.entries}
	answer, err := server.DryRun(write)
	if err == nil {
		err = v.checkAnswer(answer, reverted)
	}
	if err != nil {
		return Decision{}, err
	}
	decision := v.describe(chosen, answer)
	if len(decision.Step.Changes) == 0 && sameOwners(v.live.Entries, revertedOwners{heir: heir}.entries(answer)) {
		v.warn("the server would not store the manifest's value of %s", someOf(ownership.PathStrings(roots(reverted))))
		return Decision{Step: plan.Step{Action: plan.Unchanged, Warnings: v.step.Warnings}}, nil
	}
	decision.Write = &write
	decision.Then = &FollowUp{
		Goal:    func(stored *ownership.Object) Goal { return revertedOwners{heir, uidOf(stored.Content)} },
		Failure: "the values are reverted, but the deployer does not own them yet; run again to finish",
	}
	return decision, nil
}

// deployedFields returns what an apply of the manifest would own.
func (v *reverter) deployedFields(server Server) (*fieldpath.Set, error) {
	if v.Rules.Wanted == nil {
		return fieldpath.NewSet(), nil
	}
	schema, err := server.Model()
	if err != nil {
		return nil, fmt.Errorf("cannot revert fields: %w", err)
	}
	manifest := tree.Copy(v.Rules.Wanted.Content)
	schema.DropNulls(manifest)
	schema.Shape().DropUnknown(manifest)
	fields, err := schema.Fields(manifest)
	if err != nil {
		return nil, Invalid("the manifest does not fit the kind's schema: " + err.Error())
	}
	return fields, nil
}

// editContent removes and puts back the chosen fields, and returns their paths.
func (v *reverter) editContent(chosen []DriftField) *fieldpath.Set {
	reverted := fieldpath.NewSet()
	var extra []fieldpath.Path
	for _, field := range chosen {
		reverted.Insert(field.Path)
		by := ""
		if field.Owner != nil {
			by = fmt.Sprintf(", which %q set", field.Owner.Manager)
		}
		if field.Wanted == nil {
			extra = append(extra, field.Path)
			v.explain("revert", "removes %s%s", pathString(field.Path), by)
		} else {
			v.putBack(field)
			v.explain("revert", "puts back %s%s", pathString(field.Path), by)
		}
	}
	tree.DeleteAll(v.content, extra)
	for _, path := range extra {
		for n := len(path) - 1; n > 0 && path[n-1].FieldName != nil && v.isLeftEmpty(path[:n]); n-- {
			tree.Delete(v.content, path[:n])
		}
	}
	return reverted
}

// isLeftEmpty reports whether an object or list has lost its last part, and only people have a use for it.
func (v *reverter) isLeftEmpty(path fieldpath.Path) bool {
	return tree.Empty(valueAt(v.content, path)) && (v.Rules.Wanted == nil || !tree.Has(v.Rules.Wanted.Content, path)) &&
		!slices.ContainsFunc(v.finder.entries, func(e roledEntry) bool { return e.role < rolePerson && tree.Touches(e.Fields, path) })
}

// putBack sets a field to its deployed value. A list item goes behind the one that it follows
// in the manifest, since the order of variables and init containers matters.
func (v *reverter) putBack(field DriftField) {
	value, last := tree.Copy(field.Wanted), len(field.Path)-1
	if field.Path[last].FieldName != nil || tree.Has(v.content, field.Path) {
		tree.Set(v.content, field.Path, value)
		return
	}
	parent := field.Path[:last]
	list, _ := valueAt(v.content, parent).([]any)
	wanted, _ := valueAt(v.Rules.Wanted.Content, parent).([]any)
	shape, at := v.Rules.Wanted.Shape.At(parent), 0
	for i := tree.Index(wanted, field.Path[last]) - 1; i >= 0 && at == 0; i-- {
		at = tree.Index(list, shape.Element(wanted[i])) + 1
	}
	tree.Set(v.content, parent, slices.Insert(list, at, value))
}

// checkAnswer keeps the server from dropping one of the deployer's values along with an edit.
func (v *reverter) checkAnswer(answer *ownership.Object, reverted *fieldpath.Set) error {
	result := tree.NewFinder(answer.Content)
	for _, entry := range v.finder.entries {
		lost := tree.Filter(kinds.DeployedFields(entry.Entry, v.live), func(field fieldpath.Path) bool {
			return entry.role == roleDeployer && !tree.Empty(v.finder.live.Value(field)) && !result.Has(field) && !withinAny(reverted, field)
		})
		if !lost.Empty() {
			return fmt.Errorf("nothing was written, because the server would also remove %s, which %q set",
				someOf(ownership.PathStrings(tree.Paths(lost))), entry.Manager)
		}
	}
	return nil
}

func (v *reverter) describe(chosen []DriftField, answer *ownership.Object) Decision {
	decision := Decision{Step: v.step, Expected: ownership.Visible(answer.Content)}
	before, after := secret.MaskPair(ownership.Visible(v.live.Content), decision.Expected)
	var changes []change
	for _, field := range chosen {
		if !tree.Same(v.live.Content, answer.Content, field.Path) {
			changes = append(changes, change{path: field.Path})
		}
	}
	step := &decision.Step
	step.Action, step.Changes = plan.Rewrite, describeChanges(changes, before, after)
	step.Before, step.After = &unstructured.Unstructured{Object: before}, &unstructured.Unstructured{Object: after}
	return decision
}
