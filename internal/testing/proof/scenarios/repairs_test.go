package scenarios

import (
	"testing"

	"github.com/fieldwarden/fieldwarden/plan"
)

// repaired is a scenario that plain apply fails, and that one repair heals.
func repaired(rule, name string, past history, manifest string, want paths) scenario {
	return scenario{
		name: name, history: past, manifest: manifest, want: want,
		action: plan.Rewrite, says: texts{`"rule":"repair/` + rule + `"`}, plainApplyFails: true,
	}
}

const sized = "properties: {size: {type: string}, retired: {type: string}}"

func inVersion(name, spec string) string {
	return object("$NS.example.com/"+name, "Widget", "spec: {"+spec+"}")
}

func TestRepairUnservedVersion(t *testing.T) {
	both, one := defined(version("v1alpha1", sized), version("v1", sized)), defined(version("v1", sized))
	ours := repaired("unserved-version", "in our entry and a controller's", history{both, applied(us, inVersion("v1alpha1", "size: s, retired: x")), watched, one},
		widget("size: m"), paths{".spec": `{"size":"m"}`})
	ours.managers = "backup-operator:Update deployer:Apply"
	theirs := repaired("unserved-version", "in two entries of one controller, with no other change", history{
		both, applied(us, inVersion("v1alpha1", "size: s")), patched("operator", "{metadata: {labels: {a: b}}}"),
		deployed(us, widget("size: s")), patched("operator", "{metadata: {labels: {c: d}}}"), one,
	}, widget("size: s"), paths{".metadata.labels": asBefore})
	theirs.managers = "deployer:Apply operator:Update"
	play(t, []scenario{ours, theirs})
}

func TestRepairOlderVersion(t *testing.T) {
	past := history{defined(version("v1", sized), version("v2", "properties: {size: {type: string}, policy: {type: string, default: deny}}")), applied(us, widget("size: s")), watched}
	reverted := repaired("older-version", "under a revert", append(history{}, past[0], past[1], past[2], patched("kubectl-label", "{metadata: {labels: {a: b}}}")),
		inVersion("v2", "size: s"), paths{".metadata.labels": ""})
	reverted.options, reverted.managers = revert, "backup-operator:Update deployer:Apply"
	play(t, []scenario{
		repaired("older-version", "when the new one has a default", past, inVersion("v2", "size: m"), paths{".spec": `{"policy":"deny","size":"m"}`, finalizers: asBefore}),
		reverted,
	})
}

func TestRepairChangedSchema(t *testing.T) {
	list := func(topology string) event {
		return defined(version("v1", "properties: {rules: {type: array, "+topology+" items: {type: object, required: [name, zone], properties: {name: {type: string}, zone: {type: string}}}}}"))
	}
	keys := func(names string) event {
		return list("x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [" + names + "],")
	}
	strings := func(topology string) event {
		return defined(version("v1", "properties: {tags: {type: array, x-kubernetes-list-type: "+topology+", items: {type: string}}}"))
	}
	labels := func(topology string) event {
		return defined(version("v1", "properties: {tags: {type: object, x-kubernetes-map-type: "+topology+", additionalProperties: {type: string}}}"))
	}
	two, one := applied(us, widget("rules: [{name: keep, zone: a}, {name: drop, zone: a}]")), widget("rules: [{name: keep, zone: a}]")
	play(t, []scenario{
		repaired("changed-schema", "a list became keyed", history{list(""), two, watched, keys("name")}, one, paths{".spec.rules[*].name": `"keep"`}),
		repaired("changed-schema", "and another manager has added to it since",
			history{list(""), two, keys("name"), applied("other", widget("rules: [{name: theirs, zone: a}]"))}, one, paths{".spec.rules[*].name": `"keep" "theirs"`}),
		repaired("changed-schema", "a list got other keys", history{keys("name"), two, keys("name, zone")}, one, paths{".spec.rules[*].name": `"keep"`}),
		repaired("changed-schema", "a list became a set", history{strings("atomic"), applied(us, widget("tags: [a, b]")), strings("set")}, widget("tags: [a]"), paths{".spec.tags": `["a"]`}),
		{
			name:     "but without our digest, a map may have been applied empty and filled by somebody else",
			history:  history{labels("granular"), applied(us, widget("tags: {}")), patched("x", "{spec: {tags: {b: x}}}"), forgotten("x")},
			manifest: widget("tags: {a: x}"), action: plan.Apply, want: paths{".spec.tags": `{"a":"x","b":"x"}`}, drift: texts{".spec.tags.b nobody"},
		},
		repaired("changed-schema", "a map that fieldwarden applied became granular",
			history{labels("atomic"), deployed(us, widget("tags: {a: x, b: x}")), watched, labels("granular")},
			widget("tags: {a: x}"), paths{".spec.tags": `{"a":"x"}`}),
		repaired("changed-schema", "and another manager has added a key since",
			history{labels("atomic"), deployed(us, widget("tags: {a: x, b: x}")), labels("granular"), patched("other", "{spec: {tags: {c: x}}}")},
			widget("tags: {a: x}"), paths{".spec.tags": `{"a":"x","c":"x"}`}),
		{
			name: "a set of objects is the CRD's fault", manifest: one, action: plan.Fail, says: texts{".spec.rules", "the CRD declares"},
			history: history{list(""), two, defined(version("v1", "properties: {rules: {type: array, x-kubernetes-list-type: set, items: {type: object, x-kubernetes-map-type: atomic, properties: {name: {type: string}, zone: {type: string}}}}}"))},
		},
	})
}

