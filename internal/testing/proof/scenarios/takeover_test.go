package scenarios

import (
	"slices"
	"testing"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestAWedgeIsNamedAndHealed(t *testing.T) {
	withSide := func(image string) string {
		return "containers: [{name: app, image: 'app:1'}, {name: side, image: '" + image + "'}]"
	}
	wedged := history{created("legacy-controller", workload("Deployment", "", withSide("side:0"))), applied(us, deployment(withSide("side:1")))}
	tcp, http := app("livenessProbe: {tcpSocket: {port: 80}}"), app("livenessProbe: {httpGet: {port: 80}}")
	volume := func(source string) string { return cronJob(app("") + ", volumes: [{name: v, " + source + "}]") }
	union := version("v1", "properties: {a: {type: string}, b: {type: string}}, x-kubernetes-validations: [{rule: '!(has(self.a) && has(self.b))'}]")
	play(t, []scenario{{
		name: "half a container", history: wedged, manifest: deployment(app("")), plainApplyFails: true,
		action: plan.Fail, remedy: plan.Remedy{Flag: "take-over", Value: "legacy-controller"},
		says: texts{podSpec + ".containers[name=side].image: Required value", `no longer has ` + podSpec + `.containers[name=side], but it stays because "legacy-controller" (Update) also owns it`},
		want: paths{podSpec + ".containers[*].name": `"app"`}, managers: "deployer:Apply",
	}, {
		name: "but not when it is also invalid for another reason", history: wedged, options: takeOver("legacy-controller"),
		manifest: workload("Deployment", "minReadySeconds: -1", app("")), action: plan.Fail, says: texts{".spec.minReadySeconds"},
	}, {
		name: "nor when it has an unknown field", history: wedged, options: takeOver("legacy-controller"),
		manifest: workload("Deployment", "replicaz: 1", app("")), action: plan.Fail, says: texts{".spec.replicaz"},
	}, {
		name: "two arms of a probe", history: history{applied("bootstrap", deployment(tcp)), applied(us, deployment(tcp)), watched},
		manifest: deployment(http), plainApplyFails: true, action: plan.Fail, remedy: plan.Remedy{Flag: "take-over", Value: "bootstrap"},
		want: paths{container + ".livenessProbe.tcpSocket": "", finalizers: asBefore, backupNote: asBefore},
	}, {
		name: "two arms of a volume", history: history{created("old", volume("configMap: {name: c}")), applied(us, volume("configMap: {name: c}"))},
		manifest: volume("secret: {secretName: s}"), plainApplyFails: true, action: plan.Fail, remedy: plan.Remedy{Flag: "take-over", Value: "old"},
	}, {
		name: "two arms in a custom resource", history: history{defined(union), applied("old", widget("a: x")), applied(us, widget("a: x"))},
		manifest: widget("b: x"), plainApplyFails: true, action: plan.Fail, remedy: plan.Remedy{Flag: "take-over", Value: "old"}, want: paths{".spec": `{"b":"x"}`},
	}, {
		name:     "two ports of one name",
		history:  history{applied("old", service("ports: [{name: web, port: 80}]")), applied(us, service("ports: [{name: web, port: 80}]")), watched},
		manifest: service("ports: [{name: web, port: 8080}]"), plainApplyFails: true, action: plan.Fail, remedy: plan.Remedy{Flag: "take-over", Value: "old"},
	}, {
		name:     "an arm that nobody owns",
		history:  history{deployed(us, deployment(app(""))), patched("x", "{spec: {template: {spec: {"+tcp+"}}}}"), forgotten("x")},
		manifest: deployment(http), plainApplyFails: true, action: plan.Fail, remedy: plan.Remedy{Flag: "revert", Value: "unowned"},
	}, {
		name:     "two managers that both have to go",
		history:  history{applied("one", deployment(tcp)), applied("two", deployment(tcp)), applied(us, deployment(tcp)), watched},
		manifest: deployment(http), action: plan.Fail, says: texts{`"remedies":[{"flag":"take-over","value":"`, `"one"}`, `"two"}`},
	}})
}

func TestATakeOverRemovesWhatTheManifestLacks(t *testing.T) {
	old := deployment(app("") + ", nodeSelector: {pool: old}")
	play(t, []scenario{{
		name: "from client-side apply", history: history{created("kubectl-client-side-apply", configMap("data: {mode: a, retired: x}")), watched},
		manifest: configMap("data: {mode: b}"), options: takeOver("kubectl-client-side-apply"), action: plan.Rewrite, plainApplyFails: true,
		want: paths{".data": `{"mode":"b"}`, finalizers: asBefore, backupNote: asBefore}, managers: "backup-operator:Update deployer:Apply",
	}, {
		name: "but leaves a replica count that somebody chose in its old entry", history: history{created("helm", workload("Deployment", "replicas: 3", app("")))},
		manifest: deployment(app("")), options: takeOver("helm"), action: plan.Rewrite, want: paths{".spec": asBefore}, managers: "deployer:Apply helm:Update",
	}, {
		name:     "from exactly the manager named",
		history:  history{applied("pipeline", old), applied(us, old), applied("pipeline-audit", object("apps/v1", "Deployment", "metadata: {labels: {audit: x}}"))},
		manifest: deployment(app("")), options: takeOver("pipeline"), action: plan.Rewrite, plainApplyFails: true,
		want: paths{podSpec + ".nodeSelector": "", ".metadata.labels": asBefore},
	}, {
		name: "from an object with no entries", history: history{applied(us, configMap("data: {mode: a, retired: x}")), watched, wiped},
		manifest: configMap("data: {mode: b}"), options: takeOver("before-first-apply"), action: plan.Rewrite, plainApplyFails: true,
		want: paths{".data": `{"mode":"b"}`, finalizers: asBefore},
	}, {
		name: "from a Service with no entries", history: history{deployed(us, service("type: NodePort, ports: [{name: a, port: 1}, {name: b, port: 2}]")), wiped},
		manifest: service("type: NodePort, ports: [{name: a, port: 1}]"), options: takeOver("before-first-apply"), action: plan.Rewrite,
		want: paths{".spec.ports[port=1]": asBefore, ".spec.ports[port=2]": "", ".spec.clusterIP": asBefore},
	}})
}

func TestATakeOverKeepsWhatWasAllocatedOrBound(t *testing.T) {
	restored := func(name, apiVersion, kind, metadata, spec, extra string, kept ...string) scenario {
		want := paths{".metadata.labels.retired": ""}
		for _, path := range kept {
			want[path] = asBefore
		}
		return scenario{
			name: name, options: takeOver("velero-server"), action: plan.Rewrite, want: want,
			history:  history{created("velero-server", object(apiVersion, kind, "metadata: {name: $NS, labels: {retired: x}, "+metadata+"}, spec: {"+spec+", "+extra+"}"))},
			manifest: object(apiVersion, kind, "metadata: {name: $NS}, spec: {"+spec+"}"),
		}
	}
	template := "selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {" + app("") + "}}"
	play(t, []scenario{
		restored("finalizers, owners and replicas", "apps/v1", "StatefulSet", "finalizers: [example.com/x], ownerReferences: [{apiVersion: v1, kind: T, name: t, uid: u}]",
			"serviceName: s, "+template, "replicas: 4", finalizers, ".metadata.ownerReferences", ".spec"),
		restored("a claim's binding", "v1", "PersistentVolumeClaim", "annotations: {pv.kubernetes.io/bind-completed: 'yes', volume.kubernetes.io/selected-node: node}",
			"accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}", "volumeName: disk, storageClassName: fast",
			".spec", `.metadata.annotations["pv.kubernetes.io/bind-completed"]`, `.metadata.annotations["volume.kubernetes.io/selected-node"]`),
		restored("a volume's binding", "v1", "PersistentVolume", "", "accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /x}",
			"claimRef: {namespace: a, name: b}, storageClassName: fast", ".spec"),
		restored("a Service's address and ports", "v1", "Service", "", "type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]",
			"healthCheckNodePort: 30011, ipFamilyPolicy: PreferDualStack", ".spec"),
		restored("a headless Service", "v1", "Service", "", "ports: [{port: 80}]", "clusterIP: None", ".spec"),
		restored("a Pod's node", "v1", "Pod", "", app(""), "nodeName: node-1", ".spec"),
		restored("a Job's selector", "batch/v1", "Job", "", "template: {spec: {restartPolicy: Never, "+app("")+"}}", "", ".spec"),
		restored("a Node's range", "v1", "Node", "", "unschedulable: true", "podCIDR: 192.0.2.0/24, providerID: x", ".spec"),
		{
			name: "a node port, until its port is dropped", options: takeOver("velero-server"), action: plan.Rewrite,
			history:  history{created("velero-server", service("type: NodePort, ports: [{name: a, port: 1, nodePort: 30012}, {name: b, port: 2, nodePort: 30013}]"))},
			manifest: service("type: NodePort, ports: [{name: a, port: 1}]"), want: paths{".spec.ports[*].nodePort": "30012"},
		},
	})
}

func TestAMisspeltManagerIsAWarning(t *testing.T) {
	w := newWorld(t)
	manifest := w.parse(configMap("data: {a: b}"))
	w.apply(w.client(options{}), manifest)
	w.Patch("legacy-controller", manifest, "{data: {c: d}}")
	w.Patch("helm-controller", manifest, "{data: {e: f}}")
	for name, warned := range map[string]bool{
		"legacy": true, "Legacy-Controller": true, "legacy-controler": true, "legacy_controller": true, "lgeacy-controller": true,
		"legacy-controller": false, "helm": false, "modern-controller": false, us + "s": false,
	} {
		for _, options := range []options{takeOver(name), {Trust: texts{name}}, {Rules: []fieldwarden.Rule{{TakeOver: texts{name}}}}} {
			result, err := w.client(options).Plan(w.Context(), manifest)
			w.Must(err)
			var want texts
			if warned {
				want = texts{`no object has a manager named "` + name + `": did you mean "legacy-controller"?`}
			}
			if !slices.Equal(result.Warnings, want) {
				t.Errorf("with %+v the warnings are %q, not %q", options, result.Warnings, want)
			}
		}
	}
}
