package scenarios

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fieldwarden/fieldwarden/plan"
)

func TestOnlyImmutableFieldsLeadToARecreate(t *testing.T) {
	recreate := options{Recreate: true}
	selecting := func(label, containers string) string {
		return object("apps/v1", "Deployment", "spec: {selector: {matchLabels: {app: "+label+"}}, template: {metadata: {labels: {app: "+label+"}}, spec: {"+containers+"}}}")
	}
	rule := func(text string) event {
		return defined(version("v1", "properties: {size: {type: integer, x-kubernetes-validations: [{rule: '"+text+"', message: leave the size be}]}}"))
	}
	claim := func(class string) string {
		return object("v1", "PersistentVolumeClaim", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: "+class+"}")
	}
	binding := func(role string) string {
		return object("rbac.authorization.k8s.io/v1", "RoleBinding", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "+role+"}")
	}
	balancer := func(class, policy string) string {
		return service("type: LoadBalancer, ports: [{port: 1}], loadBalancerClass: example.com/" + class + ", externalTrafficPolicy: " + policy)
	}
	indexed := func(completions string) string {
		return strings.Replace(job(app("")), "spec: {", "spec: {completionMode: Indexed, completions: "+completions+", ", 1)
	}
	nodePorts := texts{".spec.ports[*].nodePort", ".spec.healthCheckNodePort"}
	suggested := func(name, from, to string, want paths) scenario {
		return scenario{name: name, history: history{deployed(us, from)}, manifest: to, action: plan.Fail, remedy: plan.Remedy{Flag: "recreate"}, want: want}
	}
	play(t, []scenario{
		suggested("a Job's template", job(app("")), job(app("workingDir: /x")), paths{container + ".workingDir": `"/x"`, ".metadata.deletionTimestamp": ""}),
		suggested("a Deployment's selector", selecting("a", app("")), selecting("b", app("")), paths{".spec.selector.matchLabels.app": `"b"`}),
		suggested("a StatefulSet's service", workload("StatefulSet", "serviceName: a", app("")), workload("StatefulSet", "serviceName: b", app("")), paths{".spec.serviceName": `"b"`}),
		suggested("a binding's role", binding("a"), binding("b"), paths{".roleRef.name": `"b"`}),
		suggested("an immutable ConfigMap", configMap("immutable: true, data: {a: b}"), configMap("immutable: true, data: {a: c}"), paths{".data.a": `"c"`}),
		suggested("a Secret's type", secret("type: example.com/a"), secret("type: example.com/b"), paths{".type": `"example.com/b"`}),
		suggested("a Pod's spec", object("v1", "Pod", "spec: {"+app("")+"}"), object("v1", "Pod", "spec: {"+app("workingDir: /x")+"}"), paths{".spec.containers[*].workingDir": `"/x"`}),
		suggested("a Service's address", service("ports: [{port: 1}]"), service("clusterIP: None, ports: [{port: 1}]"), paths{".spec.clusterIP": `"None"`}),
		suggested("a headless Service that gets a node port", service("clusterIP: None, ports: [{port: 1}]"), service("type: NodePort, ports: [{port: 1}]"), paths{".spec.type": `"NodePort"`}),
		suggested("a Pod's second container", pod(app("")), pod("containers: [{name: app, image: 'app:1'}, {name: b, image: b}]"), paths{".spec.containers[*].name": `"app" "b"`}),
		suggested("a Pod's longer deadline", pod("activeDeadlineSeconds: 5, "+app("")), pod("activeDeadlineSeconds: 9, "+app("")), paths{".spec.activeDeadlineSeconds": "9"}),
		suggested("a Pod's dropped deadline", pod("activeDeadlineSeconds: 5, "+app("")), pod(app("")), paths{".spec.activeDeadlineSeconds": ""}),
		suggested("an Indexed Job's completions", indexed("2"), indexed("3"), paths{".spec.completions": "3"}),
		{
			name: "a Service that drops clusterIP: None", history: history{deployed(us, service("clusterIP: None, ports: [{port: 1}]"))},
			manifest: service("ports: [{port: 1}]"), action: plan.Fail, says: texts{".spec.clusterIP"}, remedy: plan.Remedy{Flag: "recreate"},
		}, {
			name: "but not one that ignores it", history: history{deployed(us, service("clusterIP: None, ports: [{port: 1}]"))},
			manifest: service("ports: [{port: 2}]"), options: ignore(".spec.clusterIP"), action: plan.Apply, want: paths{".spec.clusterIP": `"None"`},
		}, {
			name: "a Service that keeps its node ports", history: history{deployed(us, balancer("a", "Local"))}, manifest: balancer("b", "Local"),
			options: options{Recreate: true, Ignore: nodePorts}, action: plan.Recreate,
			want: paths{".spec.loadBalancerClass": `"example.com/b"`, nodePorts[0]: asBefore, nodePorts[1]: asBefore},
		}, {
			name: "but not one that may keep only some of them", history: history{deployed(us, balancer("a", "Local"))}, manifest: balancer("b", "Cluster"),
			options: options{Recreate: true, Ignore: nodePorts}, action: plan.Fail, says: texts{"it is not recreated", "healthCheckNodePort"},
		}, {
			name: "a rule that compares with the old value", history: history{rule("self == oldSelf"), deployed(us, widget("size: 2"))},
			manifest: widget("size: 1"), options: recreate, action: plan.Recreate, want: paths{".spec.size": "1"},
		}, {
			name: "but no other rule on changes", history: history{rule("self >= oldSelf"), deployed(us, widget("size: 2"))},
			manifest: widget("size: 1"), options: recreate, action: plan.Fail,
		}, {
			name: "and not when the new object is invalid", history: history{deployed(us, selecting("a", app("")))},
			manifest: selecting("b", "containers: [{name: app}]"), options: recreate, action: plan.Fail, says: texts{"image: Required value", "not recreated"},
		}, {
			name: "nor when it holds data", history: history{deployed(us, claim("a"))},
			manifest: claim("b"), options: recreate, action: plan.Fail, says: texts{"would destroy"},
		}, {
			name: "nor when its claims would go with it", options: recreate, action: plan.Fail, says: texts{"would destroy"},
			history:  history{deployed(us, workload("StatefulSet", "serviceName: a, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}", app("")))},
			manifest: workload("StatefulSet", "serviceName: b", app("")),
		}, {
			name: "nor when a finalizer would hold it", history: history{deployed(us, job(app(""))), watched},
			manifest: job(app("workingDir: /x")), options: recreate, action: plan.Fail, says: texts{"backup.example.com/hold"},
		}, {
			name: "nor past a conflict", history: history{deployed(us, selecting("a", app(""))), patched("updater", "{spec: {template: {spec: {containers: [{name: app, image: 'app:9'}]}}}}")},
			manifest: selecting("b", app("")), options: recreate, action: plan.Refuse, says: texts{"updater"},
		}, {
			name: "nor when it is not needed", history: history{deployed(us, configMap("data: {a: b}"))},
			manifest: configMap("data: {a: c}"), options: recreate, action: plan.Apply,
		}, {
			name: "and an ignored value is carried over", history: history{deployed(us, selecting("a", app(""))), patched("hpa", "{spec: {replicas: 7}}", "scale")},
			manifest: selecting("b", app("")), options: options{Recreate: true, Ignore: texts{".spec.replicas"}}, action: plan.Recreate, want: paths{".spec.replicas": "7"},
		},
	})
}

