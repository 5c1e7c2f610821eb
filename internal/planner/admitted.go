package planner

import (
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A defaultTest reports whether a field inside an atomic value may be the server's default.
type defaultTest func(field fieldpath.Path) bool

// altered returns those of our fields whose value in content is not the manifest's,
// leaving aside the server's defaults and its spelling of quantities.
func (d *decider) altered(ours *fieldpath.Set, content tree.Map, isDefault defaultTest) (fields []fieldpath.Path) {
	stored := tree.NewFinder(content)
	var visit func(ours *fieldpath.Set, at fieldpath.Path, wanted, got any)
	visit = func(ours *fieldpath.Set, at fieldpath.Path, wanted, got any) {
		ours.Members.Iterate(func(element fieldpath.PathElement) {
			want, _ := d.inManifest.Child(wanted, element)
			parts, isObject := want.(tree.Map)
			if want == nil || isObject && len(parts) == 0 || emptyLike(want) != nil && tree.Below(ours, element) != nil {
				return // Its parts are fields of their own.
			}
			field := append(at, element) //nolint:gocritic // Siblings take turns at the same memory.
			if have, _ := stored.Child(got, element); !means(want, have, field, isDefault) &&
				!d.unseen(field) && !d.ignored.Covers(field, content) && !kinds.AnyCovers(d.Absent, field, d.manifest) {
				fields = append(fields, field.Copy())
			}
		})
		ours.Children.Iterate(func(element fieldpath.PathElement) {
			if want, ok := d.inManifest.Child(wanted, element); ok {
				have, _ := stored.Child(got, element)
				visit(tree.Below(ours, element), append(at, element), want, have)
			}
		})
	}
	visit(ours, make(fieldpath.Path, 0, 16), d.manifest, content)
	return fields
}

// means reports whether the server, with no admission, could have stored got for want.
// A wrong "no" costs only a dry run.
func means(want, got any, at fieldpath.Path, isDefault defaultTest) bool {
	switch want := want.(type) {
	case nil:
		return true
	case tree.Map:
		fields, _ := got.(tree.Map)
		for name, v := range want {
			if !means(v, fields[name], append(at, fieldpath.FieldNameElement(name)), isDefault) {
				return false
			}
		}
		for name, v := range fields {
			if _, wanted := want[name]; !wanted && !isBlank(v) && !isDefault(append(at, fieldpath.FieldNameElement(name))) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		for i := 0; i < len(want) && len(items) == len(want); i++ {
			if !means(want[i], items[i], append(at, fieldpath.IndexElement(i)), isDefault) {
				return false
			}
		}
		return len(items) == len(want)
	}
	return tree.Equal(want, got) || isBlank(want) && (got == nil || kinds.DefaultedFromZero(at)) || sameQuantity(want, got)
}

// quantity keeps from the parser the huge exponents that it is slow on.
var quantity = regexp.MustCompile(`^[+-]?[0-9.]{1,30}([a-zA-Z]{0,2}|[eE][+-]?[0-9]{1,2})$`)

// sameQuantity reports whether two values spell one quantity, as 0.5 and "500m" do, or 1 and "1".
func sameQuantity(a, b any) bool {
	first, second := fmt.Sprint(a), fmt.Sprint(b)
	if !quantity.MatchString(first) || !quantity.MatchString(second) {
		return false
	}
	left, errLeft := resource.ParseQuantity(first)
	right, errRight := resource.ParseQuantity(second)
	// Two bare numbers that are spelled differently, such as the versions "1.1" and "1.10", do differ.
	hasUnit := func(text string) bool { return text[len(text)-1] > '9' }
	return errLeft == nil && errRight == nil && left.Equal(right) && (first == second || hasUnit(first) || hasUnit(second))
}

// mayBeDefault is the [defaultTest] that needs no schema, and so knows nothing of a custom kind.
func (d *decider) mayBeDefault(field fieldpath.Path) bool {
	return !kinds.BuiltIn(d.Step.Object.GroupVersionKind().Group) || kinds.DefaultedInAtomicValues(*field[len(field)-1].FieldName)
}

// isDefault is the [defaultTest] that asks for the schema of a custom kind.
func (d *decider) isDefault(field fieldpath.Path) bool {
	if kinds.BuiltIn(d.Step.Object.GroupVersionKind().Group) {
		return d.mayBeDefault(field)
	}
	published, err := d.server.Model()
	return err == nil && published.HasDefault(field)
}

// keepAdmitted keeps a value of ours as admission made it when the object was created, such
// as a Pod's tolerations. Admission may not act on an update, so the manifest's own value
// would be a change, or invalid. A dry run of a create shows whether admission still does it.
func (d *decider) keepAdmitted(t trial) trial {
	invalid := apierrors.IsInvalid(t.err) && !apierr.IsDenial(t.err)
	if t.merged == nil || d.Share || !invalid && (t.err != nil || !d.mayHaveBeenAltered()) {
		return t
	}
	changing := fieldpath.NewSet()
	for _, field := range d.altered(d.ours(t.base), d.live.Content, d.isDefault) {
		if !tree.Same(d.live.Content, t.outcome().Content, field) {
			changing.Insert(field)
		}
	}
	if changing.Empty() || len(d.newObject()) == 0 {
		return t
	}
	f, kept := t.clone(), false
	for _, field := range d.altered(changing, d.newObject(), d.isDefault) {
		v, has := tree.Get(d.newObject(), field)
		// An invalid object has nothing to lose by trying a value that is new.
		if has && (invalid || tree.Equal(v, valueAt(d.live.Content, field))) {
			kept = tree.Set(f.manifest, tree.NewFinder(f.manifest).Place(field), tree.Copy(v)) || kept
		} else if !has && !tree.Has(d.live.Content, field) {
			tree.Delete(f.manifest, field)
			kept = true
		}
	}
	if !kept {
		return t
	}
	if next := d.try(f); next.err == nil || invalid && d.better(next, t) {
		return next
	}
	return t
}

// mayHaveBeenAltered reports whether admission may be why our last write did not store the manifest.
func (d *decider) mayHaveBeenAltered() bool {
	request, _ := d.fingerprint()
	stamp := tree.Field[string](d.live.Content, "metadata", "annotations", ownership.AppliedAnnotation)
	// The digest leaves out a Secret's values, so it does not show that the manifest has new ones.
	return strings.HasPrefix(stamp, ownership.AlteredPrefix) || request == d.requestDigest() && d.secretIntact()
}

// newObject returns what the server would make of the manifest if the object did not
// exist. It is empty if the server would not say.
func (d *decider) newObject() tree.Map {
	if d.asNew == nil {
		d.asNew, _ = d.createTwin(d.withoutOwnAllocations(d.sendable()))
		if d.asNew == nil {
			d.asNew = tree.Map{}
		}
	}
	return d.asNew
}
