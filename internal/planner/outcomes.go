package planner

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// An outcomeRepair fixes something that nobody chose, and that only a trial
// shows to be in the way. It edits a copy of the trial's draft and returns what
// it did, or nothing. The edit is kept if a new trial goes better.
type outcomeRepair struct {
	name string
	fix  func(*decider, trial, *draft) string
}

// Those that make a trial valid come first: the others look at its result.
var outcomeRepairs = []outcomeRepair{
	{"conversion-webhook", (*decider).mergeHere},
	{"older-version", (*decider).relabelOlder},
	{"emptied-object", (*decider).keepEmptied},
	{"blocking-default", (*decider).dropBlockingDefaults},
	{"deprecated-alias", (*decider).dropAliases},
	{"outlived-default", (*decider).dropOutlivedDefaults},
	{"derived-default", (*decider).dropDerivedDefaults},
	{"ownerless-sibling", (*decider).keepSiblings},
}

func (d *decider) repairOutcome(t trial) trial {
	for _, repair := range outcomeRepairs {
		if t.merged == nil || d.broken != nil {
			break
		}
		f := t.clone()
		did := repair.fix(d, t, &f)
		if did == "" {
			continue
		}
		f.rewrite = true
		f.because("repair/"+repair.name, "%s", did)
		if next := d.try(f); d.better(next, t) {
			t = next
		}
	}
	return t
}

// better reports whether a repaired trial got further than the one before.
func (d *decider) better(next, old trial) bool {
	switch {
	case old.err == nil:
		return next.err == nil && !tree.Equal(d.visible(old.result.Content), d.visible(next.result.Content))
	case next.err == nil:
		return true
	case unreadableOwners(old.err):
		return !unreadableOwners(next.err)
	}
	return apierrors.IsInvalid(next.err) && len(causesOf(next.err)) < len(causesOf(old.err))
}

func unreadableOwners(err error) bool {
	return apierr.IsMergeError(err) || errors.Is(err, errOwnersLost)
}

// relabelOlder fixes entries of a version that is still served, but to whose
// schema the object no longer converts, as when a newer one defaults a field.
func (d *decider) relabelOlder(t trial, f *draft) string {
	if !unreadableOwners(t.err) || d.conversionFails(t) {
		return ""
	}
	var old []string
	f.base.Entries, old = relabelEntries(f.base.Entries, d.Step.Object.APIVersion, func(string) bool { return false })
	if old == nil {
		return ""
	}
	f.mustWrite = true
	return "updates the managedFields entries that name " + someOf(old) + ", to which the object no longer converts"
}

// ownerlessSiblings calls visit once for each field that nobody owns beside a string that
// the merge adds, changes or drops. It passes the strings that change there.
func (d *decider) ownerlessSiblings(t trial, visit func(changed *changedStrings, sibling fieldpath.Path, v any)) {
	owned := allFields(t.base.Entries).Union(d.ours(t.merged))
	base, merged, result := tree.NewFinder(t.base.Content), tree.NewFinder(t.merged.Content), tree.NewFinder(t.result.Content)
	var parents []*changedStrings
	byPath := map[string]*changedStrings{}
	for _, change := range d.compare(t.base.Content, t.merged.Content) {
		old, wasString := base.Value(change.path).(string)
		_, isString := merged.Value(change.path).(string)
		parent := change.path[:len(change.path)-1]
		if !wasString && !isString || tree.Within(parent, tree.Path("metadata")) {
			continue
		}
		changed := byPath[parent.String()]
		if changed == nil {
			changed = &changedStrings{parent: parent, cameBack: map[string]bool{}}
			byPath[parent.String()], parents = changed, append(parents, changed)
		}
		if stored, ok := result.Value(change.path).(string); ok && wasString && stored == old {
			changed.cameBack[old] = true
		}
	}
	for _, changed := range parents {
		siblings, _ := base.Value(changed.parent).(tree.Map)
		for name, v := range siblings {
			if sibling := tree.Join(changed.parent, fieldpath.FieldNameElement(name)); !tree.Touches(owned, sibling) && !d.spares(sibling) {
				visit(changed, sibling, v)
			}
		}
	}
}

