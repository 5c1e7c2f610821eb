package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A goalPicker gives an object its goal from its metadata alone, or nil if there is
// nothing to do. Named says that the user asked for this very object.
type goalPicker func(object *ownership.Object, named bool, catalog *cluster.Catalog) planner.Goal

// change takes the selected objects to their goals. Only those that have one are read whole.
func (c *Client) change(ctx context.Context, selection Selection, dryRun bool, pick goalPicker) (*plan.Plan, error) {
	scope, err := c.resolve(ctx, selection)
	if err != nil {
		return &plan.Plan{}, err
	}
	chosen := make([][]commit.Target, len(scope.targets))
	scan := &scanner{scope: scope, client: c, metadataOnly: true, visit: func(found scanned) {
		if goal := pick(found.Object, scope.targets[found.target].name != "", scope.catalog); goal != nil {
			chosen[found.target] = append(chosen[found.target], commit.Target{Key: found.key, Goal: goal})
		}
	}}
	skipped, err := scan.run(ctx)
	if err != nil {
		return &plan.Plan{}, err
	}
	named := map[plan.Ref]bool{}
	for i, targets := range chosen {
		for _, target := range targets {
			named[target.Key.Ref()] = named[target.Key.Ref()] || scope.targets[i].name != ""
		}
	}
	report := batch.Each(ctx, c.cluster, slices.Concat(chosen...), batch.Options{DryRun: dryRun, Progress: func(p batch.Progress) {
		c.progress(Progress{Phase: fieldwarden.Writing, Done: p.Done, Total: p.Total, Read: scan.progress.Read})
	}})

	result, problems := &plan.Plan{Steps: []plan.Step{}}, []error{report.Err}
	for i, step := range report.Plan.Steps {
		if step.Action != plan.Unchanged || len(step.Warnings) > 0 || named[step.Object] {
			result.Steps = append(result.Steps, step)
		}
		if step.Failure != nil {
			problems = append(problems, &fieldwarden.FailedError{Object: step.Object, Failure: *step.Failure, Err: report.Causes[i]})
		}
	}
	for _, kind := range skipped {
		if len(scope.Targets) == 0 {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s were left out: %s", kind.Resource, kind.Message))
		} else {
			problems = append(problems, fmt.Errorf("listing %s: %w", kind.Resource, kind.cause))
		}
	}
	return result, errors.Join(problems...)
}
