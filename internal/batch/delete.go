package batch

import (
	"context"
	"errors"
	"fmt"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Delete removes the objects that the inputs name.
func Delete(ctx context.Context, c *cluster.Cluster, inputs []Input, options Options) Report {
	r := newRun(ctx, c, options)
	defer r.abort(nil)
	if len(inputs) == 0 {
		r.abort(errors.New("there are no objects to delete"))
	}
	tasks, unselected := r.selectTasks(newTasks(inputs))
	tasks, _ = r.resolve(tasks, func(*Task) planner.Goal { return planner.Remove{Rules: r.Rules} })
	r.observe(tasks)
	r.planRemovals(tasks, nil, r.refsOfManifests(nil, unselected))
	for _, t := range tasks {
		t.warnings = nil // They are about applying the manifest.
		if t.Step.Action == plan.Unchanged && t.Seen == nil {
			t.warnings = []string{"it does not exist"}
		}
	}
	r.nameSets(tasks)
	r.writing(tasks, func() {
		r.openGates(tasks...)
		r.finishRemovals(tasks, r.removeStages(tasks))
	})
	return r.report(tasks, nil)
}

// DeleteSet removes the members of a set, and then its parent unless a member is kept.
func DeleteSet(ctx context.Context, c *cluster.Cluster, options Options) Report {
	options.Prune = false // A prune would keep the parent, and so its namespace.
	r := newRun(ctx, c, options)
	defer r.abort(nil)
	if r.Set == nil {
		r.abort(errors.New("there is no set to delete: Options.Set is empty"))
	}
	set := r.openSet(nil, nil)
	if set.usable() && set.parent.Seen == nil {
		r.warnings = append(r.warnings, fmt.Sprintf("there is no set to delete: %s does not exist", r.Set.Parent))
		return r.report(nil, nil)
	}
	leaving := set.planPrune(nil, nil)
	if !set.usable() {
		return r.report(leaving, set)
	}
	lastMembers := set.emptied.Kinds.Equal(set.recorded.Kinds)
	if lastMembers {
		set.planRemoval()
	} else {
		set.parent.Goal = set.record(set.emptied, true)
		r.decide(set.parent)
		set.blockIfStopped()
	}
	r.writing(leaving, func() {
		r.openGates(set.withParent(leaving)...)
		own := r.removeStages(leaving)
		if lastMembers {
			set.remove(leaving)
		} else {
			set.narrow(leaving, own)
		}
		r.finishRemovals(leaving, own)
	})
	return r.report(leaving, set)
}
