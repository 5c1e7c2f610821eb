package commit_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// endless is a goal whose decision lasts as long as the test.
type endless struct {
	begun func()
	until <-chan struct{}
}

func (e endless) Decide(*ownership.Object, planner.Server, time.Time) planner.Decision {
	e.begun()
	<-e.until
	return planner.Decision{}
}

func TestACancelledCheckDoesNotWaitForTheDecisionAboutALargeObject(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	large := &cell{value: strings.Repeat("x", 100_000)}
	checked := commit.Check(ctx, large, commit.Target{Key: secret, Goal: endless{cancel, t.Context().Done()}}, large.raw())
	if !errors.Is(checked.Cause, context.Canceled) || checked.Step.Action != "" {
		t.Errorf("cause = %v, action = %q", checked.Cause, checked.Step.Action)
	}
}

// stalling is an API that answers an apply with its content, as ours. A decision that asks for a schema is endless.
type stalling struct {
	commit.API
	endless
}

func (stalling) Apply(_ context.Context, _ cluster.Key, content tree.Map, _ bool, _ cluster.WriteOptions) (cluster.Reply, error) {
	stored := tree.Copy(content)
	tree.Set(stored, tree.Path("metadata", "managedFields"), []any{
		tree.Map{"manager": "us", "operation": "Apply", "apiVersion": "v1", "fieldsV1": tree.Map{"f:type": tree.Map{}}},
	})
	body, err := json.Marshal(stored)
	return cluster.Reply{Body: body}, err
}

func (s stalling) Model(context.Context, schema.GroupVersionKind) (*model.Model, error) {
	s.begun()
	<-s.until
	return nil, context.Canceled
}

func TestACancelledCheckOfACachedCopyDoesNotWaitEither(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	api := stalling{endless: endless{cancel, t.Context().Done()}}
	goal := func(value string) planner.Apply {
		return planner.Apply{Policy: planner.Policy{Manager: "us"}, Manifest: tree.Map{
			"apiVersion": "v1", "kind": "Secret", "metadata": tree.Map{"name": "x"}, "type": value,
		}}
	}
	first := commit.Check(ctx, api, commit.Target{Key: secret, Goal: goal(strings.Repeat("x", 100_000))}, nil)
	cached := commit.Write(ctx, api, first, nil).Stored
	if cached == nil || ctx.Err() != nil {
		t.Fatalf("the object was not created: %v", first.Cause)
	}
	checked, ok := commit.CheckCached(ctx, api, secret, goal("other"), cached)
	if !ok || !errors.Is(checked.Cause, context.Canceled) || checked.Step.Action != "" {
		t.Errorf("ok = %v, cause = %v, action = %q", ok, checked.Cause, checked.Step.Action)
	}
}
