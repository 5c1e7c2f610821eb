package planner

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// keepEmptied mends an object or list that loses its last part. The server's
// merge turns it into null, which a schema forbids, or drops it although the
// manifest has it. Every rewrite restores those, so being one is the repair.
func (d *decider) keepEmptied(t trial, _ *draft) string {
	if t.rewrite || t.err != nil && !apierrors.IsInvalid(t.err) {
		return ""
	}
	restored := tree.Copy(t.merged.Content)
	var paths []fieldpath.Path
	for _, one := range d.restoreEmptied(restored, t.base.Content, t.manifest) {
		if t.err != nil || (one.wanted || tree.Has(t.result.Content, one.place)) && !tree.Same(restored, t.result.Content, one.place) {
			paths = append(paths, keyed(one.place, restored, d.liveFields))
		}
	}
	if paths == nil {
		return ""
	}
	return "keeps " + someOf(PathStrings(paths)) + " empty, where the server would make it null"
}

// An emptied is an object or list that a merge has left with no parts.
type emptied struct {
	place fieldpath.Path
	// wanted says that the manifest has it.
	wanted bool
}

// restoreEmptied finds the objects and lists that had parts in before and have
// none in merged, and turns those that became null back into empty ones.
func (d *decider) restoreEmptied(merged, before, manifest tree.Map) (found []emptied) {
	var visit func(shape model.Shape, merged, before, manifest any, at fieldpath.Path)
	visit = func(shape model.Shape, merged, before, manifest any, at fieldpath.Path) {
		switch merged := merged.(type) {
		case []any:
			itemShape, keys := shape.Item()
			if keys == nil {
				return // The merge changes nothing inside the items of such a list.
			}
			old, wanted := byIdentity(shape, before), byIdentity(shape, manifest)
			for i, item := range merged {
				id := shape.Identity(item)
				visit(itemShape, item, old[id], wanted[id], append(at, fieldpath.IndexElement(i)))
			}
		case tree.Map:
			old, _ := before.(tree.Map)
			wanted, _ := manifest.(tree.Map)
			for name, was := range old {
				v, there := merged[name]
				want, set := wanted[name]
				path := tree.Join(at, fieldpath.FieldNameElement(name))
				switch empty := emptyLike(was); {
				case !tree.Empty(v):
					visit(shape.Field(name), v, was, want, path)
				case empty == nil || tree.Empty(was):
				case want != nil: // It is empty, or holds only empty things.
					merged[name], found = tree.Copy(want), append(found, emptied{path, true})
				case there && !set:
					merged[name], found = empty, append(found, emptied{path, false})
				}
			}
		}
	}
	visit(d.model.Shape(), merged, before, manifest, nil)
	return found
}

func byIdentity(shape model.Shape, list any) tree.Map {
	items, _ := list.([]any)
	found := make(tree.Map, len(items))
	for _, item := range items {
		found[shape.Identity(item)] = item
	}
	return found
}

func emptyLike(v any) any {
	switch v.(type) {
	case tree.Map:
		return tree.Map{}
	case []any:
		return []any{}
	}
	return nil
}

// keepOwnerless mends the loss of what nobody owns in an object or list of which
// we let go. The server's merge removes one whole once no part of it has an
// owner. That is right for its defaults, but drift needs a revert to go.
func (d *decider) keepOwnerless(t trial, f *draft) string {
	if t.err != nil {
		return ""
	}
	owned := allFields(t.base.Entries)
	base, merged, result := tree.NewFinder(t.base.Content), tree.NewFinder(t.merged.Content), tree.NewFinder(t.result.Content)
	lost := roots(tree.Filter(d.liveFields, func(field fieldpath.Path) bool {
		if tree.Touches(owned, field) || merged.Has(field) || result.Has(field) || !base.Has(field) || tree.Empty(base.Value(field)) {
			return false
		}
		for n := 1; n < len(field); n++ {
			// It goes with its list item, or with a value that the manifest replaces.
			around := merged.Value(field[:n])
			if around == nil && field[n-1].FieldName == nil || around != nil && !tree.Equal(emptyLike(around), emptyLike(base.Value(field[:n]))) {
				return false
			}
		}
		kept := d.kind.Keeps(field, d.live.Content) && !d.kind.Allocates(field, d.live.Content)
		return kept || d.unvouched() && d.sortOwnerless().leftovers.Has(field)
	}))
	if lost == nil {
		return ""
	}
	// List items go back in the order that they had.
	slices.SortFunc(lost, func(a, b fieldpath.Path) int { return base.Place(a).Compare(base.Place(b)) })
	f.putBack = lost
	return "keeps " + someOf(PathStrings(lost)) + ", which nobody owns and the server would drop with our last field there"
}

// restore puts back into the result of a merge what that should not have removed.
func (d *decider) restore(merged tree.Map, f draft) {
	d.restoreEmptied(merged, f.base.Content, f.manifest)
	base := tree.NewFinder(f.base.Content)
	for _, field := range f.putBack {
		v, last := tree.Copy(base.Value(field)), len(field)-1
		if field[last].FieldName == nil {
			list, _ := valueAt(merged, field[:last]).([]any)
			field, v = field[:last], append(list, v)
		}
		tree.Set(merged, field, v)
	}
}
