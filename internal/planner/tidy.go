package planner

import (
	"slices"
	"time"
	"unicode/utf8"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const maxManagerBytes = 128

// RewriteManager returns the name under which a manager's rewrites are sent.
// The server notes a rewrite as an Update, and a name of its own tells that
// entry from those of a caller that also patches the object.
func RewriteManager(manager string) string {
	for len(manager)+len(ownership.RewriteSuffix) > maxManagerBytes {
		_, size := utf8.DecodeLastRuneInString(manager)
		manager = manager[:len(manager)-size]
	}
	return manager + ownership.RewriteSuffix
}

// tidyOwners follows a rewrite, with a write that touches only managedFields.
type tidyOwners struct {
	rewrite Write
	// stored is the object as the rewrite left it.
	stored *ownership.Object
}

func tidyAfter(rewrite Write) *FollowUp {
	return &FollowUp{
		Goal:    func(stored *ownership.Object) Goal { return tidyOwners{rewrite, stored} },
		Failure: "the change is stored, but updating its managedFields failed; run again to finish",
	}
}

func (t tidyOwners) Decide(live *ownership.Object, _ Server, _ time.Time) Decision {
	if live == nil || uidOf(live.Content) != uidOf(t.stored.Content) {
		return unchanged()
	}
	entries, needed := ownersAfterRewrite(live, t.rewrite)
	if !needed || superseded(t.stored, live, t.rewrite) {
		return unchanged()
	}
	return rewriteOwners(live, t.rewrite.Manager, entries)
}

// rewriteOwners is the decision to replace an object's entries, and change no value.
func rewriteOwners(live *ownership.Object, manager string, entries []ownership.Entry) Decision {
	return Decision{
		Step:  plan.Step{Action: plan.Rewrite},
		Write: &Write{Verb: VerbRewrite, Manager: manager, Content: live.Content, Entries: entries},
	}
}

// ownersAfterRewrite returns the entries that an object should have after a rewrite was
// stored: the rewrite's Update entry, which may also hold defaults, goes, and
// what it took from our Apply entry comes back. Fields that others have taken
// since stay theirs. It reports whether that takes another write.
func ownersAfterRewrite(stored *ownership.Object, rewrite Write) (entries []ownership.Entry, changed bool) {
	noted := fieldpath.NewSet()
	for _, entry := range stored.Entries {
		if entry.Manager == rewrite.Manager {
			noted, changed = noted.Union(entry.Fields), true
		} else {
			entries = append(entries, entry)
		}
	}
	i := slices.IndexFunc(rewrite.Entries, func(entry ownership.Entry) bool {
		return entry.Applied() && entry.Subresource == "" && RewriteManager(entry.Manager) == rewrite.Manager
	})
	if !changed || i < 0 {
		return entries, changed
	}
	ours := rewrite.Entries[i]
	ours.Fields = ours.Fields.Intersection(noted)
	return withoutEmpty(addEntry(entries, ours)), true
}

// superseded reports whether another run of the same manager has written to an
// object since a rewrite was stored. What is left to tidy is then that run's:
// going by our manifest would leave the fields of its own with no owner.
func superseded(stored, current *ownership.Object, rewrite Write) bool {
	return !tree.Same(stored.Content, current.Content, appliedPath) || slices.ContainsFunc(current.Entries, func(entry ownership.Entry) bool {
		return entry.Manager == rewrite.Manager && !entry.Fields.Difference(fieldsOf(entry, stored)).Empty()
	})
}
