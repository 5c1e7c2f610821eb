package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/ready"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const defaultTimeout = 5 * time.Minute

// awaitReady waits for the objects that are as their manifests ask. That takes in
// the unchanged ones, so a run that is repeated after a timeout waits again.
func (r *run) awaitReady(tasks []*Task) {
	if !r.Wait {
		return
	}
	tasks = filter(tasks, func(t *Task) bool { return t.Step.Outcome == plan.Written || t.Step.Action == plan.Unchanged })
	r.await(tasks, func(t *Task) ready.Target {
		return ready.Target{Key: t.Key, Written: t.Step.Outcome == plan.Written, Criterion: t.policy.Ready}
	})
}

// awaitGone waits for the objects that are being deleted.
func (r *run) awaitGone(leaving []*Task) {
	if !r.Wait {
		return
	}
	leaving = filter(leaving, func(t *Task) bool {
		return t.Step.Outcome == plan.Written || t.Step.Action == plan.Unchanged && t.Seen != nil
	})
	r.await(leaving, func(t *Task) ready.Target { return ready.Target{Key: t.Key, Gone: true, UID: t.Seen.Version().UID} })
}

func (r *run) await(tasks []*Task, targetOf func(*Task) ready.Target) {
	tasks = filter(tasks, func(t *Task) bool { return !t.Stopped() })
	if len(tasks) == 0 || r.halted() {
		return
	}
	targets := make([]ready.Target, len(tasks))
	for i, t := range tasks {
		targets[i] = targetOf(t)
	}
	timeout, began := cmp.Or(r.Timeout, defaultTimeout), time.Now()
	ctx, cancel := context.WithTimeout(r.ctx, timeout-r.waited)
	defer cancel()
	r.begin(Waiting, len(tasks))
	verdicts := ready.Wait(ctx, r.api.Cluster, targets, func(verdicts []ready.Verdict) { r.reportWaiting(tasks, verdicts) })
	r.waited += time.Since(began)
	for i, t := range tasks {
		switch verdict := verdicts[i]; {
		case verdict.State == ready.Ready:
			t.Step.Ready = true
			if verdict.Reason != "" {
				t.warnings = append(t.warnings, "counted as ready: "+verdict.Reason)
			}
		case verdict.State == ready.Failed:
			r.notReady(t, "failed: "+verdict.Reason, nil)
		case r.ctx.Err() != nil:
		case ctx.Err() != nil:
			r.notReady(t, fmt.Sprintf("timed out after %s: %s", timeout, verdict.Reason), context.DeadlineExceeded)
		default:
			r.notReady(t, "still in progress when another object failed: "+verdict.Reason, nil)
		}
	}
	r.note(tasks...)
}

func (r *run) notReady(t *Task, message string, cause error) {
	message = r.scrubber.Text(message)
	t.Step.Failure, t.Cause = &plan.Failure{Reason: plan.NotReady, Message: message}, cmp.Or(cause, errors.New(message))
}

func (r *run) reportWaiting(tasks []*Task, verdicts []ready.Verdict) {
	if r.Progress == nil {
		return
	}
	progress := Progress{Phase: Waiting, Total: len(tasks)}
	for i, verdict := range verdicts {
		if verdict.State == ready.Ready {
			progress.Done++
		} else {
			progress.Pending = append(progress.Pending, tasks[i].Ref.String()+": "+r.scrubber.Text(verdict.Reason))
		}
	}
	r.Progress(progress)
}

// scrubberOf hides the values of all of a run's Secrets: a controller may quote one in
// the status of another object.
func scrubberOf(tasks []*Task) secret.Scrubber {
	manifests := make([]tree.Map, len(tasks))
	for i, t := range tasks {
		manifests[i] = t.Manifest
	}
	return secret.NewScrubber(manifests...)
}
