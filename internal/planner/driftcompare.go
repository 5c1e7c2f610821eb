package planner

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// compareFields lists how the live object differs from the manifest's values below a path.
func (f *driftFinder) compareFields(wanted, live tree.Map, at fieldpath.Path, shape model.Shape) {
	for name, v := range wanted {
		path := append(at, fieldpath.FieldNameElement(name)) //nolint:gocritic // Each path is used before the next is made.
		identity := model.Untracked(path) && name != "metadata"
		if v != nil && !identity && !shape.Lacks(name) && !isBookkeeping(path) && !path.Equals(statusPath) {
			f.compareValue(v, live[name], path, shape.Field(name))
		}
	}
}

func (f *driftFinder) compareValue(wanted, live any, at fieldpath.Path, shape model.Shape) {
	fields, isObject := wanted.(tree.Map)
	liveFields, liveIsObject := live.(tree.Map)
	items, isList := wanted.([]any)
	liveItems, liveIsList := live.([]any)
	granular, known := shape.Granular(wanted)
	byParts := isObject && (granular || !known || at.Equals(tree.Path("metadata")) || isMetadataMap(at))
	switch {
	case byParts && liveIsObject,
		byParts && live == nil && len(fields) > 0 && (len(at) == 1 || isMetadataMap(at) || f.deployerRecords(at)):
		f.compareFields(fields, liveFields, at, shape)
	case isList && granular && (liveIsList || live == nil):
		f.compareItems(items, liveItems, at, shape)
	case live == nil:
		f.compareMissing(wanted, at)
	default:
		f.compareWhole(wanted, live, at)
	}
}

func (f *driftFinder) compareItems(wanted, live []any, at fieldpath.Path, shape model.Shape) {
	itemShape, _ := shape.Item()
	seen := fieldpath.MakePathElementSet(len(wanted))
	for _, item := range slices.Backward(wanted) { // Of two items with one key, the last counts.
		element := shape.Element(item)
		if seen.Has(element) {
			continue
		}
		seen.Insert(element)
		var counterpart any
		if i := f.live.Index(live, element); i >= 0 {
			counterpart = live[i]
		}
		f.compareValue(item, counterpart, append(at, element), itemShape)
	}
}

// deployerRecords reports whether the deployer's entry holds a field or a part of it. A removal
// takes a field out of every entry, so one that is recorded and missing was never stored.
func (f *driftFinder) deployerRecords(path fieldpath.Path) bool {
	// The record of a part that was never stored outlasts the removal of its list item.
	isItem := path[len(path)-1].FieldName == nil
	return slices.ContainsFunc(f.entries, func(e roledEntry) bool {
		return e.role == roleDeployer && (e.Recorded().Has(path) || !isItem && tree.Touches(e.Recorded(), path))
	})
}

func (f *driftFinder) compareMissing(wanted any, at fieldpath.Path) {
	// An applier's entry also records the zero values that the server does not store.
	stored := f.Wanted.Exact || f.subject.ApplyEntry(f.deployer) != nil && !tree.Empty(wanted)
	_, isList := wanted.([]any)
	switch {
	case f.deployerRecords(at), f.kind.Allocates(at, f.subject.Content):
	case isBlank(wanted) && !stored, tree.Empty(wanted) && (isList || len(at) == 1 || isMetadataMap(at)):
	default:
		f.add(at, plan.FieldRemoved, nil, wanted)
	}
}

// compareWhole compares a scalar or an atomic value.
func (f *driftFinder) compareWhole(wanted, live any, at fieldpath.Path) {
	if tree.Equal(wanted, live) {
		return
	}
	owner := f.ownerOf(at)
	// Only the writes of others have to match exactly: the server has added its defaults to the deployer's.
	asDeployed := owner == nil || owner.role < rolePerson
	switch {
	case owner != nil && owner.role == roleAccepted:
	case owner != nil && owner.role == roleDeployer && !f.Wanted.File:
	case owner == nil && f.kind.Allocates(at, f.subject.Content):
	case asDeployed && f.fulfils(live, wanted):
	default:
		f.add(at, plan.FieldChanged, owner, wanted)
	}
}

// ownerOf returns the entry that explains a field's value, or nil.
func (f *driftFinder) ownerOf(path fieldpath.Path) *roledEntry {
	item := enclosingItem(path)
	for _, holds := range []func(roledEntry) bool{
		func(e roledEntry) bool { return tree.Touches(e.Recorded(), path) },
		// It was sent as stringData.
		func(e roledEntry) bool { return e.Fields.Has(path) },
		// Two items with one key are recorded as one value.
		func(e roledEntry) bool {
			return item != nil && e.Fields.Has(item) && tree.Below(e.Fields, item...) == nil
		},
	} {
		if i := slices.IndexFunc(f.entries, holds); i >= 0 {
			return &f.entries[i]
		}
	}
	return nil
}

// fulfils reports whether a live value is what the server makes of a wanted one, by adding
// defaults, dropping zero values and respelling quantities.
func (f *driftFinder) fulfils(live, wanted any) bool {
	if live == nil || wanted == nil {
		return wanted == nil || tree.Empty(wanted) || !f.Wanted.Exact && isBlank(wanted)
	}
	switch wanted := wanted.(type) {
	case tree.Map:
		fields, isObject := live.(tree.Map)
		for name, v := range wanted {
			if !f.fulfils(fields[name], v) {
				return false
			}
		}
		return isObject
	case []any:
		items, isList := live.([]any)
		return isList && slices.EqualFunc(items, wanted, f.fulfils)
	}
	return tree.Equal(live, wanted) || !f.Wanted.Exact && sameQuantity(live, wanted)
}

// isBlank reports whether a value is one that Go's omitempty drops, or holds only such values.
func isBlank(v any) bool {
	if fields, ok := v.(tree.Map); ok {
		for _, child := range fields {
			if !isBlank(child) {
				return false
			}
		}
		return true
	}
	return tree.Empty(v) || v == "" || v == false || tree.Equal(v, int64(0))
}

// wantedPaths returns the paths of the manifest's values, down to those that are owned as a whole.
func (f *driftFinder) wantedPaths() *fieldpath.Set {
	paths := fieldpath.NewSet()
	var visit func(v any, at fieldpath.Path, shape model.Shape)
	visit = func(v any, at fieldpath.Path, shape model.Shape) {
		if v == nil {
			return
		}
		paths.Insert(at)
		granular, known := shape.Granular(v)
		if fields, ok := v.(tree.Map); ok && (granular || !known) {
			for name, child := range fields {
				visit(child, tree.Join(at, fieldpath.FieldNameElement(name)), shape.Field(name))
			}
		} else if items, ok := v.([]any); ok && granular {
			itemShape, _ := shape.Item()
			for _, item := range items {
				visit(item, tree.Join(at, shape.Element(item)), itemShape)
			}
		}
	}
	if f.Wanted != nil {
		visit(f.Wanted.Content, nil, f.Wanted.Shape)
	}
	return paths
}