func TestRepairOwnUpdate(t *testing.T) {
	play(t, []scenario{
		repaired("own-update", "of a create", history{created(us, configMap("data: {mode: a, retired: x}")), watched}, configMap("data: {mode: b}"), paths{".data": `{"mode":"b"}`, finalizers: asBefore}),
		repaired("own-update", "of a patch, less what is kept", history{deployed(us, deployment(app(""))), patched(us, "{metadata: {finalizers: [a.b/c]}, spec: {replicas: 3, minReadySeconds: 9}}")},
			deployment(app("")), paths{".spec.minReadySeconds": "", ".spec.replicas": "3", finalizers: asBefore}),
		{
			name: "unless the caller also patches", history: history{deployed(us, configMap("data: {a: b}")), patched(us, "{data: {state: x}}")},
			manifest: configMap("data: {a: c}"), options: options{KeepOwnUpdates: true}, action: plan.Apply, want: paths{".data.state": asBefore},
		},
	})
}

func TestRepairInterruptedRewrite(t *testing.T) {
	s := repaired("interrupted-rewrite", "even for a caller that also patches",
		history{deployed(us, configMap("data: {a: b}")), patched(us+"/rewrite", "{data: {a: c, old: x}}")}, configMap("data: {a: c}"), paths{".data": `{"a":"c"}`})
	s.options, s.managers = options{KeepOwnUpdates: true}, "deployer:Apply"
	play(t, []scenario{s})
}

func TestRepairStringData(t *testing.T) {
	play(t, []scenario{
		repaired("string-data", "a dropped key goes", history{applied(us, secret("stringData: {user: a, retired: x}")), patched("injector", "{data: {ca: Y2E=}}")},
			secret("stringData: {user: b}"), paths{".data": `{"ca":"Y2E=","user":"Yg=="}`}),
		repaired("string-data", "also when the manifest has moved to data", history{applied(us, secret("stringData: {user: a, retired: x}"))},
			secret("data: {user: YQ==}"), paths{".data": `{"user":"YQ=="}`}),
		{
			name: "and with nothing dropped nothing is written", history: history{applied(us, secret("stringData: {user: a}"))},
			manifest: secret("stringData: {user: a}"), options: revert, action: plan.Unchanged,
		},
	})
}

