package scenarios

import (
	"slices"
	"testing"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestHandEditsAreReportedAndReverted(t *testing.T) {
	manifest := configMap("data: {mode: a}")
	edited := history{
		deployed(us, manifest), watched,
		patched("kubectl-patch", "{data: {orphan: x}}"), forgotten("kubectl-patch"),
		patched("kubectl-edit", "{data: {edited: x}}"),
		patched("kubectl-client-side-apply", "{data: {applied: x}}"),
		patched("injector", "{data: {injected: x}}"),
	}
	controllers := paths{finalizers: asBefore, backupNote: asBefore}
	with := func(path, value string) paths { return paths{finalizers: asBefore, backupNote: asBefore, path: value} }
	env := "env: [{name: MODE, value: a}]"
	port := service("ports: [{name: http, port: 80}]")
	play(t, []scenario{{
		name: "a plain run reports them", history: edited, manifest: manifest, action: plan.Unchanged, want: controllers,
		drift: texts{".data.applied kubectl-client-side-apply", ".data.edited kubectl-edit", ".data.orphan nobody"},
	}, {
		name: "also beside a change", history: edited, manifest: configMap("data: {mode: b}"), action: plan.Apply,
		drift: texts{".data.applied kubectl-client-side-apply", ".data.edited kubectl-edit", ".data.orphan nobody"},
	}, {
		name:    "a revert removes all three kinds and restores values",
		history: append(slices.Clone(edited), patched("kubectl-edit", "{data: {mode: hot}}")), manifest: manifest, options: revert,
		action: plan.Rewrite, want: with(".data", `{"injected":"x","mode":"a"}`), plainApplyFails: true,
		managers: "backup-operator:Update deployer:Apply injector:Update",
	}, {
		name: "only those by hand", history: edited, manifest: manifest, options: options{Revert: fieldwarden.RevertManual},
		action: plan.Rewrite, want: with(".data", `{"injected":"x","mode":"a","orphan":"x"}`), drift: texts{".data.orphan nobody"},
	}, {
		name: "only the unowned", history: edited, manifest: manifest, options: options{Revert: fieldwarden.RevertUnowned, Trust: texts{"kubectl-edit"}},
		action: plan.Rewrite, want: with(".data.orphan", ""), drift: texts{".data.applied kubectl-client-side-apply"},
	}, {
		name: "not a trusted manager's, nor an ignored path", history: edited, manifest: manifest,
		options: options{Revert: fieldwarden.RevertAll, Trust: texts{"kubectl-edit"}, Ignore: texts{".data.applied", ".data.orphan"}}, action: plan.Unchanged,
	}, {
		name: "another deploy tool's fields are reported and stay", history: history{deployed(us, manifest), applied("kustomize-controller", configMap("data: {flux: x}"))},
		manifest: manifest, options: revert, action: plan.Unchanged, drift: texts{".data.flux kustomize-controller"},
	}, {
		name: "a list item is told as one", history: history{deployed(us, deployment(app(env))), patched("kubectl-set", "{spec: {template: {spec: {containers: [{name: app, env: [{name: DEBUG, value: x}]}]}}}}")},
		manifest: deployment(app(env)), action: plan.Unchanged, drift: texts{container + ".env[name=DEBUG] kubectl-set"},
	}, {
		name: "an operator's item in the same list stays",
		history: history{
			deployed(us, deployment(app(env))),
			patched("kubectl-set", "{spec: {template: {spec: {containers: [{name: app, env: [{name: DEBUG, value: x}, {name: MODE, value: b}]}]}}}}"),
			patched("tracer", "{spec: {template: {spec: {containers: [{name: app, env: [{name: TRACE, value: x}]}]}}}}"),
		},
		manifest: deployment(app(env)), options: revert, action: plan.Rewrite, plainApplyFails: true,
		want: paths{container + ".env[name=DEBUG]": "", container + ".env[name=MODE].value": `"a"`, container + ".env[name=TRACE]": asBefore},
	}, {
		name:     "an edited key",
		history:  history{deployed(us, port), patched("kubectl-edit", "[{op: replace, path: /spec/ports/0/port, value: 81}]")},
		manifest: port, options: revert, action: plan.Rewrite, plainApplyFails: true,
		want: paths{".spec.ports[*].port": "80", ".spec.clusterIP": asBefore},
	}, {
		name:     "a changed type, with the node port that came with it",
		history:  history{deployed(us, port), patched("kubectl-edit", "{spec: {type: NodePort}}")},
		manifest: port, options: revert, action: plan.Rewrite, want: paths{".spec.type": `"ClusterIP"`, ".spec.ports[*].nodePort": "", ".spec.clusterIP": asBefore},
	}, {
		name: "a restart stamp and a replica count stay",
		history: history{
			deployed(us, deployment(app(""))),
			patched("kubectl-rollout", "{spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}}"),
			patched("kubectl-label", "{metadata: {labels: {debug: x}}}"), patched("kubectl-edit", "{spec: {replicas: 7}}"),
		},
		manifest: deployment(app("")), options: revert, action: plan.Rewrite, want: paths{".spec": asBefore, ".metadata.labels": ""},
	}, {
		name: "an unowned probe goes whole, and a changed default comes back",
		history: history{
			deployed(us, deployment(app(""))),
			patched("someone", "{spec: {template: {spec: {terminationGracePeriodSeconds: 99, containers: [{name: app, livenessProbe: {tcpSocket: {port: 1}}}]}}}}"), forgotten("someone"),
		},
		manifest: deployment(app("")), options: revert, action: plan.Rewrite,
		want: paths{container + ".livenessProbe": "", podSpec + ".terminationGracePeriodSeconds": "30", ".spec.strategy": asBefore},
	}, {
		name:     "an unowned label goes from an object whose other unowned fields are immutable",
		history:  history{deployed(us, job(app(""))), patched("someone", "{metadata: {labels: {stray: x}}}"), forgotten("someone")},
		manifest: job(app("")), options: revert, action: plan.Rewrite, want: paths{".metadata.labels.stray": "", ".spec": asBefore},
	}, {
		name:     "what admission gave a Pod stays",
		history:  history{deployed(us, object("v1", "Pod", "spec: {"+app("")+"}")), patched("someone", "{metadata: {labels: {stray: x}}}"), forgotten("someone")},
		manifest: object("v1", "Pod", "spec: {"+app("")+"}"), options: revert, action: plan.Rewrite,
		want: paths{".metadata.labels": "", ".spec.tolerations": asBefore},
	}, {
		name:     "a key that a controller sent as stringData is not unowned",
		history:  history{deployed(us, secret("stringData: {a: b}")), applied("vault", secret("stringData: {token: t}"))},
		manifest: secret("stringData: {a: b}"), options: revert, action: plan.Unchanged,
	}})
}
