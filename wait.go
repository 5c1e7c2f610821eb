package fieldwarden

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/ready"
	"github.com/fieldwarden/fieldwarden/plan"
)

const defaultTimeout = 5 * time.Minute

// awaitReady waits for the objects that are as their manifests ask. That takes in
// the unchanged ones, so a run that is repeated after a timeout waits again.
func (r *run) awaitReady() {
	r.await(func(it *item) bool {
		return !it.leaving && (it.Step.Outcome == plan.Written || it.Step.Action == plan.Unchanged)
	})
}

// awaitGone waits for the objects that are being deleted.
func (r *run) awaitGone() {
	r.await(func(it *item) bool {
		return it.leaving && (it.Step.Outcome == plan.Written || it.Step.Action == plan.Unchanged && it.seen != nil)
	})
}

func (r *run) await(test func(*item) bool) {
	if !r.options.Wait || r.halted() {
		return
	}
	items := r.where(func(it *item) bool { return test(it) && !it.stopped() })
	if len(items) == 0 {
		return
	}
	targets := make([]ready.Target, len(items))
	for i, it := range items {
		if targets[i].Key = it.key; it.leaving {
			targets[i].Gone, targets[i].UID = true, it.seen.Version().UID
		}
	}
	timeout, began := cmp.Or(r.options.Timeout, defaultTimeout), time.Now()
	ctx, cancel := context.WithTimeout(r.ctx, timeout-r.waited)
	defer cancel()
	r.begin(Waiting, len(items))
	verdicts := ready.Wait(ctx, r.cluster, targets, func(verdicts []ready.Verdict) { r.reportWaiting(items, verdicts) })
	r.waited += time.Since(began)
	for i, it := range items {
		switch verdict := verdicts[i]; {
		case verdict.State == ready.Ready:
			it.Step.Ready = true
		case verdict.State == ready.Failed:
			r.notReady(it, "failed: "+verdict.Reason, nil)
		case r.ctx.Err() != nil:
		case ctx.Err() != nil:
			r.notReady(it, fmt.Sprintf("timed out after %s: %s", timeout, verdict.Reason), context.DeadlineExceeded)
		default:
			r.notReady(it, "still in progress when another object failed: "+verdict.Reason, nil)
		}
	}
}

func (r *run) notReady(it *item, message string, cause error) {
	message = r.runScrubber().Text(message)
	it.Step.Failure, it.Cause = &plan.Failure{Reason: plan.NotReady, Message: message}, cmp.Or(cause, errors.New(message))
}

func (r *run) reportWaiting(items []*item, verdicts []ready.Verdict) {
	if r.options.Progress == nil {
		return
	}
	progress := Progress{Phase: Waiting, Total: len(items)}
	for i, verdict := range verdicts {
		if verdict.State == ready.Ready {
			progress.Done++
		} else {
			progress.Pending = append(progress.Pending, items[i].ref.String()+": "+r.runScrubber().Text(verdict.Reason))
		}
	}
	r.options.Progress(progress)
}