func TestARecreatedObjectIsSavedFirst(t *testing.T) {
	w := newWorld(t)
	before := w.Get(deployed(us, job(app("")))(w, nil))
	step := w.apply(w.client(options{Recreate: true}), w.parse(job(app("workingDir: /x")))).Steps[0]
	saved, err := os.ReadFile(step.SavedTo)
	w.Must(err)
	if diff := cmp.Diff(before, w.parse(string(saved))); diff != "" {
		t.Errorf("the saved object differs:\n%s", diff)
	}
	info, err := os.Stat(step.SavedTo)
	w.Must(err)
	if info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file's mode is %v", info.Mode())
	}

	before = w.Get(before)
	_, err = w.client(options{Recreate: true, RecreateDir: step.SavedTo}).Apply(t.Context(), w.parse(job(app(""))))
	if err == nil || !cmp.Equal(before, w.Get(before)) {
		t.Errorf("with nowhere to save the object, the run gave %v", err)
	}
}

func TestAHoldOutlastsARecreate(t *testing.T) {
	w := newWorld(t)
	settings := func(kind string) string {
		return object("v1", "Secret", "type: example.com/"+kind+", data: {level: YQ==}")
	}
	client, live := w.client(options{Recreate: true}), w.parse(settings("a"))
	w.apply(client, w.batch(settings("a"))...)
	w.Patch("kubectl-edit", live, "{data: {level: Yg==}}")
	w.Patch("fieldwarden-hold", live, `{metadata: {annotations: {fieldwarden.io/hold:
		'{"version":1,"holds":[{"paths":[".data.level"],"until":"2999-01-01T00:00:00Z","reason":"hotfix"}]}'}}}`)
	w.Must(w.expect(client, w.batch(settings("b")), "recreate!"))
	w.apply(client, w.batch(settings("b"))...)
	if now := w.Get(live); valuesAt(now, ".data.level") != `"Yg=="` || now.GetAnnotations()["fieldwarden.io/hold"] == "" {
		t.Errorf("the hold is lost: %s", show(now))
	}
}
