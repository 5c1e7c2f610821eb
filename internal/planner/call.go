package planner

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Call is what an operator's apply says beyond its manifest. The zero Call says nothing.
type Call struct {
	// UID and ResourceVersion, where set, must be those of the live object.
	UID, ResourceVersion string
	// Finalizers lets the apply add and remove a finalizer of its own on any object,
	// even one that is another's or is being deleted.
	Finalizers bool
	// Typed says that the manifest was a Go struct, which sends zero values that nobody chose.
	Typed bool
}

// Check returns the server's 409 if an object, which may be nil, fails the call's preconditions.
func (c Call) Check(object plan.Ref, live tree.Map) error {
	var problem string
	switch {
	case c.UID == "" && c.ResourceVersion == "":
		return nil
	case live == nil:
		problem = "a uid or resourceVersion was given, but the object no longer exists"
	case c.UID != "" && c.UID != uidOf(live):
		problem = "the uid that was given is not the object's: it was deleted and created again"
	case c.ResourceVersion != "" && c.ResourceVersion != tree.Field[string](live, "metadata", "resourceVersion"):
		problem = "the object has been modified since the resourceVersion that was given"
	default:
		return nil
	}
	kind := schema.GroupResource{Group: object.GroupVersionKind().Group, Resource: object.Kind}
	return apierrors.NewConflict(kind, object.Name, errors.New(problem))
}

// settleCall makes the decisions that come before the guard, and reports whether it made one.
func (d *decider) settleCall() bool {
	var live tree.Map
	if d.live != nil {
		live = d.live.Content
	}
	switch err := d.call.Check(d.Step.Object, live); {
	case err != nil:
		d.fail(err)
	case d.call.Finalizers && d.live != nil && !d.Share && d.changesOnlyFinalizers():
		d.applyFinalizers()
	default:
		return false
	}
	return true
}

func (d *decider) wantedFinalizers() []any {
	return tree.Field[[]any](d.manifest, "metadata", "finalizers")
}

// changesOnlyFinalizers reports whether both this apply and our last hold nothing but finalizers.
// A manifest with no fields at all may also be a whole object, such as a ServiceAccount.
func (d *decider) changesOnlyFinalizers() bool {
	rest, metadata := maps.Clone(d.manifest), maps.Clone(tree.Field[tree.Map](d.manifest, "metadata"))
	for _, name := range []string{"name", "namespace", "finalizers"} {
		delete(metadata, name)
	}
	rest["apiVersion"], rest["kind"], rest["metadata"] = nil, nil, metadata
	held := d.ours(d.live)
	return !tree.AnyLeaf(rest, func(v any) bool { return v != nil }) && ownership.OnlyFinalizers(held) &&
		(len(d.wantedFinalizers()) > 0 || !held.Empty() || terminatingRefusal(d.live) != nil)
}

// applyFinalizers adds none of our annotations, so the object stays its owner's.
func (d *decider) applyFinalizers() {
	metadata := tree.Map{"name": d.Step.Object.Name}
	if wanted := d.wantedFinalizers(); len(wanted) > 0 {
		metadata["finalizers"] = wanted
	}
	write := Write{Verb: VerbApply, Manager: d.Manager, Content: tree.Map{
		"apiVersion": d.manifest["apiVersion"], "kind": d.manifest["kind"], "metadata": metadata,
	}}
	switch result, err := d.dryRun(write); {
	case err != nil:
		d.fail(err)
	case d.ours(result).Equals(d.ours(d.live)):
		d.Step.Action = plan.Unchanged
	default:
		d.Step.Action, d.Write = plan.Apply, &write
	}
}

// dropsOwnFinalizer reports whether the manifest leaves out a finalizer that we applied.
func (d *decider) dropsOwnFinalizer() bool {
	return d.call.Finalizers && slices.ContainsFunc(tree.Paths(d.ours(d.live)), func(field fieldpath.Path) bool {
		return len(field) == 3 && tree.Within(field, tree.Path("metadata", "finalizers")) && !d.inManifest.Has(field)
	})
}

// explainZeroValues adds to a refusal which of its conflicts come from a Go struct's zero values.
func (d *decider) explainZeroValues() {
	refusal := d.Step.Refusal
	if !d.call.Typed || refusal == nil || refusal.Reason != plan.Conflicting {
		return
	}
	var zeros []string
	for _, field := range tree.Paths(d.fields(d.sendable()).Leaves()) {
		path := pathString(field)
		conflicts := slices.ContainsFunc(refusal.Conflicts, func(conflict plan.Conflict) bool { return conflict.Path == path })
		if conflicts && !tree.AnyLeaf(d.inManifest.Value(field), isNonZero) {
			zeros = append(zeros, path)
		}
	}
	if zeros != nil {
		refusal.Message += ". A typed object also sends zero values for fields that you did not set (" + someOf(zeros) +
			"). Use an apply configuration, which sends only the fields that you set"
	}
}

func isNonZero(v any) bool { return v != nil && !reflect.ValueOf(v).IsZero() }

// droppedStatusWarning is for a manifest whose status is a subresource. It gives none for the
// zero values of a Go struct or a generated CRD.
func droppedStatusWarning(manifest tree.Map) []string {
	if !tree.AnyLeaf(manifest["status"], isNonZero) {
		return nil
	}
	return []string{"the manifest's status is not applied, because this kind's status is written through the status subresource"}
}
