package fieldwarden

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/backup"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// saving is what an item knows of its place in the backup.
type saving struct {
	// saved is the state that the backup holds, and expected what its write was
	// to make of it.
	saved    cluster.Raw
	expected tree.Map
}

// writing does the part of a run that stores things, with the backup open.
func (r *run) writing(dryRun bool, write func()) {
	if dryRun || r.halted() {
		return
	}
	if r.options.Backup == "" {
		write()
		return
	}
	header := backup.Header{Time: time.Now().UTC().Truncate(time.Second), Server: r.cluster.Host(), Manager: r.options.FieldManager}
	if r.set != nil {
		header.Set = &r.set.Parent
	}
	if r.backup, r.backupErr = backup.Create(r.options.Backup, header); r.backupErr != nil {
		// A run that is repeated after it succeeded has nothing to save.
		if slices.ContainsFunc(r.items, func(it *item) bool { return it.seen != nil && it.Step.Action.Writes() }) {
			r.abort(r.backupErr)
		} else {
			write()
		}
		return
	}
	write()
	if err := r.backup.Close(); err != nil {
		r.warnings = append(r.warnings, err.Error())
	}
}

// backUp saves the object that an item's write is about to replace. The set's
// parent is left out: a restore records its members anew.
func (r *run) backUp(it *item) error {
	if it.seen == nil || it.apart && !it.leaving || it == r.parent {
		return nil
	}
	if r.backup == nil {
		return r.backupErr
	}
	before, err := it.seen.Unstructured(it.key.Resource)
	if err != nil {
		return err
	}
	// A state that is our own doing, by a write whose answer was lost, must not
	// take the place of the one from before the run.
	if it.saved != nil && (it.sameButStatus(it.saved) || it.expected != nil && sameContent(it.kind(), before.Object, it.expected)) {
		return nil
	}
	var expected *unstructured.Unstructured
	if it.expected = nil; it.Step.Action != plan.Delete && it.Step.After != nil {
		it.expected = unmask(it.Step.After.Object, it.Write.Content, before.Object)
		expected = &unstructured.Unstructured{Object: it.expected}
	}
	if err := r.backup.Save(it.Step.Action, before, expected); err != nil {
		return err
	}
	it.saved = it.seen
	return nil
}

// noteStored adds to the backup what a write made of a saved object.
func (r *run) noteStored(it *item, stored cluster.Raw) {
	if it.saved == nil {
		return
	}
	after, err := stored.Unstructured(it.key.Resource)
	if err == nil {
		err = r.backup.Wrote(after)
	}
	if err != nil {
		it.warnings = append(it.warnings, err.Error())
	}
}
