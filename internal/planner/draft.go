package planner

import (
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A draft is a write in the making: a manifest, and the object to apply it to.
type draft struct {
	manifest tree.Map
	// base is the live object, with the edits made so far.
	base *ownership.Object
	// putBack are fields of base that stay although the merge removes them.
	putBack []fieldpath.Path
	// rewrite says that the edits matter, so that a plain apply will not do.
	rewrite bool
	// mustWrite says that the write is needed even if it changes no field.
	mustWrite bool
	reasons   []plan.Reason
	// latent are repairs made to base that count only if they change the result.
	latent []plan.Reason
}

// clone returns a draft that can be edited without touching this one.
func (f draft) clone() draft {
	f.manifest = tree.Copy(f.manifest)
	f.base = &ownership.Object{Content: tree.Copy(f.base.Content), Entries: slices.Clone(f.base.Entries)}
	f.reasons, f.latent = slices.Clone(f.reasons), slices.Clone(f.latent)
	return f
}

func (f *draft) because(rule, format string, args ...any) {
	f.reasons = append(f.reasons, plan.Reason{Rule: rule, Message: fmt.Sprintf(format, args...)})
}

// remove takes fields out of the base and out of its entries. Objects that this
// empties go too, unless somebody owns them or what stays requires them.
func (d *decider) remove(f *draft, paths ...fieldpath.Path) {
	f.rewrite = true
	gone := fieldpath.NewSet(paths...)
	for i, entry := range f.base.Entries {
		f.base.Entries[i].Fields = entry.Fields.RecursiveDifference(gone)
	}
	f.base.Entries = withoutEmpty(f.base.Entries)
	owned := allFields(f.base.Entries)
	tree.DeleteAll(f.base.Content, paths)
	content := tree.NewFinder(f.base.Content) // From here on, no list changes.
	for _, path := range paths {
		for n := len(path) - 1; n > 0 && path[n-1].FieldName != nil; n-- {
			if !d.hollow(content.Value(path[:n]), path[:n]) || tree.Touches(owned, path[:n]) {
				break
			}
			if !d.requires(path[:n]) {
				tree.Delete(f.base.Content, content.Place(path[:n]))
			}
		}
	}
}

// hollow reports whether a value is empty but for empty parts that it requires.
func (d *decider) hollow(v any, at fieldpath.Path) bool {
	fields, isObject := v.(tree.Map)
	for name, child := range fields {
		if path := tree.Join(at, fieldpath.FieldNameElement(name)); !d.requires(path) || !d.hollow(child, path) {
			return false
		}
	}
	return isObject || tree.Empty(v)
}

func (d *decider) requires(field fieldpath.Path) bool {
	return d.model != nil && d.model.Custom() && d.model.Requires(field)
}

func withoutEmpty(entries []ownership.Entry) []ownership.Entry {
	return slices.DeleteFunc(entries, func(entry ownership.Entry) bool { return entry.Fields.Empty() })
}

func allFields(entries []ownership.Entry) *fieldpath.Set {
	switch len(entries) {
	case 0:
		return fieldpath.NewSet()
	case 1:
		return entries[0].Fields
	}
	// Each union copies both sides, so adding the entries one by one would take quadratic time.
	half := len(entries) / 2
	return allFields(entries[:half]).Union(allFields(entries[half:]))
}

// fieldsOf returns what the same owner as entry holds in an object.
func fieldsOf(entry ownership.Entry, object *ownership.Object) *fieldpath.Set {
	if i := slices.IndexFunc(object.Entries, entry.SameOwner); i >= 0 {
		return object.Entries[i].Fields
	}
	return fieldpath.NewSet()
}

// addEntry adds an entry, merging it into that of the same owner.
func addEntry(entries []ownership.Entry, entry ownership.Entry) []ownership.Entry {
	i := slices.IndexFunc(entries, entry.SameOwner)
	if i < 0 {
		return append(entries, entry)
	}
	entries[i].Fields = entries[i].Fields.Union(entry.Fields)
	if entry.Time.After(entries[i].Time) {
		entries[i].Time = entry.Time
	}
	return entries
}
