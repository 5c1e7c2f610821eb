package fieldwarden

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestA401FromAdmissionFailsOneObjectAndHidesItsValues(t *testing.T) {
	const value = "correct-horse-battery"
	for message, aborts := range map[string]bool{
		"Unauthorized": true,
		`admission webhook "gate.example.com" denied the request: ` + value:             false,
		"ValidatingAdmissionPolicy 'gate' with binding 'gate' denied request: " + value: false,
	} {
		for _, fail := range []func(*run, *item, error){(*run).fail, (*run).failWrite} {
			r := (&Client{}).newRun(t.Context())
			r.items = []*item{{
				ref:      plan.Ref{APIVersion: "v1", Kind: "Secret", Name: "login"},
				manifest: tree.Map{"apiVersion": "v1", "kind": "Secret", "stringData": tree.Map{"password": value}},
			}}
			r.items[0].Step.Action = plan.Create
			fail(r, r.items[0], apierrors.NewUnauthorized(message))
			if aborted := r.ctx.Err() != nil; aborted != aborts {
				t.Errorf("%s: aborted = %v, want %v", message, aborted, aborts)
			}
			if _, err := r.result(); err == nil || strings.Contains(err.Error(), value) {
				t.Errorf("%s: the error is %v", message, err)
			}
			r.abort(nil)
		}
	}
}
