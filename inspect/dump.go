package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A dump is objects that were saved from a cluster. Those that are not selected
// still tell about those that are.
type dump struct {
	selected []dumped
	// tracked holds the files in which some object has entries.
	tracked map[string]bool
	// definitions are the CRDs among the objects, by the kind that they define.
	definitions map[schema.GroupKind]fieldwarden.Manifest
}

type dumped struct {
	*ownership.Object
	saved fieldwarden.Manifest
	ref   plan.Ref
}

// indexDump returns a dump in which nothing is selected yet.
func indexDump(saved []fieldwarden.Manifest) (*dump, error) {
	d := &dump{tracked: map[string]bool{}, definitions: map[schema.GroupKind]fieldwarden.Manifest{}}
	for _, m := range saved {
		if m.Unstructured == nil {
			return nil, errors.New("a manifest holds no object")
		}
		if hasEntries(m) {
			d.tracked[m.Source.File] = true
		}
		if m.GroupVersionKind().GroupKind() == kinds.CRD {
			kind := kinds.Defined(m.Object)
			if other, twice := d.definitions[kind]; !twice || compareVersions(m, other) > 0 {
				d.definitions[kind] = m
			}
		}
	}
	return d, nil
}

func readDump(saved []fieldwarden.Manifest, selection Selection) (*dump, error) {
	d, err := indexDump(saved)
	if err != nil {
		return nil, err
	}
	chosen, err := d.choose(saved, selection)
	problems := []error{err}
	for _, m := range chosen {
		object, err := readSaved(m)
		if err != nil {
			where := ownership.RefOf(m.Unstructured.Object).String()
			if m.Source.File != "" {
				where += " (" + m.Source.String() + ")"
			}
			problems = append(problems, fmt.Errorf("%s: %w", where, err))
			continue
		}
		d.selected = append(d.selected, dumped{object, m, ownership.RefOf(object.Content)})
	}
	return d, errors.Join(problems...)
}

// readSaved refuses what no server would have given, and would be misread.
func readSaved(m fieldwarden.Manifest) (*ownership.Object, error) {
	switch kind := m.GroupVersionKind(); {
	// The first two might be Secrets, which would then not be masked.
	case m.GetKind() == "" || m.GetAPIVersion() == "":
		return nil, errors.New("the object lacks its kind or apiVersion")
	case strings.EqualFold(m.GetKind(), "Secret") && !strings.Contains(kind.Group, ".") &&
		(m.GetKind() != "Secret" || m.GetAPIVersion() != "v1"):
		return nil, errors.New(`a Secret has "apiVersion: v1" and "kind: Secret"`)
	case m.GetName() == "":
		return nil, errors.New("the object lacks its name")
	}
	object, err := ownership.Read(m.Unstructured)
	if err != nil {
		return nil, err
	}
	for _, entry := range object.Entries {
		if !entry.Applied() && entry.Operation != metav1.ManagedFieldsOperationUpdate {
			return nil, fmt.Errorf("the managedFields entry of %q is damaged: its operation is neither Apply nor Update", entry.Manager)
		}
	}
	return object, nil
}

