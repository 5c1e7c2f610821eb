package faults

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

// serve runs a webhook on loopback, and returns its clientConfig.
func serve[Review any](w *world, answer func(*Review)) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var review Review
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			answer(&review)
			out.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(out).Encode(review) // The server may have left.
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // The API server drops the connections that it dialled in vain.
	server.StartTLS()
	w.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return fmt.Sprintf("{url: %q, caBundle: %s}", server.URL, base64.StdEncoding.EncodeToString(ca))
}

type (
	request  = admissionv1.AdmissionRequest
	response = admissionv1.AdmissionResponse
)

// admit puts a webhook, of the sort Mutating or Validating, on the namespace.
func (w *world) admit(sort string, decide func(*request, *response)) {
	var active atomic.Bool
	address := serve(w, func(review *admissionv1.AdmissionReview) {
		review.Response = &response{UID: review.Request.UID, Allowed: true}
		if active.Store(true); review.Request.Name != "probe" {
			decide(review.Request, review.Response)
		}
		if review.Request = nil; review.Response.Patch != nil {
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		}
	})
	configuration := w.Parsef(`
apiVersion: admissionregistration.k8s.io/v1
kind: %sWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: hook.example.test
  clientConfig: %s
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  rules: [{apiGroups: ["", apps], apiVersions: [v1], operations: ["*"], resources: [configmaps, secrets, deployments]}]`, sort, address)
	w.Create("test", configuration)
	w.Cleanup(func() { w.Delete(configuration) })
	probe := w.configMap("probe", "")
	w.Eventually("the webhook is called", func() bool {
		_, err := w.Resource(probe).Create(w.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && active.Load()
	})
}

func deny(answer *response, message string) {
	answer.Allowed, answer.Result = false, &metav1.Status{Message: message}
}

func TestWhatAWebhookAddsIsNotDriftAndCausesNoWrite(t *testing.T) {
	t.Parallel()
	const add = `[{"op":"add","path":%q,"value":%s}]`
	var stamps atomic.Int32
	for name, hook := range map[string]func(*request) string{
		"always": func(*request) string {
			return fmt.Sprintf(add, "/spec/template/spec/nodeSelector", `{"pool":"injected"}`)
		},
		"on create only": func(r *request) string {
			if r.Operation != admissionv1.Create {
				return ""
			}
			return fmt.Sprintf(add, "/spec/template/spec/nodeSelector", `{"pool":"injected"}`)
		},
		"a new stamp on each write": func(*request) string {
			return fmt.Sprintf(add, "/metadata/annotations/stamp", fmt.Sprintf(`"injected-%d"`, stamps.Add(1)))
		},
		"over a value of ours": func(*request) string { return fmt.Sprintf(add, "/metadata/annotations/note", `"injected"`) },
		"a list item": func(r *request) string {
			if strings.Contains(string(r.Object.Raw), "injected") {
				return ""
			}
			return fmt.Sprintf(add, "/spec/template/spec/volumes", `[{"name":"injected","emptyDir":{}}]`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.admit("Mutating", func(r *request, answer *response) {
				if r.Kind.Kind != "Deployment" || r.Operation == admissionv1.Delete {
					return
				}
				if patch := hook(r); patch != "" {
					answer.Patch = []byte(patch)
				}
			})
			for _, op := range operations[:5] {
				t.Run(op.name, func(t *testing.T) {
					w := w.in(t)
					options, manifests := op.setup(w, op.name)
					w.apply(options, manifests...)
					if live := w.Get(manifests[0]); !op.done(live) || !strings.Contains(fmt.Sprint(live), "injected") {
						t.Errorf("the object is %v", live)
					}
					options.Revert = fieldwarden.RevertAll
					w.atRest(options, manifests...)
				})
			}
		})
	}
}

func TestADeniedWriteLeavesTheObjectAndItsOwnersAsTheyWere(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// A webhook may pass a dry run and deny the real write.
	var denyDryRuns, denyWrites atomic.Bool
	w.admit("Validating", func(r *request, answer *response) {
		if r.Kind.Kind == "Deployment" && denyWrites.Load() && (denyDryRuns.Load() || !*r.DryRun) {
			deny(answer, "the cluster is frozen")
		}
	})
	for _, dryRuns := range []bool{true, false} {
		for _, op := range operations {
			t.Run(fmt.Sprint(op.name, " with dry runs denied: ", dryRuns), func(t *testing.T) {
				w, name := w.in(t), fmt.Sprint(op.name, "-", dryRuns)
				denyWrites.Store(false)
				options, manifests := op.setup(w, name)
				target := w.deployment(name, "a")
				before := w.Get(target)
				denyDryRuns.Store(dryRuns)
				denyWrites.Store(true)
				result, err := w.try(w.direct(), options, manifests...)
				if _, failed := errors.AsType[*fieldwarden.FailedError](err); !failed || !strings.Contains(err.Error(), "the cluster is frozen") {
					t.Errorf("the error is %v", err)
				}
				if step := stepOf(result, target); step.Outcome != plan.NotWritten || version(w.Get(target)) != version(before) {
					t.Errorf("the step is %s, and the object %v", step.Outcome, w.Get(target))
				}
			})
		}
	}
}

// A webhook that strips managedFields, as some clusters run to save space, makes
// a kind behave as one of an aggregated server that keeps none.
func TestAKindThatKeepsNoManagedFields(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.admit("Mutating", func(r *request, answer *response) {
		if strings.Contains(string(r.Object.Raw), `"managedFields"`) {
			answer.Patch = []byte(`[{"op":"remove","path":"/metadata/managedFields"}]`)
		}
	})
	manifest := w.configMap("app", "a: new")
	for _, next := range []*object{w.configMap("app", "a: old"), manifest} {
		step := w.apply(fieldwarden.Options{}, next).Steps[0]
		if step.Outcome != plan.Written || !strings.Contains(fmt.Sprint(step.Warnings), "keeps no managedFields") {
			t.Errorf("%s is %s, with the warnings %q", step.Action, step.Outcome, step.Warnings)
		}
	}
	live := w.Patch("controller", manifest, `{"data":{"theirs":"x"}}`)
	if len(live.GetManagedFields()) > 0 || field(live, "data", "a") != "new" {
		t.Fatalf("the object is %v", live)
	}
	w.atRest(fieldwarden.Options{Revert: fieldwarden.RevertManual, TakeOver: []string{"before-first-apply"}}, manifest)
	if _, err := w.try(w.direct(), fieldwarden.Options{Revert: fieldwarden.RevertUnowned}, manifest); !strings.Contains(fmt.Sprint(err), "keeps no managedFields") {
		t.Errorf("reverting what nobody owns gives: %v", err)
	}
	rival, err := w.direct().With(fieldwarden.Options{FieldManager: "rival"})
	w.Must(err)
	if result, _ := rival.Apply(t.Context(), w.configMap("app", "a: rival")); result.Steps[0].Action != plan.Refuse {
		t.Errorf("the owner annotation does not stop another manager: %s", result.Steps[0].Action)
	}
	if version(w.Get(manifest)) != version(live) {
		t.Errorf("the object has changed: %v", w.Get(manifest))
	}
}
