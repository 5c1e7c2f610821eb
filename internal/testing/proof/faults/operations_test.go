package faults

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

// deployment has the annotation "note", which the tests' manifests always set.
func (w *world) deployment(name, selector string, images ...string) *object {
	list := ""
	for i, image := range images {
		list += fmt.Sprintf("{name: c%d, image: %q},", i, image)
	}
	return w.Parsef(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, namespace: $NS, annotations: {note: ours}}
spec:
  selector: {matchLabels: {app: %s}}
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [%s]}}`, name, selector, list)
}

func containers(deployment *object) []any {
	list, _, _ := unstructured.NestedFieldNoCopy(deployment.Object, "spec", "template", "spec", "containers")
	return list.([]any)
}

// An operation is one way in which we write. Its setup prepares the Deployment
// of some name, and returns the options and manifests of the run that does it.
type operation struct {
	name   string
	action plan.Action
	setup  func(w *world, name string) (fieldwarden.Options, []*object)
}

var (
	creating = operation{"create", plan.Create, func(w *world, name string) (fieldwarden.Options, []*object) {
		return fieldwarden.Options{}, []*object{w.deployment(name, "a", "new")}
	}}
	applying = operation{"apply", plan.Apply, func(w *world, name string) (fieldwarden.Options, []*object) {
		w.apply(fieldwarden.Options{}, w.deployment(name, "a", "old"))
		return fieldwarden.Options{}, []*object{w.deployment(name, "a", "new")}
	}}
	takingOver = operation{"take-over", plan.Rewrite, func(w *world, name string) (fieldwarden.Options, []*object) {
		w.Create("legacy", w.deployment(name, "a", "old", "sidecar"))
		return fieldwarden.Options{TakeOver: []string{"legacy"}}, []*object{w.deployment(name, "a", "new")}
	}}
	reverting = operation{"revert", plan.Rewrite, func(w *world, name string) (fieldwarden.Options, []*object) {
		old := w.deployment(name, "a", "old")
		w.apply(fieldwarden.Options{}, old)
		w.Patch("kubectl-edit", old, `{"metadata":{"labels":{"hotfix":"yes"}}}`)
		return fieldwarden.Options{Revert: fieldwarden.RevertAll}, []*object{w.deployment(name, "a", "new")}
	}}
	recreating = operation{"recreate", plan.Recreate, func(w *world, name string) (fieldwarden.Options, []*object) {
		w.apply(fieldwarden.Options{}, w.deployment(name, "before", "old"))
		return fieldwarden.Options{Recreate: true}, []*object{w.deployment(name, "a", "new")}
	}}
	pruning = operation{"prune", plan.Delete, func(w *world, name string) (fieldwarden.Options, []*object) {
		options, stays := fieldwarden.Options{Set: name, Prune: true}, w.configMap(name+"-stays", "a: b")
		w.apply(options, stays, w.deployment(name, "a", "old"))
		return options, []*object{stays}
	}}

	operations = []operation{creating, applying, takingOver, reverting, recreating, pruning}
)

// done reports whether a Deployment is as an operation should leave it.
func (op operation) done(live *object) bool {
	if op.action == plan.Delete || live == nil {
		return op.action == plan.Delete && live == nil
	}
	all := containers(live)
	return len(all) == 1 && all[0].(map[string]any)["image"] == "new" && live.GetLabels()["hotfix"] == "" &&
		fmt.Sprint(owners(live, "image")) == "["+us+"]"
}