func TestRepairDuplicateKey(t *testing.T) {
	twice := deployment(app("env: [{name: MODE, value: a}, {name: OTHER, value: o}, {name: MODE, value: b}]"))
	once := deployment(app("env: [{name: OTHER, value: o}, {name: MODE, value: b}]"))
	want := paths{container + ".env[*].value": `"o" "b"`}
	ports := func(items string) string { return workload("DaemonSet", "", app("ports: ["+items+"]")) }
	play(t, []scenario{{
		name: "under a take-over", history: history{created("helm", twice)}, manifest: once, options: takeOver("helm"), action: plan.Rewrite, want: want,
	}, {
		name: "without one", history: history{created("old", twice)}, manifest: once, options: options{Adopt: true},
		action: plan.Rewrite, says: texts{"repair/duplicate-key"}, want: want,
	}, {
		name: "but another value is still a conflict", history: history{created("old", twice)}, options: options{Adopt: true},
		manifest: deployment(app("env: [{name: MODE, value: c}]")), action: plan.Refuse, says: texts{`"live":"b","wanted":"c"`},
	}, {
		name: "in ports", history: history{created(us, ports("{containerPort: 80}, {containerPort: 80, name: web}"))}, manifest: ports("{containerPort: 80, name: web}"),
		action: plan.Rewrite, want: paths{container + ".ports[*].containerPort": "80"},
	}, {
		name: "both go when the manifest has neither", history: history{created(us, twice)}, manifest: deployment(app("env: [{name: OTHER, value: o}]")),
		action: plan.Rewrite, want: paths{container + ".env[*].value": `"o"`},
	}, {
		name: "in the manifest it is an error", history: history{applied(us, once)}, manifest: twice, action: plan.Fail, says: texts{`name="MODE"`, "twice"},
	}})
}

func TestRepairEmptiedObject(t *testing.T) {
	auto := func(more string) event {
		return defined(version("v1", "properties: {size: {type: string}, auto: {type: object, "+more+" properties: {heal: {type: boolean}}}}"))
	}
	full := applied(us, widget("size: s, auto: {heal: true}"))
	set := defined(version("v1", "properties: {tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}}"))
	play(t, []scenario{
		repaired("emptied-object", "where null is invalid", history{auto(""), full}, widget("size: s, auto: {}"), paths{".spec.auto": "{}"}),
		repaired("emptied-object", "where null is valid", history{auto("nullable: true,"), full}, widget("size: s, auto: {}"), paths{".spec.auto": "{}"}),
		repaired("emptied-object", "a whole spec", history{auto(""), full}, widget(""), paths{".spec": "{}"}),
		repaired("emptied-object", "in a built-in kind", history{applied(us, deployment(app("securityContext: {runAsUser: 1}")))},
			deployment(app("securityContext: {}")), paths{container + ".securityContext": "{}"}),
		{name: "a list", history: history{set, applied(us, widget("tags: [a]"))}, manifest: widget("tags: []"), action: plan.Rewrite, want: paths{".spec.tags": "[]"}},
	})
}

func TestRepairDeprecatedAlias(t *testing.T) {
	const jobPod = ".spec.jobTemplate.spec.template.spec"
	play(t, []scenario{
		repaired("deprecated-alias", "a dropped field goes", history{applied(us, deployment(app("")+", serviceAccountName: admin"))},
			deployment(app("")), paths{podSpec + ".serviceAccountName": "", podSpec + ".serviceAccount": ""}),
		repaired("deprecated-alias", "a change to the old name takes effect", history{deployed(us, cronJob(app("")+", serviceAccount: admin"))},
			cronJob(app("")+", serviceAccount: nobody"), paths{jobPod + ".serviceAccountName": `"nobody"`}),
	})
}

func TestRepairBlockingDefault(t *testing.T) {
	union := defined(version("v1", `properties: {auth: {type: object, default: {basic: {realm: x}}, properties: {token: {type: string}, basic: {type: object, properties: {realm: {type: string}}}},
		x-kubernetes-validations: [{rule: 'has(self.token) != has(self.basic)'}]}, size: {type: string}}`))
	play(t, []scenario{
		repaired("blocking-default", "a Deployment's strategy", history{applied(us, deployment(app(""))), watched},
			workload("Deployment", "strategy: {type: Recreate}", app("")), paths{".spec.strategy": `{"type":"Recreate"}`, finalizers: asBefore}),
		repaired("blocking-default", "a StatefulSet's", history{deployed(us, workload("StatefulSet", "serviceName: s", app("")))},
			workload("StatefulSet", "serviceName: s, updateStrategy: {type: OnDelete}", app("")), paths{".spec.updateStrategy": `{"type":"OnDelete"}`}),
		repaired("blocking-default", "a volume's source", history{deployed(us, deployment(app("")+", volumes: [{name: v}]"))},
			deployment(app("")+", volumes: [{name: v, configMap: {name: c}}]"), paths{podSpec + ".volumes[name=v].emptyDir": ""}),
		repaired("blocking-default", "a custom resource's", history{union, deployed(us, widget("size: s"))}, widget("size: s, auth: {token: t}"), paths{".spec.auth": `{"token":"t"}`}),
	})
}

