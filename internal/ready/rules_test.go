package ready

import (
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// An example is an object of generation 2, unless it has metadata of its own.
type example struct {
	kind, content string
	want          State
	// reason is a part of the verdict's reason. A Ready object with none must have no note.
	reason string
}

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1", "CronJob": "batch/v1",
	"APIService": "apiregistration.k8s.io/v1", "CustomResourceDefinition": "apiextensions.k8s.io/v1",
	"HelmRepository": "source.toolkit.fluxcd.io/v1", "Widget": "example.com/v1",
	"Pod": "v1", "PersistentVolume": "v1", "PersistentVolumeClaim": "v1", "ReplicationController": "v1", "ConfigMap": "v1",
}

func (e example) check(t *testing.T, criterion string, prepare func(*subject)) {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := utilyaml.Unmarshal([]byte("{"+strings.ReplaceAll(e.content, "\t", " ")+"}"), &object.Object); err != nil {
		t.Fatal(e.content, err)
	}
	if object.Object["metadata"] == nil {
		object.SetGeneration(2)
	}
	object.SetAPIVersion(apiVersions[e.kind])
	object.SetKind(e.kind)
	s := newSubject(object, time.Now())
	s.hasStatus = true
	s.readyColumn = func() (column, error) { return column{}, nil }
	s.bindsOnFirstUse = func(class string) (bool, error) {
		if class == "hidden" {
			return false, errors.New("forbidden")
		}
		return class == "late", nil
	}
	if prepare != nil {
		prepare(&s)
	}
	got := s.judge(criterion)
	if got.State != e.want || !strings.Contains(got.Reason, e.reason) || (got.Reason == "") != (e.want == Ready && e.reason == "") {
		t.Errorf("%s {%s} %s: got state %d, %q; want %d, %q", e.kind, e.content, criterion, got.State, got.Reason, e.want, e.reason)
	}
}

func TestBuiltInKinds(t *testing.T) {
	const (
		paused    = `spec: {paused: true, replicas: 2}, `
		onDelete  = `spec: {replicas: 2, updateStrategy: {type: OnDelete}}, `
		suspended = `spec: {suspend: true}, `
		waiting   = `status: {phase: Pending}, `
	)
	for _, e := range []example{
		{"ConfigMap", ``, Ready, ""},
		{"ConfigMap", `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`, Pending, "being deleted"},

		{"Pod", `status: {phase: Failed, message: evicted}`, Failed, "evicted"},
		{"Pod", `status: {phase: Succeeded, conditions: [{type: Ready, status: "False"}]}`, Ready, ""},
		{"Pod", `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`, Ready, ""},
		{"Pod", `status: {phase: Running, conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`, Pending, "not Ready"},
		{"Pod", waiting, Pending, "Pending"},
		{"Pod", waiting + `spec: {schedulingGates: [{name: quota}]}`, Ready, "scheduling gates"},

		{"Deployment", paused + `status: {observedGeneration: 2, availableReplicas: 2}`, Ready, "paused, so only 0 of 2"},
		{"Deployment", paused + `status: {observedGeneration: 2, availableReplicas: 2, updatedReplicas: 2}`, Ready, ""},
		{"Deployment", paused + `status: {observedGeneration: 2, availableReplicas: 1}`, Pending, "1/2"},
		{"Deployment", paused + `status: {observedGeneration: 1, availableReplicas: 2}`, Pending, "generation 2"},
		{"Deployment", paused + `status: {observedGeneration: 2, availableReplicas: 2,
			conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`, Failed, "Deadline"},
		{"Deployment", `status: {observedGeneration: 1, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}`, Pending, "generation 2"},
		{"Deployment", `status: {conditions: [{type: ReplicaFailure, status: "True", message: quota}]}`, Pending, "0/1: quota"},

		{"StatefulSet", onDelete + `status: {observedGeneration: 2, readyReplicas: 2}`, Ready, "OnDelete"},
		{"StatefulSet", onDelete + `status: {observedGeneration: 2, readyReplicas: 1}`, Pending, "1/2"},
		{"StatefulSet", `spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}},
			status: {observedGeneration: 2, replicas: 2, readyReplicas: 2, updatedReplicas: 1}`, Ready, "partition 1"},
		{"StatefulSet", `spec: {replicas: 1, minReadySeconds: 9}, status: {replicas: 1, readyReplicas: 1, currentReplicas: 1}`, Pending, "0/1"},
		{"DaemonSet", onDelete + `status: {observedGeneration: 2, desiredNumberScheduled: 3, numberAvailable: 3}`, Ready, "OnDelete"},
		{"DaemonSet", onDelete + `status: {observedGeneration: 2, desiredNumberScheduled: 3, numberAvailable: 2}`, Pending, "2/3"},
		{"DaemonSet", onDelete + `status: {desiredNumberScheduled: 0}`, Pending, "generation 2"},
		{"ReplicationController", `spec: {replicas: 1}`, Pending, "0/1"},

		{"Job", `status: {startTime: "2026-01-01T00:00:00Z", active: 1}`, Pending, "in progress"},
		{"Job", `status: {conditions: [{type: Complete, status: "True"}]}`, Ready, ""},
		{"Job", `status: {conditions: [{type: FailureTarget, status: "True", message: backoff}]}`, Failed, "backoff"},
		{"Job", suspended, Ready, "suspended"},
		{"Job", suspended + `status: {conditions: [{type: Failed, status: "True"}]}`, Failed, "Job Failed"},
		{"CronJob", suspended, Ready, "suspended"},

		{"PersistentVolumeClaim", waiting + `spec: {storageClassName: late}`, Ready, "first consumer"},
		{"PersistentVolumeClaim", waiting + `spec: {storageClassName: now}`, Pending, "not Bound"},
		{"PersistentVolumeClaim", waiting + `spec: {storageClassName: hidden}`, Pending, "forbidden"},
		{"PersistentVolumeClaim", waiting + `spec: {storageClassName: late, volumeName: v}`, Pending, "not Bound"},
		{"PersistentVolumeClaim", waiting + `spec: {storageClassName: late},
			metadata: {annotations: {volume.kubernetes.io/selected-node: a}}`, Pending, "not Bound"},
		{"PersistentVolumeClaim", `spec: {storageClassName: late}, status: {phase: Lost}`, Failed, "lost"},
		{"PersistentVolume", `status: {phase: Failed}`, Failed, "Failed"},

		{"APIService", ``, Pending, "not found it available"},
		{"APIService", `status: {conditions: [{type: Available, status: "False", message: no service}]}`, Pending, "no service"},
		{"APIService", `status: {conditions: [{type: Available, status: "True"}]}`, Ready, ""},
		{"CustomResourceDefinition", `status: {conditions: [{type: Established, status: "True", observedGeneration: 1}]}`, Ready, ""},
	} {
		e.check(t, "", nil)
	}
}

