package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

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
	goal := planner.Remove{Rules: r.Rules, Staying: refsOf(unselected)}
	for i, ref := range goal.Staying {
		goal.Staying[i].Namespace = cmp.Or(ref.Namespace, r.Namespace)
	}
	tasks, _ = r.resolve(tasks, func(*Task) planner.Goal { return goal })
	r.observe(tasks)
	r.planRemovals(tasks, goal)
	for _, t := range tasks {
		t.warnings = nil // They are about applying the manifest.
		if t.Step.Action == plan.Unchanged && t.Seen == nil {
			t.warnings = []string{"it does not exist"}
		}
	}
	r.nameSets(tasks)
	r.writing(tasks, func() {
		r.removeStages(tasks)
		r.awaitGone(tasks)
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
	set.parent.Goal = set.record(set.emptied, true)
	if lastMembers {
		set.parent.Goal = planner.RemoveRecord{Set: *r.Set, Emptied: set.recorded, Policy: r.Rules.Base}
	}
	r.decide(set.parent)
	set.blockIfStopped()
	r.writing(leaving, func() {
		r.removeStages(leaving)
		if !lastMembers {
			set.narrow(leaving)
		} else if !r.troubled() && !slices.ContainsFunc(leaving, (*Task).remainsMember) {
			r.write(set.parent, nil)
			set.blockIfStopped()
		}
		r.awaitGone(leaving)
	})
	return r.report(leaving, set)
}
