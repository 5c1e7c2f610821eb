package planner

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

func (d *decider) ignoreToo(paths ...ownership.Path) {
	d.Ignore = slices.Concat(d.Ignore, paths)
	d.ignored = ownership.NewPathSet(d.Ignore)
}

// noteIgnored notes which of the user's ignored paths, with which Policy.Ignore starts, name something.
func (d *decider) noteIgnored(paths []ownership.Path) {
	if len(paths) == 0 {
		return
	}
	places := d.ignored.Find(d.manifest)
	if d.live != nil {
		places = append(places, d.ignored.Find(d.live.Content)...)
	}
	if d.Step.After != nil {
		places = append(places, d.ignored.Find(d.Step.After.Object)...)
	}
	d.Notes.Ignored = sets.New[string]()
	for _, place := range places {
		if place.Path < len(paths) {
			d.Notes.Ignored.Insert(paths[place.Path].String())
		}
	}
}

// keepIgnored edits the manifest so that applying it leaves each ignored path
// as it is, value and owners. Leaving the path out would not do: the server
// removes a field whose only owner lets go of it. So the manifest repeats the
// live value where the field is ours or part of an atomic value, and is silent
// elsewhere.
func (d *decider) keepIgnored(f *draft, ours *fieldpath.Set) {
	if len(d.Ignore) == 0 {
		return
	}
	owned, err := d.valuesOf(ours)
	if err != nil {
		d.breakOff(err)
		return
	}
	// Places of one depth do not hold each other, so they can be edited in one pass.
	byDepth := map[int][]ownership.Path{}
	for _, path := range d.Ignore {
		byDepth[path.Depth()] = append(byDepth[path.Depth()], path)
	}
	for _, path := range d.Ignore {
		paths, due := byDepth[path.Depth()]
		if !due {
			continue
		}
		delete(byDepth, path.Depth())
		k := keeper{
			paths: paths, manifest: f.manifest, manifestFields: d.fields(f.manifest),
			live: d.live.Content, liveFields: d.liveFields, ours: ours, owned: tree.NewFinder(owned), anybodys: allFields(d.live.Entries),
		}
		if k.dropWhatLiveLacks(d.find(paths, f.manifest)) {
			k.manifestFields = d.fields(f.manifest) // An atomic list may have gone with its last item.
		}
		k.repeatWhatLiveHas()
	}
	d.addBookkeeping(f.manifest) // Ignoring all annotations does not mean ours.
}

// valuesOf returns a manifest that would own some fields, with their live values.
func (d *decider) valuesOf(fields *fieldpath.Set) (tree.Map, error) {
	// Such a field was applied empty or null. The parts that it has now are
	// defaults, or others'.
	hollow := tree.Filter(fields.Leaves(), func(field fieldpath.Path) bool {
		return field[len(field)-1].FieldName != nil && tree.Below(d.liveFields, field...) != nil
	})
	values, err := d.model.Extract(d.live.Content, fields.Intersection(d.liveFields).Difference(hollow))
	if err != nil {
		return nil, err
	}
	if values == nil {
		values = tree.Map{}
	}
	live, extracted := tree.NewFinder(d.live.Content), tree.NewFinder(values)
	hollow.Iterate(func(field fieldpath.Path) {
		var v any
		if _, isObject := live.Value(field).(tree.Map); isObject {
			v = tree.Map{}
		}
		tree.Set(values, extracted.Place(field), v)
	})
	return values, nil
}

// A keeper does the work of keepIgnored for paths of one depth.
type keeper struct {
	paths                      []ownership.Path
	manifest, live             tree.Map
	manifestFields, liveFields *fieldpath.Set
	// ours is the fields that we own, and owned is their live values.
	ours  *fieldpath.Set
	owned *tree.Finder
	// anybodys is the fields that have an owner.
	anybodys *fieldpath.Set
}

func (k keeper) dropWhatLiveLacks(ignored []ownership.Place) (dropped bool) {
	live := tree.NewFinder(k.live)
	var places []fieldpath.Path
	for _, place := range ignored {
		field := keyed(place.At, k.manifest, k.manifestFields)
		inLive, itemExists := counterpart(k.paths[place.Path], field, k.manifest, k.live, k.liveFields)
		// A new list item takes the manifest's values, as a new object does.
		if itemExists && !live.Has(inLive) && !tree.IsKey(field) {
			places = append(places, place.At)
		}
	}
	tree.PruneAll(k.manifest, slices.CompactFunc(places, fieldpath.Path.Equals))
	return places != nil
}

// A spot is one ignored value of the live object.
type spot struct {
	// place gives list items by their index in the live object, and field by
	// their keys. target leads to the same value in the manifest.
	place, field, target fieldpath.Path
}

func (k keeper) repeatWhatLiveHas() {
	places := ownership.NewPathSet(k.paths).Find(k.live)
	if unpaired := k.repeatPlaces(places); len(unpaired) < len(places) {
		// One path may have put back the value by which another selects an item of an atomic list.
		k.repeatPlaces(unpaired)
	}
}

