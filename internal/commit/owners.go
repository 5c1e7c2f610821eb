package commit

import (
	"errors"
	"fmt"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
)

var errOwnersErased = errors.New("the server stored the change without its managedFields, as it does with an object that is too large for etcd")

// undoIfOwnersErased puts the object back as it was, if the server has stored a rewrite and
// dropped all owners. [planner.CheckSize] foresees that only for etcd's default limit.
func (w *writer) undoIfOwnersErased(before *ownership.Object, write planner.Write) error {
	if write.Verb != planner.VerbRewrite || len(before.Entries) == 0 || len(write.Entries) == 0 {
		return nil
	}
	stored, err := w.Stored.Object(w.target.Key.Resource)
	if err != nil || len(stored.Entries) > 0 {
		return err
	}
	undo := planner.Undo(before, stored, write.Manager)
	// The second write removes the entry that the server makes for the first.
	for range 2 {
		reply, err := w.send(w.ctx, w.api, stored, undo, cluster.WriteOptions{If: cluster.VersionOf(stored.Content)})
		if err == nil {
			w.Stored = reply.Body
			stored, err = reply.Body.Object(w.target.Key.Resource)
		}
		if err != nil {
			return fmt.Errorf("%w, and putting the object back failed: %w", errOwnersErased, err)
		}
		undo.Content = stored.Content
	}
	if len(stored.Entries) == 0 {
		return fmt.Errorf("%w, and did not accept the old managedFields either", errOwnersErased)
	}
	return fmt.Errorf("%w; the object and its owners have been put back as they were", errOwnersErased)
}
