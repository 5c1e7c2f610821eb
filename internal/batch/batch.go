// Package batch takes many objects to their goals, in a safe order:
//
//	resolve.go  inputs become tasks: each gets its resource, namespace, policy and goal
//	observe.go  the live objects are read, in few requests
//	check.go    commit.Check decides each task and dry-runs it; a diff stops here
//	cure.go     what is denied waits for a write that may cure that, and unique.go for a value to be free
//	helm.go     hooks, and the releases that objects are taken from
//	set.go      a set's parent is written first and last; prune.go finds what has left it
//	write.go    commit.Write carries the steps out, stage by stage; removal.go goes backwards
//	survey.go   before any delete, the cluster is listed for dependents.go to judge
//	wait.go     the objects become ready, or go
//	report.go   the tasks become a Report
//
// What is done with one object is for the planner to decide, and for commit to write.
package batch

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// An Input is one manifest.
type Input struct {
	Content tree.Map
	Source  plan.Source
}

// Options shape a run. Those with a namesake in fieldwarden.Options mean the same.
type Options struct {
	Rules planner.Rules
	// Set is nil unless the objects are members of one.
	Set *applyset.Set
	// Namespace is never empty.
	Namespace        string
	EnforceNamespace bool
	Selector         labels.Selector
	Prune            bool
	AllowEmpty       bool
	Unread           func() []Input
	// DryRun ends the run before its first write.
	DryRun      bool
	KeepGoing   bool
	Backup      string
	RecreateDir string
	Wait        bool
	Timeout     time.Duration
	Progress    func(Progress)
}

// Apply makes the cluster hold the inputs.
func Apply(ctx context.Context, c *cluster.Cluster, inputs []Input, options Options) Report {
	r := newRun(ctx, c, options)
	defer r.abort(nil)
	if len(inputs) == 0 && (!options.Prune || !options.AllowEmpty) {
		r.abort(errors.New("there are no objects to apply"))
	}
	tasks, unselected := r.selectTasks(newTasks(inputs))
	tasks, hooks := r.skipHooks(tasks)
	partial := len(unselected) > 0
	unselected = append(unselected, hooks...)
	tasks, index := r.resolve(tasks, r.applyGoal)
	r.around.keep(r.refsOfManifests(tasks, unselected)...)
	r.check(tasks, index, (*Task).needsReading)
	r.checkReleases(tasks, unselected)

	set := r.openSet(tasks, index)
	var leaving []*Task
	if options.Prune {
		leaving = set.planPrune(tasks, unselected)
	} else {
		r.reconsider(tasks)
	}
	r.postponeContested(tasks, leaving)
	postponeDenied(tasks)
	r.warnOfSideEffects(tasks)
	set.planRecord()
	all := slices.Concat(tasks, leaving)
	r.nameSets(all)

	r.writing(all, func() {
		r.openGates(set.withParent(all)...)
		set.widen()
		r.writeStages(tasks)
		r.putBackHolders(tasks)
		set.confirm(tasks)
		r.awaitReady(tasks)
		var own []*Task
		if !r.troubled() {
			r.followVersions(leaving, tasks)
			own = r.removeStages(leaving)
		}
		set.narrow(leaving, own)
		r.finishRemovals(leaving, own)
	})
	if !options.DryRun {
		r.recordRefusals(all)
	}
	if r.ctx.Err() == nil {
		r.warnings = append(r.warnings, unusedSettings(options.Rules, all, partial)...)
	}
	return r.report(all, set)
}

func (r *run) applyGoal(t *Task) planner.Goal {
	if tools.HelmHookEvents(t.Manifest) != nil {
		t.warnings = append(t.warnings, `this Helm hook is applied as an ordinary object; "helm template --no-hooks" leaves it out`)
	}
	return planner.Apply{Manifest: t.Manifest, Policy: t.policy, Around: r.around}
}

// Each takes objects to their goals one by one, so that one that fails stops no other.
func Each(ctx context.Context, c *cluster.Cluster, targets []commit.Target, options Options) Report {
	options.KeepGoing = true
	r := newRun(ctx, c, options)
	defer r.abort(nil)
	tasks := make([]*Task, len(targets))
	for i, target := range targets {
		tasks[i] = &Task{Ref: target.Key.Ref(), Target: target}
	}
	// An object is decided just before its write, so a backup that cannot be opened fails that write.
	var saver commit.Journal
	if options.Backup != "" && !options.DryRun {
		r.journal = r.openJournal()
		saver = r.journal
	}
	r.begin(Writing, len(tasks))
	r.each(tasks, func(t *Task) {
		defer r.advance()
		seen, err := r.api.Get(r.ctx, t.Key)
		if err != nil {
			r.fail(t, err)
			return
		}
		t.Seen = seen
		r.decide(t)
		if !options.DryRun {
			r.write(t, saver)
		}
		t.Seen, t.checked = nil, nil
	})
	if saver != nil {
		if err := r.journal.close(); err != nil {
			r.warnings = append(r.warnings, err.Error())
		}
	}
	return r.report(tasks, nil)
}
