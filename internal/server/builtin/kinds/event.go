package kinds

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var eventColumns = []string{"Type", "Reason", "Object", "Message"}

var coreEvent = Rules{
	CreateOnUpdate: true,
	ValidName:      anyName,
	Validate:       validate(validateCoreEvent),
	Fields:         read(eventFields),
	Columns:        eventColumns,
	Cells:          read(eventCells),
}

// event is the same stored object through events.k8s.io, which asks for more.
var event = Rules{
	CreateOnUpdate: true,
	Validate: validate(func(r *report, e *corev1.Event) {
		validateCoreEvent(r, e)
		if e.ResourceVersion != "" {
			return
		}
		r.require(field.NewPath("eventTime"), !e.EventTime.IsZero())
		if e.Type != corev1.EventTypeNormal && e.Type != corev1.EventTypeWarning {
			r.invalid(field.NewPath("type"), "", "has invalid value: "+e.Type)
		}
	}),
	Immutable: []string{
		"involvedObject", "reason", "message", "source", "firstTimestamp", "lastTimestamp", "count",
		"type", "eventTime", "action", "related", "reportingComponent", "reportingInstance",
	},
	Fields: read(eventFields),
	FieldAliases: map[string]string{
		"regarding.kind": "involvedObject.kind", "regarding.namespace": "involvedObject.namespace", "regarding.name": "involvedObject.name",
		"regarding.uid": "involvedObject.uid", "regarding.apiVersion": "involvedObject.apiVersion",
		"regarding.resourceVersion": "involvedObject.resourceVersion", "regarding.fieldPath": "involvedObject.fieldPath",
		"reportingController": "reportingComponent",
	},
	Columns: eventColumns,
	Cells:   read(eventCells),
}

func validateCoreEvent(r *report, e *corev1.Event) {
	about, inDefault := e.InvolvedObject.Namespace, e.Namespace == metav1.NamespaceDefault
	misplaced := about == "" && !inDefault && e.Namespace != metav1.NamespaceSystem
	if e.EventTime.IsZero() {
		misplaced = about == "" && !inDefault || about != "" && about != e.Namespace
	}
	if misplaced {
		r.invalid(field.NewPath("involvedObject", "namespace"), about, "does not match event.namespace")
	}
	if e.EventTime.IsZero() {
		return
	}
	r.require(field.NewPath("reportingComponent"), e.ReportingController != "")
	r.invalid(field.NewPath("reportingComponent"), e.ReportingController, validation.IsQualifiedName(e.ReportingController)...)
	for _, text := range []struct {
		name, value string
		limit       int
	}{{"reportingInstance", e.ReportingInstance, 128}, {"action", e.Action, 128}, {"reason", e.Reason, 128}, {"message", e.Message, 1024}} {
		r.require(field.NewPath(text.name), text.value != "" || text.name == "message")
		if len(text.value) > text.limit {
			r.invalid(field.NewPath(text.name), "", fmt.Sprintf("can have at most %d characters", text.limit))
		}
	}
}

func eventFields(e *corev1.Event) fields.Set {
	about := e.InvolvedObject
	return fields.Set{
		"involvedObject.kind": about.Kind, "involvedObject.namespace": about.Namespace, "involvedObject.name": about.Name,
		"involvedObject.uid": string(about.UID), "involvedObject.apiVersion": about.APIVersion,
		"involvedObject.resourceVersion": about.ResourceVersion, "involvedObject.fieldPath": about.FieldPath,
		"reason": e.Reason, "type": e.Type,
		"reportingComponent": e.ReportingController, "source": cmp.Or(e.Source.Component, e.ReportingController),
	}
}

func eventCells(e *corev1.Event) []string {
	return []string{e.Type, e.Reason, strings.ToLower(e.InvolvedObject.Kind) + "/" + e.InvolvedObject.Name, strings.TrimSpace(e.Message)}
}

func eventToCore(in *eventsv1.Event, out *corev1.Event) error {
	*out = corev1.Event{
		ObjectMeta: in.ObjectMeta, InvolvedObject: in.Regarding, Related: in.Related,
		Reason: in.Reason, Message: in.Note, Type: in.Type, Action: in.Action, EventTime: in.EventTime,
		ReportingController: in.ReportingController, ReportingInstance: in.ReportingInstance,
		Source: in.DeprecatedSource, Count: in.DeprecatedCount,
		FirstTimestamp: in.DeprecatedFirstTimestamp, LastTimestamp: in.DeprecatedLastTimestamp,
		Series: (*corev1.EventSeries)(in.Series),
	}
	return nil
}

func eventFromCore(in *corev1.Event, out *eventsv1.Event) error {
	*out = eventsv1.Event{
		ObjectMeta: in.ObjectMeta, Regarding: in.InvolvedObject, Related: in.Related,
		Reason: in.Reason, Note: in.Message, Type: in.Type, Action: in.Action, EventTime: in.EventTime,
		ReportingController: in.ReportingController, ReportingInstance: in.ReportingInstance,
		DeprecatedSource: in.Source, DeprecatedCount: in.Count,
		DeprecatedFirstTimestamp: in.FirstTimestamp, DeprecatedLastTimestamp: in.LastTimestamp,
		Series: (*eventsv1.EventSeries)(in.Series),
	}
	return nil
}
