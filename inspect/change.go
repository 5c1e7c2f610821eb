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
	result, err := c.reach(ctx, slices.Concat(chosen...), batch.Options{DryRun: dryRun}, scan.progress.Read)
	result.Steps = slices.DeleteFunc(result.Steps, func(step plan.Step) bool {
		return step.Action == plan.Unchanged && len(step.Warnings) == 0 && !named[step.Object]
	})
	problems := []error{err}
	for _, kind := range skipped {
		if len(scope.Targets) == 0 {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s were skipped: %s", kind.Resource, kind.Message))
		} else {
			problems = append(problems, fmt.Errorf("listing %s: %w", kind.Resource, kind.cause))
		}
	}
	return result, errors.Join(problems...)
}

// reach takes objects to their goals one by one. Read is how many were looked at to find them.
func (c *Client) reach(ctx context.Context, targets []commit.Target, options batch.Options, read int) (*plan.Plan, error) {
	options.Progress = func(p batch.Progress) {
		c.progress(Progress{Phase: fieldwarden.Writing, Done: p.Done, Total: p.Total, Read: read})
	}
	report := batch.Each(ctx, c.cluster, targets, options)
	problems := []error{report.Err}
	for i, step := range report.Plan.Steps {
		if step.Refusal != nil {
			problems = append(problems, &fieldwarden.RefusedError{Object: step.Object, Refusal: *step.Refusal})
		}
		if step.Failure != nil {
			problems = append(problems, &fieldwarden.FailedError{Object: step.Object, Failure: *step.Failure, Err: report.Causes[i]})
		}
	}
	return &report.Plan, errors.Join(problems...)
}
