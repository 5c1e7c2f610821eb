package planner

import (
	"errors"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// DecideFromCache is Decide about a cache's copy of the object, which is nil if the cache
// has none. A copy may be stale, and may lack fields: those that its Go type does not know,
// and those that the cache strips. So only three decisions count:
//
//   - a create, which the server accepts only if the object is missing;
//   - that the object is unchanged since our last write;
//   - an apply that takes nothing from another manager.
//
// For any other, sure is false, and the caller has to read the object and decide again.
func (a Apply) DecideFromCache(cached *ownership.Object, server Server, now time.Time) (decision Decision, sure bool) {
	d := newDecider(a, cached, onlyApplies{server}, now)
	d.mayForesee = true
	if cached != nil {
		// Our digest proves that the copy has our fields and all that nobody owns. It leaves out
		// ignored and held values, which an apply would send back as the copy has them.
		if a.Policy.Verify || d.Share || len(d.Ignore) > 0 || tree.Has(cached.Content, holdPath) || !d.stateIntact() {
			return Decision{}, false
		}
	}
	decision = a.decide(d)
	switch decision.Step.Action {
	case plan.Create:
		sure = true
	case plan.Unchanged:
		sure = !decision.Notes.LeansOnModel && !decision.Notes.Foreseen
	case plan.Apply:
		sure = !decision.Notes.LeansOnModel && !decision.Write.Force
		if decision.Notes.Foreseen {
			decision.Then = restampAfter(a, *decision.Write)
		}
	}
	return decision, sure
}

// onlyApplies ends a decision at the first dry run that would send the cached content.
type onlyApplies struct{ Server }

func (s onlyApplies) DryRun(write Write) (*ownership.Object, error) {
	if write.Verb != VerbApply {
		return nil, errors.New("a rewrite cannot start from a cached object")
	}
	return s.Server.DryRun(write)
}