// repeatPlaces returns the places that it left out, because the manifest lacks the list item around them.
func (k keeper) repeatPlaces(places []ownership.Place) (unpaired []ownership.Place) {
	manifest := tree.NewFinder(k.manifest)
	var items []spot
	var done spot
	for _, found := range places {
		place := found.At
		field := keyed(place, k.live, k.liveFields)
		target, itemExists := counterpart(k.paths[found.Path], field, k.live, k.manifest, k.manifestFields)
		if !itemExists {
			unpaired = append(unpaired, found)
			continue // The manifest drops the item, and the field goes with it.
		}
		if tree.IsKey(field) || place.Equals(done.place) && target.Equals(done.target) {
			continue // A key is the same on both sides, and two paths may name one place.
		}
		done = spot{place, field, target}
		switch last := len(target) - 1; {
		case target[last].FieldName != nil:
			k.repeat(spot{place, field, manifest.Place(target)}) // Such an edit moves no item.
		case target[last].Index != nil:
			k.repeat(spot{place, field, target})
		default:
			items = append(items, spot{place, field, tree.Join(manifest.Place(target[:last]), target[last])})
		}
	}
	for len(items) > 0 {
		list := items[0].place[:len(items[0].place)-1]
		n := slices.IndexFunc(items, func(s spot) bool { return !tree.Within(s.place, list) })
		if n < 0 {
			n = len(items)
		}
		k.repeatItems(items[:n])
		items = items[n:]
	}
	return unpaired
}

func (k keeper) repeat(s spot) {
	if whole := k.atomicAround(s.field); whole != nil {
		if k.manifestFields.Has(whole) || k.ours.Has(whole) {
			k.put(s, valueAt(k.live, s.place))
		}
		return
	}
	if part, ours := k.ourPart(s); ours {
		k.put(s, part)
		return
	}
	if tree.Touches(k.manifestFields, s.field) || tree.Empty(valueAt(k.manifest, s.target)) {
		tree.Prune(k.manifest, s.target)
	}
	k.anchor(s)
}

// repeatItems is repeat for whole items of one keyed list, in one pass over it.
// An item that the manifest lacks follows the one that it follows in the live list.
func (k keeper) repeatItems(items []spot) {
	last := len(items[0].place) - 1
	target, keys := items[0].target[:last], tree.Below(k.liveFields, items[0].field[:last]...)
	listed := tree.Below(k.manifestFields, items[0].field[:last]...)
	live, _ := valueAt(k.live, items[0].place[:last]).([]any)
	list, _ := valueAt(k.manifest, target).([]any)

	// slots[i+1] is what takes the place of the manifest's item i.
	slots := make([][]any, len(list)+1)
	for i, item := range list {
		slots[i+1] = []any{item}
	}
	var others []spot
	finder, previous := tree.NewFinder(nil), 0
	for i := range live {
		key, slot := keyOf(live, i, keys), 0
		if listed != nil && listed.Members.Has(key) {
			slot = finder.Index(list, key) + 1
		}
		if len(items) == 0 || *items[0].place[last].Index != i {
			previous = cmp.Or(slot, previous)
			continue
		}
		s := items[0]
		items = items[1:]
		switch part, ours := k.ourPart(s); {
		case finder.Index(live, key) != i: // Of two items with one key, the last counts.
		case ours && slot > 0:
			slots[slot][0], previous = tree.Copy(part), slot
		case ours:
			slots[previous] = append(slots[previous], tree.Copy(part))
		default:
			others = append(others, s)
			if slot > 0 {
				slots[slot] = slots[slot][1:]
			}
		}
	}
	if edited := slices.Concat(slots...); len(edited) > 0 {
		tree.Set(k.manifest, target, edited)
	} else if len(list) > 0 {
		tree.Prune(k.manifest, target)
	}
	for _, s := range others {
		k.anchor(s)
	}
}

// ourPart returns what we own of a live value, and whether we own any of it.
func (k keeper) ourPart(s spot) (part any, ours bool) {
	if !tree.Touches(k.ours, s.field) {
		return nil, false
	}
	part, ours = k.owned.Get(s.field)
	if !ours && k.ours.Has(s.field) {
		return emptyLike(valueAt(k.live, s.place)), true // It is an empty list, which is no field.
	}
	return part, part != nil || k.ours.Has(s.field)
}

// anchor keeps hold of the object or list around a field that is not ours. The
// server would remove it, with all that is in it, if we let go of our last part.
func (k keeper) anchor(s spot) {
	field, target := s.field, s.target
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
			tree.Set(k.manifest, target[:n], []any{tree.Copy(valueAt(k.live, s.place))})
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

// put sets a value in the manifest. An item that an atomic list lacks there goes
// where it stands in the live list.
func (k keeper) put(s spot, v any) {
	last := len(s.target) - 1
	if s.target[last].FieldName != nil || tree.Has(k.manifest, s.target) {
		tree.Set(k.manifest, s.target, tree.Copy(v))
		return
	}
	list, _ := valueAt(k.manifest, s.target[:last]).([]any)
	tree.Set(k.manifest, s.target[:last], slices.Insert(list, min(*s.place[last].Index, len(list)), tree.Copy(v)))
}

// ParseIgnore reads a path for Policy.Ignore or Policy.Absent. It rejects one
// that would take in the object's identity.
func ParseIgnore(text string) (ownership.Path, error) {
	path, err := ownership.ParsePath(text)
	if err != nil {
		return path, err
	}
	for _, field := range []fieldpath.Path{tree.Path("apiVersion"), tree.Path("kind"),
		tree.Path("metadata", "name"), tree.Path("metadata", "namespace")} {
		if path.Covers(field, nil) {
			return path, fmt.Errorf("%s includes %s, which identifies the object", path, pathString(field))
		}
	}
	return path, nil
}
