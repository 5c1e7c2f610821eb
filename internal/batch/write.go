package batch

import (
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/plan"
)

// writing does the part of a run that stores things, with the backup open. It does
// nothing in a dry run, or if one of the tasks stops the run.
func (r *run) writing(tasks []*Task, write func()) {
	r.note(tasks...)
	if r.DryRun || r.halted() {
		return
	}
	r.journal = r.openJournal()
	// A run that is repeated after it succeeded has nothing to save, so it needs no new file.
	if r.journal.broken != nil && slices.ContainsFunc(tasks, func(t *Task) bool { return t.Step.Action.Writes() }) {
		r.abort(r.journal.broken)
		return
	}
	if r.Wait {
		r.scrubber = scrubberOf(tasks)
	}
	write()
	if err := r.journal.close(); err != nil {
		r.warnings = append(r.warnings, err.Error())
	}
}

// writeStages carries the steps out, stage after stage.
func (r *run) writeStages(tasks []*Task) {
	if r.halted() {
		return
	}
	due := filter(tasks, func(t *Task) bool {
		return t.Step.Outcome == plan.NotWritten && (t.Step.Action.Writes() || t.After != nil && !t.Stopped())
	})
	r.begin(Writing, len(due))
	for stage := kinds.Definitions; stage <= kinds.Webhooks && !r.halted(); stage++ {
		now := filter(due, func(t *Task) bool { return t.stage() == stage })
		for round := 0; len(now) > 0 && !r.halted(); round++ {
			ready := filter(now, func(t *Task) bool { return t.round() == round })
			now = filter(now, func(t *Task) bool { return t.round() > round })
			r.removeHolders(ready)
			r.checkPostponed(filter(ready, func(t *Task) bool { return t.After != nil }), due)
			r.writeAll(ready)
		}
	}
}

// round orders the tasks of one stage. One that the server rejected comes after all that it did not.
func (t *Task) round() int {
	switch {
	case t.After == nil || t.After.stage() < t.stage():
		return 0
	case t.rejected:
		return max(t.After.round(), 1) + 1
	}
	return t.After.round() + 1
}

// writeAll makes the writes of one stage, until the run is halted.
func (r *run) writeAll(tasks []*Task) {
	r.each(tasks, func(t *Task) {
		if r.halted() {
			return
		}
		r.write(t, r.journal)
		t.Stored = nil // It would double the memory of a large run.
		r.advance()
	})
}
