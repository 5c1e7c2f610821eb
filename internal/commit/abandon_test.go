package commit_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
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
