package batch

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Single is an operator's apply of one object.
type Single struct {
	// Manifest names its namespace, unless its kind has none.
	Manifest tree.Map
	Policy   planner.Policy
	Call     planner.Call
	// FromCache says that a cache was asked, and Cached is its copy, or nil if it has none.
	FromCache   bool
	Cached      cluster.Raw
	DryRun      bool
	RecreateDir string
}

// One applies one object, with no set, order or wait. In a dry run, the result's Stored is
// what the write would store.
func One(ctx context.Context, c *cluster.Cluster, single Single) commit.Result {
	r := newRun(ctx, c, Options{})
	defer r.abort(nil)
	api, t := r.api, newTasks([]Input{{Content: single.Manifest}})[0]
	if t.undecided() {
		checked, err := t.checkSingle(r, single)
		switch {
		case err != nil:
			t.fail(err)
		case checked.Cause != nil && !checked.Stopped():
			t.fail(checked.Cause)
		case single.DryRun:
			t.Result = commit.Preview(ctx, api, checked)
		default:
			t.Result = commit.Write(ctx, api, checked, &journal{recreateDir: single.RecreateDir})
		}
	}
	// Only a dry run can show why the server rejects a write, and what would fix that.
	if t.Notes.Foreseen && t.Step.Outcome == plan.NotWritten && isRejection(t.Cause) {
		single.FromCache = false
		return One(ctx, c, single)
	}
	if t.Cause != nil && !t.Stopped() {
		t.fail(t.Cause)
	}
	t.Step.Object, t.Step.Warnings = t.Ref, slices.Concat(t.warnings, t.Step.Warnings)
	return t.Result
}

func isRejection(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsConflict(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) ||
		apierr.IsMergeError(err)
}

func (t *Task) checkSingle(r *run, single Single) (checked commit.Checked, err error) {
	ctx, api := r.ctx, r.api
	resource, err := api.Resource(ctx, t.Ref.GroupVersionKind())
	if err != nil {
		return checked, err
	}
	goal := planner.Apply{Policy: single.Policy, Call: single.Call, Around: r.around}
	if goal.Manifest, t.warnings, err = planner.Normalize(t.Manifest, resource.HasStatus); err != nil {
		return checked, err
	}
	t.Key = cluster.Key{Resource: resource, Namespace: t.Ref.Namespace, Name: t.Ref.Name}
	if single.FromCache {
		if checked, ok := commit.CheckCached(ctx, api, t.Key, goal, single.Cached); ok {
			return checked, nil
		}
	}
	seen, err := api.Get(ctx, t.Key)
	if err != nil {
		return checked, err
	}
	if seen == nil && single.Policy.Share {
		return checked, apierrors.NewNotFound(schema.GroupResource{Group: resource.Group, Resource: resource.Plural}, t.Ref.Name)
	}
	return commit.Check(ctx, api, commit.Target{Key: t.Key, Goal: goal}, seen), nil
}

// Compiled is embedded in the root package's Client. It lets our other packages get the
// Client's rules, with no internal type in the public API.
type Compiled struct{ rules planner.Rules }

// Compile wraps rules for [RulesOf].
func Compile(rules planner.Rules) Compiled { return Compiled{rules} }

func (c Compiled) compiledRules() planner.Rules { return c.rules }

// RulesOf returns the rules of a fieldwarden.Client.
func RulesOf(client interface{ compiledRules() planner.Rules }) planner.Rules {
	return client.compiledRules()
}
