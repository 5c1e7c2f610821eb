package planner

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/shell"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Release is the Helm release that an object is taken from.
type Release struct {
	// Mark is the release as the object names it.
	Mark plan.Owner
	// TakenAs is the most exact name in Policy.TakeOver that means the release. It is
	// empty if only the release's manager is named.
	TakenAs string
}

func (d *decider) helmMark() (mark plan.Owner, found bool) {
	for _, mark := range d.toolMarks() {
		if mark.Name == tools.Helm {
			return mark, true
		}
	}
	return plan.Owner{}, false
}

// helmUninstallWarning gives the command that makes Helm forget a release and keep its objects.
func helmUninstallWarning(release plan.Owner) string {
	command := []string{"kubectl", "delete", "secret", "-l", "owner=helm,name=" + release.UnitName()}
	if namespace, _, found := strings.Cut(release.Unit, "/"); found {
		command = append(command, "-n", namespace)
	}
	return `"helm uninstall" may still delete this object after it becomes yours. ` +
		"Once you have taken over the whole release, remove its record: " + shell.Join(command...)
}

// isHelms reports whether a manager is Helm, under whatever name it ran.
func (d *decider) isHelms(manager string) bool {
	mark, _ := d.helmMark()
	return tools.WritesAs(tools.Helm, manager) || slices.Contains(mark.Managers, manager)
}

func (d *decider) takesFromHelm(entry ownership.Entry) bool {
	return d.takesOver(entry, d.Claims) && d.isHelms(entry.Manager)
}

// leftRelease returns the release that the policy takes the object from, or nil.
func (d *decider) leftRelease() *Release {
	if len(d.TakeOver) == 0 {
		return nil
	}
	mark, found := d.helmMark()
	if !found {
		return nil
	}
	release := &Release{Mark: mark}
	for _, name := range d.TakeOver {
		if tool, _, _ := strings.Cut(name, "/"); tool == tools.Helm && mark.Is(name) && len(name) > len(release.TakenAs) {
			release.TakenAs = name
		}
	}
	if release.TakenAs == "" && !slices.ContainsFunc(d.live.Entries, d.takesFromHelm) {
		return nil
	}
	return release
}

// refuseNewSecretValues stops a move from Helm that would change or remove a value of a
// Secret. Charts generate passwords, and keep them only through "lookup", which finds
// nothing under "helm template". The value in the cluster is then the only copy.
func (d *decider) refuseNewSecretValues() (refused bool) {
	// Force is a decision about the value only once the move is over.
	if len(d.TakeOver) == 0 || !secret.Is(d.manifest) || d.ForceConflicts && annotatedOwner(d.live.Content) == d.Manager {
		return false
	}
	before, after := secret.MaskPair(d.live.Content, d.manifest)
	live, wanted := tree.NewFinder(before), tree.NewFinder(after)
	refusal := &plan.Refusal{Reason: plan.Conflicting}
	var quoted []string
	for _, key := range slices.Sorted(maps.Keys(tree.Field[tree.Map](d.live.Content, "data"))) {
		field := tree.Path("data", key)
		owners := d.live.OwnersOf(field)
		if len(d.live.Entries) == 0 {
			owners = []ownership.Entry{{Manager: ownership.BeforeFirstApply}}
		}
		i := slices.IndexFunc(owners, d.takesFromHelm)
		if i < 0 || tree.Same(d.live.Content, d.manifest, field) || d.spares(field) || kinds.AnyCovers(d.Absent, field, d.live.Content) {
			continue
		}
		path := pathString(field)
		quoted = append(quoted, strconv.Quote(path))
		refusal.Remedies = append(refusal.Remedies, plan.Remedy{Flag: "ignore", Value: path})
		refusal.Conflicts = append(refusal.Conflicts, plan.Conflict{
			Path: path, Manager: d.managerOf(owners[i]), Live: rawAt(live, field), Wanted: rawAt(wanted, field),
		})
	}
	if quoted == nil {
		return false
	}
	refusal.Message = fmt.Sprintf("would lose %s that Helm stored; a chart may generate a new one each time it is rendered\n"+
		"to keep the stored values, add this policy rule: {match: {kind: Secret, name: %q}, ignore: [%s]}\n"+
		"to replace a value, first take over with that rule, then remove the rule and apply with --force-conflicts",
		phrase.Count(len(quoted), "value"), d.Step.Object.Name, strings.Join(quoted, ", "))
	d.refuse(refusal)
	return true
}

// isHelmsSecretValue reports whether a conflict is over a value that a chart may have generated.
func (d *decider) isHelmsSecretValue(conflict plan.Conflict) bool {
	return secret.Is(d.manifest) && strings.HasPrefix(conflict.Path, ".data") && d.isHelms(conflict.Manager.Name)
}
