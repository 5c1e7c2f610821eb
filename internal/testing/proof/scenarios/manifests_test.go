package scenarios

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/plan"
)

func TestManifestsAsToolsWriteThemApplyCleanly(t *testing.T) {
	generated := object("apps/v1", "Deployment", `metadata: {creationTimestamp: null}, status: {}, spec: {strategy: {}, selector: {matchLabels: {app: a}},
		template: {metadata: {creationTimestamp: null, labels: {app: a}}, spec: {hostNetwork: false, `+app("resources: {}, env: []")+`}}}`)
	quantities := deployment(app("resources: {requests: {cpu: 0.5, memory: 1024Mi}}"))
	loose := defined(version("v1", "properties: {size: {type: string}, maybe: {type: string, nullable: true}, values: {type: object, x-kubernetes-preserve-unknown-fields: true}}"))
	order := func(items string) string { return deployment(app("env: [" + items + "]")) }
	play(t, []scenario{{
		name: "generated from Go structs", history: history{applied(us, generated)}, manifest: generated, options: revert, action: plan.Unchanged,
	}, {
		name: "with respelled quantities", history: history{applied(us, quantities)}, manifest: quantities, options: revert, action: plan.Unchanged,
	}, {
		name: "with the nulls of an empty template", action: plan.Create,
		manifest: workload("Deployment", "replicas: null", app("resources: null, env: null")+", nodeSelector: null, volumes: null"),
	}, {
		name: "with nulls that are values, and one that is not", history: history{loose}, manifest: widget("size: null, maybe: null, values: {gone: null}"),
		action: plan.Create, want: paths{".spec": `{"maybe":null,"values":{"gone":null}}`},
	}, {
		name: "with a null annotation", manifest: configMap("metadata: {labels: null, annotations: {team: blue, note: null}}"),
		action: plan.Create, want: paths{".metadata.annotations.team": `"blue"`, ".metadata.annotations.note": ""},
	}, {
		name: "but not with a label that is no string", manifest: configMap("metadata: {labels: {a.b/release: 2, ok: x}}"),
		action: plan.Fail, says: texts{`.metadata.labels["a.b/release"] is a number`},
	}, {
		name: "with only a new order", history: history{deployed(us, order("{name: URL, value: $(HOST)}, {name: HOST, value: db}"))},
		manifest: order("{name: HOST, value: db}, {name: URL, value: $(HOST)}"), action: plan.Apply, want: paths{container + ".env[*].name": `"HOST" "URL"`},
	}, {
		name: "with a type that gives a node port back", history: history{applied(us, service("type: NodePort, ports: [{port: 80}]"))},
		manifest: service("type: ClusterIP, ports: [{port: 80}]"), action: plan.Apply, want: paths{".spec.ports[*].nodePort": "", ".spec.clusterIP": asBefore},
	}})
}

func TestAnExportedManifestAppliesHereAndElsewhere(t *testing.T) {
	t.Parallel()
	for _, manifest := range []string{configMap("data: {a: b}"), service("ports: [{port: 80}]"), job(app("")), workload("DaemonSet", "", app("")), secret("stringData: {a: b}")} {
		t.Run(kindIn(manifest), func(t *testing.T) {
			w := newWorld(t)
			exported := w.Get(deployed("exporter", manifest)(w, nil))
			elsewhere := worldOn(t, w.Server)
			exported.SetNamespace("")
			for _, w := range []*world{w, elsewhere} {
				as := options{FieldManager: "exporter"}
				if w == elsewhere {
					as.FieldManager = us
				}
				client := w.client(as)
				w.apply(client, exported)
				w.wantUnchanged(client, as, exported)
				if got := managersOf(w.Get(exported)); got != as.FieldManager+":Apply" {
					t.Errorf("the managers are %s", got)
				}
			}
		})
	}
}

func TestTypedAndHandBuiltObjectsApply(t *testing.T) {
	w := newWorld(t)
	labels := map[string]string{"app": "a"}
	typed := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "app"}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}},
		},
	}}
	list := &corev1.ServiceList{Items: []corev1.Service{{ObjectMeta: metav1.ObjectMeta{Name: "app"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}}}
	handBuilt := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "app", "labels": labels}, "data": map[string]string{"a": "b"},
	}}
	for _, run := range []struct {
		options options
		want    plan.Action
	}{{options{}, plan.Create}, {options{}, plan.Unchanged}, {options{Verify: true}, plan.Unchanged}} {
		steps := w.apply(w.client(run.options), typed, list, handBuilt).Steps
		if len(steps) != 3 || steps[0].Action != run.want || steps[1].Action != run.want || steps[2].Action != run.want {
			t.Fatalf("not three times %s: %s", run.want, show(steps))
		}
	}
}
