// Package ready waits for objects to become ready, or to go away.
package ready

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A State says where the wait for one object stands.
type State int

// The states. Only Pending can change.
const (
	Pending State = iota
	Ready
	Failed
)

// A Verdict is a State with its reason.
type Verdict struct {
	State  State
	Reason string
}

// verdictFor returns the verdict on a target, whose object is nil if it is missing.
func (t Target) verdictFor(object *unstructured.Unstructured) Verdict {
	switch {
	case t.Gone && (object == nil || t.UID != "" && string(object.GetUID()) != t.UID):
		return Verdict{State: Ready}
	case t.Gone:
		return Verdict{Pending, held(object)}
	case object == nil:
		return Verdict{Failed, "it was deleted meanwhile"}
	}
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return Verdict{Pending, "its status cannot be read: " + err.Error()}
	case result.Status == status.FailedStatus:
		return Verdict{Failed, explain(result.Message, object)}
	case result.Status != status.CurrentStatus || runningJob(object):
		return Verdict{Pending, explain(result.Message, object)}
	}
	return Verdict{State: Ready}
}

func held(object *unstructured.Unstructured) string {
	if finalizers := object.GetFinalizers(); len(finalizers) > 0 {
		return "it still exists, held by the finalizers " + strings.Join(finalizers, ", ")
	}
	return "it still exists"
}

// runningJob corrects kstatus, to which a Job is ready as soon as it starts. A
// pipeline that waits for a migration wants to know how it ended.
func runningJob(object *unstructured.Unstructured) bool {
	if object.GroupVersionKind().GroupKind() != (schema.GroupKind{Group: "batch", Kind: "Job"}) {
		return false
	}
	for _, condition := range conditions(object) {
		if condition["type"] == "Complete" && condition["status"] == "True" {
			return false
		}
	}
	return !tree.Field[bool](object.Object, "spec", "suspend")
}

// faults are the conditions that say what is wrong while they are true.
var faults = map[string]bool{"ReplicaFailure": true, "Failed": true, "Stalled": true}

// explain adds to kstatus's count of replicas what a controller said went wrong.
func explain(message string, object *unstructured.Unstructured) string {
	for _, condition := range conditions(object) {
		text := tree.Field[string](condition, "message")
		if faults[tree.Field[string](condition, "type")] && condition["status"] == "True" && !strings.Contains(message, text) {
			message += ": " + text
		}
	}
	return message
}

func conditions(object *unstructured.Unstructured) (all []tree.Map) {
	for _, item := range tree.Field[[]any](object.Object, "status", "conditions") {
		if condition, ok := item.(tree.Map); ok {
			all = append(all, condition)
		}
	}
	return all
}
