package controller

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/judge"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	// mostReported bounds the Events of one look at one object.
	mostReported = 10
	// A field that drifts more often than mostEpisodes is reported once an hour.
	mostEpisodes = 5
	// editLife is how long an edit is remembered after it has gone, in case it comes back.
	editLife = 24 * time.Hour
	// mostEnded bounds how many such edits are remembered of one object.
	mostEnded = 100
)

// An edit is the history of one field that drifts.
type edit struct {
	// since is when the field was first seen with this value. It is zero while it does not drift.
	since time.Time
	// value is a digest, since the value itself may be large, or a Secret's.
	value [sha256.Size]byte
	// removed says that no entry shows the drift.
	removed  bool
	reported bool
	// episodes counts how often the drift has ended, and ended is the last time.
	episodes int
	ended    time.Time

	reverts    int
	revertedAt time.Time
}

func (e *edit) end(now time.Time) {
	*e = edit{episodes: e.episodes + 1, ended: now, reverts: e.reverts, revertedAt: e.revertedAt}
}

// A finding is an object that was read whole, with its drift.
type finding struct {
	judge.Comparison
	raw   cluster.Raw
	terms terms
	drift planner.Drift
	// fields are those of the drift that count, or are held.
	fields []planner.DriftField
	// current says that the watch has come as far as this state. Otherwise witness is empty.
	current bool
	witness *witness
}

func (f *finding) sawAppear(field planner.DriftField) bool { return f.witness.appeared.Has(field.Path) }

// reconcile reports an object's findings, and reverts what is due.
func (c *controller) reconcile(ctx context.Context, key cluster.Key) (reconcile.Result, error) {
	t := c.store.open(key)
	if t == nil {
		return reconcile.Result{}, nil
	}
	var next alarm
	found, err := c.read(ctx, t)
	if err == nil {
		c.report(t, found, &next)
	}
	unsent := errors.Join(c.recordWedges(ctx, t), c.send(ctx, t))
	// A revert whose Event cannot be recorded would lose the old value.
	if err == nil && unsent == nil && found.current && found.terms.reverts {
		err = c.revert(ctx, t, found, &next)
		// The write is done, so it is told although the term may have ended.
		lingering, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		unsent = c.send(lingering, t)
	}
	if err = errors.Join(err, unsent); err != nil {
		return reconcile.Result{}, fmt.Errorf("%s: %w", key.Ref(), err)
	}
	return reconcile.Result{RequeueAfter: next.remaining()}, nil
}

// recordWedges tells of each wedge once, however long it lasts.
func (c *controller) recordWedges(ctx context.Context, t *task) error {
	for _, event := range t.wedges {
		if slices.Contains(t.toldWedges, event) {
			continue
		}
		if err := c.record(ctx, t, event); err != nil {
			return err
		}
	}
	t.toldWedges = t.wedges
	return nil
}

// An alarm is the earliest of the times at which an object needs another look.
type alarm struct{ at time.Time }

func (a *alarm) set(at time.Time) {
	if a.at.IsZero() || at.Before(a.at) {
		a.at = at
	}
}

func (a *alarm) remaining() time.Duration {
	if a.at.IsZero() {
		return 0
	}
	return max(time.Until(a.at), time.Millisecond)
}

var errChanged = errors.New("it changed while its Helm release was read")

