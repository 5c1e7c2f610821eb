package batch

import (
	"context"
	"fmt"
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/backup"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Restore makes each object of a backup as it was. The backup says which manager and
// set it is about, so the Rules and the Set of the options do not count.
func Restore(ctx context.Context, c *cluster.Cluster, file string, force bool, options Options) Report {
	saved, err := backup.ReadFile(file)
	if err != nil {
		return Report{Err: err}
	}
	r := newRun(ctx, c, asRunOf(saved.Header, options))
	defer r.abort(nil)
	if saved.Torn > 0 {
		r.warnings = append(r.warnings, fmt.Sprintf("%s:%d: the last line is cut short, as by a crash, and is left out", file, saved.Torn))
	}
	if host := c.Host(); saved.Server != host {
		r.warnings = append(r.warnings, fmt.Sprintf("the backup is of the server at %s, and this is the one at %s", saved.Server, host))
	}
	inputs, goals, err := restoreGoals(file, saved, force)
	if err != nil {
		r.abort(err)
	}
	tasks, _ := r.selectTasks(newTasks(inputs))
	tasks, index := r.resolve(tasks, func(t *Task) planner.Goal {
		goal := goals[t.Source]
		goal.HasStatus = t.Key.Resource.HasStatus
		if tree.Labels(goal.Before.Content).Get(ownership.SetLabel) != t.policy.Set {
			t.policy.Set = ""
		}
		return goal
	})
	r.observe(tasks)
	r.check(tasks, index)
	var set *setRun
	if slices.ContainsFunc(tasks, func(t *Task) bool { return t.policy.Set != "" }) {
		set = r.openSet(tasks, index)
	}
	set.planRecord()
	r.writing(tasks, func() {
		set.widen()
		r.writeStages(tasks)
		r.awaitReady(tasks)
	})
	return r.report(tasks, set)
}

// asRunOf returns options with the manager and the set of the run that made a backup.
func asRunOf(header backup.Header, options Options) Options {
	options.Rules, options.Set, options.Prune = planner.Rules{Base: planner.Policy{Manager: header.Manager}}, nil, false
	if header.Set != nil {
		// A set that does not parse is none of ours, and is not recorded.
		if set, err := applyset.Parse(header.Set.Kind+"/"+header.Set.Name, header.Set.Namespace); err == nil {
			options.Set, options.Rules.Base.Set = &set, set.ID()
		}
	}
	return options
}

// restoreGoals returns an input for each saved object, and its goal by the line that it is on.
func restoreGoals(file string, saved *backup.Backup, force bool) ([]Input, map[plan.Source]planner.Restore, error) {
	var inputs []Input
	goals := map[plan.Source]planner.Restore{}
	for _, entry := range saved.Entries {
		source := plan.Source{File: file, Line: entry.Line}
		before, err := ownership.Read(entry.Before)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", source, err)
		}
		goal := planner.Restore{Before: before, Action: entry.Action, Manager: saved.Manager, Force: force}
		if entry.After != nil {
			goal.After = entry.After.Object
		}
		inputs, goals[source] = append(inputs, Input{Content: ownership.Visible(before.Content), Source: source}), goal
	}
	return inputs, goals, nil
}
