package commit

import (
	"context"

	"github.com/fieldwarden/fieldwarden/internal/planner"
)

// largeObject is the size in bytes from which a decision may take a noticeable time.
const largeObject = 32 << 10

// decide is decideNow, but does not wait for a long decision once ctx has ended.
func (c *Checked) decide(ctx context.Context, api API, replay []answer) {
	c.unlessCancelled(ctx, func(c *Checked) { c.decideNow(ctx, api, replay) })
}

// unlessCancelled calls decide, which must change only its argument. If ctx ends first, it only sets
// the Cause. The planner cannot be interrupted, and takes seconds over the largest objects.
func (c *Checked) unlessCancelled(ctx context.Context, decide func(*Checked)) {
	if c.Seen == nil || len(c.Seen) < largeObject && !planner.IsLarge(c.target.Goal) {
		decide(c)
		return
	}
	// A decision that is left behind must not read what the caller may change after we return.
	apart, done := *c, make(chan struct{})
	apart.target.Goal = planner.Detach(c.target.Goal)
	go func() {
		defer close(done)
		decide(&apart)
	}()
	select {
	case <-done:
		apart.target = c.target
		*c = apart
	case <-ctx.Done():
		c.Cause = context.Cause(ctx)
	}
}