func conditions(items string) string { return "status: {conditions: [" + items + "]}" }

func TestCustomKinds(t *testing.T) {
	const ready = `{type: Ready, status: "True", observedGeneration: 2}, `
	for _, e := range []example{
		{"Widget", ``, Ready, ""},
		{"Widget", conditions(ready), Ready, ""},
		{"Widget", conditions(`{type: Ready, status: Unknown}`), Pending, "Ready is Unknown"},
		{"Widget", conditions(`{type: Available, status: "False", message: down}`), Pending, "down"},
		{"Widget", conditions(ready + `{type: Degraded, status: "True"}`), Pending, "Degraded"},
		{"Widget", conditions(ready + `{type: Synced, status: "False"}`), Pending, "Synced"},
		{"Widget", conditions(ready + `{type: Reconciling, status: "True"}`), Pending, "Reconciling"},
		{"Widget", conditions(ready + `{type: Failed, status: "True"}`), Failed, "Failed"},
		{"Widget", conditions(`{type: Stalled, status: "True", message: bad chart}`), Failed, "bad chart"},
		{"Widget", `status: {phase: Failed}`, Failed, "status.phase"},
		{"Widget", `status: {phase: Provisioning}`, Pending, "Provisioning"},
		{"Widget", `status: {health: {status: Degraded}}`, Pending, "Degraded"},
		{"Widget", `status: {ready: false}`, Pending, "status.ready"},
		{"Widget", `status: {parents: [{conditions: [{type: Accepted, status: "False"}]}, {conditions: [{type: Accepted, status: "True"}]}]}`,
			Pending, "Accepted"},

		// An older generation counts neither for nor against.
		{"Widget", conditions(`{type: Ready, status: "True", observedGeneration: 1}`), Pending, "generation 2"},
		{"Widget", conditions(`{type: Stalled, status: "True", observedGeneration: 1}`), Pending, "generation 2"},
		{"Widget", conditions(ready + `{type: Stalled, status: "True", observedGeneration: 1}`), Ready, ""},
		{"Widget", conditions(ready + `{type: Available, status: "False", observedGeneration: 1}`), Ready, ""},
		{"Widget", `status: {observedGeneration: 2, conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`, Pending, "generation 1"},
		{"Widget", conditions(`{type: Ready, status: "True"}, {type: Degraded, status: "True", observedGeneration: 1}`), Ready, ""},
		{"Widget", `status: {observedGeneration: 1, phase: Failed}`, Pending, "generation 2"},

		{"Widget", `spec: {suspend: true}, status: {observedGeneration: -1}`, Ready, "spec.suspend"},
		{"Widget", `spec: {paused: true}, ` + conditions(`{type: Ready, status: "False", reason: ReconcilePaused}`), Ready, "spec.paused"},
		{"Widget", `spec: {paused: true}, ` + conditions(`{type: Available, status: "False"}`), Pending, "Available"},
		{"HelmRepository", `spec: {type: oci}, status: {observedGeneration: -1}`, Ready, ""},

		// Unusual shapes.
		{"Widget", `status: {observedGeneration: "2"}`, Ready, ""},
		{"Widget", `status: {observedGeneration: "1"}`, Pending, "generation 2"},
		{"Widget", `status: {observedGeneration: 7d9f8c}`, Ready, ""},
		{"Widget", `status: fine`, Ready, ""},
		{"Widget", `status: {conditions: null, phase: {a: b}}`, Ready, ""},
		{"Widget", conditions(`text, 1, null, {type: Ready, status: true, message: {a: b}}`), Ready, ""},
		{"Widget", conditions(`{type: ready, status: "false"}`), Pending, "is False"},
		{"Widget", conditions(`{type: Ready, status: "False"}, {type: Ready, status: "True"}`), Ready, ""},
		{"Widget", `status: {conditions: {Ready: {status: "False"}}}`, Pending, "Ready is False"},
		{"Widget", `status: {conditions: {Ready: true}}`, Ready, ""},
	} {
		e.check(t, "", nil)
	}
}

