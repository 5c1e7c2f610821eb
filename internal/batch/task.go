package batch

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Task is one object on its way through a run.
type Task struct {
	Ref    plan.Ref
	Source plan.Source
	// Manifest is nil for an object that was found in the cluster.
	Manifest tree.Map
	// Target is empty until the task has been resolved.
	commit.Target
	// Result has no Step.Action until the task has been decided.
	commit.Result
	// After is the task that has to be written before this one is decided for good.
	After *Task

	policy planner.Policy
	// rules are the positions of the rules that select the manifest.
	rules []int
	// rejected says that the task waits for After because the server would not have it before.
	rejected bool
	// holders are the tasks that must first give up a unique value which this one wants.
	holders []*Task
	// warnings are about the manifest, and so outlast each decision.
	warnings []string
	// checked is kept from the decision until the write.
	checked *commit.Checked
	// blocked says that a webhook or a policy which the run deletes has denied the step.
	blocked bool
	// definition is set if the CRD of the task's kind is in the run too.
	definition *definition
}

// A definition is what a task knows of the CRD of its kind.
type definition struct {
	crd *Task
	// unserved says that the server does not have the kind yet.
	unserved bool
	// oldModel is the kind's schema from before the CRD was written.
	oldModel *model.Model
}

// An objectID names an object in whatever API version.
type objectID struct {
	kind            schema.GroupKind
	namespace, name string
}

// An index finds the tasks that have been resolved.
type index map[objectID]*Task

func (i index) namespace(name string) *Task { return i[objectID{kind: kinds.Namespace, name: name}] }

func idOf(ref plan.Ref) objectID {
	return objectID{ref.GroupVersionKind().GroupKind(), ref.Namespace, ref.Name}
}

func (t *Task) id() objectID { return idOf(t.Ref) }

func (t *Task) kind() kinds.Kind { return kinds.Of(t.id().kind) }

// stage is the kind's stage, or that of the write which the task waits for if that is later.
func (t *Task) stage() kinds.Stage {
	if t.After == nil {
		return t.kind().Stage
	}
	return max(t.kind().Stage, t.After.stage())
}

func (t *Task) undecided() bool { return t.Step.Action == "" }

func (t *Task) unserved() bool { return t.definition != nil && t.definition.unserved }

// fail ends a task with an error that no decision came to.
func (t *Task) fail(err error) {
	contents := []tree.Map{t.Manifest}
	if live, err := t.Seen.Object(t.Key.Resource); err == nil {
		contents = append(contents, live.Content)
	}
	decision := planner.Failed(err, contents...)
	t.Step, t.Cause, t.checked = decision.Step, decision.Cause, nil
	t.Step.Outcome = plan.NotWritten
}

func filter(tasks []*Task, test func(*Task) bool) (passing []*Task) {
	for _, t := range tasks {
		if test(t) {
			passing = append(passing, t)
		}
	}
	return passing
}

func oneOfEachKind(tasks []*Task) []*Task {
	seen := map[schema.GroupVersionKind]bool{}
	return filter(tasks, func(t *Task) bool {
		kind := t.Ref.GroupVersionKind()
		first := !seen[kind]
		seen[kind] = true
		return first
	})
}

func refsOf(tasks []*Task) []plan.Ref {
	refs := make([]plan.Ref, len(tasks))
	for i, t := range tasks {
		refs[i] = t.Ref
	}
	return refs
}
