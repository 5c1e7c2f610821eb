package planner

import (
	"slices"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// editedBack returns the manifest's fields that a person changed and changed back. They are
// still that person's, so the next change of the manifest would conflict.
func (v *reverter) editedBack(deployed *fieldpath.Set) *fieldpath.Set {
	found := fieldpath.NewSet()
	for _, entry := range v.finder.entries {
		if entry.role != rolePerson || v.Rules.Wanted == nil {
			continue
		}
		wanted := tree.NewFinder(v.Rules.Wanted.Content)
		found = found.Union(tree.Filter(entry.Fields.Intersection(deployed), func(field fieldpath.Path) bool {
			same := tree.Below(deployed, field...) != nil || tree.Equal(wanted.Value(field), v.finder.live.Value(field))
			return same && v.selects(field) && !v.finder.deployerSet(field)
		}))
	}
	if found.Empty() || v.finder.deployer == "" {
		return fieldpath.NewSet()
	}
	v.explain("revert", "gives the ownership of %s back to %q", phrase.Count(found.Leaves().Size(), "field"), v.finder.deployer)
	return found
}

// leftByEarlierRevert returns the fields of a revert that was stopped between its two writes.
func (v *reverter) leftByEarlierRevert(deployed *fieldpath.Set) *fieldpath.Set {
	left := allFields(slices.DeleteFunc(slices.Clone(v.entries), func(entry ownership.Entry) bool { return !isRevertEntry(entry) }))
	if left.Empty() {
		return left
	}
	v.explain("revert", "finishes a revert that was interrupted")
	if v.Rules.Wanted != nil {
		return left.Intersection(deployed)
	}
	return left
}

func isRevertEntry(entry ownership.Entry) bool { return entry.Manager == ownership.RevertManager }

// editOwners takes the reverted fields from their owners. It returns the entry that is to
// get the returned ones, with only those as its fields. That has no name if there is no deployer.
func (v *reverter) editOwners(reverted, returned *fieldpath.Set) (heir ownership.Entry) {
	v.entries = slices.DeleteFunc(v.entries, isRevertEntry)
	heir, position := Transfer{To: v.finder.deployer}.receiver(v.ownerEdit)
	var parent ownership.Entry
	for i, entry := range v.entries {
		if entry.Manager == v.finder.deployer && entry.Subresource == "" && (i == position || !entry.Applied() == !heir.Applied()) {
			continue
		}
		rest := entry.Fields.RecursiveDifference(reverted)
		if role := v.finder.roleOf(v.finder.subject.Holder(entry)); role == rolePerson {
			rest = rest.Difference(returned)
		}
		if !rest.Equals(entry.Fields) {
			v.entries[i].Fields = withoutBareParents(rest, reverted.Union(returned))
			parent = entry
		}
	}
	if heir.Manager != "" && !returned.Difference(heir.Fields).Empty() {
		v.entries = addEntry(v.entries, withFields(heir, returned))
	}
	v.entries = withoutEmpty(v.entries)
	if heir.Manager == "" && !returned.Empty() {
		v.warn("its deployer is unknown, so the restored fields have no owner until the next deploy; name it with --deployer")
		// The server stops tracking an object that has no entries, and its next apply would
		// then conflict with before-first-apply. The person keeps a mere parent to prevent that.
		if first := tree.Paths(returned)[0]; len(v.entries) == 0 && parent.Manager != "" && len(first) > 1 {
			v.entries = []ownership.Entry{withFields(parent, fieldpath.NewSet(first[:len(first)-1]))}
		}
	}
	return withFields(heir, returned)
}

func withFields(entry ownership.Entry, fields *fieldpath.Set) ownership.Entry {
	entry.Fields = fields
	return entry
}

// withoutBareParents drops from an entry the objects and lists that it held only around fields that are gone.
func withoutBareParents(fields, gone *fieldpath.Set) *fieldpath.Set {
	for {
		bare := tree.Filter(fields.Leaves(), func(field fieldpath.Path) bool {
			return field[len(field)-1].FieldName != nil && tree.Below(gone, field...) != nil
		})
		if bare.Empty() {
			return fields
		}
		fields = fields.Difference(bare)
	}
}

// revertedOwners follows a revert. The server has recorded the values that were put back as
// the revert's own, and this gives them to the deployer. What others have taken since stays theirs.
type revertedOwners struct {
	heir ownership.Entry
	uid  string
}

func (r revertedOwners) Decide(live *ownership.Object, _ Server, _ time.Time) Decision {
	if live == nil || uidOf(live.Content) != r.uid || !slices.ContainsFunc(live.Entries, isRevertEntry) {
		return unchanged()
	}
	return rewriteOwners(live, ownership.RevertManager, r.entries(live))
}

func (r revertedOwners) entries(live *ownership.Object) (entries []ownership.Entry) {
	noted := fieldpath.NewSet()
	for _, entry := range live.Entries {
		if isRevertEntry(entry) {
			noted = noted.Union(entry.Fields)
		} else {
			entries = append(entries, entry)
		}
	}
	// An Update entry also holds the server's defaults. An Apply entry does not.
	if r.heir.Applied() {
		noted = noted.Intersection(r.heir.Fields)
	}
	if i := slices.IndexFunc(entries, r.heir.SameOwner); i >= 0 {
		noted = noted.Difference(entries[i].Fields)
	}
	if r.heir.Manager == "" || noted.Empty() {
		return entries
	}
	return addEntry(entries, withFields(r.heir, noted))
}
