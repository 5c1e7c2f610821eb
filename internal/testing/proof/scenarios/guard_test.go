package scenarios

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

func controlledBy(name, uid string) string {
	return "metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Tenant, name: " + name + ", uid: u" + uid + ", controller: true}]}"
}

func TestTheGuardRefusesWhatIsSomebodyElses(t *testing.T) {
	theirs := history{applied("marketplace", configMap("data: {source: theirs}"))}
	play(t, []scenario{{
		name: "under force", history: theirs, manifest: configMap("data: {source: ours}"), options: options{ForceConflicts: true},
		action: plan.Refuse, says: texts{`belongs to "marketplace"`}, want: paths{".data": asBefore}, plainApplyFails: true,
	}, {
		name: "when no field conflicts", history: theirs, manifest: configMap("data: {other: x}"),
		action: plan.Refuse, remedy: plan.Remedy{Flag: "adopt", Value: "marketplace"},
		want: paths{".data": `{"other":"x","source":"theirs"}`},
	}, {
		name: "when the values are equal", history: theirs, manifest: configMap("data: {source: theirs}"),
		action: plan.Refuse, remedy: plan.Remedy{Flag: "adopt", Value: "marketplace"}, managers: "deployer:Apply marketplace:Apply",
	}, {
		name: "when another owner is adopted from", history: theirs, manifest: configMap("data: {other: x}"),
		options: options{AdoptFrom: texts{"market"}, TakeOver: texts{"marketplace-2"}}, action: plan.Refuse,
	}, {
		name: "and adopting does not resolve conflicts", history: theirs, manifest: configMap("data: {source: ours}"), options: options{Adopt: true},
		action: plan.Refuse, says: texts{`"live":"theirs","wanted":"ours"`}, remedy: plan.Remedy{Flag: "force-conflicts"},
		want: paths{".data.source": `"ours"`},
	}, {
		name:     "and shows what taking over a tool removes",
		history:  history{created("helm", object("apps/v1", "Deployment", `metadata: {annotations: {meta.helm.sh/release-name: shop}}, spec: {minReadySeconds: 5, selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {`+app("")+`}}}`))},
		manifest: deployment(app("")), action: plan.Refuse, remedy: plan.Remedy{Flag: "take-over", Value: "helm/shop"},
		says: texts{`release "shop"`, `"removes":[".metadata.annotations["meta.helm.sh/release-name"]",".spec.minReadySeconds"]`, "may still delete"},
		want: paths{".spec.template": asBefore, ".spec.minReadySeconds": ""},
	}, {
		name:     "when only the controller tells two parents apart",
		history:  history{deployed(us, configMap(controlledBy("one", "1")))},
		manifest: configMap(controlledBy("two", "2")), action: plan.Refuse, says: texts{"Tenant/one"},
		want: paths{".metadata.ownerReferences": asBefore}, plainApplyFails: true,
	}, {
		name:     "when its entry has vanished",
		history:  history{deployed("other", object("v1", "ServiceAccount", "metadata: {}"))},
		manifest: object("v1", "ServiceAccount", "metadata: {}"), action: plan.Refuse, remedy: plan.Remedy{Flag: "adopt", Value: "other"},
		want: paths{`.metadata.annotations["fieldwarden.io/owner"]`: `"deployer"`}, managers: "deployer:Apply",
	}, {
		name:     "when it is another set's, until it is adopted out of it",
		history:  history{applied("kubectl-sets", configMap("metadata: {labels: {applyset.kubernetes.io/part-of: applyset-x-v1}}")), applied(us, configMap("data: {a: b}"))},
		manifest: configMap("data: {a: b}"), options: options{Adopt: true}, action: plan.Rewrite, want: paths{".metadata.labels": ""},
	}, {
		name:     "when it is being deleted, whatever the flags",
		history:  history{deployed(us, configMap("data: {a: b}")), watched, deleted},
		manifest: configMap("data: {a: b}"), options: options{Adopt: true, ForceConflicts: true, Recreate: true},
		action: plan.Refuse, says: texts{"backup.example.com/hold"},
	}, {
		name: "when we have only written its status", manifest: service("ports: [{port: 80}]"),
		history: history{created("user", service("ports: [{port: 80}]")), patched(us, "{status: {conditions: [{type: Seen, status: 'True', reason: R, message: m, lastTransitionTime: '2020-01-01T00:00:00Z'}]}}", "status")},
		action:  plan.Refuse, says: texts{`belongs to "user"`},
	}})
}

