package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/judge"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/plan"
)

// The reasons of Events.
const (
	reasonDetected  = "DriftDetected"
	reasonReverted  = "DriftReverted"
	reasonBackedOff = "RevertBackedOff"
	reasonFailed    = "RevertFailed"
	reasonWedged    = "ApplyWedged"
	reasonFight     = "FieldFight"
	reasonOwner     = "OwnerChanged"
)

var reasons = []string{reasonDetected, reasonReverted, reasonBackedOff, reasonFailed, reasonWedged, reasonFight, reasonOwner}

const (
	rememberedEvents = 4096
	// eventLife is how long the server keeps an Event by default. After that, the same finding is news again.
	eventLife = time.Hour
	// mostUnsent bounds what waits for one object while the server takes no Events.
	mostUnsent = 200
	// briefValue and wholeValue are how much of a value is shown when it is found, and when it is gone.
	briefValue, wholeValue = 200, 700
)

// warning returns an Event whose name comes from its reason and what it is about, and from no
// state of ours. So the server refuses it if any replica has recorded it before.
func warning(reason, message string, about ...string) batch.Event {
	return batch.Event{
		ID: fmt.Sprintf("%s%q", reason, about), Type: corev1.EventTypeWarning, Reason: reason, Message: message, Component: Name,
	}
}

func wedged(finding judge.Finding) batch.Event {
	about := append([]string{finding.Rule}, finding.Managers...)
	slices.Sort(about)
	return warning(reasonWedged, finding.Message+". To fix it: "+finding.Fix, about...)
}

func pathOf(field planner.DriftField) string { return ownership.PathOf(field.Path).String() }

func editorOf(field planner.DriftField) string {
	if field.Owner == nil {
		return "Somebody"
	}
	return fmt.Sprintf("%q", field.Owner.Manager)
}

// valueOf completes the mention of a field. It says nothing of a Secret's.
func valueOf(object *ownership.Object, field planner.DriftField, limit int) string {
	if field.Live == nil || secret.Is(object.Content) {
		return ""
	}
	text, _ := json.Marshal(field.Live) // It was decoded from JSON.
	if len(text) > limit {
		return ": " + strings.ToValidUTF8(string(text[:limit]), "") + "..."
	}
	return ": " + string(text)
}

func describeDrift(found *finding, field planner.DriftField) string {
	change := field.Change
	if change == plan.FieldEdited && found.sawAppear(field) {
		change = plan.FieldAdded
	}
	return fmt.Sprintf("%s %s %s%s. The object is deployed by %q.",
		editorOf(field), change, pathOf(field), valueOf(found.Live, field, briefValue), found.drift.Deployer)
}

// reverted is the only record of a value that has gone.
func reverted(found *finding, field planner.DriftField) batch.Event {
	var message string
	switch value := valueOf(found.Live, field, wholeValue); {
	case field.Live == nil:
		message = fmt.Sprintf("Put back %s, which had been removed", pathOf(field))
	case field.Wanted == nil:
		message = fmt.Sprintf("Removed %s, which %s had added%s", pathOf(field), editorOf(field), value)
	default:
		message = fmt.Sprintf("Put back the deployed value of %s, which %s had changed%s", pathOf(field), editorOf(field), value)
	}
	event := warning(reasonReverted, message, pathOf(field), found.raw.Version().ResourceVersion)
	event.Type = corev1.EventTypeNormal
	return event
}

// send records the Events that wait. Those that fail go on waiting.
func (c *controller) send(ctx context.Context, t *task) error {
	var problem error
	t.unsent = slices.DeleteFunc(t.unsent, func(event batch.Event) bool {
		if problem == nil {
			problem = c.record(ctx, t, event)
		}
		return problem == nil
	})
	t.unsent = t.unsent[max(len(t.unsent)-mostUnsent, 0):]
	return problem
}

func (c *controller) record(ctx context.Context, t *task, event batch.Event) error {
	name := event.Name(t.Version)
	if _, known := c.recorded.Get(name); known {
		return nil
	}
	switch err := event.Create(ctx, c.cluster, Name, t.key.Ref(), t.Version); {
	case err == nil:
		c.metrics.Events.WithLabelValues(event.Reason).Inc()
		c.Log.Info(event.Reason, "object", t.key.Ref().String(), "message", event.Message)
	case !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return errors.Join(fmt.Errorf("recording the Event %s: %s", event.Reason, event.Message), err)
	}
	c.recorded.Add(name, nil, eventLife)
	return nil
}
