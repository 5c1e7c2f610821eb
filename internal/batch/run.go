package batch

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/parallel"
	"github.com/fieldwarden/fieldwarden/internal/secret"
)

// A run holds what all parts of one call share. Its tasks are passed from part to part.
type run struct {
	Options
	api *cluster.Session
	// ctx ends with the caller's, and when trouble with the whole run, such as a
	// server that is down, is passed to abort.
	ctx   context.Context
	abort context.CancelCauseFunc
	// stopped says that a task was refused or has failed, and blocked that no other
	// may be written even with KeepGoing.
	stopped, blocked atomic.Bool

	around *surroundings
	// gates are the webhooks and policies that the run deletes.
	gates []*Task

	journal  *journal
	waited   time.Duration
	scrubber secret.Scrubber
	warnings []string
	meter
}

func newRun(ctx context.Context, c *cluster.Cluster, options Options) *run {
	r := &run{Options: options, api: c.Session(), meter: meter{tell: options.Progress}}
	r.ctx, r.abort = context.WithCancelCause(ctx)
	r.around = newSurroundings(r)
	return r
}

// each does something for some tasks at once, until the run is aborted.
func (r *run) each(tasks []*Task, do func(*Task)) {
	parallel.Each(r.api.Concurrency(), len(tasks), func(i int) {
		if r.ctx.Err() == nil {
			do(tasks[i])
		}
	})
}

// fail ends a task with an error, or the run if no other task would fare better.
func (r *run) fail(t *Task, err error) {
	if !r.abortOn(err) {
		t.fail(err)
	}
}

// abortOn ends the run if err is not about one object, and reports whether it did.
func (r *run) abortOn(err error) bool {
	ends := commit.EndsRun(r.ctx, err)
	if ends {
		r.abort(err)
	}
	return ends
}

// decide checks a task's goal against what it has seen.
func (r *run) decide(t *Task) {
	checked := commit.Check(r.ctx, r.api, t.Target, t.Seen)
	if r.abortOn(checked.Cause) {
		return
	}
	t.Result, t.checked = checked.Result, nil
	if t.Step.Action.Writes() {
		t.checked = new(checked) // A copy, so that most never reach the heap.
	}
}

// write carries out the step of a task, if that has been checked and writes.
func (r *run) write(t *Task, journal commit.Journal) {
	if t.checked == nil {
		return
	}
	t.Result, t.checked = commit.Write(r.ctx, r.api, *t.checked, journal), nil
	r.journal.noteCreated(t)
	r.abortOn(t.Cause)
	r.note(t)
}

// note takes in which of some tasks have been refused or have failed.
func (r *run) note(tasks ...*Task) {
	if slices.ContainsFunc(tasks, (*Task).Stopped) {
		r.stopped.Store(true)
	}
}

// halted reports whether the run may not write any more.
func (r *run) halted() bool {
	return r.ctx.Err() != nil || r.blocked.Load() || r.stopped.Load() && !r.KeepGoing
}

// troubled reports whether anything at all has gone wrong so far.
func (r *run) troubled() bool { return r.halted() || r.stopped.Load() }