// changedStrings are those of one object or map that a merge changes.
type changedStrings struct {
	parent fieldpath.Path
	// cameBack holds the old values that the server has put back.
	cameBack map[string]bool
}

// dropAliases fixes a field that the server mirrors into another and copies
// back from there, as it does serviceAccountName: our change has no effect, and
// a sibling that nobody owns holds the old value.
func (d *decider) dropAliases(t trial, f *draft) string {
	if t.err != nil {
		return ""
	}
	aliases := fieldpath.NewSet()
	d.ownerlessSiblings(t, func(changed *changedStrings, sibling fieldpath.Path, v any) {
		if text, ok := v.(string); ok && changed.cameBack[text] {
			aliases.Insert(sibling)
		}
	})
	if aliases.Empty() {
		return ""
	}
	d.remove(f, tree.Paths(aliases)...)
	return "removes " + someOf(ownership.PathStrings(tree.Paths(aliases))) + ", from which the server would copy the old value back"
}

// dropBlockingDefaults fixes defaults that make the manifest invalid, as those
// of a union's other arm do. It removes the server's own values near each
// field that is objected to. Those that still apply, the server puts back.
func (d *decider) dropBlockingDefaults(t trial, f *draft) string {
	if !apierrors.IsInvalid(t.err) {
		return ""
	}
	blocking, wanted := fieldpath.NewSet(), d.ours(t.merged)
	defaults := tree.Filter(tree.Present(d.sortOwnerless().defaults, t.merged.Content), func(field fieldpath.Path) bool {
		return !tree.Touches(wanted, field)
	})
	for _, cause := range d.locateCauses(t) {
		near := cause.path[:max(len(cause.path)-1, 0)]
		blocking = blocking.Union(tree.Filter(defaults, func(field fieldpath.Path) bool { return tree.Within(field, near) }))
	}
	if blocking.Empty() {
		return ""
	}
	d.remove(f, roots(blocking)...)
	return "removes outdated defaults that would make the object invalid: " + someOf(ownership.PathStrings(roots(blocking)))
}

// dropOutlivedDefaults fixes the defaults of a union's other arm where the
// server tolerates them: a string such as a type changes, and beside it stands
// an object that only the server filled in.
func (d *decider) dropOutlivedDefaults(t trial, f *draft) string {
	if t.err != nil {
		return ""
	}
	arms := fieldpath.NewSet()
	d.ownerlessSiblings(t, func(_ *changedStrings, sibling fieldpath.Path, v any) {
		if arm, _ := v.(tree.Map); len(arm) > 0 && tree.Has(t.result.Content, sibling) {
			parts := tree.Below(d.liveFields, sibling...)
			if parts != nil && under(sibling, parts).Difference(d.sortOwnerless().defaults).Empty() {
				arms.Insert(sibling)
			}
		}
	})
	if arms.Empty() {
		return ""
	}
	d.remove(f, tree.Paths(arms)...)
	return "removes " + someOf(ownership.PathStrings(tree.Paths(arms))) + ", a default that no longer applies"
}

// dropDerivedDefaults fixes a default that the server worked out from fields
// which the manifest now changes. A NetworkPolicy's first egress rule would
// otherwise have no effect.
func (d *decider) dropDerivedDefaults(t trial, f *draft) string {
	if t.err != nil {
		return ""
	}
	owned := allFields(t.merged.Entries)
	derived := tree.Filter(d.liveFields, func(field fieldpath.Path) bool {
		parent := field[:len(field)-1]
		return d.kind.Derives(field, d.live.Content) && !tree.Touches(owned, field) &&
			!tree.Same(t.base.Content, t.merged.Content, parent) && d.sortOwnerless().defaults.Has(field)
	})
	if derived.Empty() {
		return ""
	}
	d.remove(f, roots(derived)...)
	return "has the server recompute its default for " + someOf(ownership.PathStrings(roots(derived)))
}
