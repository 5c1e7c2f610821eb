package planner

import (
	"slices"
	"sync"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// refitEntries fixes records that were made under another schema: of a value
// that was atomic then and has parts now, and of list items under other keys.
// The server leaves both as they are, so the parts have no owner and never go.
func (d *decider) refitEntries(f *draft) string {
	if d.schemaErr != nil {
		return ""
	}
	owned, content := allFields(f.base.Entries), tree.NewFinder(f.base.Content)
	refitted, wroteParts := fieldpath.NewSet(), sync.OnceValue(d.mayHaveWrittenOwnerlessParts)
	for i, entry := range f.base.Entries {
		if entry.Subresource != "" {
			continue
		}
		stale, fresh := fieldpath.NewSet(), fieldpath.NewSet()
		entry.Fields.Iterate(func(field fieldpath.Path) {
			if current, list := d.rekeyed(field, content); list != nil {
				stale.Insert(field)
				fresh.Insert(current)
				refitted.Insert(list)
			} else if parts := d.unrecordedParts(entry, field, content, owned, wroteParts); parts != nil {
				stale.Insert(field)
				fresh = fresh.Union(parts)
				refitted.Insert(field)
			}
		})
		if !stale.Empty() {
			f.base.Entries[i].Fields = entry.Fields.Difference(stale).Union(fresh)
		}
	}
	if refitted.Empty() {
		return ""
	}
	return "updates the managedFields of " + someOf(ownership.PathStrings(roots(refitted))) + " to match the current schema"
}

// rekeyed returns a field with its items named by today's keys, and the list in
// which that made a difference, if any.
func (d *decider) rekeyed(field fieldpath.Path, content *tree.Finder) (current, list fieldpath.Path) {
	current = field
	for i, element := range field {
		if element.Key == nil {
			continue
		}
		items := tree.Below(d.liveFields, current[:i]...)
		if items == nil || items.Members.Has(element) {
			continue
		}
		item, ok := content.Get(field[:i+1])
		if key := keyOf([]any{item}, 0, items); ok && key.Index == nil && !sameKeyNames(key, element) {
			current, list = current.Copy(), current[:i]
			current[i] = key
		}
	}
	return current, list
}

func sameKeyNames(a, b fieldpath.PathElement) bool {
	if a.Key == nil || len(*a.Key) != len(*b.Key) {
		return a.Key == nil
	}
	for i, key := range *a.Key {
		if key.Name != (*b.Key)[i].Name {
			return false
		}
	}
	return true
}

// unrecordedParts returns the parts that nobody owns of a value that an entry
// records as a whole, or nil if that record does not stem from an atomic past.
func (d *decider) unrecordedParts(
	entry ownership.Entry, field fieldpath.Path, content *tree.Finder, owned *fieldpath.Set, wroteParts func() bool,
) *fieldpath.Set {
	parts := tree.Below(d.liveFields, field...)
	if parts == nil || tree.Below(entry.Fields, field...) != nil || tree.Within(field, tree.Path("metadata")) {
		return nil
	}
	// An Update entry also holds a container that it made and whose parts
	// others have taken since.
	if !entry.Applied() && tree.Below(owned, field...) != nil {
		return nil
	}
	// We hold on to what lies around an ignored field by applying it empty.
	if entry.Manager == d.Manager && len(d.Ignore) > 0 && slices.ContainsFunc(tree.Paths(under(field, parts)), d.ignores) {
		return nil
	}
	// A record of a whole object may as well mean that it was applied empty. That
	// is the only meaning in a built-in kind, and the safe one for another manager.
	// A list is recorded so only if it was applied as null.
	wanted, set := d.inManifest.Get(field)
	if _, isList := content.Value(field).([]any); isList {
		if entry.Manager == d.Manager && set && wanted == nil {
			return nil
		}
	} else if !d.model.Custom() || entry.Manager != d.Manager || !entry.Applied() || set && tree.Empty(wanted) || !wroteParts() {
		return nil
	}
	unrecorded := tree.Filter(under(field, parts).Difference(owned), func(part fieldpath.Path) bool {
		// What became ours would go, such as a count that was set through /scale.
		return entry.Manager != d.Manager || !d.kind.Keeps(part, d.live.Content) || d.sets(part)
	})
	if unrecorded.Empty() {
		return nil
	}
	return unrecorded
}

// mayHaveWrittenOwnerlessParts tells a map that we applied while it was atomic from
// one that we applied empty, and that somebody else filled. Both have the same record,
// but only the first still matches the fingerprint of our last write. An object that
// another tool applied under our name has no fingerprint, so its parts stay.
func (d *decider) mayHaveWrittenOwnerlessParts() bool {
	return !d.Share && d.stateIntact()
}

// under returns a set with prefix before each of its members.
func under(prefix fieldpath.Path, set *fieldpath.Set) *fieldpath.Set {
	prefixed := fieldpath.NewSet()
	set.Iterate(func(path fieldpath.Path) { prefixed.Insert(tree.Join(prefix, path...)) })
	return prefixed
}

// collapseDuplicates fixes a live list that holds one key twice, where the
// manifest names that key. The server records such a pair as one opaque value,
// which conflicts with every manifest. The last of the pair stays, as it is the
// one in effect, and whoever owned the pair owns that.
func (d *decider) collapseDuplicates(f *draft) string {
	if d.schemaErr != nil {
		return ""
	}
	var pairs []fieldpath.Path
	live := tree.NewFinder(d.live.Content)
	d.liveFields.Iterate(func(field fieldpath.Path) {
		last := field[len(field)-1]
		if last.FieldName != nil || tree.Below(d.liveFields, field...) != nil {
			return
		}
		items, _ := live.Value(field[:len(field)-1]).([]any)
		distinct := tree.Below(d.liveFields, field[:len(field)-1]...).Members.Size()
		if distinct == len(items) || d.ignores(field) || !d.sets(field) {
			return
		}
		v, _ := tree.Get(f.base.Content, field[:len(field)-1])
		list, _ := v.([]any)
		var kept []any
		for i, item := range list {
			if !tree.Matches(last, item, i) || i == tree.Index(list, last) {
				kept = append(kept, item)
			}
		}
		if len(kept) < len(list) {
			tree.Set(f.base.Content, field[:len(field)-1], kept)
			pairs = append(pairs, field.Copy())
		}
	})
	if pairs == nil {
		return ""
	}
	fields := d.fields(f.base.Content)
	for i, entry := range f.base.Entries {
		for _, pair := range slices.DeleteFunc(slices.Clone(pairs), func(pair fieldpath.Path) bool { return !entry.Fields.Has(pair) }) {
			if parts := tree.Below(fields, pair...); parts != nil {
				f.base.Entries[i].Fields = f.base.Entries[i].Fields.Union(under(pair, parts))
			}
		}
	}
	return "keeps one of the items that share the key " + someOf(ownership.PathStrings(pairs))
}
