package ownership

import (
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// SetLabel returns the id in the object's label of a set, whoever wrote that.
func (o *Object) SetLabel() string { return o.metadata("labels", SetLabel) }

// SetMembership returns the mark of the set whose label the object has, or the zero
// Owner. It also reports whether the label surely comes from a deployment, by fieldwarden
// or by kubectl apply, and is no copy.
func (o *Object) SetMembership() (label plan.Owner, deployed bool) {
	marks := o.Marks()
	if len(marks) == 0 || marks[0].Type != plan.SetOwner {
		return plan.Owner{}, false
	}
	label = marks[0]
	if annotated := o.metadata("annotations", OwnerAnnotation); annotated != "" {
		return label, slices.Contains(label.Managers, annotated)
	}
	return label, slices.ContainsFunc(o.Entries, func(entry Entry) bool {
		return entry.Kind() == plan.KubectlApply && slices.Contains(label.Managers, entry.Manager)
	})
}

// Copied reports whether only the control plane wrote a label or an annotation, which
// it does when it copies one from another object.
func (o *Object) Copied(in, key string) bool {
	managers := o.signed(plan.Owner{}, tree.Path("metadata", in, key)).Managers
	return len(managers) > 0 && !slices.ContainsFunc(managers, func(name string) bool { return !slices.Contains(copiers, name) })
}