// choose does what a server does with a selection. To choose none of the
// objects is an error, since a clean report would then mean nothing.
func (d *dump) choose(saved []fieldwarden.Manifest, s Selection) ([]fieldwarden.Manifest, error) {
	chosen, narrowing := slices.Clone(saved), ""
	keep := func(test func(fieldwarden.Manifest) bool) {
		chosen = slices.DeleteFunc(chosen, func(m fieldwarden.Manifest) bool { return !test(m) })
	}
	if s.Namespace != "" && !s.AllNamespaces {
		narrowing = " in the namespace " + s.Namespace
		keep(func(m fieldwarden.Manifest) bool {
			return m.GetNamespace() == s.Namespace || m.GetNamespace() == "" && len(s.Targets) > 0
		})
	}
	if s.hasSelector() {
		narrowing += fmt.Sprintf(" whose labels match %q", s.Selector)
		keep(func(m fieldwarden.Manifest) bool { return s.Selector.Matches(tree.Labels(m.Object)) })
	}
	missing := slices.Clone(s.Targets)
	keep(func(m fieldwarden.Manifest) bool {
		names := func(target string) bool {
			kindName, name, named := strings.Cut(target, "/")
			return (!named || name == m.GetName()) && d.isNameOf(m.GroupVersionKind(), kindName)
		}
		missing = slices.DeleteFunc(missing, names)
		return len(s.Targets) == 0 || slices.ContainsFunc(s.Targets, names)
	})
	if len(chosen) > 0 {
		// Of several kinds, some may have no objects, unless they are misspelled.
		missing = slices.DeleteFunc(missing, d.isKind)
	}
	if len(missing) > 0 || len(chosen) == 0 && len(saved) > 0 {
		return nil, errors.New("the input holds no " + cmp.Or(strings.Join(missing, " and no "), "object") + narrowing)
	}
	return chosen, nil
}

// isNameOf matches a kind's names, such as "deploy" or "widgets.example.com",
// with no server to ask for them.
func (d *dump) isNameOf(kind schema.GroupVersionKind, text string) bool {
	name, group, _ := strings.Cut(strings.ToLower(text), ".")
	if group != "" && group != kind.Group && group != kind.Version+"."+kind.Group {
		return false
	}
	if crd, defined := d.definitions[kind.GroupKind()]; defined {
		names := tree.Field[tree.Map](crd.Object, "spec", "names")
		if names["plural"] == name || slices.Contains(tree.Field[[]any](names, "shortNames"), any(name)) {
			return true
		}
	}
	plural, singular := meta.UnsafeGuessKindToResource(kind)
	return name == plural.Resource || name == singular.Resource || kinds.ShortName(name) == kind.Kind
}

func (d *dump) isKind(text string) bool {
	for kind := range scheme.Scheme.AllKnownTypes() {
		if d.isNameOf(kind, text) {
			return true
		}
	}
	for kind := range d.definitions {
		if d.isNameOf(kind.WithVersion(""), text) {
			return true
		}
	}
	return false
}

// latest returns each selected object once: in a state that was saved with its
// entries if there is one, and then in the newest.
func (d *dump) latest() (objects []dumped) {
	type identity struct {
		plan.Ref
		uid string
	}
	positions := map[identity]int{}
	for _, object := range d.selected {
		id := identity{object.ref, string(object.saved.GetUID())}
		if i, twice := positions[id]; !twice {
			positions[id], objects = len(objects), append(objects, object)
		} else if a, b := object.saved, objects[i].saved; cmp.Or(compareBools(hasEntries(a), hasEntries(b)), compareVersions(a, b)) > 0 {
			objects[i] = object
		}
	}
	return objects
}

func hasEntries(m fieldwarden.Manifest) bool {
	return len(tree.Field[[]any](m.Object, "metadata", "managedFields")) > 0
}

func compareVersions(a, b fieldwarden.Manifest) int {
	// Versions that are not numbers have no order.
	order, _ := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return order
}

// removal is [facts.removal] for an object of the dump.
func (d *dump) removal(object plan.Ref, apiVersion string) string {
	kind, old := object.GroupVersionKind(), schema.FromAPIVersionAndKind(apiVersion, object.Kind)
	if isBuiltin(kind) {
		return builtinRemoval(old)
	}
	crd, defined := d.definitions[kind.GroupKind()]
	if !defined {
		return ""
	}
	var served []string
	for _, item := range tree.Field[[]any](crd.Object, "spec", "versions") {
		if version, _ := item.(tree.Map); tree.Field[bool](version, "served") {
			served = append(served, tree.Field[string](version, "name"))
		}
	}
	if served != nil && !slices.Contains(served, old.Version) {
		return "which its CRD no longer serves"
	}
	return ""
}
