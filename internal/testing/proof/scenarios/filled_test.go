package scenarios

import (
	"encoding/base64"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/fieldwarden/fieldwarden/plan"
)

func TestWhatTheControlPlaneFillsInStays(t *testing.T) {
	role := func(fields string) string {
		return object("rbac.authorization.k8s.io/v1", "ClusterRole", "metadata: {name: $NS}, "+fields)
	}
	const (
		aggregated = "aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}, "
		rules      = "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"
		token      = "metadata: {annotations: {kubernetes.io/service-account.name: s}}, type: kubernetes.io/service-account-token, "
		converting = "conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: 'https://127.0.0.1/'}}}, "
		scale      = ", subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}"
	)
	hook := object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", `metadata: {name: $NS}, webhooks: [{name: a.example.com,
		sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://127.0.0.1/', caBundle: ''}}]`)
	certificate, _, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	bundle := `"` + base64.StdEncoding.EncodeToString(certificate) + `"`
	crd := widgetCRD(version("v1", ""))
	restored := func(name, old, manifest string, want paths) scenario {
		return scenario{name: name, history: history{created("velero-server", old)}, manifest: manifest, options: takeOver("velero-server"), action: plan.Rewrite, want: want}
	}
	play(t, []scenario{
		restored("an aggregated role's rules", role(aggregated+rules), role(aggregated), paths{".rules": asBefore}),
		restored("but not another role's", role(rules), role(""), paths{".rules[*].verbs": ""}),
		restored("a service account's token", secret(token+"data: {token: YQ==, ca.crt: YQ==, old: YQ==}"), secret(token), paths{".data": `{"ca.crt":"YQ==","token":"YQ=="}`}),
		restored("but not another Secret's", secret("data: {token: YQ==, a: YQ==}"), secret("data: {a: YQ==}"), paths{".data.token": ""}),
		{
			name: "a replica count under a name of its own",
			history: history{
				defined(version("v1", "properties: {size: {type: integer}, a: {type: string}, b: {type: string}}") + scale),
				created("helm", widget("size: 4, a: x, b: x")),
			},
			manifest: widget("a: x"), options: takeOver("helm"), action: plan.Rewrite, want: paths{".spec": `{"a":"x","size":4}`},
		}, {
			name:     "an injected CA bundle, which an empty one conflicts with",
			history:  history{deployed(us, hook), patched("cert-manager-cainjector", "{webhooks: [{name: a.example.com, clientConfig: {caBundle: YQ==}}]}")},
			manifest: hook, action: plan.Refuse, says: texts{"cert-manager-cainjector", `"flag":"ignore"`}, want: paths{".webhooks": asBefore},
		}, {
			name: "but not the bundle of a conversion webhook that is dropped",
			history: history{
				deployed(us, strings.Replace(crd, "scope:", converting+"scope:", 1)),
				patched("cert-manager-cainjector", "{spec: {conversion: {webhook: {clientConfig: {caBundle: "+bundle+"}}}}}"),
			},
			manifest: crd, action: plan.Fail, remedy: plan.Remedy{Flag: "take-over", Value: "cert-manager-cainjector"},
			want: paths{".spec.conversion": `{"strategy":"None"}`},
		},
	})
}

func TestADerivedDefaultFollowsTheManifest(t *testing.T) {
	policy := func(spec string) string {
		return object("networking.k8s.io/v1", "NetworkPolicy", "spec: {podSelector: {}, "+spec+"}")
	}
	const types, egress = ".spec.policyTypes", "egress: [{ports: [{port: 53}]}]"
	play(t, []scenario{{
		name: "with a first egress rule", history: history{deployed(us, policy("ingress: [{}]"))},
		manifest: policy("ingress: [{}], " + egress), action: plan.Rewrite, plainApplyFails: true, want: paths{types: `["Ingress","Egress"]`},
	}, {
		name: "without the last one", history: history{deployed(us, policy(egress))},
		manifest: policy("ingress: [{}]"), action: plan.Rewrite, plainApplyFails: true, want: paths{types: `["Ingress"]`},
	}, {
		name: "but not when somebody chose it", history: history{deployed(us, policy("")), patched("hardener", "{spec: {policyTypes: [Ingress, Egress]}}")},
		manifest: policy("ingress: [{}]"), action: plan.Apply, want: paths{types: asBefore},
	}})
}

func TestAChangeThatCannotBeUndoneNamesItsManager(t *testing.T) {
	grown := history{
		defined(version("v1", "properties: {a: {type: string}, size: {type: integer, minimum: 1, x-kubernetes-validations: [{rule: 'self >= oldSelf'}]}}")),
		deployed(us, widget("size: 1")), patched("resizer", "{spec: {size: 2}}"),
	}
	remedy, want := plan.Remedy{Flag: "ignore", Value: ".spec.size"}, paths{".spec": `{"a":"x","size":2}`}
	play(t, []scenario{
		{name: "as a conflict", history: grown, manifest: widget("size: 1, a: x"), action: plan.Refuse, says: texts{"resizer"}, remedy: remedy, want: want},
		{
			name: "under force", history: grown, manifest: widget("size: 1, a: x"), options: options{ForceConflicts: true},
			action: plan.Fail, says: texts{"resizer"}, remedy: remedy, want: want,
		},
		{name: "but not when the manifest is at fault", history: grown, manifest: widget("size: 0"), action: plan.Fail},
	})
}
