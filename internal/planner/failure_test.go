package planner

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/plan"
)

func TestAMutatingPolicysDenialIsNoFaultOfTheManifest(t *testing.T) {
	// This is how Kubernetes 1.34 answers: with the reason Invalid, and a cause that has no field.
	const message = "policy 'p' with binding 'b' denied request: no such key: missing"
	var d decider
	d.fail(&apierrors.StatusError{ErrStatus: metav1.Status{
		Code: 403, Reason: metav1.StatusReasonInvalid, Message: message,
		Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Message: message}}},
	}})
	if failure := d.Step.Failure; failure.Reason != plan.Denied || failure.Message != message {
		t.Errorf("got %s: %s", failure.Reason, failure.Message)
	}
}