// read fetches an object, unless its metadata shows that it is intact or it is gone.
func (c *controller) read(ctx context.Context, t *task) (*finding, error) {
	if !t.suspect && !slices.ContainsFunc(slices.Collect(maps.Values(t.edits)), func(e *edit) bool { return e.removed }) {
		return &finding{}, nil
	}
	raw, err := c.cluster.Get(ctx, t.key)
	if raw.Version().UID != t.UID || err != nil {
		return &finding{}, err
	}
	live, err := raw.Object(t.key.Resource)
	if err != nil {
		return nil, err
	}
	found := &finding{raw: raw, terms: c.policy.of(live, t.labelled), witness: (*witness)(nil).orEmpty()}
	if found.Comparison, err = c.judge.Compare(ctx, t.key, raw, found.terms.hints); err != nil || found.Live == nil {
		return &finding{}, err
	}
	// An upgrade between the reading of the object and of the release would look like an edit.
	if found.FromHelm || found.Key != t.key {
		if found.raw, err = c.cluster.Get(ctx, found.Key); found.raw == nil || err != nil {
			return &finding{}, err
		}
		if found.Live, err = found.raw.Object(found.Key.Resource); err != nil {
			return nil, err
		}
		if !sameEntries(live, found.Live) {
			return nil, errChanged
		}
	}
	watched, err := t.object(t.key)
	if err != nil {
		return nil, err
	}
	if found.current = sameEntries(watched, found.Live); found.current {
		found.witness = t.witness.orEmpty()
	}
	rules := planner.DriftRules{Wanted: found.Wanted, Removed: t.witness.orEmpty().removed}
	found.drift = planner.FindDrift(deployer.Find(found.Live, found.terms.hints), rules, time.Now())
	found.fields = found.terms.drifted(found.drift, found.Live, found.Wanted)
	for i, field := range found.fields {
		if field.Change == plan.FieldAdded && tree.Touches(t.witness.orEmpty().overwritten, field.Path) {
			found.fields[i].Change = plan.FieldChanged
		}
	}
	return found, nil
}

// report brings the edits of an object up to date, and queues an Event for each new one.
func (c *controller) report(t *task, found *finding, next *alarm) {
	now, drifting := time.Now(), map[string]bool{}
	var fresh []planner.DriftField
	var drifted, held bool
	for _, field := range found.fields {
		path := pathOf(field)
		e := t.edits[path]
		if e == nil || e.since.IsZero() && now.Sub(e.ended) > editLife {
			e = &edit{}
		}
		encoded, _ := json.Marshal(field.Live) // It was decoded from JSON.
		if value := sha256.Sum256(encoded); e.since.IsZero() || e.value != value {
			e.since, e.value = now, value
		}
		t.edits[path], drifting[path], e.removed = e, true, field.Change == plan.FieldRemoved || field.Owner == nil
		if field.Hold != nil {
			held = true
			next.set(field.Hold.Until)
			continue
		}
		drifted = true
		switch due := e.since.Add(catchUpTimeout); {
		case e.reported:
		case !found.current && field.Change == plan.FieldAdded && now.Before(due):
			// The watch is about to show whether this was another manager's field.
			next.set(due)
		default:
			e.reported, fresh = true, append(fresh, field)
		}
	}
	t.endEdits(drifting, now)
	c.store.setDrift(t.dossier, drifted, held)
	for i, field := range fresh[:min(len(fresh), mostReported)] {
		message := describeDrift(found, field) + c.outlook(found, field, t.edits[pathOf(field)])
		if more := len(fresh) - mostReported; i == mostReported-1 && more > 0 {
			message += fmt.Sprintf(` "fieldwarden drift" lists %d more.`, more)
		}
		episode := t.edits[pathOf(field)].episodes
		if episode >= mostEpisodes {
			episode = int(now.Truncate(time.Hour).Unix())
		}
		t.unsent = append(t.unsent, warning(reasonDetected, message, pathOf(field), editorOf(field), strconv.Itoa(episode)))
	}
}

// endEdits ends the edits that no longer drift, and forgets the oldest of those that have ended.
func (d *dossier) endEdits(drifting map[string]bool, now time.Time) {
	var ended []string
	for path, e := range d.edits {
		if drifting[path] {
			continue
		}
		if !e.since.IsZero() {
			e.end(now)
		}
		ended = append(ended, path)
	}
	slices.SortFunc(ended, func(a, b string) int { return d.edits[b].ended.Compare(d.edits[a].ended) })
	for i, path := range ended {
		if i >= mostEnded || now.Sub(d.edits[path].ended) > editLife {
			delete(d.edits, path)
		}
	}
}

// outlook says what will become of a field where reverts are asked for.
func (c *controller) outlook(found *finding, field planner.DriftField, e *edit) string {
	switch {
	case !found.terms.reverts || !found.current:
		return ""
	case !found.canRevert(field):
		return " It stays as it is, because nothing says what was deployed there."
	case !e.due(c.RevertAfter).After(time.Now()):
		return " It is due to be reverted now."
	}
	return fmt.Sprintf(` It will be reverted at %s, unless "fieldwarden hold" keeps it.`, e.due(c.RevertAfter).UTC().Format(time.RFC3339))
}
