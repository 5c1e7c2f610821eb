package commit

import (
	"context"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// CheckCached is [Check] from a cache's copy of the object, which is nil if the cache has none.
// The write is conditional on the copy's version, so a stale one only costs requests.
// If ok is false, the copy was not enough, and the caller has to read the object.
func CheckCached(ctx context.Context, api API, key cluster.Key, goal planner.Apply, cached cluster.Raw) (c Checked, ok bool) {
	c = Checked{Result: Result{Seen: cached}, target: Target{key, goal}}
	c.unlessCancelled(ctx, func(c *Checked) { c.decideFromCache(ctx, api) })
	return c, c.Step.Action != "" || c.Cause != nil
}

// decideFromCache leaves the step and the cause empty if the copy is not enough.
func (c *Checked) decideFromCache(ctx context.Context, api API) {
	live, err := c.live()
	if err != nil {
		return
	}
	goal, _ := c.target.Goal.(planner.Apply)
	s := &server{ctx: ctx, api: api, checked: c, live: live}
	decision, sure := goal.DecideFromCache(live, s, time.Now())
	switch {
	case s.moved:
		c.decideNow(ctx, api, nil)
	case sure:
		c.adopt(decision, s.answers)
	}
}

// Preview sends a step's write as a dry run, and gives the answer as the result's Stored.
// It gives none for a step that deletes.
func Preview(ctx context.Context, api API, checked Checked) Result {
	if !checked.Step.Action.Writes() || checked.Step.Action == plan.Recreate || checked.Step.Action == plan.Delete {
		return checked.Result
	}
	w := &writer{Checked: checked}
	live, err := w.live()
	if err == nil {
		var reply cluster.Reply
		reply, err = w.send(ctx, api, live, *w.decision.Write, cluster.WriteOptions{DryRun: true})
		w.Stored = reply.Body
	}
	if err != nil {
		w.fail(err)
	}
	return w.Result
}
