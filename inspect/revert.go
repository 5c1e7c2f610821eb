package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/backup"
	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// RevertOptions shape a revert. All are optional.
type RevertOptions struct {
	DriftOptions
	// Paths limit it to what lies below them. Where nothing says what was deployed, a field is
	// removed only if a path names that very field.
	Paths []string
	// All allows a Selection that is a whole namespace.
	All bool
	// Backup is a new file in which each object is saved before it changes, for
	// [fieldwarden.Client.Restore]. If it is empty, nothing is saved. See [NewBackupFile].
	Backup string
	// DryRun has the server check each write, and stores nothing.
	DryRun bool
}

// NewBackupFile returns an unused name for [RevertOptions].Backup, in fieldwarden/reverts in the
// user's state folder. It makes that folder, and no file.
func NewBackupFile() (string, error) { return backup.NewName("reverts", time.Now()) }

// Revert undoes the drift that [Client.Drift] counts. It removes what people added, and puts back
// what they changed or removed, in the deployer's name. It leaves alone held fields, what a
// take-over keeps, and whatever is written after it first looked.
//
// An object for which nothing says what was deployed is refused with [plan.NoSource], unless
// Paths name the fields to remove. The result is as [Client.Transfer]'s, and the error also
// joins a [fieldwarden.RefusedError] for each refusal.
func (c *Client) Revert(ctx context.Context, selection Selection, options RevertOptions) (*plan.Plan, error) {
	if len(selection.Targets) == 0 && !selection.hasSelector() && !selection.AllNamespaces && options.Manifests == nil && !options.All {
		return &plan.Plan{}, errors.New("a revert needs objects, kinds, a label selector or manifests")
	}
	return c.revert(ctx, options, len(selection.Targets) > 0, func(s *survey) error { return s.run(ctx, selection) })
}

// RevertObject is [Client.Revert] for one object, as [Client.DriftOf] is for Drift.
func (c *Client) RevertObject(ctx context.Context, object plan.Ref, options RevertOptions) (*plan.Plan, error) {
	return c.revert(ctx, options, true, func(s *survey) error { return s.runOne(ctx, object) })
}

func (c *Client) revert(ctx context.Context, options RevertOptions, needsAll bool, look func(*survey) error) (*plan.Plan, error) {
	paths, err := parsePaths(options.Paths)
	if err != nil {
		return &plan.Plan{}, err
	}
	s := c.newSurvey(options.DriftOptions)
	var found []*comparison
	s.visit = func(one *comparison) {
		if one.named || len(one.drift.Fields) > 0 || one.drift.Unfinished {
			found = append(found, one)
		}
	}
	if err := look(s); err != nil {
		return &plan.Plan{}, err
	}
	// A mistake in the input may be one of several, so nothing is written.
	if err := s.problem(); err != nil && options.Manifests != nil {
		return &plan.Plan{}, err
	}
	slices.SortFunc(found, func(a, b *comparison) int { return compareRefs(a.key.Ref(), b.key.Ref()) })
	targets, sources := s.revertTargets(ctx, found, paths)
	result, err := c.reach(ctx, targets, batch.Options{
		DryRun: options.DryRun, Backup: options.Backup, Rules: planner.Rules{Base: planner.Policy{Manager: ownership.RevertManager}},
	}, s.objects())
	for i, step := range result.Steps {
		result.Steps[i].Source = sources[step.Object]
	}
	problems := []error{s.problem(), err}
	for _, kind := range s.skipped {
		if needsAll || options.Manifests != nil {
			problems = append(problems, fmt.Errorf("reading %s: %w", kind.Resource, kind.cause))
		} else {
			s.warn("%s were skipped: %s", kind.Resource, kind.Message)
		}
	}
	result.Warnings = append(result.Warnings, s.sortedWarnings()...)
	return result, errors.Join(problems...)
}

func (s *survey) revertTargets(
	ctx context.Context, found []*comparison, paths []ownership.Path,
) (targets []commit.Target, sources map[plan.Ref]plan.Source) {
	sources = map[plan.Ref]plan.Source{}
	again := &releases{cluster: s.cluster}
	for _, one := range found {
		ref := one.key.Ref()
		switch {
		case one.live == nil:
			s.warn("%s does not exist, and a revert creates nothing: deploy it again", ref)
			continue
		case one.basis == NotDeployed:
			s.warn("%s: no tool is known to deploy it, so there is nothing to revert to; give -f or --deployer", ref)
		// An upgrade between the reading of the record and of the object would look like an edit.
		case one.basis == FromHelm && len(one.drift.Fields) > 0 && !s.releases.get(ctx, one.release).agrees(again.get(ctx, one.release), ref):
			s.fail(ctx, ref, one.source, fmt.Errorf("the Helm release %s changed while it was read: try again", one.release))
			continue
		}
		sources[ref] = one.source
		targets = append(targets, commit.Target{Key: one.key, Goal: planner.Revert{
			Hints: s.options.hints(), Rules: planner.DriftRules{Wanted: one.wanted, Strict: s.options.Strict}, Paths: paths, Seen: &one.drift,
		}})
	}
	return targets, sources
}
