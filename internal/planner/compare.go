package planner

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A change is one place where two states of an object differ.
type change struct {
	path    fieldpath.Path
	removed bool
}

// compare lists the visible differences. Upstream's comparison would miss a new
// order of keyed items, which matters: one variable may expand another.
func (d *decider) compare(before, after tree.Map) []change {
	before, after = d.visible(before), d.visible(after)
	if tree.Equal(before, after) {
		return nil
	}
	c := comparison{before: tree.NewFinder(before), after: tree.NewFinder(after)}
	guide := d.liveFields
	if fields, err := d.model.Fields(after); err == nil {
		guide = guide.Union(fields)
	}
	c.visit(before, after, nil, guide)
	return c.changes
}

type comparison struct {
	before, after *tree.Finder
	changes       []change
}

// visit compares two values. The guide holds the fields below them, and is nil
// for a value that is atomic.
func (c *comparison) visit(before, after any, at fieldpath.Path, guide *fieldpath.Set) {
	oldFields, wasObject := before.(tree.Map)
	newFields, isObject := after.(tree.Map)
	oldItems, _ := before.([]any)
	newItems, _ := after.([]any)
	// Labels and annotations are told key by key, even when the map comes or goes.
	inMetadata := len(at) == 2 && tree.Within(at, tree.Path("metadata")) && (wasObject || isObject)
	switch {
	case tree.Equal(before, after):
	case guide != nil && (wasObject && isObject || inMetadata):
		for _, name := range tree.Names(oldFields, newFields) {
			element := fieldpath.FieldNameElement(name)
			old, had := oldFields[name]
			v, has := newFields[name]
			if had != has && old == nil && v == nil {
				c.changes = append(c.changes, change{tree.Join(at, element), had})
			}
			c.visit(old, v, append(at, element), tree.Below(guide, element))
		}
	case guide != nil && oldItems != nil && newItems != nil:
		c.visitItems(oldItems, newItems, at, guide)
	default:
		c.changes = append(c.changes, change{at.Copy(), after == nil})
	}
}

func (c *comparison) visitItems(before, after []any, at fieldpath.Path, guide *fieldpath.Set) {
	mark := len(c.changes)
	var pairs [][2]int
	olds, news := 0, 0
	for element := range tree.Elements(guide) {
		var old, v any
		i, j := c.before.Index(before, element), c.after.Index(after, element)
		if i >= 0 {
			old, olds = before[i], olds+1
		}
		if j >= 0 {
			v, news = after[j], news+1
		}
		if i >= 0 && j >= 0 {
			pairs = append(pairs, [2]int{i, j})
		}
		c.visit(old, v, append(at, element), tree.Below(guide, element))
	}
	slices.SortFunc(pairs, func(a, b [2]int) int { return a[0] - b[0] })
	inOrder := slices.IsSortedFunc(pairs, func(a, b [2]int) int { return a[1] - b[1] })
	if !inOrder || len(before)-olds != len(after)-news || len(c.changes) == mark {
		c.changes = append(c.changes, change{path: at.Copy()})
	}
}

// describeChanges takes the values from objects that are already masked.
func describeChanges(changes []change, before, after tree.Map) []plan.Change {
	old, next := tree.NewFinder(before), tree.NewFinder(after)
	var described []plan.Change
	for _, c := range changes {
		described = append(described, plan.Change{Path: pathString(c.path), Before: rawAt(old, c.path), After: rawAt(next, c.path)})
	}
	return described
}
