package commit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	// goneWithin is how long a deleted object may take to go, as a Pod does while its containers stop.
	goneWithin   = 2 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// deleteForRecreate saves the object in a file of its own, and deletes it if it is still as seen.
func (w *writer) deleteForRecreate(asSeen cluster.WriteOptions) (doubt bool, err error) {
	if w.journal == nil {
		return false, errors.New("there is nowhere to save the object before deleting it")
	}
	file, err := w.journal.SaveAlone(w.target.Key, w.Seen)
	if err != nil {
		return false, fmt.Errorf("saving the object before deleting it: %w", err)
	}
	reply, err := w.send(w.ctx, w.api, nil, *w.decision.Write, asSeen)
	if err != nil && !reply.Doubt {
		return false, errors.Join(err, w.journal.Discard(file))
	}
	w.Step.SavedTo = file
	if err != nil && !w.isGoing() {
		return true, fmt.Errorf("the old object is saved in %s, and may have been deleted: %w", file, err)
	}
	w.Step.Outcome = plan.Written
	return false, nil
}

// isGoing reports whether a delete whose answer was lost has done its work.
// Deciding anew would not do: the new object needs the old one's ignored values.
func (w *writer) isGoing() bool {
	current, err := w.api.Get(w.ctx, w.target.Key)
	if err != nil || current == nil {
		return err == nil
	}
	live, err := current.Object(w.target.Key.Resource)
	return err == nil && current.Version().UID == w.Seen.Version().UID &&
		tree.Field[string](live.Content, "metadata", "deletionTimestamp") != ""
}

// awaitGone waits until the deleted object has gone, and returns whatever has its name now.
func (w *writer) awaitGone() (current cluster.Raw, err error) {
	err = wait.PollUntilContextTimeout(w.ctx, pollInterval, goneWithin, true, func(ctx context.Context) (bool, error) {
		var err error
		current, err = w.api.Get(ctx, w.target.Key)
		return current.Version().UID != w.Seen.Version().UID, err
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for it to be deleted: %w", err)
	}
	return current, nil
}

// onlyAfter is the journal for the second half of a recreate, which replaces nothing
// that is worth saving.
type onlyAfter struct{ Journal }

func (onlyAfter) Before(cluster.Key, plan.Action, cluster.Raw, tree.Map) error { return nil }
