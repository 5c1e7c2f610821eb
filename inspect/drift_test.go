package inspect_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/plan"
)

var races = flag.Int("races", 25, "how many reverts race with other writers")

func (w *world) from(manifest string) inspect.DriftOptions {
	return inspect.DriftOptions{Manifests: []fieldwarden.Manifest{{Unstructured: w.Parse(manifest)}}}
}

// drift returns each field as its change and its path, with its cause if it does not count.
func (w *world) drift(options inspect.DriftOptions) (lines []string) {
	w.Helper()
	for _, object := range must(w.Drift(w.Context(), inspect.Selection{Namespace: w.Namespace}, options)).Drift {
		for _, field := range object.Fields {
			line := string(field.Change) + " " + strings.TrimPrefix(field.Path, ".spec.template.spec.containers")
			if !field.Counts {
				line += " (" + string(field.Cause) + ")"
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func (w *world) expectDrift(options inspect.DriftOptions, want ...string) {
	w.Helper()
	if diff := cmp.Diff(want, w.drift(options)); diff != "" {
		w.Fatalf("the drift (-want +got):\n%s", diff)
	}
}

func (w *world) revert(options inspect.RevertOptions) *plan.Plan {
	w.Helper()
	result, err := w.Revert(w.Context(), w.selection(), options)
	w.Must(err)
	return result
}

func (w *world) expectData(want string) {
	w.Helper()
	if got := string(must(json.Marshal(w.get().Object["data"]))); got != want {
		w.Fatalf("the data is %s, not %s", got, want)
	}
}

// clientSideApply creates an object as kubectl apply does.
func (w *world) clientSideApply(manifest string) {
	w.last = w.Parse(manifest)
	w.last.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": string(must(w.last.MarshalJSON()))})
	w.Create("kubectl-client-side-apply", w.last)
}

// awkwardPod has respelled quantities, zero values, nulls, and defaults inside atomic values.
const awkwardPod = `automountServiceAccountToken: false, hostNetwork: false, nodeSelector: {disk: ssd}, tolerations: [], affinity: null,
  serviceAccountName: app, volumes: [{name: tmp, emptyDir: {}}],
  containers: [{name: app, image: a, args: [], resources: {limits: {cpu: 0.5, memory: 1024Mi}}, ports: [{containerPort: 80}],
    env: [{name: A, value: ""}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: C, value: $(B)}]}]`

func TestEachSortOfEditIsFoundAndReverted(t *testing.T) {
	t.Parallel()
	pod := func(patch string) string { return "spec: {template: {spec: {" + patch + "}}}" }
	app := func(patch string) string { return pod("containers: [{name: app, " + patch + "}]") }
	workload := deployment("", awkwardPod)
	for name, c := range map[string]struct {
		manifest, edit string
		want           []string
	}{
		"a variable is added":   {workload, app("env: [{name: D, value: d}]"), []string{"added [name=app].env[name=D]"}},
		"a variable is removed": {workload, app("env: [{name: B, $patch: delete}]"), []string{"removed [name=app].env[name=B]"}},
		"all variables go": {workload, app("env: null"), []string{
			"removed [name=app].env[name=A]", "removed [name=app].env[name=B]", "removed [name=app].env[name=C]",
		}},
		"a port with a default key goes": {workload, app("ports: null"), []string{"removed [name=app].ports[containerPort=80,protocol=TCP]"}},
		"a limit is changed":             {workload, app("resources: {limits: {cpu: 2}}"), []string{"changed [name=app].resources.limits.cpu"}},
		"the limits go":                  {workload, app("resources: {limits: null}"), []string{"removed [name=app].resources.limits"}},
		"a default is changed":           {workload, app("imagePullPolicy: Never"), []string{"added [name=app].imagePullPolicy"}},
		"a container is added":           {workload, pod("containers: [{name: debug, image: d}]"), []string{"added [name=debug]"}},
		"a false value goes": {workload, pod("automountServiceAccountToken: null"), []string{
			"removed .spec.template.spec.automountServiceAccountToken",
		}},
		"an atomic map gains a key": {workload, pod("nodeSelector: {zone: a}"), []string{"changed .spec.template.spec.nodeSelector"}},
		"a volume has another source": {workload, pod("volumes: [{name: tmp, emptyDir: null, hostPath: {path: /tmp}}]"), []string{
			"removed .spec.template.spec.volumes[name=tmp].emptyDir",
			"added .spec.template.spec.volumes[name=tmp].hostPath.path", "added .spec.template.spec.volumes[name=tmp].hostPath.type",
		}},
		"a first label is added": {workload, "metadata: {labels: {a: ''}}", []string{"added .metadata.labels.a"}},
		"a Service is opened": {service("selector: {app: a}, ports: [{port: 80}]"), "spec: {type: NodePort}", []string{
			"added .spec.externalTrafficPolicy", "added .spec.type",
		}},
	} {
		for _, serverSide := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", server-side ", serverSide), func(t *testing.T) {
				w := newWorld(t)
				var options inspect.DriftOptions
				if serverSide {
					w.apply("deployer", c.manifest)
					options = w.from(c.manifest)
				} else {
					w.clientSideApply(c.manifest)
				}
				deployed := w.get()
				w.expectDrift(options)
				w.patch("kubectl-edit", c.edit)
				w.expectDrift(options, c.want...)
				w.revert(inspect.RevertOptions{DriftOptions: options})
				w.expectDrift(options)
				reverted := w.get()
				if diff := cmp.Diff([]any{deployed.Object["spec"], deployed.GetLabels()}, []any{reverted.Object["spec"], reverted.GetLabels()}); diff != "" {
					t.Errorf("(-deployed +reverted):\n%s", diff)
				}
				if entries := reverted.GetManagedFields(); len(entries) != 1 {
					t.Errorf("the entries are %+v", entries)
				}
				if serverSide {
					again := must(w.TryApply(w.Parse(c.manifest), metav1.ApplyOptions{FieldManager: "deployer"}))
					if again.GetGeneration() != reverted.GetGeneration() {
						t.Errorf("the next deploy changed it:\n%s", cmp.Diff(reverted, again))
					}
				}
			})
		}
	}
}

func TestOnlyEditsByHandCount(t *testing.T) {
	w := newWorld(t)
	manifest := deployment("replicas: 1,", oneContainer)
	w.apply("deployer", manifest)
	w.patch("kube-controller-manager", "metadata: {annotations: {by: controller}}")
	w.patch("kubectl-rollout", "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}")
	w.patch("kubectl-edit", "metadata: {finalizers: [a.test/hold]}")
	w.patch("curl", "metadata: {labels: {by: curl}}")
	w.patch("kubectl", "spec: {replicas: 3}", "scale")
	w.expectDrift(inspect.DriftOptions{}, "edited .metadata.labels.by (unknown-manager)", "edited .spec.replicas (scale)")
	w.expectDrift(inspect.DriftOptions{Person: []string{"curl"}, Trust: []string{"kubectl"}}, "edited .metadata.labels.by")
	options := w.from(manifest)
	if w.revert(inspect.RevertOptions{DriftOptions: options}).Writes() {
		t.Error("a revert changed what does not count")
	}
	options.Strict = true
	w.expectDrift(options, "added .metadata.labels.by", "changed .spec.replicas")
	w.revert(inspect.RevertOptions{DriftOptions: options})
	w.expectDrift(options)
	w.expectOwners(map[string]string{
		".spec.replicas": "deployer/Apply", `.metadata.finalizers[=a.test/hold]`: "kubectl-edit/Update",
		".metadata.annotations.by": "kube-controller-manager/Update",
	})
}

func TestAKubectlApplyOnTopOfAnotherToolIsAnEdit(t *testing.T) {
	w := newWorld(t)
	manifest := configMap("data: {a: '1', b: '1'}")
	w.apply("kustomize-controller", manifest)
	w.patch("kubectl-client-side-apply", `{data: {a: '2', c: '1'}, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration:
  '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"app"},"data":{"a":"2","b":"1","c":"1"}}'}}}`)
	w.expectDrift(inspect.DriftOptions{}, "edited .data.a", "edited .data.c")
	w.revert(inspect.RevertOptions{DriftOptions: w.from(manifest)})
	w.expectData(`{"a":"1","b":"1"}`)
	w.expectOwners(map[string]string{".data.a": "kustomize-controller/Apply"})
}

func TestARevertNeverDeletesWhatTheDeployerSet(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		build func(*world) inspect.RevertOptions
		want  string
	}{
		"the file is older than the deploy": {func(w *world) inspect.RevertOptions {
			w.apply("deployer", configMap("data: {a: new, b: '1'}"))
			return inspect.RevertOptions{DriftOptions: w.from(configMap("data: {a: old}"))}
		}, `{"a":"new","b":"1"}`},
		"the file lacks a changed key that the record has": {func(w *world) inspect.RevertOptions {
			w.clientSideApply(configMap("data: {a: '1', b: '1'}"))
			w.patch("kubectl-edit", "data: {b: '2'}")
			return inspect.RevertOptions{DriftOptions: w.from(configMap("data: {a: '1'}"))}
		}, `{"a":"1","b":"1"}`},
		"a hotfix was committed": {func(w *world) inspect.RevertOptions {
			w.apply("deployer", configMap("data: {a: '1'}"))
			w.patch("kubectl-edit", "data: {b: '1'}")
			w.apply("deployer", configMap("data: {a: '1', b: '1'}"))
			return inspect.RevertOptions{Paths: []string{".data.b"}}
		}, `{"a":"1","b":"1"}`},
		"kubectl create came first": {func(w *world) inspect.RevertOptions {
			w.create("kubectl-create", configMap("data: {a: '1'}"))
			w.apply("helm", configMap("data: {b: '1'}"))
			return inspect.RevertOptions{DriftOptions: w.from(configMap("data: {b: '1'}"))}
		}, `{"a":"1","b":"1"}`},
		"the manifest of a Secret is masked": {func(w *world) inspect.RevertOptions {
			secret := "{apiVersion: v1, kind: Secret, metadata: {name: app}, data: {a: %s, b: YQ==}}"
			w.apply("kustomize-controller", fmt.Sprintf(secret, "YQ=="))
			w.patch("kubectl-edit", "data: {a: Yg==}")
			return inspect.RevertOptions{DriftOptions: w.from(fmt.Sprintf(secret, "KipTT1BTKio="))}
		}, `{"a":"Yg==","b":"YQ=="}`},
		"a path takes in changed keys": {func(w *world) inspect.RevertOptions {
			w.apply("deployer", configMap("data: {a: '1', b: '1'}"))
			w.patch("kubectl-edit", "data: {a: '2'}")
			return inspect.RevertOptions{Paths: []string{".data", ".data[*]"}}
		}, `{"a":"2","b":"1"}`},
		"a person rewrote the last-applied annotation": {func(w *world) inspect.RevertOptions {
			w.clientSideApply(configMap("data: {a: '1', b: '1'}"))
			w.patch("kubectl-replace", `{data: {a: '2'}, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration:
  '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"app"},"data":{"b":"1"}}'}}}`)
			return inspect.RevertOptions{}
		}, `{"a":"2","b":"1"}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			options := c.build(w)
			_, err := w.Revert(t.Context(), w.selection(), options)
			if refusal, ok := errors.AsType[*fieldwarden.RefusedError](err); err != nil && (!ok || refusal.Reason != plan.NoSource) {
				t.Fatal(err)
			}
			w.expectData(c.want)
		})
	}
}

func TestADeployerThatLostItsEntryMeetsNoConflictLater(t *testing.T) {
	t.Parallel()
	for _, deployers := range [][]string{nil, {"deployer"}} {
		t.Run(fmt.Sprint(deployers), func(t *testing.T) {
			w := newWorld(t)
			w.apply("deployer", configMap("data: {a: '1'}"))
			w.patch("kubectl-edit", "data: {a: '2'}")
			options := inspect.RevertOptions{DriftOptions: w.from(configMap("data: {a: '1'}")), Backup: filepath.Join(t.TempDir(), "backup")}
			options.Deployers = deployers
			w.revert(options)
			w.expectData(`{"a":"1"}`)
			client := must(fieldwarden.New(w.Config(), fieldwarden.Options{FieldManager: "us"}))
			must(client.Restore(t.Context(), fieldwarden.RestoreOptions{}, options.Backup))
			w.expectData(`{"a":"2"}`)
			options.Backup = ""
			w.revert(options)
			must(w.TryApply(w.Parse(configMap("data: {a: '3'}")), metav1.ApplyOptions{FieldManager: "deployer"}))
		})
	}
}

func TestACustomResourceIsComparedByItsSchema(t *testing.T) {
	w := newWorld(t)
	group := w.define(`{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
  enabled: {type: boolean}, size: {type: string, default: small},
  routes: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
    items: {type: object, required: [name], properties: {name: {type: string}, to: {type: string}}}}}}}}}}`)
	manifest := "{apiVersion: " + group + "/v1, kind: Widget, metadata: {name: app}, spec: {enabled: false, routes: [{name: a, to: x}, {name: b, to: x}]}}"
	w.apply("deployer", manifest)
	deployed := w.get().Object["spec"]
	w.patch("kubectl-edit", "spec: {enabled: null, routes: [{name: b, to: z}, {name: c}]}")
	w.expectDrift(w.from(manifest), "removed .spec.enabled", "removed .spec.routes[name=a]", "changed .spec.routes[name=b].to", "added .spec.routes[name=c]")
	patch := must(w.Drift(t.Context(), w.selection(), w.from(manifest))).Drift[0].Patch["spec"]
	if got := string(must(json.Marshal(patch))); got != `{"enabled":null,"routes":[{"name":"b","to":"z"},{"name":"c"}]}` {
		t.Errorf("the patch is %s", got)
	}
	w.revert(inspect.RevertOptions{DriftOptions: w.from(manifest)})
	if diff := cmp.Diff(deployed, w.get().Object["spec"]); diff != "" {
		t.Errorf("(-deployed +reverted):\n%s", diff)
	}
}

func TestTheValuesOfASecretAreRevertedAndNeverShown(t *testing.T) {
	w := newWorld(t)
	manifest := "{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {changed: hunter2, removed: hunter2}}"
	w.apply("deployer", manifest)
	w.expectDrift(w.from(manifest))
	w.patch("kubectl-edit", "{stringData: {changed: hunter3, added: hunter3}, data: {removed: null}}")
	w.expectDrift(inspect.DriftOptions{}, "edited .data.added", "changed .data.changed")
	w.expectDrift(w.from(manifest), "added .data.added", "changed .data.changed", "removed .data.removed")
	report := must(w.Drift(t.Context(), w.selection(), w.from(manifest)))
	result := w.revert(inspect.RevertOptions{DriftOptions: w.from(manifest)})
	shown := string(must(json.Marshal([]any{report, report.Drift[0].Patch, result, result.Steps[0].Before, result.Steps[0].After})))
	if strings.Contains(shown, "hunter") || strings.Contains(shown, "aHVudGVy") {
		t.Errorf("a value is shown: %s", shown)
	}
	w.expectData(`{"changed":"aHVudGVyMg==","removed":"aHVudGVyMg=="}`)
	w.expectDrift(w.from(manifest))
}

func TestAHoldBindsApplyAndRevertUntilItExpires(t *testing.T) {
	w := newWorld(t)
	manifest := configMap("data: {a: '1', b: '1'}")
	client := must(fieldwarden.New(w.Config(), fieldwarden.Options{
		FieldManager: "us", Namespace: w.Namespace, Revert: fieldwarden.RevertManual | fieldwarden.RevertUnowned,
	}))
	w.last = w.Parse(manifest)
	must(client.Apply(t.Context(), w.Parse(manifest)))
	w.patch("kubectl-edit", "data: {a: hotfix, c: hotfix}")
	must(w.Hold(t.Context(), w.selection(), inspect.HoldOptions{For: time.Hour, Reason: "incident"}))
	w.patch("kubectl-patch", "data: {d: stray}")
	w.expectDrift(w.from(manifest), "added .data.d")

	step := must(client.Apply(t.Context(), w.Parse(configMap("data: {a: '1', b: '2'}")))).Steps[0]
	w.expectData(`{"a":"hotfix","b":"2","c":"hotfix"}`)
	if !strings.Contains(strings.Join(step.Warnings, "\n"), "left alone: .data.a, .data.c") {
		t.Errorf("the warnings are %q", step.Warnings)
	}

	hold := func(text string) {
		w.patch("fieldwarden-hold", "metadata: {annotations: {fieldwarden.io/hold: '"+text+"'}}")
	}
	hold(`{"version":2}`)
	_, applyErr := client.Apply(t.Context(), w.Parse(manifest))
	_, revertErr := w.Revert(t.Context(), w.selection(), inspect.RevertOptions{DriftOptions: w.from(manifest)})
	for _, err := range []error{applyErr, revertErr} {
		if err == nil || !strings.Contains(err.Error(), "needs a newer fieldwarden") {
			t.Errorf("with a hold that cannot be read, the error is %v", err)
		}
	}
	hold(`{"version":1,"holds":[{"paths":[".data.a",".data.c"],"until":"2020-01-01T00:00:00Z","reason":"incident"}]}`)
	w.expectDrift(inspect.DriftOptions{}, "edited .data.a", "edited .data.c")
	must(client.Apply(t.Context(), w.Parse(manifest)))
	w.expectData(`{"a":"1","b":"1"}`)
}

func isRealRevert(request *http.Request) bool {
	return request.URL.Query().Get("fieldManager") == "fieldwarden-revert" && !request.URL.Query().Has("dryRun")
}

func TestAnInterruptedRevertIsFinishedByTheNext(t *testing.T) {
	w := newWorld(t)
	w.clientSideApply(configMap("data: {a: '1', b: '1'}"))
	w.patch("kubectl-edit", "data: {a: '2'}")
	var writes atomic.Int32
	broken := w.through(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isRealRevert(request) && writes.Add(1) > 1 {
			return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
		}
		return next.RoundTrip(request)
	})
	if _, err := broken.Revert(t.Context(), w.selection(), inspect.RevertOptions{}); err == nil || !strings.Contains(err.Error(), "run again") {
		t.Fatalf("the error is %v", err)
	}
	must(w.Revert(t.Context(), inspect.Selection{Namespace: w.Namespace}, inspect.RevertOptions{All: true}))
	w.expectOwners(map[string]string{".data.a": "kubectl-client-side-apply/Update"})
}

// In each race another client writes at about the time of one of the revert's two writes. It is
// in turn a controller, a person, and a person who changes the very key that is being reverted.
func TestARevertLosesNoConcurrentWrite(t *testing.T) {
	w := newWorld(t)
	var rival atomic.Pointer[func()]
	var countdown atomic.Int32
	var writers sync.WaitGroup
	client := w.through(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isRealRevert(request) && countdown.Add(-1) == 0 {
			(*rival.Load())()
		}
		return next.RoundTrip(request)
	})
	for i := range *races {
		w.clientSideApply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: race-%d}, data: {a: '1', b: '1'}}", i))
		w.patch("kubectl-edit", "data: {a: '2', added: '1'}")
		manager, key := []string{"operator", "kubectl-edit", "kubectl-edit"}[i%3], []string{"late", "late", "a"}[i%3]
		rival.Store(new(func() {
			writers.Go(func() { w.Concurrent().Patch(manager, w.last, "data: {"+key+": mine}") })
			if i%5 < 2 {
				writers.Wait() // It is sure to come first.
			}
		}))
		countdown.Store(int32(1 + i%2))
		ref := plan.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: w.Namespace, Name: w.last.GetName()}
		must(client.RevertObject(t.Context(), ref, inspect.RevertOptions{}))
		writers.Wait()
		w.expectData(string(must(json.Marshal(map[string]string{"a": "1", "b": "1", key: "mine"}))))
		entries := string(must(json.Marshal(w.get().GetManagedFields())))
		if strings.Contains(entries, "fieldwarden") || !strings.Contains(entries, manager) {
			t.Fatalf("race %d left the entries %s", i, entries)
		}
	}
}

func TestIntactObjectsAreNotReadWhole(t *testing.T) {
	w := newWorld(t)
	w.clientSideApply(deployment("", awkwardPod))
	w.apply("deployer", configMap("data: {a: '1'}"))
	var requests lab.Requests
	client := must(inspect.New(requests.Record(w.Config()), inspect.Options{}))
	report := must(client.Drift(t.Context(), inspect.Selection{Namespace: w.Namespace, Targets: []string{"cm", "deploy"}}, inspect.DriftOptions{}))
	if reads := requests.Take(w.Namespace); len(reads) != 2 || report.Bases[inspect.FromLastApplied] != 1 || report.Bases[inspect.FromManagedFields] != 1 {
		t.Errorf("it compared %v with the requests %q", report.Bases, reads)
	}
}