func TestRepairOutlivedDefault(t *testing.T) {
	play(t, []scenario{
		repaired("outlived-default", "a DaemonSet's strategy", history{deployed(us, workload("DaemonSet", "", app("")))},
			workload("DaemonSet", "updateStrategy: {type: OnDelete}", app("")), paths{".spec.updateStrategy": `{"type":"OnDelete"}`}),
		{
			name: "but not one that still applies", history: history{deployed(us, deployment(app("")))},
			manifest: workload("Deployment", "strategy: {type: RollingUpdate}, minReadySeconds: 1", app("")), action: plan.Apply, want: paths{".spec.strategy": asBefore},
		},
	})
}

func TestRepairSplitEntry(t *testing.T) {
	const scaled = `name: v1, served: true, subresources: {scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}},
		schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {replicas: {type: integer}, a: {type: string}, b: {type: string}}}}}}`
	play(t, []scenario{{
		name: "after a scale that changes nothing",
		history: history{
			defined(scaled), deployed(us, widget("a: x")), patched("operator", "{spec: {replicas: 1, b: x}}"),
			patched("hpa", "{metadata: {labels: {}}, spec: {replicas: 1}}", "scale"),
		},
		manifest: widget("a: z"), action: plan.Rewrite, says: texts{"repair/split-entry"}, managers: "deployer:Apply operator:Update",
	}})
}

func TestWhatNobodyOwnsOutlastsOurLastFieldBesideIt(t *testing.T) {
	orphaned := func(first, patch string) history {
		return history{deployed(us, first), patched("someone", patch), forgotten("someone")}
	}
	inApp := func(fields string) string { return "{spec: {template: {spec: {" + app(fields) + "}}}}" }
	play(t, []scenario{{
		name: "in a map", history: orphaned(configMap("data: {ours: a}"), "{data: {left: b}}"), manifest: configMap(""),
		action: plan.Rewrite, says: texts{"repair/ownerless-sibling"}, want: paths{".data": `{"left":"b"}`}, drift: texts{".data.left nobody"}, plainApplyFails: true,
	}, {
		name:     "in a list, in its order",
		history:  orphaned(deployment(app("env: [{name: OURS, value: a}]")), inApp("env: [{name: Z, value: z}, {name: A, value: $(Z)}]")),
		manifest: deployment(app("")), action: plan.Rewrite, want: paths{container + ".env[*].name": `"Z" "A"`}, plainApplyFails: true,
		drift: texts{container + ".env[name=A] nobody", container + ".env[name=Z] nobody"},
	}, {
		name: "if it is a finalizer", history: orphaned(configMap("metadata: {finalizers: [example.com/ours]}"), "{metadata: {finalizers: [example.com/left]}}"),
		manifest: configMap(""), action: plan.Rewrite, want: paths{finalizers: `["example.com/left"]`}, plainApplyFails: true,
	}, {
		name: "but not under a revert", history: orphaned(configMap("data: {ours: a}"), "{data: {left: b}}"), manifest: configMap(""), options: revert,
		action: plan.Rewrite, want: paths{".data": ""},
	}, {
		name: "nor if it is invalid alone",
		history: orphaned(deployment(app("livenessProbe: {tcpSocket: {port: 1}}, securityContext: {seccompProfile: {type: Localhost, localhostProfile: a}}")),
			inApp("livenessProbe: {timeoutSeconds: 7}, securityContext: {runAsGroup: 2, seccompProfile: {localhostProfile: b}}")),
		manifest: deployment(app("")), action: plan.Rewrite, want: paths{container + ".livenessProbe": "", container + ".securityContext": `{"runAsGroup":2}`},
		drift: texts{container + ".securityContext.runAsGroup nobody"},
	}, {
		name:     "nor if it is the server's default",
		history:  history{applied(us, deployment("volumes: [{name: v, projected: {sources: [{configMap: {name: c}}]}}], "+app("")))},
		manifest: deployment("volumes: [{name: v, emptyDir: {medium: Memory}}], " + app("")), action: plan.Apply, want: paths{podSpec + ".volumes[*].projected": ""},
	}})
}
