package planner

import (
	"slices"
	"unicode/utf8"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

const (
	rewriteSuffix   = "/rewrite"
	maxManagerBytes = 128
)

// RewriteManager returns the name under which a manager's rewrites are sent.
// The server notes a rewrite as an Update, and a name of its own tells that
// entry from those of a caller that also patches the object.
func RewriteManager(manager string) string {
	for len(manager)+len(rewriteSuffix) > maxManagerBytes {
		_, size := utf8.DecodeLastRuneInString(manager)
		manager = manager[:len(manager)-size]
	}
	return manager + rewriteSuffix
}

// Settle returns the entries that an object should have after a rewrite was
// stored: the rewrite's Update entry, which may also hold defaults, goes, and
// what it took from our Apply entry comes back. Fields that others have taken
// since stay theirs. It reports whether that takes another write.
func Settle(stored *ownership.Object, rewrite Write) (entries []ownership.Entry, changed bool) {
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

// Superseded reports whether another run of the same manager has written to an
// object since a rewrite was stored. What is left to settle is then that run's:
// going by our manifest would leave the fields of its own with no owner.
func Superseded(stored, current *ownership.Object, rewrite Write) bool {
	return !tree.Same(stored.Content, current.Content, appliedPath) || slices.ContainsFunc(current.Entries, func(entry ownership.Entry) bool {
		return entry.Manager == rewrite.Manager && !entry.Fields.Difference(fieldsOf(entry, stored)).Empty()
	})
}
