package fieldwarden

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/backup"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// RestoreOptions are those of one call of [Client.Restore].
type RestoreOptions struct {
	// DryRun has the server check each write, and stores nothing.
	DryRun bool
	// Force also restores an object that has changed since the run that saved it.
	// Those changes are lost.
	Force bool
}

// Restore makes each object of a backup as it was, with the owners that it had.
// It refuses one that has changed since the write that the backup was made for.
// Objects that the run created are in no backup, and stay. The plan is never nil.
//
// The backup says which manager and set it is about. Of the Client's options,
// only Selector, KeepGoing, Backup, Wait, Timeout, RecreateDir, Progress and those
// for the namespace count.
func (c *Client) Restore(ctx context.Context, options RestoreOptions, file string) (*plan.Plan, error) {
	saved, err := backup.ReadFile(file)
	if err != nil {
		return &plan.Plan{}, err
	}
	r := c.restorer(saved.Header).newRun(ctx)
	defer r.abort(nil)
	restorations := r.readBackup(file, saved, options.Force)
	r.resolve()
	for _, s := range restorations {
		if r.set == nil || tree.Field[string](s.before.Content, "metadata", "labels", ownership.SetLabel) != r.set.ID() {
			s.policy.Set = ""
		}
	}
	r.observe()
	r.check()
	if len(r.where(func(it *item) bool { return it.policy.Set != "" })) > 0 {
		r.planSet()
	}
	r.writing(options.DryRun, func() {
		r.widenSet()
		r.writeStages()
		r.restoreOwners(restorations)
		r.awaitReady()
	})
	return r.result()
}

// restorer returns the Client that stands in for the run that made a backup.
func (c *Client) restorer(header backup.Header) *Client {
	restorer := &Client{cluster: c.cluster, options: c.options, policy: planner.Policy{Manager: header.Manager}}
	restorer.options.FieldManager, restorer.options.Prune = header.Manager, false
	if header.Set != nil {
		// A set that does not parse is none of ours, and is not recorded.
		if set, err := applyset.Parse(header.Set.Kind+"/"+header.Set.Name, header.Set.Namespace); err == nil {
			restorer.set, restorer.policy.Set = &set, set.ID()
		}
	}
	return restorer
}

// readBackup makes an item of each saved object.
func (r *run) readBackup(file string, saved *backup.Backup, force bool) map[*item]*restoration {
	if saved.Torn > 0 {
		r.warnings = append(r.warnings, fmt.Sprintf("%s:%d: the last line is cut short, as by a crash, and is left out", file, saved.Torn))
	}
	if host := r.cluster.Host(); saved.Server != host {
		r.warnings = append(r.warnings, fmt.Sprintf("the backup is of the server at %s, and this is the one at %s", saved.Server, host))
	}
	restorations := map[*item]*restoration{}
	for _, entry := range saved.Entries {
		source := plan.Source{File: file, Line: entry.Line}
		before, err := ownership.Read(entry.Before)
		if err == nil {
			err = r.add(&unstructured.Unstructured{Object: planner.Visible(before.Content)}, source)
		}
		if err != nil {
			r.abort(fmt.Errorf("%s: %w", source, err))
			break
		}
		it := r.items[len(r.items)-1]
		s := &restoration{run: r, item: it, entry: entry, before: before, force: force}
		it.judge, restorations[it] = s.decide, s
	}
	r.selectItems()
	return restorations
}

// restoreOwners follows each write with one that touches only managedFields: the
// server has noted the first as ours. It goes on after a failure elsewhere, so as
// to leave no object half restored.
func (r *run) restoreOwners(restorations map[*item]*restoration) {
	r.each(r.where(func(it *item) bool { return it.Step.Outcome == plan.Written && !it.stopped() }), func(it *item) {
		owners := &item{ref: it.ref, key: it.key, apart: true}
		owners.judge = func() { restorations[it].decideOwners(owners) }
		var err error
		if owners.seen, err = r.cluster.Get(r.ctx, it.key); err == nil {
			owners.judge()
			r.carryOut(owners)
			err = owners.Cause
		}
		if err != nil {
			r.failWrite(it, fmt.Errorf("the content is restored, but not its owners; run again to finish: %w", err))
		}
	})
}
