package fieldwarden

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fieldwarden/fieldwarden/internal/backup"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// goneWithin is how long a deleted object may take to go, as a Pod does while
// its containers stop.
const goneWithin = 2 * time.Minute

// recreate saves the object, deletes it if it is still as seen, and creates it.
func (r *run) recreate(ctx context.Context, it *item, asSeen cluster.WriteOptions) (doubt bool, err error) {
	old, err := it.seen.Unstructured(it.key.Resource)
	if err != nil {
		return false, err
	}
	file, err := backup.SaveSingle(r.options.RecreateDir, old)
	if err != nil {
		return false, fmt.Errorf("saving the object before deleting it: %w", err)
	}
	reply, err := r.cluster.Delete(ctx, it.key, asSeen)
	if err != nil && !reply.Doubt {
		return false, errors.Join(err, os.Remove(file))
	}
	if it.Step.SavedTo = file; err != nil && !r.isGoing(ctx, it) {
		return true, fmt.Errorf("the old object is saved in %s, and may have been deleted: %w", file, err)
	}
	it.Step.Outcome = plan.Written
	if err := r.createAgain(ctx, it, asSeen.If.UID); err != nil {
		return false, fmt.Errorf("the old object was deleted and is saved in %s, but creating the new one failed: %w", file, err)
	}
	return false, nil
}

// isGoing reports whether a delete whose answer was lost has done its work.
// Deciding anew would not do: the new object needs the old one's ignored values.
func (r *run) isGoing(ctx context.Context, it *item) bool {
	current, err := r.cluster.Get(ctx, it.key)
	if err != nil || current == nil {
		return err == nil
	}
	live, err := current.Object(it.key.Resource)
	return err == nil && current.Version().UID == it.seen.Version().UID && planner.Terminating(live) != nil
}

func (r *run) createAgain(ctx context.Context, it *item, oldUID string) error {
	err := wait.PollUntilContextTimeout(ctx, pollInterval, goneWithin, true, func(ctx context.Context) (bool, error) {
		current, err := r.cluster.Get(ctx, it.key)
		return current.Version().UID != oldUID, err
	})
	if err != nil {
		return fmt.Errorf("waiting for it to go: %w", err)
	}
	reply, err := r.send(ctx, it, nil, *it.Write, cluster.WriteOptions{If: cluster.Missing})
	if !reply.Doubt || !apierrors.IsConflict(err) {
		return err
	}
	// The object in the way may be ours, from an attempt whose answer was lost.
	again := &item{ref: it.ref, key: it.key, manifest: it.manifest, policy: planner.Policy{Manager: it.policy.Manager, Set: it.policy.Set, Ignore: it.policy.Ignore}}
	if again.seen, _ = r.cluster.Get(ctx, it.key); again.seen != nil {
		if r.decide(again, false); again.Step.Action == plan.Unchanged {
			return nil
		}
	}
	return err
}
