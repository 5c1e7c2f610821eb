package fieldwarden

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
func (r *run) recordRefusals() {
	foreign := r.where(func(it *item) bool { return it.Step.Refusal != nil && it.Step.Refusal.Reason == plan.Foreign })
	r.each(foreign, func(it *item) {
		event := refusalEvent(it, time.Now())
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(event)
		if err == nil {
			key := cluster.Key{Resource: events, Namespace: event.Namespace}
			_, err = r.cluster.Create(r.ctx, key, content, cluster.WriteOptions{Manager: it.policy.Manager})
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			it.warnings = append(it.warnings, "the refusal was not recorded as an Event: "+err.Error())
		}
	})
}

func refusalEvent(it *item, now time.Time) *corev1.Event {
	version := it.seen.Version()
	message := fmt.Sprintf("%q did not write to %s: it %s", it.policy.Manager, it.ref, it.Step.Refusal.Message)
	id := sha256.Sum256(fmt.Append(nil, version.UID, it.policy.Manager, it.Step.Refusal.Owner.Name, now.Truncate(eventPeriod).Unix()))
	namespace := it.ref.Namespace
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	return &corev1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("fieldwarden.%x", id[:10])},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: it.ref.APIVersion, Kind: it.ref.Kind, Namespace: it.ref.Namespace, Name: it.ref.Name,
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
