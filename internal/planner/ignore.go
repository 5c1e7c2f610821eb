package planner

import (
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/ownership"
)

// keepIgnored edits the manifest so that applying it leaves each ignored path
// as it is, value and owners. Leaving the path out would not do: the server
// removes a field whose only owner lets go of it. So the manifest repeats the
// live value where the field is ours or part of an atomic value, and is silent
// elsewhere.
func (d *decider) keepIgnored(f *draft, ours *fieldpath.Set) {
	if len(d.Ignore) == 0 {
		return
	}
	owned, err := d.model.Extract(d.live.Content, ours.Intersection(d.liveFields))
	if err != nil {
		d.breakOff(err)
		return
	}
	for _, path := range d.Ignore {
		k := keeper{
			path: path, manifest: f.manifest, manifestFields: d.fields(f.manifest),
			live: d.live.Content, liveFields: d.liveFields, ours: ours, owned: tree.NewFinder(owned), anybodys: allFields(d.live.Entries),
		}
		k.dropWhatLiveLacks()
		k.repeatWhatLiveHas()
	}
	d.addBookkeeping(f.manifest) // Ignoring all annotations does not mean ours.
}

// A keeper does that for one path.
type keeper struct {
	path                       ownership.Path
	manifest, live             tree.Map
	manifestFields, liveFields *fieldpath.Set
	// ours is the fields that we own, and owned is their live values.
	ours  *fieldpath.Set
	owned *tree.Finder
	// anybodys is the fields that have an owner.
	anybodys *fieldpath.Set
}

func (k keeper) dropWhatLiveLacks() {
	live := tree.NewFinder(k.live)
	for _, place := range slices.Backward(k.path.Find(k.manifest)) {
		field := keyed(place, k.manifest, k.manifestFields)
		inLive, itemExists := k.counterpart(field, k.manifest, k.live, k.liveFields)
		// A new list item takes the manifest's values, as a new object does.
		if itemExists && !live.Has(inLive) && !tree.IsKey(field) {
			tree.Prune(k.manifest, place)
		}
	}
}

func (k keeper) repeatWhatLiveHas() {
	manifest := tree.NewFinder(k.manifest)
	for _, place := range k.path.Find(k.live) {
		field := keyed(place, k.live, k.liveFields)
		target, itemExists := k.counterpart(field, k.live, k.manifest, k.manifestFields)
		if !itemExists || tree.IsKey(field) {
			continue // The manifest drops the item, and the field goes with it.
		}
		if target[len(target)-1].FieldName != nil {
			target = manifest.Place(target) // Edits of such a path move no item.
		}
		live, _ := tree.Get(k.live, place)
		switch whole := k.atomicAround(field); {
		case whole != nil:
			if k.manifestFields.Has(whole) || k.ours.Has(whole) {
				k.put(target, place, live)
			}
		case tree.Touches(k.ours, field):
			part, _ := k.owned.Get(field)
			if part == nil && k.ours.Has(field) {
				part = emptyLike(live) // We applied it empty, or null.
			}
			if part != nil || k.ours.Has(field) {
				k.put(target, place, part)
				continue
			}
			fallthrough
		default:
			if tree.Touches(k.manifestFields, field) || tree.Empty(valueAt(k.manifest, target)) {
				tree.Prune(k.manifest, target)
			}
			k.anchor(field, target, place)
		}
	}
}

// anchor keeps hold of the object or list around a field that is not ours. The
// server would remove it, with all that is in it, if we let go of our last part.
func (k keeper) anchor(field, target, place fieldpath.Path) {
	for n := len(field) - 1; n > 0 && field[n-1].FieldName != nil; n-- {
		if !tree.Touches(k.ours, field[:n]) || !tree.Empty(valueAt(k.manifest, target[:n])) {
			continue
		}
		if field[n].FieldName != nil {
			tree.Set(k.manifest, target[:n], tree.Map{})
			return
		}
		// An empty list is not recorded, so only an owner keeps its item.
		if !tree.Touches(k.anybodys, field) {
			k.put(target, place, valueAt(k.live, place))
			return
		}
	}
}

