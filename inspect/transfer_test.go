package inspect_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/plan"
)

// values is an object without what a change of owners may touch.
func values(object *unstructured.Unstructured) map[string]any {
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	return object.Object
}

// transfer also checks that no value changes, the generation included, and that
// a second run has nothing to do.
func (w *world) transfer(options inspect.TransferOptions) plan.Step {
	w.Helper()
	before := values(w.get())
	result, err := w.Transfer(w.Context(), w.selection(), options)
	if err != nil {
		w.Fatal(err)
	}
	if diff := cmp.Diff(before, values(w.get())); diff != "" {
		w.Errorf("the transfer changed values:\n%s", diff)
	}
	if again := must(w.Transfer(w.Context(), w.selection(), options)); again.Writes() {
		w.Errorf("a second transfer wrote again: %+v", again.Steps)
	}
	return result.Steps[0]
}

func fromTo(from, to string, paths ...string) inspect.TransferOptions {
	return inspect.TransferOptions{From: []string{from}, To: to, Paths: paths}
}

func TestATransferKeepsWhatATakeOverKeeps(t *testing.T) {
	w := newWorld(t)
	w.create("restore", deployment("replicas: 3,", oneContainer))
	w.patch("restore", "metadata: {finalizers: [a.test/hold], labels: {a: b}}")
	w.patch("restore", "status: {replicas: 3}", "status")
	w.transfer(fromTo("restore", "deployer", ".spec", ".status"))
	w.expectOwners(map[string]string{".spec.selector": "deployer/Apply", ".spec.replicas": "restore/Update", ".metadata.labels.a": "restore/Update"})
	if step := w.transfer(fromTo("restore", "deployer")); !strings.Contains(fmt.Sprint(step.Reasons), ".spec.replicas") {
		t.Errorf("the reasons do not say what stays: %v", step.Reasons)
	}
	if step := w.transfer(fromTo("restore", "deployer")); !strings.Contains(fmt.Sprint(step.Warnings), ".spec.replicas") {
		t.Errorf("the warnings do not say why nothing moves: %v", step.Warnings)
	}
	w.apply("deployer", deployment("", oneContainer))
	w.expectOwners(map[string]string{
		".metadata.labels.a": "absent", ".spec.replicas": "restore/Update", ".status.replicas": "restore/Update",
		`.metadata.finalizers[=a.test/hold]`: "restore/Update",
	})

	w.apply("deployer", deployment("replicas: 3,", oneContainer))
	w.transfer(fromTo("restore", "deployer"))
	w.transfer(fromTo("restore", "backup", ".metadata.finalizers"))
	w.expectOwners(map[string]string{".spec.replicas": "deployer/Apply", `.metadata.finalizers[=a.test/hold]`: "backup/Apply"})
}

func TestAManagerThatOnlyUpdatesStaysOneOwner(t *testing.T) {
	w := newWorld(t)
	w.create("helm", configMap("data: {a: '1'}"))
	w.patch("kubectl-edit", "data: {b: '1'}")
	if step := w.transfer(fromTo("kubectl-edit", "helm")); len(step.Warnings) != 1 {
		t.Errorf("the warnings are %q", step.Warnings)
	}
	w.expectOwners(map[string]string{".data.b": "helm/Update"})
	w.transfer(fromTo("helm", "helm"))
	w.expectOwners(map[string]string{".data.a": "helm/Apply", ".data.b": "helm/Apply"})
}

func TestHandingOverAllOurFieldsLiftsOurAnnotations(t *testing.T) {
	w := newWorld(t)
	w.apply("platform", annotated("fieldwarden.io/owner: platform, fieldwarden.io/applied: 'v1:none'", "data: {a: '1', b: '1'}"))
	w.patch("platform/rewrite", "data: {c: '1'}")
	w.transfer(fromTo("platform", "flux", ".data.a", ".metadata"))
	w.expectOwners(map[string]string{`.metadata.annotations["fieldwarden.io/owner"]`: "platform/Apply"})
	must(w.Transfer(t.Context(), w.selection(), fromTo("platform", "flux")))
	if object := w.get(); len(object.GetAnnotations()) != 0 || len(object.GetManagedFields()) != 1 {
		t.Errorf("what is left: %v", object.Object["metadata"])
	}
	w.expectOwners(map[string]string{".data.b": "flux/Apply", ".data.c": "flux/Apply"})
}

