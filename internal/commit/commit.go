// Package commit takes one object to its goal. [Check] decides what to do and dry-runs
// it. [Write] does it, on the condition that the object is still as it was seen, and
// decides again if it is not.
//
// Every write to an object goes through here. The package knows no set, stage, rule or file.
package commit

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// API is the server. A [cluster.Session] is one.
type API interface {
	Get(context.Context, cluster.Key) (cluster.Raw, error)
	Apply(ctx context.Context, key cluster.Key, content tree.Map, force bool, options cluster.WriteOptions) (cluster.Reply, error)
	Rewrite(ctx context.Context, key cluster.Key, from, to tree.Map, entries []ownership.Entry, options cluster.WriteOptions) (cluster.Reply, error)
	Create(context.Context, cluster.Key, tree.Map, cluster.WriteOptions) (cluster.Reply, error)
	Delete(context.Context, cluster.Key, cluster.WriteOptions) (cluster.Reply, error)

	CurrentResource(context.Context, schema.GroupVersionKind) (cluster.Resource, error)
	Model(context.Context, schema.GroupVersionKind) (*model.Model, error)
	ModelChanged(ctx context.Context, resource cluster.Resource, used *model.Model, disproved bool) bool
	Replicas(context.Context, cluster.Resource) (fieldpath.Path, error)
}

// A Journal saves objects before they change.
type Journal interface {
	// Before saves an object ahead of a write, with what the write should make of it, which may be nil.
	Before(key cluster.Key, action plan.Action, seen cluster.Raw, expected tree.Map) error
	// After records what the write made of it.
	After(key cluster.Key, stored cluster.Raw) error
	// SaveAlone saves an object that is about to be recreated in a file of its own, and
	// Discard removes that file if the object was not deleted after all.
	SaveAlone(key cluster.Key, seen cluster.Raw) (file string, err error)
	Discard(file string) error
}

// A Target is an object, and what is wanted of it.
type Target struct {
	Key  cluster.Key
	Goal planner.Goal
}

// A Result is how far an object has come.
type Result struct {
	// Step has no Action if the first decision was cut short by an error that [EndsRun].
	Step plan.Step
	// Cause is the error behind Step.Failure, or one that [EndsRun].
	Cause error
	Notes planner.Notes
	// Seen is the object that the last decision was about, or nil if there was none.
	Seen cluster.Raw
	// Stored is the object as our last write left it. It is nil if we did not write, or
	// deleted it, or the server's answer was lost.
	Stored cluster.Raw
}

// Stopped reports whether the object was refused, or something went wrong with it.
func (r Result) Stopped() bool { return r.Step.Action == plan.Refuse || r.Step.Failure != nil }

// EndsRun reports whether an error is not about one object, so that no other would fare
// better. A 401 from admission is about one object, and may quote a Secret's values,
// which nothing would hide in the error of a whole run.
func EndsRun(ctx context.Context, err error) bool {
	_, unreachable := errors.AsType[*cluster.UnreachableError](err)
	return unreachable || apierrors.IsUnauthorized(err) && !apierr.IsDenial(err) || ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
}