func TestSharingAddsFieldsWithoutAClaim(t *testing.T) {
	theirs := created("kubectl-client-side-apply", configMap("data: {base: '1'}"))
	share := options{Share: true}
	play(t, []scenario{{
		name: "to a ConfigMap", history: history{theirs}, manifest: configMap("data: {extra: '3'}"), options: share, action: plan.Apply,
		want: paths{".data": `{"base":"1","extra":"3"}`, ".metadata.annotations": ""}, managers: "deployer/shared:Apply kubectl-client-side-apply:Update",
	}, {
		name: "to a container", history: history{applied("helm", deployment(app("")))}, options: share, action: plan.Apply,
		manifest: object("apps/v1", "Deployment", "spec: {template: {spec: {containers: [{name: app, env: [{name: A, value: b}]}]}}}"),
		want:     paths{container + ".image": asBefore, container + ".env[name=A].value": `"b"`},
	}, {
		name: "but not over theirs", history: history{theirs}, manifest: configMap("data: {base: '2'}"), options: share,
		action: plan.Refuse, remedy: plan.Remedy{Flag: "force-conflicts"},
	}, {
		name: "and never makes the object ours", history: history{theirs, applied("deployer/shared", configMap("data: {a: b, c: d}"))},
		manifest: configMap("data: {a: b, c: d}"), action: plan.Refuse, says: texts{`belongs to "kubectl-client-side-apply"`},
	}, {
		name: "and creates nothing", manifest: configMap("data: {a: b}"), options: share, action: plan.Fail, says: texts{"does not exist"},
	}})
}

func TestFieldsOfOthersConflict(t *testing.T) {
	two := deployed(us, workload("Deployment", "replicas: 2", app("")))
	withSide := "containers: [{name: app, image: 'app:1'}, {name: side, image: 'side:1'}]"
	play(t, []scenario{{
		name:     "with an autoscaler, which suggests ignoring",
		history:  history{two, patched("kube-controller-manager", "{spec: {replicas: 7}}", "scale")},
		manifest: workload("Deployment", "replicas: 2, minReadySeconds: 1", app("")),
		action:   plan.Refuse, remedy: plan.Remedy{Flag: "ignore", Value: ".spec.replicas"}, want: paths{".spec.replicas": "7"},
	}, {
		name:     "with a person, which suggests reverting",
		history:  history{two, patched("kubectl", "{spec: {replicas: 6}}", "scale")},
		manifest: workload("Deployment", "replicas: 2", app("")),
		action:   plan.Refuse, remedy: plan.Remedy{Flag: "revert", Value: "manual"}, want: paths{".spec.replicas": "2"}, managers: "deployer:Apply",
	}, {
		name:     "inside a list item that we drop",
		history:  history{deployed(us, deployment(withSide)), patched("tracer", "{spec: {template: {spec: {containers: [{name: side, workingDir: /x}]}}}}")},
		manifest: deployment(app("")), action: plan.Refuse, says: texts{"containers[name=side].workingDir"},
		remedy: plan.Remedy{Flag: "force-conflicts"}, want: paths{podSpec + ".containers[*].name": `"app"`},
	}, {
		name:     "on a key that they sent as stringData",
		history:  history{deployed(us, secret("data: {a: YQ==}")), applied("vault", secret("stringData: {token: theirs}"))},
		manifest: secret("stringData: {a: a, token: ours}"), action: plan.Refuse, says: texts{`".data.token"`},
		remedy: plan.Remedy{Flag: "force-conflicts"}, want: paths{".data.token": `"b3Vycw=="`}, managers: "deployer:Apply",
	}, {
		name:     "but not on a default inside an atomic value",
		history:  history{created("legacy", deployment(app("env: [{name: P, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")))},
		manifest: deployment(app("env: [{name: P, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")), options: options{Adopt: true},
		action: plan.Apply, want: paths{".spec": asBefore},
	}, {
		name:     "nor on another spelling of a quantity",
		history:  history{applied("legacy", object("v1", "ResourceQuota", "spec: {hard: {cpu: 500m}}"))},
		manifest: object("v1", "ResourceQuota", "spec: {hard: {cpu: 0.5}}"), options: options{Adopt: true},
		action: plan.Apply, managers: "deployer:Apply legacy:Apply",
	}})
}

func TestARefusalIsATypedErrorAndOneEvent(t *testing.T) {
	w := newWorld(t)
	applied("marketplace", configMap("data: {source: theirs}"))(w, nil)
	client, manifest := w.client(options{}), w.parse(configMap("data: {source: ours}"))
	events := func() string {
		return w.Server.Kubectl(t, "-n", w.Namespace, "get", "events", "-o", `jsonpath={range .items[*]}{.type} {.involvedObject.name} {.message}{"\n"}{end}`)
	}
	if _, err := client.Plan(t.Context(), manifest); err == nil || events() != "" {
		t.Fatalf("planning gave %v and the events %q", err, events())
	}
	for range 3 {
		_, err := client.Apply(t.Context(), manifest)
		refused, ok := errors.AsType[*fieldwarden.RefusedError](err)
		if !ok || refused.Owner.Name != "marketplace" || refused.Object.Name != "app" || apierrors.IsConflict(err) {
			t.Fatalf("got %v", err)
		}
	}
	// The runs may straddle the end of an Event's period.
	if got := events(); !strings.HasPrefix(got, "Warning app ") || !strings.Contains(got, `"marketplace"`) || strings.Count(got, "\n") > 2 {
		t.Errorf("the events are %q", got)
	}

	_, err := w.client(options{Adopt: true}).Apply(t.Context(), manifest)
	refused, ok := errors.AsType[*fieldwarden.RefusedError](err)
	if !ok || !apierrors.IsConflict(err) || refused.Conflicts[0].Path != ".data.source" || refused.Conflicts[0].Manager.Time.IsZero() {
		t.Errorf("a conflict gave %v", err)
	}
}