func TestKeysOnceSentAsStringDataMoveAsData(t *testing.T) {
	w := newWorld(t)
	w.apply("old", "{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {a: '1', b: '2'}}")
	w.transfer(fromTo("old", "new"))
	w.apply("new", "{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {a: '1'}}")
	w.expectOwners(map[string]string{".data.a": "new/Apply", ".data.b": "absent"})
}

func TestUnownedFieldsMoveAndDefaultsDoNot(t *testing.T) {
	for name, lose := range map[string]func(*world){
		"an entry was deleted":   func(w *world) { w.disown("kubectl-edit") },
		"all entries were wiped": (*world).wipe,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.apply("deployer", deployment("replicas: 2,", oneContainer))
			w.patch("kubectl-edit", "spec: {minReadySeconds: 5, template: {spec: {containers: [{name: side, image: s}]}}}")
			lose(w)
			w.transfer(inspect.TransferOptions{Unowned: true, To: "deployer"})
			w.expectOwners(map[string]string{
				".spec.minReadySeconds": "deployer/Apply", ".spec.selector": "deployer/Apply",
				".spec.revisionHistoryLimit": "", ".spec.template.spec.containers[name=app].terminationMessagePath": "",
			})
			w.apply("deployer", deployment("replicas: 2,", oneContainer))
			w.expectOwners(map[string]string{".spec.minReadySeconds": "absent", ".spec.template.spec.containers[name=side].image": "absent"})
		})
	}
}

func TestAFieldWithAnotherNameInTheReceiversVersionStays(t *testing.T) {
	w := newWorld(t)
	scaler := "{apiVersion: autoscaling/%s, kind: HorizontalPodAutoscaler, metadata: {name: app}, spec: {scaleTargetRef: {kind: Deployment, name: a, apiVersion: apps/v1}, maxReplicas: 3, %s}}"
	w.apply("old", fmt.Sprintf(scaler, "v1", "targetCPUUtilizationPercentage: 50"))
	w.apply("new", fmt.Sprintf(scaler, "v2", ""))
	step := w.transfer(fromTo("old", "new"))
	w.expectOwners(map[string]string{".spec.maxReplicas": "new/Apply"})
	if entries := fmt.Sprint(w.get().Object["metadata"]); len(step.Warnings) != 1 || !strings.Contains(entries, "targetCPU") {
		t.Errorf("the warnings are %q, and the metadata is %s", step.Warnings, entries)
	}
}

func TestATransferKeepsEntriesOfARemovedVersion(t *testing.T) {
	w := newWorld(t)
	version := "{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}"
	group := w.define(fmt.Sprintf(version, "v1", true) + "," + fmt.Sprintf(version, "v1beta1", false))
	w.apply("old", "{apiVersion: "+group+"/v1beta1, kind: Widget, metadata: {name: app}, spec: {a: 1}}")
	w.patch("operator", "spec: {b: 1}")
	w.define(fmt.Sprintf(version, "v1", true))
	definition := w.get()
	w.last = lab.Parse(t, "{apiVersion: "+group+"/v1, kind: Widget, metadata: {name: app}}")
	w.Eventually("the version is gone", func() bool {
		return must(w.Audit(t.Context(), w.selection(), inspect.AuditOptions{})).Count(inspect.SeverityError) == 1
	})
	if offline := must(inspect.AuditObjects([]fieldwarden.Manifest{{Unstructured: w.get()}, {Unstructured: definition}}, inspect.Selection{}, inspect.AuditOptions{})); offline.Count(inspect.SeverityError) != 1 {
		t.Errorf("offline, the findings are %+v", offline.Findings)
	}
	w.transfer(fromTo("old", "new"))
	w.expectOwners(map[string]string{".spec.a": "new/Apply", ".spec.b": "operator/Update"})
}

