package planner

import (
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/plan"
)

// takesOver reports whether an entry's fields are to become ours.
func (d *decider) takesOver(entry ownership.Entry, consent Claims) bool {
	return d.claimable(entry) && (entry.IsOneOf(consent.TakeOver) ||
		slices.ContainsFunc(consent.TakeOver, func(name string) bool { return d.writesFor(entry, name) }))
}

// writesFor reports whether an entry is that of the tool which a name such as "flux" or
// "helm/web" stands for. A tool that runs inside another program writes under that
// program's name, so the manager that wrote the tool's mark counts too.
func (d *decider) writesFor(entry ownership.Entry, name string) bool {
	tool, unit, _ := strings.Cut(name, "/")
	if !tools.Exists(tool) {
		return false
	}
	marks := d.toolMarks()
	if !slices.ContainsFunc(marks, func(mark plan.Owner) bool { return mark.Name == tool }) {
		return tools.WritesAs(tool, entry.Manager) && (unit == "" || d.isNeverMarked())
	}
	return slices.ContainsFunc(marks, func(mark plan.Owner) bool {
		// People add marks by hand to move an object into a release. Their other edits are not the tool's.
		wroteMark := slices.Contains(mark.Managers, entry.Manager) && entry.KindWith(d.Person) != plan.Person
		return mark.Name == tool && mark.Is(name) && (wroteMark || tools.WritesAs(tool, entry.Manager))
	})
}

func (d *decider) toolMarks() []plan.Owner {
	if d.marks == nil {
		d.marks = new(slices.DeleteFunc(d.live.Marks(), func(mark plan.Owner) bool { return mark.Type != plan.ToolOwner }))
	}
	return *d.marks
}

// isNeverMarked reports whether an object with no mark may still be part of the unit
// that is taken over. Helm marks no hook, no CRD of a chart's crds folder and no namespace
// that it creates, and a take-over removes the mark.
func (d *decider) isNeverMarked() bool {
	return d.kind.Stage == kinds.Definitions || tools.HelmHookEvents(d.live.Content) != nil || annotatedOwner(d.live.Content) == d.Manager
}

// takesOverOwner reports whether the manager that owns an object is taken over under its tool's name.
func (d *decider) takesOverOwner(owner plan.Owner) bool {
	return owner.Type == plan.ManagerOwner && slices.ContainsFunc(d.live.Entries, func(entry ownership.Entry) bool {
		return entry.Manager == owner.Name && d.takesOver(entry, d.Claims)
	})
}
