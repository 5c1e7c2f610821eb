package planner

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// keepEmptied fixes an object or list that loses its last part. The server's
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
	return "empties " + someOf(ownership.PathStrings(paths)) + ", and keeps the server from leaving a null there"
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

// restore undoes in the result of a merge what that should not have done. An
// emptied object or list stays only if somebody owns it or the schema requires it.
func (d *decider) restore(merged *ownership.Object, f draft) {
	found := d.restoreEmptied(merged.Content, f.base.Content, f.manifest)
	d.putBack(merged.Content, f)
	var useless []fieldpath.Path
	owned := allFields(merged.Entries)
	for _, one := range found {
		field := keyed(one.place, merged.Content, d.liveFields)
		if !one.wanted && tree.Empty(valueAt(merged.Content, one.place)) && !tree.Touches(owned, field) && !d.requires(field) {
			useless = append(useless, field)
		}
	}
	if useless != nil {
		d.remove(&draft{base: merged}, useless...)
	}
}
