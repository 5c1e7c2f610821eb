package batch

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// newTasks makes a task of each input. One that does not name an object has failed.
func newTasks(inputs []Input) []*Task {
	tasks := make([]*Task, len(inputs))
	for i, input := range inputs {
		t := &Task{Ref: ownership.RefOf(input.Content), Source: input.Source, Manifest: input.Content}
		if problems := identityProblems(t.Ref, t.Manifest); problems != nil {
			t.fail(planner.Invalid(strings.Join(problems, "\n")))
		}
		tasks[i] = t
	}
	return tasks
}

// selectTasks divides tasks by whether their labels match the selector.
func (r *run) selectTasks(tasks []*Task) (selected, unselected []*Task) {
	selected = filter(tasks, func(t *Task) bool { return r.selects(t.Manifest) })
	unselected = filter(tasks, func(t *Task) bool { return !r.selects(t.Manifest) })
	if len(selected) == 0 && len(unselected) > 0 {
		r.abort(fmt.Errorf("no objects match the selector %q (%d were read)", r.Selector, len(unselected)))
	}
	return selected, unselected
}

func (r *run) selects(object tree.Map) bool {
	return r.Selector == nil || r.Selector.Matches(tree.Labels(object))
}

// identityProblems checks the fields that go into an object's URL.
func identityProblems(ref plan.Ref, manifest tree.Map) (problems []string) {
	version, err := schema.ParseGroupVersion(ref.APIVersion)
	if err != nil {
		return []string{fmt.Sprintf("the apiVersion %q is not of the form group/version", ref.APIVersion)}
	}
	metadata := tree.Field[tree.Map](manifest, "metadata")
	for _, field := range []struct {
		name, value string
		raw         any
		required    bool
	}{
		{"apiVersion", version.Group, nil, false},
		{"apiVersion", version.Version, manifest["apiVersion"], true},
		{"kind", ref.Kind, manifest["kind"], true},
		{"metadata.name", ref.Name, metadata["name"], true},
		{"metadata.namespace", ref.Namespace, metadata["namespace"], false},
	} {
		if _, isString := field.raw.(string); field.raw != nil && !isString {
			problems = append(problems, field.name+" is not a string: put it in quotes")
		} else if field.value == "" && field.required {
			problems = append(problems, field.name+" is missing")
		}
		for _, problem := range content.IsPathSegmentName(field.value) {
			problems = append(problems, fmt.Sprintf("%s %q %s", field.name, field.value, problem))
		}
	}
	return problems
}
