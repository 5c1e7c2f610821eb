package commit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// maxDecisions bounds how often we decide again about an object that moves.
const maxDecisions = 10

var errMoved = errors.New("the object keeps changing, because another client keeps writing to it: try again later")

// Checked is an object that has been decided about, and is ready for [Write].
type Checked struct {
	Result
	target   Target
	decision planner.Decision
	// answers are the dry runs behind the decision to write to an existing object.
	answers []answer
	// warnings are the server's, from all requests so far.
	warnings []string
}

// Check decides about an object from the state that was seen, which is nil if it does
// not exist. It stores nothing.
func Check(ctx context.Context, api API, target Target, seen cluster.Raw) Checked {
	c := Checked{Result: Result{Seen: seen}, target: target}
	c.decide(ctx, api, nil)
	return c
}

// decideNow makes the decision, and makes it again if the object or its schema turn out to
// have changed meanwhile. The answers in replay take the place of new dry runs.
func (c *Checked) decideNow(ctx context.Context, api API, replay []answer) {
	for range maxDecisions {
		live, err := c.live()
		if err != nil {
			c.adopt(planner.Failed(err), nil)
			return
		}
		s := &server{ctx: ctx, api: api, checked: c, live: live, replay: replay}
		decision := c.target.Goal.Decide(live, s, time.Now())
		if EndsRun(ctx, decision.Cause) {
			c.Cause = decision.Cause
			return
		}
		c.adopt(withinSizeLimit(decision), s.answers)
		if !s.outdated(decision) {
			return
		}
		replay = nil
	}
}

// withinSizeLimit fails a decision whose write would cost the object its owners.
func withinSizeLimit(decision planner.Decision) planner.Decision {
	if decision.Write == nil {
		return decision
	}
	if err := planner.CheckSize(*decision.Write); err != nil {
		return planner.Failed(err)
	}
	return decision
}

func (c *Checked) adopt(decision planner.Decision, answers []answer) {
	savedTo := c.Step.SavedTo
	c.Step, c.Cause, c.Notes = decision.Step, decision.Cause, decision.Notes
	c.Step.Object, c.Step.Outcome, c.Step.SavedTo = c.target.Key.Ref(), plan.NotWritten, savedTo
	c.Step.Warnings = slices.Concat(c.Step.Warnings, c.warnings)
	c.decision, c.answers = decision, nil
	if c.Seen != nil && decision.Write != nil {
		c.answers = answers
	}
}

// live decodes what was seen.
func (c *Checked) live() (*ownership.Object, error) {
	if c.Seen == nil {
		return nil, nil
	}
	return c.Seen.Object(c.target.Key.Resource)
}

// holdsFor reports whether a decision about what was seen holds for another state too.
func (c *Checked) holdsFor(other cluster.Raw) bool {
	if c.Seen == nil || other == nil {
		return c.Seen == nil && other == nil
	}
	a, errA := c.live()
	b, errB := other.Object(c.target.Key.Resource)
	return errA == nil && errB == nil && planner.StillHolds(c.target.Goal, a, b)
}
