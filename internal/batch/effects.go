package batch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// warnOfSideEffects says what the flags that a run suggests would do to its other objects.
// A flag is suggested for one object, and holds for all.
func (r *run) warnOfSideEffects(tasks []*Task) {
	var remedies []plan.Remedy
	var flags []string
	for _, t := range tasks {
		for _, remedy := range t.remedies() {
			if _, wider := t.policy.With([]plan.Remedy{remedy}); wider && !slices.Contains(remedies, remedy) {
				remedies, flags = append(remedies, remedy), append(flags, remedy.String())
			}
		}
	}
	if remedies == nil {
		return
	}
	r.each(filter(tasks, func(t *Task) bool { return t.Seen != nil && !t.Stopped() && t.After == nil }), func(t *Task) {
		if paths := r.alsoChanged(t, remedies); paths != nil {
			t.warnings = append(t.warnings,
				fmt.Sprintf("the suggested %s would also change or remove %s", strings.Join(flags, " "), strings.Join(paths, ", ")))
		}
	})
}

func (t *Task) remedies() []plan.Remedy {
	switch {
	case t.Step.Refusal != nil:
		return t.Step.Refusal.Remedies
	case t.Step.Failure != nil:
		return t.Step.Failure.Remedies
	}
	return nil
}

// alsoChanged returns the paths of a task's object that change only with some remedies.
func (r *run) alsoChanged(t *Task, remedies []plan.Remedy) (paths []string) {
	goal, applies := t.Goal.(planner.Apply)
	live, err := t.Seen.Object(t.Key.Resource)
	if !applies || err != nil {
		return nil
	}
	goal.Policy, _ = goal.Policy.With(remedies)
	if !goal.ClaimsFields(live) {
		return nil
	}
	for _, change := range commit.Check(r.ctx, r.api, commit.Target{Key: t.Key, Goal: goal}, t.Seen).Step.Changes {
		if !slices.ContainsFunc(t.Step.Changes, func(planned plan.Change) bool { return planned.Path == change.Path }) {
			paths = append(paths, change.Path)
		}
	}
	return paths
}
