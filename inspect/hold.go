package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// HoldOptions shape a hold. They need For and Reason, or else Release.
type HoldOptions struct {
	// Paths are the fields to hold or release. None means those that have drifted, and for a
	// release all of them.
	Paths  []string
	For    time.Duration
	Reason string
	// Release ends holds.
	Release bool
	// Person is as in [AuditOptions].
	Person []string
	// DryRun has the server check each write, and stores nothing.
	DryRun bool
}

// longestReason keeps holds well within the limit on an object's annotations.
const longestReason = 1024

// Hold keeps fieldwarden from changing some fields for a while. It stops no other tool. The
// Selection has to name its objects. The result is as [Client.Transfer]'s.
func (c *Client) Hold(ctx context.Context, selection Selection, options HoldOptions) (*plan.Plan, error) {
	goal := planner.Hold{Until: time.Now().Add(options.For).Round(time.Second), Reason: options.Reason, Release: options.Release}
	problems := []error{options.validate(selection)}
	for _, text := range options.Paths {
		path, err := planner.ParseIgnore(text)
		goal.Paths, problems = append(goal.Paths, path), append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return &plan.Plan{}, err
	}
	s := c.newSurvey(DriftOptions{Person: options.Person})
	if !options.Release {
		goal.By, _ = c.cluster.User(ctx) // A hold serves without a name.
	}
	var targets []commit.Target
	s.visit = func(found *comparison) {
		goal.Hints, goal.Rules = s.options.hints(), planner.DriftRules{Wanted: found.wanted}
		targets = append(targets, commit.Target{Key: found.key, Goal: goal})
	}
	if err := errors.Join(s.run(ctx, selection), s.problem()); err != nil {
		return &plan.Plan{}, err
	}
	slices.SortFunc(targets, func(a, b commit.Target) int { return compareRefs(a.Key.Ref(), b.Key.Ref()) })
	result, err := c.reach(ctx, targets, batch.Options{DryRun: options.DryRun}, len(targets))
	if !options.Release && result.Writes() {
		result.Warnings = append(result.Warnings,
			"only fieldwarden respects a hold: Flux, Argo CD, Helm and kubectl may still overwrite these fields")
	}
	return result, err
}

func (o HoldOptions) validate(selection Selection) error {
	switch {
	case len(selection.Targets) == 0 || slices.ContainsFunc(selection.Targets, func(target string) bool { return !strings.Contains(target, "/") }):
		return errors.New("a hold needs objects by name, as in deploy/web")
	case o.Release && (o.For != 0 || o.Reason != ""):
		return errors.New("releasing a hold takes no duration and no reason")
	case o.Release:
	case o.For < time.Second:
		return errors.New("a hold needs a duration of at least a second")
	case strings.TrimSpace(o.Reason) == "":
		return errors.New("a hold needs a reason")
	case len(o.Reason) > longestReason:
		return fmt.Errorf("the reason has %d bytes, and the limit is %d", len(o.Reason), longestReason)
	}
	return nil
}
