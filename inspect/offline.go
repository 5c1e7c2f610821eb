package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/ownership"
	"github.com/fieldwarden/fieldwarden/plan"
)

// AuditObjects is [Client.Audit] with no cluster. An object that is given twice
// counts once. Which versions of a custom resource are served, it learns from
// the CRDs among the inputs. A file in which no object has managedFields was
// saved without them, so its objects do not count as wiped; if that is so for
// all inputs, the error is [ErrNoManagedFields].
func AuditObjects(inputs []Input, options AuditOptions) (*Report, error) {
	d, err := readDump(inputs)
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
		blame := filter{}.blame(object.handle.Object, builtinShape(object.ref.GroupVersionKind()))
		blame.Source = object.handle.source
		report.Blames = append(report.Blames, blame)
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

func readDump(inputs []Input) (*dump, error) {
	type identity struct {
		plan.Ref
		uid string
	}
	d := &dump{tracked: map[string]bool{}, served: map[schema.GroupKind][]string{}}
	positions := map[identity]int{}
	var problems []error
	for _, input := range inputs {
		object, err := input.read()
		if err != nil {
			problems = append(problems, err)
			continue
		}
		if len(object.Entries) > 0 {
			d.tracked[input.Source.File] = true
		}
		if object.GroupKind() == kinds.CRD {
			d.addDefinition(object.Content)
		}
		read := dumped{object, refOf(object.Content), input.Source}
		id := identity{read.ref, tree.Field[string](object.Content, "metadata", "uid")}
		if i, twice := positions[id]; !twice {
			positions[id], d.objects = len(d.objects), append(d.objects, read)
		} else if len(d.objects[i].Entries) == 0 {
			d.objects[i] = read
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