func TestASelectorChoosesAcrossKindsAndADryRunStoresNothing(t *testing.T) {
	w := newWorld(t)
	for _, head := range []string{"ConfigMap, metadata: {name: a, labels: {app: web}}", "Secret, metadata: {name: b, labels: {app: web}}", "Secret, metadata: {name: c, labels: {app: db}}"} {
		w.create("old", "{apiVersion: v1, kind: "+head+"}")
	}
	options := fromTo("old", "new")
	for _, want := range []string{"a not-written b not-written ", "a written b written ", ""} {
		options.DryRun = strings.Contains(want, "not-")
		got := ""
		for _, step := range must(w.Transfer(t.Context(), inspect.Selection{Namespace: w.Namespace, Selector: labels.Set{"app": "web"}.AsSelector()}, options)).Steps {
			got += fmt.Sprint(step.Object.Name, " ", step.Outcome, " ")
		}
		if got != want {
			t.Errorf("the steps are %q, not %q", got, want)
		}
	}
}

func isWrite(r *http.Request) bool {
	return r.Method == http.MethodPatch && !r.URL.Query().Has("dryRun")
}

func TestAWriteBetweenOurReadAndOurWriteIsNotLost(t *testing.T) {
	w := newWorld(t)
	w.apply("old", configMap("data: {a: '1', b: '1'}"))
	writes := 0
	client := w.through(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isWrite(r) {
			if writes++; writes == 1 {
				w.patch("operator", "data: {b: '2', c: '1'}")
			}
		}
		return next.RoundTrip(r)
	})
	must(client.Transfer(t.Context(), w.selection(), fromTo("old", "new")))
	w.expectOwners(map[string]string{".data.a": "new/Apply", ".data.b": "operator/Update", ".data.c": "operator/Update"})
}

func TestAnObjectThatNeverHoldsStillIsGivenUp(t *testing.T) {
	w := newWorld(t)
	w.apply("old", configMap("data: {a: '1'}"))
	writes := 0
	client := w.through(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isWrite(r) {
			writes++
			w.patch("operator", fmt.Sprintf("data: {tick: '%d'}", writes))
		}
		return next.RoundTrip(r)
	})
	result, err := client.Transfer(t.Context(), w.selection(), fromTo("old", "new"))
	if _, ok := errors.AsType[*fieldwarden.FailedError](err); !ok || !apierrors.IsConflict(err) || writes != 10 || result.Steps[0].Failure == nil {
		t.Errorf("after %d writes: %v, %+v", writes, err, result.Steps)
	}
}

func TestAWriteWhoseAnswerIsLostIsReportedAsWritten(t *testing.T) {
	w := newWorld(t)
	w.apply("old", configMap("data: {a: '1'}"))
	lost := false
	client := w.through(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil && isWrite(r) && !lost {
			lost = true
			return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
		}
		return response, err
	})
	if step := must(client.Transfer(t.Context(), w.selection(), fromTo("old", "new"))).Steps[0]; step.Outcome != plan.Written || len(step.Transfers) != 1 {
		t.Errorf("the step is %+v", step)
	}
}

func TestNothingIsWrittenIfTheServerWouldDoMoreThanAsked(t *testing.T) {
	// Each operation is added to the patch on its way, as a webhook would add it.
	for want, operation := range map[string]string{
		"would have changed the value of .data.a":   `{"op":"add","path":"/data/a","value":"Zm9v"}`,
		"would have stored different managedFields": `{"op":"add","path":"/metadata/managedFields","value":[{}]}`,
		`"***"`: `{"op":"add","path":"/metadata/labels","value":{"a":"hunter2 hunter2"}}`,
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			w.apply("old", "{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {a: hunter2 hunter2}}")
			before := w.get()
			client := w.through(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				if r.Method == http.MethodPatch {
					body := append(bytes.TrimSuffix(must(io.ReadAll(r.Body)), []byte("]")), ","+operation+"]"...)
					r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
				}
				return next.RoundTrip(r)
			})
			_, err := client.Transfer(t.Context(), w.selection(), fromTo("old", "new"))
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error is %v", err)
			}
			if diff := cmp.Diff(before, w.get()); diff != "" {
				t.Errorf("the object changed:\n%s", diff)
			}
		})
	}
}