func valueAt(content tree.Map, path fieldpath.Path) any {
	v, _ := tree.Get(content, path)
	return v
}

// atomicAround returns the atomic value that a field is a part of, or nil.
func (k keeper) atomicAround(field fieldpath.Path) fieldpath.Path {
	for n := 1; n < len(field); n++ {
		if k.liveFields.Has(field[:n]) && tree.Below(k.liveFields, field[:n]...) == nil {
			return field[:n]
		}
	}
	return nil
}

// counterpart finds in one object the field of another. It reports whether the
// list items around the field exist there.
func (k keeper) counterpart(field fieldpath.Path, from, to tree.Map, toFields *fieldpath.Set) (fieldpath.Path, bool) {
	found := field.Copy()
	for i, element := range field {
		switch {
		case element.FieldName != nil:
		case element.Index == nil:
			if i < len(field)-1 && !toFields.Has(found[:i+1]) {
				return nil, false
			}
		default:
			list, _ := valueAt(to, found[:i]).([]any)
			index, ok := k.pair(valueAt(from, field[:i+1]), list, found, i, to)
			if found[i] = fieldpath.IndexElement(index); !ok && i < len(field)-1 {
				return nil, false
			}
		}
	}
	return found, true
}

// pair finds the counterpart of an item of an atomic list, which has no keys.
// Among the items that the path selects it is the one of the same name, else
// the one at the same place, else the only one.
func (k keeper) pair(item any, list []any, field fieldpath.Path, at int, content tree.Map) (index int, ok bool) {
	nameOf := func(v any) string {
		fields, _ := v.(tree.Map)
		return tree.Field[string](fields, "name")
	}
	if i := *field[at].Index; i < len(list) && nameOf(list[i]) == nameOf(item) && k.path.Covers(field, content) {
		return i, true
	}
	var selected []int
	probe := field.Copy()
	for i := range list {
		if probe[at] = fieldpath.IndexElement(i); k.path.Covers(probe, content) {
			selected = append(selected, i)
		}
	}
	switch named := slices.IndexFunc(selected, func(i int) bool { return nameOf(list[i]) == nameOf(item) }); {
	case nameOf(item) != "" && named >= 0:
		return selected[named], true
	case nameOf(item) != "" && len(selected) == len(list):
		// The path selects any item, and this one has no namesake.
	case slices.Contains(selected, *field[at].Index):
		return *field[at].Index, true
	case len(selected) == 1 && len(list) > 1:
		return selected[0], true
	}
	return len(list), false
}

// put sets a value in the manifest. A list item that the manifest lacks goes
// where it stands in the live list, which is at place.
func (k keeper) put(target, place fieldpath.Path, v any) {
	last := len(target) - 1
	if target[last].FieldName != nil || k.manifestFields.Has(target) || target[last].Index != nil && tree.Has(k.manifest, target) {
		tree.Set(k.manifest, target, tree.Copy(v))
		return
	}
	list, _ := valueAt(k.manifest, target[:last]).([]any)
	at := min(*place[last].Index, len(list))
	if target[last].Index == nil {
		at = 0
		for i := *place[last].Index - 1; i >= 0 && at == 0; i-- {
			earlier := keyed(tree.Join(place[:last], fieldpath.IndexElement(i)), k.live, k.liveFields)
			at = tree.Index(list, earlier[last]) + 1
		}
	}
	tree.Set(k.manifest, target[:last], slices.Insert(list, at, tree.Copy(v)))
}

// ParseIgnore reads a path for Policy.Ignore or Policy.Absent. It rejects one
// that would take in the object's identity.
func ParseIgnore(text string) (ownership.Path, error) {
	path, err := ownership.ParsePath(text)
	if err != nil {
		return path, err
	}
	for _, field := range []fieldpath.Path{tree.Path("apiVersion"), tree.Path("kind"), tree.Path("metadata", "name"), tree.Path("metadata", "namespace")} {
		if path.Covers(field, nil) {
			return path, fmt.Errorf("%s takes in %s, which says what object this is", path, pathString(field))
		}
	}
	return path, nil
}
