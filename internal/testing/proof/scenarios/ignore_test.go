package scenarios

import (
	"strings"
	"testing"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestAnIgnoredPathKeepsItsLiveValue(t *testing.T) {
	images := func(app, side string) string {
		return deployment("containers: [{name: app, image: '" + app + "'}, {name: side, image: '" + side + "'}]")
	}
	role := func(fields string) string {
		return object("rbac.authorization.k8s.io/v1", "ClusterRole", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: $NS}}]}, "+fields)
	}
	ingress := func(rules string) string {
		return object("networking.k8s.io/v1", "Ingress", "spec: {rules: ["+rules+"]}")
	}
	rule := func(host, service string) string {
		return "{host: " + host + ", http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: " + service + ", port: {number: 80}}}}]}}"
	}
	env := func(items string) string { return deployment(app("env: [" + items + "]")) }
	play(t, []scenario{{
		name:     "when an autoscaler owns it",
		history:  history{deployed(us, workload("Deployment", "replicas: 2", app(""))), patched("kube-controller-manager", "{spec: {replicas: 7}}", "scale")},
		manifest: workload("Deployment", "replicas: 2, minReadySeconds: 3", app("")), options: ignore(".spec.replicas"),
		action: plan.Apply, says: texts{`"changes":[{"path":".spec.minReadySeconds","after":3}]`}, want: paths{".spec.replicas": "7"}, plainApplyFails: true,
	}, {
		name:     "when we are its only owner and drop it",
		history:  history{applied(us, workload("StatefulSet", "serviceName: s, replicas: 5", app("")))},
		manifest: workload("StatefulSet", "serviceName: s, minReadySeconds: 3", app("")), options: ignore(".spec.replicas"),
		action: plan.Apply, want: paths{".spec.replicas": "5"}, plainApplyFails: true,
	}, {
		name: "when it is the only difference", history: history{deployed(us, images("app:1", "side:1"))},
		manifest: images("app:2", "side:1"), options: ignore(container + ".image"), action: plan.Unchanged,
	}, {
		name:     "when it is required, inside a keyed list",
		history:  history{deployed(us, images("app:1", "side:1")), patched("updater", "{spec: {template: {spec: {containers: [{name: app, image: 'app:9'}]}}}}")},
		manifest: images("app:2", "side:2"), options: ignore(container + ".image"), action: plan.Apply,
		want: paths{podSpec + ".containers[*].image": `"app:9" "side:2"`}, managers: "deployer:Apply updater:Update",
	}, {
		name: "while items come and go", history: history{deployed(us, images("app:1", "side:1"))},
		manifest: deployment("containers: [{name: new, image: 'new:1'}, {name: app, image: 'app:2'}]"), options: ignore(podSpec + ".containers[*].image"),
		action: plan.Apply, want: paths{podSpec + ".containers[*].image": `"new:1" "app:1"`},
	}, {
		name: "when it is an item, in its place", history: history{deployed(us, env("{name: A, value: a}, {name: B, value: b}, {name: C, value: c}"))},
		manifest: env("{name: A, value: x}, {name: C, value: c}"), options: ignore(container + ".env[name=B]"),
		action: plan.Apply, want: paths{container + ".env[*].value": `"x" "b" "c"`},
	}, {
		name: "when it is every item, whoever owns each",
		history: history{
			deployed(us, env("{name: A, value: a}, {name: B, value: b}, {name: C, value: c}, {name: D, value: d}, {name: E, value: e}")),
			patched("updater", `[{op: replace, path: /spec/template/spec/containers/0/env/2/value, value: theirs},
				{op: add, path: /spec/template/spec/containers/0/env/-, value: {name: F, value: f}}]`),
		},
		manifest: deployment(app("workingDir: /x, env: [{name: NEW, value: x}, {name: B, value: x}, {name: C, value: x}, {name: F, value: x}]")),
		options:  ignore(container + ".env[*]"), action: plan.Apply,
		want: paths{container + ".env[*].value": `"a" "b" "theirs" "d" "e" "f"`}, managers: "deployer:Apply updater:Update", plainApplyFails: true,
	}, {
		name:     "when it is some items of several lists",
		history:  history{deployed(us, deployment("containers: [{name: a, image: i, env: [{name: A, value: old}, {name: B, value: b}]}, {name: b, image: i, env: [{name: B, value: b}, {name: A, value: old}]}]"))},
		manifest: deployment("containers: [{name: b, image: i, env: [{name: B, value: x}, {name: C, value: c}]}, {name: a, image: i}]"),
		options:  ignore(podSpec + ".containers[*].env[value=old]"), action: plan.Apply,
		want: paths{podSpec + ".containers[*].env[*].value": `"x" "old" "c" "old"`},
	}, {
		name:     "when it is a struct that we own a part of",
		history:  history{deployed(us, deployment(app("resources: {requests: {cpu: '1', memory: 1Gi}}"))), patched("vpa", "{spec: {template: {spec: {"+app("resources: {requests: {cpu: '3'}}")+"}}}}")},
		manifest: deployment(app("workingDir: /x, resources: {limits: {cpu: '2'}}")), options: ignore(container + ".resources"),
		action: plan.Apply, want: paths{container + ".resources": asBefore}, managers: "deployer:Apply vpa:Update",
	}, {
		name:     "when its item has a key with a default",
		history:  history{deployed(us, service("ports: [{name: t, port: 53, targetPort: 1}, {name: u, port: 53, protocol: UDP, targetPort: 1}]"))},
		manifest: service("ports: [{name: t, port: 53, targetPort: 2}, {name: u, port: 53, protocol: UDP, targetPort: 2}]"),
		options:  ignore(".spec.ports[port=53,protocol=TCP].targetPort"), action: plan.Apply, want: paths{".spec.ports[*].targetPort": "1 2"},
	}, {
		name:     "when another item spells out a key that sorts before the default",
		history:  history{deployed(us, service("ports: [{name: s, port: 53, protocol: SCTP, targetPort: 1}, {name: t, port: 53, targetPort: 1}]"))},
		manifest: service("ports: [{name: s, port: 53, protocol: SCTP, targetPort: 2}, {name: t, port: 53, targetPort: 2, appProtocol: x}]"),
		options:  ignore(".spec.ports[name=t].appProtocol"), action: plan.Apply, want: paths{".spec.ports[*].targetPort": "2 2", ".spec.ports[*].appProtocol": ""},
	}, {
		name:     "when its item is chosen by a field that is no key",
		history:  history{deployed(us, service("ports: [{name: a, port: 1, targetPort: 1}, {name: b, port: 2, targetPort: 1}]"))},
		manifest: service("ports: [{name: a, port: 1, targetPort: 2}, {name: b, port: 2, targetPort: 2}]"),
		options:  ignore(".spec.ports[name=b].targetPort"), action: plan.Apply, want: paths{".spec.ports[*].targetPort": "2 1"},
	}, {
		name: "when it is part of an atomic map", history: history{deployed(us, service("ports: [{port: 1}], selector: {app: a, colour: blue}"))},
		manifest: service("ports: [{port: 1}], selector: {app: b, colour: green}"), options: ignore(".spec.selector.colour"),
		action: plan.Apply, want: paths{".spec.selector": `{"app":"b","colour":"blue"}`},
	}, {
		name: "when it is part of an atomic list that is reordered", history: history{deployed(us, ingress(rule("a.example", "one")+","+rule("b.example", "two")))},
		manifest: ingress(rule("b.example", "x") + "," + rule("a.example", "x")), options: ignore(".spec.rules[host=a.example].http"),
		action: plan.Apply, want: paths{".spec.rules[*].http.paths[*].backend.service.name": `"x" "one"`},
	}, {
		name:     "when the control plane fills an atomic list",
		history:  history{applied(us, role("metadata: {name: $NS}, rules: []")), applied("clusterrole-aggregation-controller", object("rbac.authorization.k8s.io/v1", "ClusterRole", "metadata: {name: $NS}, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"))},
		manifest: role("metadata: {name: $NS, labels: {release: '2'}}, rules: []"), options: ignore(".rules"),
		action: plan.Apply, want: paths{".rules": asBefore}, plainApplyFails: true,
	}, {
		name:     "when its key holds dots, and another is a prefix of it",
		history:  history{applied(us, configMap("metadata: {annotations: {a.b/c: old, a.b/c.hash: unset}}")), patched("reloader", "{metadata: {annotations: {a.b/c.hash: abc}}}")},
		manifest: configMap("metadata: {annotations: {a.b/c: new, a.b/c.hash: unset}}"), options: ignore(`.metadata.annotations["a.b/c.hash"]`),
		action: plan.Apply, want: paths{`.metadata.annotations["a.b/c"]`: `"new"`, `.metadata.annotations["a.b/c.hash"]`: `"abc"`},
	}, {
		name: "when it is every annotation", history: history{deployed(us, configMap("metadata: {annotations: {a: old}}, data: {k: a}"))},
		manifest: configMap("metadata: {annotations: {b: new}}, data: {k: b}"), options: ignore(".metadata.annotations"),
		action: plan.Apply, want: paths{".metadata.annotations.a": `"old"`, ".metadata.annotations.b": ""},
	}, {
		name: "when it is a key of stringData", history: history{deployed(us, secret("stringData: {password: first, user: a}"))},
		manifest: secret("stringData: {password: second, user: b}"), options: ignore(".stringData.password"),
		action: plan.Apply, want: paths{".data.password": asBefore, ".data.user": `"Yg=="`},
	}, {
		name: "when its owner is taken over", history: history{created("old", configMap("data: {keep: x, drop: x}"))},
		manifest: configMap("data: {keep: mine, new: x}"), options: options{TakeOver: texts{"old"}, Ignore: texts{".data.keep"}},
		action: plan.Rewrite, want: paths{".data": `{"keep":"x","new":"x"}`},
	}, {
		name: "but a create uses the manifest's", manifest: workload("Deployment", "replicas: 4", app("")), options: ignore(".spec.replicas"),
		action: plan.Create, want: paths{".spec.replicas": "4"},
	}})
}

