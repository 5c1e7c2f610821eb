package batch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	eventReason = "OwnershipRefused"
	// eventPeriod is how long one Event stands for all refusals of one object, so
	// that a reconcile loop does not flood the cluster with them.
	eventPeriod      = 10 * time.Minute
	maxEventMessage  = 1024
	rememberedEvents = 4096
)

var events = cluster.Resource{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Event"), Plural: "events", Namespaced: true}

// recordRefusals puts a Warning Event on each object that the guard refused.
func (r *run) recordRefusals(tasks []*Task) {
	recorder := NewRecorder(r.api.Cluster)
	r.each(filter(tasks, func(t *Task) bool { return t.Step.Refusal != nil }), func(t *Task) {
		if err := recorder.Record(r.ctx, r.Rules.Base.Manager, t.Ref, t.Seen.Version(), t.Step.Refusal); err != nil {
			t.warnings = append(t.warnings, err.Error())
		}
	})
}

// A Recorder records the guard's refusals as Events. It creates them directly, because the
// queue of client-go's recorder is lost when a command exits.
type Recorder struct {
	cluster *cluster.Cluster
	// tried holds the names of the Events that have been sent, with success or not.
	tried *lru.Cache
}

// NewRecorder returns a Recorder that is safe for concurrent use.
func NewRecorder(c *cluster.Cluster) *Recorder { return &Recorder{c, lru.New(rememberedEvents)} }

// Record puts a Warning Event on an object that was refused for being another's. A refusal that
// repeats costs one request in each eventPeriod.
func (r *Recorder) Record(ctx context.Context, manager string, object plan.Ref, version cluster.Version, refusal *plan.Refusal) error {
	if refusal.Reason != plan.Foreign {
		return nil
	}
	event := refusalEvent(manager, object, version, refusal, time.Now())
	if _, tried := r.tried.Get(event.Name); tried {
		return nil
	}
	r.tried.Add(event.Name, nil)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(event)
	if err == nil {
		key := cluster.Key{Resource: events, Namespace: event.Namespace}
		_, err = r.cluster.Create(ctx, key, content, cluster.WriteOptions{Manager: manager})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the refusal was not recorded as an Event: %w", err)
	}
	return nil
}

func refusalEvent(manager string, object plan.Ref, version cluster.Version, refusal *plan.Refusal, now time.Time) *corev1.Event {
	message := fmt.Sprintf("%q did not write to %s: it %s", manager, object, refusal.Message)
	id := sha256.Sum256(fmt.Append(nil, version.UID, manager, refusal.Owner.Name, now.Truncate(eventPeriod).Unix()))
	namespace := object.Namespace
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	return &corev1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("fieldwarden.%x", id[:10])},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: object.APIVersion, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name,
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