func TestAControllerGetsTimeToAnswer(t *testing.T) {
	for _, e := range []example{
		{"Widget", `metadata: {generation: 1}`, Pending, "no controller"},
		{"Widget", `metadata: {generation: 1}, status: {fromDefault: 0}`, Pending, "no controller"},
		{"Widget", `metadata: {generation: 1, managedFields: [{manager: c, subresource: status}]}, status: {a: b}`, Ready, ""},
		{"Widget", `status: {phase: Failed}`, Pending, "Failed"},
		{"Widget", `status: {phase: Failed, observedGeneration: 2}`, Failed, "Failed"},
		{"ConfigMap", `metadata: {generation: 1}`, Ready, ""},
	} {
		e.check(t, "", func(s *subject) { s.answerBy = s.now.Add(time.Second) })
	}
}

func TestAReadyColumnHasToSayReady(t *testing.T) {
	for cell, want := range map[string]State{
		"True": Ready, "true": Ready, "3": Ready, "2/2": Ready, "0/0": Ready, "Ready": Ready,
		"": Pending, "False": Pending, "Unknown": Pending, "0": Pending, "1/2": Pending, "NotReady": Pending,
	} {
		example{kind: "Widget", want: want}.check(t, "", func(s *subject) {
			s.readyColumn = func() (column, error) { return column{exists: true, cell: cell}, nil }
		})
	}
}

func TestACriterionReplacesTheRule(t *testing.T) {
	const widget = `status: {phase: Up, size: 3, hosts: [a, b], conditions: [{type: Degraded, status: "True"},
		{type: Built, status: "True"}, {type: Busy, status: "False"}, {type: Old, status: "True", observedGeneration: 1}]}`
	for criterion, want := range map[string]State{
		`condition=built`: Ready, `condition=Busy=false`: Ready, `condition=Busy`: Pending, `condition=Old`: Pending,
		`jsonpath={.status.phase}=Up`: Ready, `jsonpath='{.status.phase}'=Up`: Ready, `jsonpath=status.size=3`: Ready,
		`jsonpath={.status.phase}=Down`: Pending, `jsonpath={.status.hosts}`: Ready, `jsonpath={.status.none}`: Pending,
		`jsonpath={.status.hosts[5]}`: Pending, `jsonpath={.status.hosts[*]}=a`: Pending,
		`jsonpath={.status.conditions[?(@.type=="Built")].status}=True`: Ready,
		`jsonpath=.status.conditions[?(@.type=="Built")].status=True`:   Ready,
		`jsonpath={.status.conditions[?(@.type=="Old")].status}=True`:   Pending,
	} {
		example{kind: "Widget", content: widget, want: want}.check(t, criterion, nil)
	}
	const behind = `spec: {a: b}, status: {observedGeneration: 1, phase: Up}`
	example{"Widget", behind, Pending, "generation 2"}.check(t, `jsonpath={.status.phase}=Up`, nil)
	example{"Widget", behind, Ready, ""}.check(t, `jsonpath={.spec.a}`, nil)
	example{"Pod", `status: {phase: Failed}`, Failed, "Failed"}.check(t, `jsonpath={.status.phase}=Succeeded`, nil)

	for _, bad := range []string{"", "Ready", "delete", "condition=", "condition=A=", "jsonpath=", "jsonpath={.a", "jsonpath={.a[}",
		"jsonpath={.a}=", "jsonpath={.a}==b", "jsonpath={.a}{.b}"} {
		if CheckCriterion(bad) == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}
