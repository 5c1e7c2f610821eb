package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	// A field that has come back after patientReverts is left alone for firstBackOff. Each further
	// revert doubles that, mostDoublings times.
	patientReverts = 3
	firstBackOff   = time.Hour
	mostDoublings  = 4
	// finishAfter gives whoever is between the two writes of a revert the time to send the second.
	finishAfter = 5 * time.Second
)

// The results that reverts are counted by.
const resultReverted, resultFailed, resultCapped = "reverted", "failed", "capped"

// due returns when an edit is to be reverted.
func (e *edit) due(after time.Duration) time.Time {
	due := e.since.Add(after)
	if e.reverts < patientReverts {
		return due
	}
	if resume := e.revertedAt.Add(firstBackOff << min(e.reverts-patientReverts, mostDoublings)); resume.After(due) {
		return resume
	}
	return due
}

// canRevert reports whether it is known what the deployer left at a field.
func (f *finding) canRevert(field planner.DriftField) bool {
	if f.Wanted == nil {
		return field.Change == plan.FieldEdited && f.sawAppear(field)
	}
	return field.Cause != plan.ByDeployer && (field.Change == plan.FieldAdded || field.Wanted != nil)
}

// dueFields returns what is to be reverted now, and sets the alarm for the rest.
func (c *controller) dueFields(t *task, found *finding, next *alarm) (due []planner.DriftField) {
	for _, field := range found.fields {
		path := pathOf(field)
		e := t.edits[path]
		switch at := e.due(c.RevertAfter); {
		case field.Hold != nil || !found.canRevert(field):
		case !at.After(time.Now()):
			due = append(due, field)
		case at.After(e.since.Add(c.RevertAfter)):
			t.unsent = append(t.unsent, warning(reasonBackedOff, fmt.Sprintf(
				"%s was reverted %d times and has come back, so it is left alone until %s. Put it in the manifest, or stop what sets it.",
				path, e.reverts, at.UTC().Format(time.RFC3339)), path, strconv.Itoa(e.reverts)))
			fallthrough
		default:
			next.set(at)
		}
	}
	return due
}

// mustFinish reports whether a revert was stopped between its two writes, by whatever program.
func (c *controller) mustFinish(t *task, found *finding, next *alarm) bool {
	if !found.drift.Unfinished {
		t.unfinishedSince = time.Time{}
		return false
	}
	t.unfinishedSince = cmp.Or(t.unfinishedSince, time.Now())
	at := t.unfinishedSince.Add(min(finishAfter, c.RevertAfter))
	if at.After(time.Now()) {
		next.set(at)
		return false
	}
	return true
}

func (c *controller) revert(ctx context.Context, t *task, found *finding, next *alarm) error {
	due, finish := c.dueFields(t, found, next), c.mustFinish(t, found, next)
	if len(due) == 0 && !finish {
		return nil
	}
	goal := &watchedRevert{
		Revert: planner.Revert{Hints: found.terms.hints, Rules: planner.DriftRules{Wanted: found.Wanted}, Seen: &planner.Drift{Fields: due}},
		judged: found.Live, undisturbed: func(version string) (bool, error) { return c.undisturbed(ctx, t, version) },
	}
	for _, field := range due {
		goal.Paths = append(goal.Paths, ownership.PathOf(field.Path))
	}
	api := c.cluster.Session()
	checked := commit.Check(ctx, api, commit.Target{Key: found.Key, Goal: goal}, found.raw)
	result := checked.Result
	if result.Step.Action.Writes() && result.Cause == nil {
		if retry, allowed := c.budget.take(time.Now()); !allowed {
			c.metrics.Reverts.WithLabelValues(resultCapped).Inc()
			next.set(retry)
			return nil
		}
		if ctx.Err() != nil { // The lease is lost, and Write would go on for a moment.
			return context.Cause(ctx)
		}
		for _, field := range due { // An Event holds only the start of a long value, and comes after the write.
			c.Log.Info("Reverting", "object", t.key.Ref().String(), "field", pathOf(field)+valueOf(found.Live, field, math.MaxInt))
		}
		result = commit.Write(ctx, api, checked, nil)
	}
	if result.Step.Outcome == plan.Written {
		c.noteReverted(t, found, due, result)
	}
	if result.Step.Refusal != nil {
		result.Cause = errors.New(result.Step.Refusal.Message)
	}
	if result.Cause != nil && !commit.EndsRun(ctx, result.Cause) {
		c.noteFailure(t, result.Cause)
	}
	if goal.lapsed {
		next.set(time.Now().Add(firstRetry))
	}
	return cmp.Or(result.Cause, goal.behind)
}

func (c *controller) noteReverted(t *task, found *finding, due []planner.DriftField, result commit.Result) {
	// If the server's answer was lost, only the state that was read afterwards shows what has gone.
	after, answered := result.Stored, result.Stored != nil
	if !answered {
		after = result.Seen
	}
	stored, err := after.Object(found.Key.Resource)
	if err != nil {
		return // It has been deleted.
	}
	written := answered
	for _, field := range due {
		e := t.edits[pathOf(field)]
		gone := !tree.Same(found.Live.Content, stored.Content, field.Path) &&
			(answered || tree.Has(stored.Content, field.Path) == (field.Wanted != nil))
		if gone || answered {
			e.reverts, e.revertedAt, e.since = e.reverts+1, time.Now(), time.Now()
		}
		if gone {
			e.end(time.Now())
			t.unsent, written = append(t.unsent, reverted(found, field)), true
		}
	}
	if written {
		c.metrics.Reverts.WithLabelValues(resultReverted).Inc()
		t.unfinishedSince = time.Time{}
	}
}

// noteFailure takes an error in which commit has hidden a Secret's values.
func (c *controller) noteFailure(t *task, cause error) {
	c.metrics.Reverts.WithLabelValues(resultFailed).Inc()
	message := "The drift could not be reverted: " + cause.Error()
	if apierrors.IsForbidden(cause) {
		message += ". The right to write is in the ClusterRole " + Name + "-revert, which has to be bound."
	}
	t.unsent = append(t.unsent, warning(reasonFailed, message, string(apierrors.ReasonForError(cause))))
}

// A budget caps the reverts of any sixty seconds. A token bucket would let twice as many through.
type budget struct {
	perMinute int

	mu    sync.Mutex
	spent []time.Time
	// queueEnd is the latest time that anybody was told to come back.
	queueEnd time.Time
}

// take allows one revert, or says when to ask again. Those who wait are given different times.
func (b *budget) take(now time.Time) (retry time.Time, allowed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = slices.DeleteFunc(b.spent, func(at time.Time) bool { return now.Sub(at) >= time.Minute })
	if len(b.spent) < b.perMinute {
		b.spent = append(b.spent, now)
		return now, true
	}
	retry = slices.MaxFunc([]time.Time{b.spent[0].Add(time.Minute), b.queueEnd.Add(time.Minute / time.Duration(b.perMinute))}, time.Time.Compare)
	b.queueEnd = slices.MinFunc([]time.Time{retry, now.Add(longestRetry)}, time.Time.Compare)
	return retry, false
}
