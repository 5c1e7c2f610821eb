package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/ownership"
	"github.com/fieldwarden/fieldwarden/plan"
)

// ErrNoManagedFields says that none of the objects to audit has managedFields,
// so that a clean report would mean nothing.
var ErrNoManagedFields = errors.New("no object has managedFields: kubectl get leaves them out unless it is given --show-managed-fields")

// BlameObject is [Client.Blame] for an object that was saved with its
// managedFields. Its Source is optional. For a custom resource it takes an object
// or list that is owned with none of its parts to be atomic.
func BlameObject(saved fieldwarden.Manifest, options BlameOptions) (*Blame, error) {
	f, err := newFilter(options)
	if err != nil {
		return nil, err
	}
	object, err := readSaved(saved)
	if err != nil {
		return nil, err
	}
	return object.blame(f), nil
}

// AuditObjects is [Client.Audit] for objects that were saved with their
// managedFields. An object that is given twice counts once, in its newest state.
// Which versions of a custom resource are served, it learns from the CRDs among
// the objects. A file in which no object has managedFields was saved without
// them, so its objects do not count as wiped; if that is so for all files, the
// error is [ErrNoManagedFields].
func AuditObjects(saved []fieldwarden.Manifest, options AuditOptions) (*Report, error) {
	d, err := readDump(saved)
	if err != nil {
		return nil, err
	}
	t := newTally(options)
	var objects []audited[dumped]
	stripped := map[string]bool{}
	for _, object := range d.objects {
		wiped := mayBeWiped(object.Object) && hasFields(object.Object)
		if wiped && !d.tracked[object.source.File] {
			wiped, stripped[object.source.File] = false, true
		}
		troubled := t.add(object.Object, object.source, facts{
			wiped:   wiped,
			removal: func(apiVersion string) string { return d.removal(object.ref, apiVersion) },
			isArm:   func(fieldpath.Path) bool { return false },
		})
		objects = append(objects, audited[dumped]{object.ref, troubled, object})
	}
	if len(d.tracked) == 0 && len(d.objects) > 0 {
		return nil, ErrNoManagedFields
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

// A dump is objects that were saved from a cluster.
type dump struct {
	objects []dumped
	// tracked holds the files in which some object has entries.
	tracked map[string]bool
	// served holds the versions of each kind whose CRD is among the objects.
	served map[schema.GroupKind][]string
}

type dumped struct {
	*ownership.Object
	ref    plan.Ref
	source plan.Source
}

func readSaved(saved fieldwarden.Manifest) (dumped, error) {
	if saved.Unstructured == nil {
		return dumped{}, errors.New("a manifest holds no object")
	}
	ref := plan.RefOf(saved.Unstructured)
	where := ref.String()
	if saved.Source.File != "" {
		where += " (" + saved.Source.String() + ")"
	}
	if ref.Kind == "" || ref.APIVersion == "" {
		// It might be a Secret, which could then not be masked.
		return dumped{}, fmt.Errorf("%s: the object lacks its kind or apiVersion", where)
	}
	if ref.Name == "" {
		return dumped{}, fmt.Errorf("%s: the object lacks its name", where)
	}
	object, err := ownership.Read(saved.Unstructured)
	if err != nil {
		return dumped{}, fmt.Errorf("%s: %w", where, err)
	}
	return dumped{object, ref, saved.Source}, nil
}

func (d dumped) blame(f filter) *Blame {
	blame := f.blame(d.Object, builtinShape(d.ref.GroupVersionKind()))
	blame.Source = d.source
	return blame
}

// supersedes reports whether d is a better state of an object to judge than other:
// one that was saved with its entries, or else a later one.
func (d dumped) supersedes(other dumped) bool {
	version := func(d dumped) string { return tree.Field[string](d.Content, "metadata", "resourceVersion") }
	order, _ := resourceversion.CompareResourceVersion(version(d), version(other)) // Those that are no numbers have no order.
	return cmp.Or(compareBools(len(d.Entries) > 0, len(other.Entries) > 0), order) > 0
}

func readDump(saved []fieldwarden.Manifest) (*dump, error) {
	type identity struct {
		plan.Ref
		uid string
	}
	d := &dump{tracked: map[string]bool{}, served: map[schema.GroupKind][]string{}}
	positions := map[identity]int{}
	var problems []error
	for _, manifest := range saved {
		object, err := readSaved(manifest)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		if len(object.Entries) > 0 {
			d.tracked[object.source.File] = true
		}
		id := identity{object.ref, tree.Field[string](object.Content, "metadata", "uid")}
		if i, twice := positions[id]; !twice {
			positions[id], d.objects = len(d.objects), append(d.objects, object)
		} else if object.supersedes(d.objects[i]) {
			d.objects[i] = object
		}
	}
	for _, object := range d.objects {
		if object.GroupKind() == kinds.CRD {
			d.addDefinition(object.Content)
		}
	}
	return d, errors.Join(problems...)
}

func (d *dump) addDefinition(crd tree.Map) {
	kind := kinds.Defined(crd)
	for _, item := range tree.Field[[]any](crd, "spec", "versions") {
		if version, _ := item.(tree.Map); tree.Field[bool](version, "served") {
			d.served[kind] = append(d.served[kind], tree.Field[string](version, "name"))
		}
	}
}

func (d *dump) removal(object plan.Ref, apiVersion string) string {
	kind, old := object.GroupVersionKind(), schema.FromAPIVersionAndKind(apiVersion, object.Kind)
	if isBuiltin(kind) {
		return builtinRemoval(old)
	}
	if served, known := d.served[kind.GroupKind()]; known && !slices.Contains(served, old.Version) {
		return "which its CRD no longer serves"
	}
	return ""
}
