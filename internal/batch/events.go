package batch

import (
	"cmp"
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
	event := Event{
		ID:   fmt.Sprint(manager, refusal.Owner.Name, time.Now().Truncate(eventPeriod).Unix()),
		Type: corev1.EventTypeWarning, Reason: eventReason, Component: "fieldwarden",
		Message: fmt.Sprintf("%q did not write to %s: it %s", manager, object, refusal.Message),
	}
	name := event.Name(version)
	if _, tried := r.tried.Get(name); tried {
		return nil
	}
	r.tried.Add(name, nil)
	if err := event.Create(ctx, r.cluster, manager, object, version); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the refusal was not recorded as an Event: %w", err)
	}
	return nil
}

// An Event is something to tell about an object, once.
type Event struct {
	// ID says what the Event is about. The server refuses a second Event of one object with one ID.
	ID                               string
	Type, Reason, Message, Component string
}

// Name returns the name that the Event has on an object.
func (e Event) Name(version cluster.Version) string {
	sum := sha256.Sum256([]byte(version.UID + e.ID))
	return fmt.Sprintf("fieldwarden.%x", sum[:10])
}

// Create sends the Event. If it has been recorded before, the error is AlreadyExists.
func (e Event) Create(ctx context.Context, c *cluster.Cluster, manager string, object plan.Ref, version cluster.Version) error {
	namespace, now := cmp.Or(object.Namespace, metav1.NamespaceDefault), metav1.Now()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: e.Name(version)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: object.APIVersion, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name,
			UID: types.UID(version.UID), ResourceVersion: version.ResourceVersion,
		},
		Type:           e.Type,
		Reason:         e.Reason,
		Message:        strings.ToValidUTF8(e.Message[:min(len(e.Message), maxEventMessage)], ""),
		Source:         corev1.EventSource{Component: e.Component},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	})
	if err == nil {
		_, err = c.Create(ctx, cluster.Key{Resource: events, Namespace: namespace}, content, cluster.WriteOptions{Manager: manager})
	}
	return err
}
