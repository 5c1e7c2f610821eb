package controller

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A revert waits up to catchUpTimeout for the watch, and looks at it every catchUpPoll.
const catchUpPoll, catchUpTimeout = time.Millisecond, 2 * time.Second

var errBehind = errors.New("the revert has to wait, because the watch has not yet shown the object's latest change")

// A watchedRevert is written only to a state that the watch has shown, with no change of owners
// since the state that was judged. Comparing the two states is not enough: a deploy and an edit
// within one second can leave the values, the entries and their times as they were.
//
// A change of status does not stop it, so an object whose status never rests is still reverted.
type watchedRevert struct {
	planner.Revert
	judged *ownership.Object
	// undisturbed reports whether the owners have stayed the same up to a resourceVersion.
	undisturbed func(resourceVersion string) (bool, error)

	// lapsed says that the object needs another look. If the watch is why, behind says so.
	lapsed bool
	behind error
}

func (r *watchedRevert) Decide(live *ownership.Object, server planner.Server, now time.Time) planner.Decision {
	holds := live != nil && planner.StillHolds(r.Revert, r.judged, live)
	if holds {
		holds, r.behind = r.undisturbed(cluster.VersionOf(live.Content).ResourceVersion)
	}
	if r.lapsed = !holds; r.lapsed {
		return planner.Decision{Step: plan.Step{Action: plan.Unchanged}}
	}
	return r.Revert.Decide(live, server, now)
}

// undisturbed waits until the watch has come to a resourceVersion of a task's object, and reports
// whether it has shown no change of owners since the task began.
func (c *controller) undisturbed(ctx context.Context, t *task, resourceVersion string) (same bool, err error) {
	err = wait.PollUntilContextTimeout(ctx, catchUpPoll, catchUpTimeout, true, func(context.Context) (bool, error) {
		latest := c.store.latest(t.key)
		same = latest != nil && latest.ownersSince == t.ownersSince
		return !same || hasReached(latest.ResourceVersion, resourceVersion), nil
	})
	if err != nil {
		return false, errBehind
	}
	return same, nil
}

// hasReached allows for an aggregated API whose resourceVersions have no order.
func hasReached(seen, wanted string) bool {
	order, err := resourceversion.CompareResourceVersion(seen, wanted)
	return seen == wanted || err == nil && order > 0
}