func TestAPathFindsAnItemByAKeyThatTheManifestLeavesToItsDefault(t *testing.T) {
	const second = ".spec.ports[port=2,protocol=TCP]"
	one, both := service("ports: [{name: a, port: 1}]"), service("ports: [{name: a, port: 1}, {name: b, port: 2}]")
	absent := options{Rules: []fieldwarden.Rule{{Absent: texts{second}}}}
	play(t, []scenario{
		{name: "to ignore it", history: history{deployed(us, one)}, manifest: both, options: ignore(second), action: plan.Unchanged},
		{name: "to leave it out", manifest: both, options: absent, action: plan.Create, want: paths{".spec.ports[*].port": "1"}},
		{name: "to remove it", history: history{deployed(us, both)}, manifest: both, options: absent, action: plan.Rewrite, want: paths{".spec.ports[*].port": "1"}},
	})
}

func TestAnIgnoredPathThatMatchesNothingIsAWarning(t *testing.T) {
	w := newWorld(t)
	result := w.apply(w.client(ignore(".data.a", ".data.typo", ".spec.ports[port=1,protocol=TCP]")),
		w.parse(configMap("data: {a: b}")), w.parse(service("ports: [{port: 1}]")))
	if len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], ".data.typo") {
		t.Errorf("the warnings are %q", result.Warnings)
	}
}
