package batch

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// The server goes on calling a deleted webhook until its cache has caught up.
const (
	admissionLag  = 10 * time.Second
	admissionPoll = 200 * time.Millisecond
)

// gateOf returns the task that deletes the webhook or policy which denied a task, or nil.
func (r *run) gateOf(t *Task) *Task {
	if t.Step.Action != plan.Fail || kinds.IsAdmission(t.id().kind) {
		return nil
	}
	for _, gate := range r.gates {
		quoted := func(name string) bool { return strings.Contains(t.Step.Failure.Message, name) }
		if gate.Step.Action == plan.Delete && slices.ContainsFunc(kinds.AdmissionNames(gate.Step.Before.Object), quoted) {
			return gate
		}
	}
	return nil
}

// postponeBlocked gives a provisional step to each task that was denied by a webhook or
// a policy which the run deletes.
func (r *run) postponeBlocked(tasks ...*Task) {
	for _, t := range tasks {
		gate := r.gateOf(t)
		if gate == nil {
			continue
		}
		switch t.Goal.(type) {
		case planner.Remove, planner.RemoveRecord:
			t.Step.Action = plan.Delete
		case planner.Record:
			t.Step.Action = plan.Apply
		default:
			t.postpone(gate)
		}
		t.Step.Failure, t.Cause, t.Step.WaitsFor, t.blocked = nil, nil, &gate.Ref, true
	}
}

// openGates deletes the run's webhooks and policies ahead of all else, if they have
// blocked some of the tasks, and checks those again.
func (r *run) openGates(tasks ...*Task) {
	blocked := filter(tasks, func(t *Task) bool { return t.blocked && t.Step.Action.Writes() })
	if len(blocked) == 0 || r.halted() || r.Prune && r.troubled() {
		return
	}
	r.begin(Deleting, len(r.gates))
	r.writeAll(r.gates)
	if r.halted() {
		return
	}
	pending := blocked
	// A task that is still denied at the end has failed.
	_ = wait.PollUntilContextTimeout(r.ctx, admissionPoll, admissionLag, true, func(context.Context) (bool, error) {
		r.each(pending, func(t *Task) {
			t.After, t.blocked = nil, false
			r.decide(t)
		})
		pending = filter(pending, func(t *Task) bool { return r.gateOf(t) != nil })
		return len(pending) == 0, nil
	})
	r.note(blocked...)
}
