package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
)

// ErrNoManagedFields says that none of the objects to audit has managedFields,
// so that a clean report would mean nothing.
var ErrNoManagedFields = errors.New("no object has managedFields: kubectl get leaves them out unless it is given --show-managed-fields")

// BlameObjects is [Client.Blame] for objects that were saved with their
// managedFields, in their order. Their Source is optional, and the zero
// Selection takes them all. For a custom resource it takes an object or list
// that is owned with none of its parts to be atomic.
func BlameObjects(saved []fieldwarden.Manifest, selection Selection, options BlameOptions) ([]*Blame, error) {
	f, err := newFilter(options)
	if err != nil {
		return nil, err
	}
	d, err := readDump(saved, selection)
	if err != nil {
		return nil, err
	}
	blames := make([]*Blame, len(d.selected))
	for i, object := range d.selected {
		blames[i] = object.blame(f)
	}
	return blames, nil
}

func (d dumped) blame(f filter) *Blame {
	blame := f.blame(d.Object, builtinShape(d.ref.GroupVersionKind()))
	blame.Source = d.saved.Source
	return blame
}

// AuditObjects is [Client.Audit] for objects that were saved with their
// managedFields. The zero Selection takes them all. An object that is given twice
// counts once, in its newest state. Which versions of a custom resource are
// served, it learns from the CRDs among the objects, selected or not. A file in
// which no object has managedFields was saved without them, so its objects do not
// count as wiped; if that is so for all files, the error is [ErrNoManagedFields].
func AuditObjects(saved []fieldwarden.Manifest, selection Selection, options AuditOptions) (*Report, error) {
	d, err := readDump(saved, selection)
	if err != nil {
		return nil, err
	}
	if len(d.selected) > 0 && !slices.ContainsFunc(d.selected, func(object dumped) bool { return d.tracked[object.saved.Source.File] }) {
		return nil, ErrNoManagedFields
	}
	t := newTally(options)
	var objects []audited[dumped]
	stripped := map[string]bool{}
	for _, object := range d.latest() {
		wiped := mayBeWiped(object.Object) && hasFields(object.Object)
		if wiped && !d.tracked[object.saved.Source.File] {
			wiped, stripped[object.saved.Source.File] = false, true
		}
		troubled := t.add(object.Object, object.saved.Source, facts{
			wiped:   wiped,
			removal: func(apiVersion string) string { return d.removal(object.ref, apiVersion) },
			isArm:   func(fieldpath.Path) bool { return false },
		})
		objects = append(objects, audited[dumped]{object.ref, troubled, object})
	}
	report := t.report()
	if files := slices.Sorted(maps.Keys(stripped)); len(files) > 0 {
		where := cmp.Or(files[0], "one input")
		if len(files) > 1 {
			where += " and " + phrase.Count(len(files)-1, "more file")
		}
		report.Warnings = append(report.Warnings, fmt.Sprintf("in %s, %v", where, ErrNoManagedFields))
	}
	for _, object := range firstAudited(objects, options.Blames) {
		report.Blames = append(report.Blames, object.handle.blame(filter{}))
	}
	return report, nil
}
