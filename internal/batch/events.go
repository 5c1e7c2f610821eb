package batch

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	eventReason = "OwnershipRefused"
	// eventPeriod is how long one Event stands for all refusals of one object, so
	// that a reconcile loop does not flood the cluster with them.
	eventPeriod     = 10 * time.Minute
	maxEventMessage = 1024
)

var events = cluster.Resource{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Event"), Plural: "events", Namespaced: true}

// recordRefusals puts a Warning Event on each object that the guard refused. It
// creates them directly: a recorder's queue is lost when a command exits.
func (r *run) recordRefusals(tasks []*Task) {
	foreign := filter(tasks, func(t *Task) bool { return t.Step.Refusal != nil && t.Step.Refusal.Reason == plan.Foreign })
	r.each(foreign, func(t *Task) {
		event := refusalEvent(t, r.Rules.Base.Manager, time.Now())
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(event)
		if err == nil {
			key := cluster.Key{Resource: events, Namespace: event.Namespace}
			_, err = r.api.Create(r.ctx, key, content, cluster.WriteOptions{Manager: r.Rules.Base.Manager})
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			t.warnings = append(t.warnings, "the refusal was not recorded as an Event: "+err.Error())
		}
	})
}

func refusalEvent(t *Task, manager string, now time.Time) *corev1.Event {
	version := t.Seen.Version()
	message := fmt.Sprintf("%q did not write to %s: it %s", manager, t.Ref, t.Step.Refusal.Message)
	id := sha256.Sum256(fmt.Append(nil, version.UID, manager, t.Step.Refusal.Owner.Name, now.Truncate(eventPeriod).Unix()))
	namespace := t.Ref.Namespace
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	return &corev1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("fieldwarden.%x", id[:10])},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: t.Ref.APIVersion, Kind: t.Ref.Kind, Namespace: t.Ref.Namespace, Name: t.Ref.Name,
			UID: types.UID(version.UID), ResourceVersion: version.ResourceVersion,
		},
		Type:           corev1.EventTypeWarning,
		Reason:         eventReason,
		Message:        strings.ToValidUTF8(message[:min(len(message), maxEventMessage)], ""),
		Source:         corev1.EventSource{Component: "fieldwarden"},
		FirstTimestamp: metav1.NewTime(now),
		LastTimestamp:  metav1.NewTime(now),
		Count:          1,
	}
}
