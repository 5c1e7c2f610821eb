package owners

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// noteEdits does to the entries what a server would have done, had the changes
// to this part since it was stored come as an update by EditManager.
func (r *record) noteEdits(p part, view, backing Object, types managedfields.TypeConverter) error {
	stored := r.sums[p.name]
	if len(r.entries) == 0 || stored.describes(p) {
		return nil
	}
	sets, union, err := p.owned(r.entries)
	if err != nil {
		return err
	}
	intact, edited := compare(p, union, stored)
	editor := entry{
		Manager: EditManager, Operation: string(metav1.ManagedFieldsOperationUpdate), Subresource: p.subresource,
		APIVersion: cmp.Or(view.GetObjectKind().GroupVersionKind().GroupVersion().String(), r.entries[0].APIVersion),
	}
	for i, set := range sets {
		if set != nil {
			sets[i] = set.Intersection(intact)
		}
	}
	if !edited.Empty() {
		at := slices.IndexFunc(r.entries, editor.sameOwner)
		if at < 0 {
			at = len(r.entries)
			r.entries, sets = append(r.entries, editor), append(sets, nil)
		}
		r.entries[at].Time = lastWrite(backing, p.subresource)
		sets[at] = fitSchema(edited, p, view, types).Union(cmp.Or(sets[at], fieldpath.NewSet()))
	}
	return r.replace(p, sets)
}

func (e entry) sameOwner(other entry) bool {
	return e.Manager == other.Manager && e.Operation == other.Operation && e.Subresource == other.Subresource && e.APIVersion == other.APIVersion
}

// compare splits the fields that p has now. A removed field is in neither set.
func compare(p part, owned *fieldpath.Set, stored checksums) (intact, edited *fieldpath.Set) {
	intact, edited = fieldpath.NewSet(), fieldpath.NewSet()
	before := stored.fieldSet()
	walk(p.values, owned, func(f fieldAt) {
		switch {
		case len(f.path) == 1 && *f.path[0].FieldName == "metadata": // Nobody ever owns it.
		case f.summed && !before[f.sum]:
			edited.Insert(f.path)
		case owned.Has(f.path):
			intact.Insert(f.path)
		}
	})
	return intact, edited
}

// fitSchema spells out the items of edited keyed lists, and folds what is atomic.
// Where the values do not fit the schema, edited is the best that can be said.
func fitSchema(edited *fieldpath.Set, p part, view Object, types managedfields.TypeConverter) *fieldpath.Set {
	if types == nil {
		return edited
	}
	object := &unstructured.Unstructured{Object: maps.Clone(p.values)}
	object.SetGroupVersionKind(view.GetObjectKind().GroupVersionKind())
	values, err := types.ObjectToTyped(object, typed.AllowDuplicates)
	if err != nil {
		return edited
	}
	all, err := values.ToFieldSet()
	if err != nil {
		return edited
	}
	edited = edited.Union(itemsUnder(edited, all))
	if folded, err := typed.ReconcileFieldSetWithSchema(edited, values); err == nil && folded != nil {
		return folded
	}
	return edited
}

// itemsUnder returns what all has below the lists that edited holds as leaves.
func itemsUnder(edited, all *fieldpath.Set) *fieldpath.Set {
	items := fieldpath.NewSet()
	for element := range all.Children.All() {
		below, _ := all.Children.Get(element)
		if deeper, ok := edited.Children.Get(element); ok {
			below = itemsUnder(deeper, below)
		} else if first, _ := anyElement(below); first.FieldName != nil || !edited.Members.Has(element) {
			continue
		}
		if !below.Empty() {
			*items.Children.Descend(element) = *below
		}
	}
	return items
}

// replace gives each entry its new fields of p, where it has a set, and drops the entries that are left with none.
func (r *record) replace(p part, sets []*fieldpath.Set) error {
	for i, set := range sets {
		if set == nil {
			continue
		}
		fields, err := formatSet(set)
		if err != nil {
			return err
		}
		for key, value := range r.entries[i].Fields {
			if !p.covers(key) {
				fields[key] = value
			}
		}
		r.entries[i].Fields = fields
	}
	r.entries = slices.DeleteFunc(r.entries, func(e entry) bool { return len(e.Fields) == 0 })
	sortEntries(r.entries)
	return nil
}

// lastWrite stands in for the time of an edit. It must not be the clock: two reads of one resourceVersion are equal.
func lastWrite(backing Object, subresource string) string {
	created := backing.GetCreationTimestamp()
	last := formatTime(&created)
	if u, ok := backing.(*unstructured.Unstructured); ok {
		// GetManagedFields would encode every field set again, only for us to read the times.
		value, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", "managedFields")
		entries, _ := value.([]any)
		for _, e := range entries {
			e, _ := e.(map[string]any)
			when, _ := e["time"].(string)
			if on, _ := e["subresource"].(string); on == subresource {
				last = max(last, when)
			}
		}
		return last
	}
	for _, e := range backing.GetManagedFields() {
		if e.Subresource == subresource {
			last = max(last, formatTime(e.Time))
		}
	}
	return last
}
