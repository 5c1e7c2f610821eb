package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestAValueThatAdmissionChangedComesBackOnceTheWebhookIsGone(t *testing.T) {
	t.Parallel()
	const podSpec = "/spec/template/spec"
	for name, patch := range map[string]string{
		"a value":                   `{"op":"add","path":"` + podSpec + `/containers/0/image","value":"injected"}`,
		"a key of an atomic map":    `{"op":"add","path":"` + podSpec + `/nodeSelector/injected","value":"x"}`,
		"an item of an atomic list": `{"op":"add","path":"` + podSpec + `/tolerations","value":[{"key":"spot"},{"key":"injected"}]}`,
	} {
		for _, onlyOnCreate := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " only on create: ", onlyOnCreate), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				var gone atomic.Bool
				w.admit("Mutating", func(r *request, answer *response) {
					if !gone.Load() && (r.Operation == admissionv1.Create || !onlyOnCreate) {
						answer.Patch = []byte("[" + patch + "]")
					}
				})
				manifest := w.Parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {a: b}},
					template: {metadata: {labels: {a: b}}, spec: {nodeSelector: {pool: a}, tolerations: [{key: spot}], containers: [{name: c, image: c}]}}}}`)
				injected := func() bool { return strings.Contains(field(w.Get(manifest), "spec"), "injected") }
				w.apply(fieldwarden.Options{}, manifest)
				w.atRest(fieldwarden.Options{}, manifest)
				manifest.SetLabels(map[string]string{"team": "blue"})
				if w.apply(fieldwarden.Options{}, manifest); !injected() {
					t.Error("a new label has undone the work of admission")
				}
				gone.Store(true)
				if step := w.apply(fieldwarden.Options{}, manifest).Steps[0]; step.Action != plan.Apply || injected() {
					t.Errorf("the step is %s, and the object %v", step.Action, w.Get(manifest))
				}
			})
		}
	}
}

// The webhook stands for an etcd with a lower limit than the default, which no dry run reaches.
func TestAnObjectThatLosesItsOwnersIsPutBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.admit("Mutating", func(r *request, answer *response) {
		if !*r.DryRun && strings.Contains(string(r.Object.Raw), "huge") {
			answer.Patch = []byte(`[{"op":"remove","path":"/metadata/managedFields"}]`)
		}
	})
	manifest := w.configMap("app", "a: small")
	w.apply(fieldwarden.Options{}, manifest)
	w.Patch("controller", manifest, `{"data":{"theirs":"x"}}`)
	before := w.Patch("kubectl-edit", manifest, `{"data":{"edit":"x"}}`)
	_, err := w.try(w.direct(), fieldwarden.Options{Revert: fieldwarden.RevertManual}, w.configMap("app", "a: huge"))
	after := w.Get(manifest)
	sameOwners := slices.EqualFunc(before.GetManagedFields(), after.GetManagedFields(), func(a, b metav1.ManagedFieldsEntry) bool {
		return a.String() == b.String()
	})
	if !strings.Contains(fmt.Sprint(err), "put back") || field(after, "data") != field(before, "data") || !sameOwners {
		t.Errorf("the error is %v, and the object %v", err, after)
	}
}
