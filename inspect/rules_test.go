package inspect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
)

const (
	oneContainer  = "containers: [{name: app, image: a}]"
	twoContainers = "containers: [{name: app, image: a}, {name: side, image: s}]"
	controlled    = "metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u, controller: true}]}"
	lastApplied   = `kubectl.kubernetes.io/last-applied-configuration: '{"data":{"a":"1"}}'`
)

// A history is what managers did to one object, and the findings that are due,
// each as its severity, its rule and the flags of its fix.
type history struct {
	name  string
	build func(*world)
	want  []string
}

func TestWedgesAreFoundBeforeAnApplyFails(t *testing.T) {
	play(t, []history{
		{"a container that its creator co-owns", func(w *world) {
			w.create("legacy", deployment("", twoContainers))
			w.apply("deployer", deployment("", oneContainer))
		}, []string{"error wedge --from legacy --to deployer --path '.spec.template.spec.containers[name=app]'"}},
		{"a port of a Service", func(w *world) {
			w.create("legacy", service("selector: {app: a}, ports: [{port: 80}]"))
			w.apply("deployer", service("selector: {app: a}, ports: [{port: 80}]"))
		}, []string{"error wedge --from legacy --to deployer --path '.spec.ports[port=80,protocol=TCP]'"}},
		{"one field of a probe's handler, in a container that is not co-owned", func(w *world) {
			w.apply("deployer", deployment("", "containers: [{name: app, image: a, livenessProbe: {httpGet: {port: 80}}}]"))
			w.patch("tuner", "spec: {template: {spec: {containers: [{name: app, livenessProbe: {httpGet: {path: /up}}}]}}}")
		}, []string{"error wedge --from tuner --to deployer --path '.spec.template.spec.containers[name=app].livenessProbe'"}},
		{"an arm of a disruption budget", func(w *world) {
			budget := "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: app}, spec: {minAvailable: 1}}"
			w.create("legacy", budget)
			w.apply("deployer", budget)
		}, []string{"error wedge --from legacy --to deployer --path .spec.minAvailable"}},
		{"a hotfix that was then committed", func(w *world) {
			w.apply("deployer", deployment("", oneContainer))
			w.patch("kubectl-edit", "spec: {template: {spec: {containers: [{name: app, env: [{name: A, value: b}]}]}}}")
			w.apply("deployer", deployment("", "containers: [{name: app, image: a, env: [{name: A, value: b}]}]"))
		}, []string{"error wedge --from kubectl-edit --to deployer"}},
		{"none for a field inside an item, which goes with the item", func(w *world) {
			w.apply("deployer", deployment("", oneContainer))
			w.patch("injector", "spec: {template: {spec: {containers: [{name: app, env: [{name: A, value: b}]}]}}}")
		}, nil},
		{"none where the applier only adds to another's workload", func(w *world) {
			w.create("operator", deployment("", oneContainer))
			w.apply("updater", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {template: {spec: {containers: [{name: app, image: b}]}}}}")
		}, nil},
		{"none where it only adds to another's Service", func(w *world) {
			w.create("operator", service("selector: {app: a}, ports: [{port: 80, name: http}]"))
			w.apply("mesh", service("ports: [{port: 80, appProtocol: http}]"))
		}, nil},
		{"none for an injector of CA bundles", func(w *world) {
			webhook := "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: " + w.Namespace + "}, webhooks: [{name: a.b.test, %s}]}"
			w.apply("deployer", fmt.Sprintf(webhook, "sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}"))
			w.apply("injector", fmt.Sprintf(webhook, "clientConfig: {caBundle: YQ==}"))
		}, nil},
		{"none for a deliberate partial apply", func(w *world) {
			w.apply("deployer", deployment("", oneContainer))
			w.apply("mesh/shared", deployment("", oneContainer))
		}, nil},
	})
}

func TestAUnionOfACustomResourceIsKnownFromItsSchema(t *testing.T) {
	w := newWorld(t)
	group := w.define(`{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
  size: {type: string},
  source: {type: object, properties: {git: {type: string}, oci: {type: string}}, oneOf: [{required: [git]}, {required: [oci]}]},
  sink: {type: object, properties: {file: {type: string}, url: {type: string}}, x-kubernetes-validations: [{rule: "has(self.file) != has(self.url)"}]}}}}}}}`)
	widget := "{apiVersion: " + group + "/v1, kind: Widget, metadata: {name: app}, spec: {size: s, %s}}"
	w.create("legacy", fmt.Sprintf(widget, "source: {git: a}, sink: {file: b}"))
	w.apply("deployer", fmt.Sprintf(widget, "source: {git: a}, sink: {file: b}"))
	switched := fmt.Sprintf(widget, "source: {oci: a}, sink: {url: b}")
	if _, err := w.tryApply("deployer", switched); err == nil {
		t.Fatal("plain server-side apply is not wedged")
	}
	findings := must(w.Audit(t.Context(), w.selection(), inspect.AuditOptions{})).Findings
	if len(findings) != 1 || !cmp.Equal(findings[0].Paths, []string{".spec.sink.file", ".spec.source.git"}) {
		t.Fatalf("the findings are %+v", findings)
	}
	must(w.Transfer(t.Context(), w.selection(), inspect.TransferOptions{From: []string{"legacy"}, To: "deployer", Paths: findings[0].Paths}))
	w.apply("deployer", switched)
}

func TestRivalDeployersAreFound(t *testing.T) {
	play(t, []history{
		{"two tools", func(w *world) {
			w.create("helm", configMap("data: {a: '1'}"))
			w.apply("kustomize-controller", configMap("data: {a: '1'}"))
		}, []string{"warning two-deployers --from helm --to kustomize-controller"}},
		{"a pipeline under its old and its new name", func(w *world) {
			w.apply("zulu", configMap("data: {a: '1', b: '1'}"))
			w.apply("alfa", configMap("data: {a: '1'}"))
		}, []string{"warning two-deployers --from zulu --to alfa"}},
		{"kubectl on a tool's object, although it came last", func(w *world) {
			w.apply("argocd-controller", configMap("data: {a: '1'}"))
			w.apply("kubectl", configMap("data: {a: '1'}"))
		}, []string{"warning two-deployers --from kubectl --to argocd-controller"}},
		{"what kubectl create still holds", func(w *world) {
			w.create("kubectl-create", configMap("data: {a: '1', b: '1'}"))
			w.apply("deployer", configMap("data: {a: '1'}"))
		}, []string{"warning two-deployers --from kubectl-create --to deployer"}},
		{"a tool that is known only by its mark", func(w *world) {
			w.create("terraform-provider", annotated("meta.helm.sh/release-name: r", "data: {a: '1'}"))
			w.apply("argocd-controller", configMap("data: {a: '1'}"))
		}, []string{"warning two-deployers --from terraform-provider --to argocd-controller"}},
		{"the owner annotation decides which is current", func(w *world) {
			w.apply("platform", annotated("fieldwarden.io/owner: platform", "data: {a: '1'}"))
			w.apply("argocd-controller", configMap("data: {a: '1'}"))
		}, []string{"warning two-deployers --from argocd-controller --to platform"}},
		{"an unfinished move from client-side apply", func(w *world) {
			w.create("kubectl-client-side-apply", annotated(lastApplied, "data: {a: '1'}"))
			w.apply("deployer", configMap("data: {a: '1'}"))
		}, []string{"warning client-side-apply --from kubectl-client-side-apply --to deployer"}},
		{"such a move that changed every value", func(w *world) {
			w.create("kubectl-client-side-apply", annotated(lastApplied, "data: {a: '1'}"))
			w.apply("deployer", configMap("data: {a: '2'}"))
		}, []string{"warning client-side-apply --from kubectl-client-side-apply --to deployer"}},
		{"none for a controller that applies its own keys", func(w *world) {
			w.create("kubectl-client-side-apply", annotated(lastApplied, "data: {a: '1'}"))
			w.apply("operator", configMap("data: {b: '1', c: '1', d: '1'}"))
		}, nil},
		{"none for a controller that repeats one annotation", func(w *world) {
			w.create("helm", annotated("team: a", "data: {a: '1'}"))
			w.apply("labeller", annotated("team: a", ""))
		}, nil},
		{"none for a tool that holds only a finalizer", func(w *world) {
			w.apply("kustomize-controller", configMap("data: {a: '1'}"))
			w.patch("helm-controller", "metadata: {finalizers: [a.test/hold]}")
		}, nil},
	})
}

func TestHandEditsAreFoundOnDeployedObjects(t *testing.T) {
	play(t, []history{
		{"under a tool that updates", func(w *world) {
			w.create("helm", configMap("data: {a: '1'}"))
			w.patch("k9s", "data: {a: '2', b: '1'}")
			w.patch("helm", "data: {c: '1'}")
		}, []string{"warning hand-edit"}},
		{"a count that was set through scale", func(w *world) {
			w.apply("deployer", deployment("replicas: 1,", oneContainer))
			w.patch("kubectl", "spec: {replicas: 3}", "scale")
		}, []string{"warning hand-scaled --from kubectl --to deployer --path .spec.replicas"}},
		{"none for a restart, an autoscaler or status", func(w *world) {
			w.apply("deployer", deployment("replicas: 1,", oneContainer))
			w.patch("kubectl-rollout", "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}")
			w.patch("kube-controller-manager", "spec: {replicas: 3}", "scale")
			w.patch("kubectl-patch", "status: {replicas: 3}", "status")
		}, nil},
		{"none for an edit that was undone", func(w *world) {
			w.apply("deployer", configMap("data: {a: '1'}"))
			w.patch("kubectl-label", "metadata: {labels: {a: b}}")
			w.patch("operator", "metadata: {labels: {a: c}}")
		}, nil},
		{"none on an object that was made by hand", func(w *world) {
			w.create("kubectl-create", configMap("data: {a: '1'}"))
			w.patch("kubectl-edit", "data: {b: '1'}")
		}, nil},
		{"none where a controller copied a tool's marks", func(w *world) {
			w.create("operator", annotated("meta.helm.sh/release-name: r, fieldwarden.io/owner: platform", "data: {a: '1'}"))
			w.patch("operator", controlled)
			w.patch("kubectl-edit", "data: {b: '1'}")
		}, nil},
	})
}

func TestDamagedRecordsAreFound(t *testing.T) {
	play(t, []history{
		{"one name as Apply and Update", func(w *world) {
			w.create("deployer", configMap("data: {a: '1', b: '1'}"))
			w.apply("deployer", configMap("data: {a: '1'}"))
		}, []string{"warning apply-and-update --from deployer --to deployer"}},
		{"none if the Update holds only a finalizer", func(w *world) {
			w.apply("deployer", configMap("data: {a: '1'}"))
			w.patch("deployer", "metadata: {finalizers: [a.test/hold]}")
		}, nil},
		{"before-first-apply", func(w *world) {
			w.apply("deployer", configMap("data: {a: '1', b: '1'}"))
			w.wipe()
			w.apply("deployer", configMap("data: {a: '1'}"))
		}, []string{"warning before-first-apply --from before-first-apply --to deployer"}},
		{"whose fields never go to an applier of one annotation", func(w *world) {
			w.create("helm", annotated("meta.helm.sh/release-name: r", "data: {a: '1', b: '1'}"))
			w.wipe()
			w.apply("labeller", annotated("team: a", ""))
		}, []string{"warning before-first-apply --from before-first-apply --to helm"}},
		{"ancient-changes", func(w *world) {
			w.apply("deployer", configMap("data: {a: '1'}"))
			for i := range 11 {
				w.patch(fmt.Sprint("job-", i), fmt.Sprintf("data: {key%d: '1'}", i))
			}
		}, []string{"warning ancient-changes --from ancient-changes --to deployer"}},
		{"an interrupted rewrite", func(w *world) {
			w.apply("platform", deployment("", oneContainer))
			w.patch("platform/rewrite", "spec: {template: {spec: {containers: [{name: side, image: s}]}}}")
		}, []string{"info interrupted-rewrite --from platform/rewrite --to platform"}},
	})
}

func TestWipedEntriesAreToldFromAnObjectThatNeverHadAny(t *testing.T) {
	w := newWorld(t)
	w.create("someone", "{apiVersion: v1, kind: ConfigMap, metadata: {name: empty}}")
	w.create("someone", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
	w.patch("someone", "imagePullSecrets: [{name: a}]")
	w.apply("platform", annotated("fieldwarden.io/owner: platform", "data: {a: '1'}"))
	w.wipe()
	report := must(w.Audit(t.Context(), inspect.Selection{Namespace: w.Namespace}, inspect.AuditOptions{}))
	if want := []string{"warning wiped --unowned --to platform"}; report.Objects != 3 || !cmp.Equal(brief(report), want) {
		t.Errorf("%d objects have the findings %q", report.Objects, brief(report))
	}
}

// play checks each history's findings, live and offline, and that their fixes
// make them go.
func play(t *testing.T, histories []history) {
	t.Parallel()
	for _, h := range histories {
		t.Run(h.name, func(t *testing.T) {
			w := newWorld(t)
			h.build(w)
			live := must(w.Audit(t.Context(), w.selection(), inspect.AuditOptions{}))
			if diff := cmp.Diff(h.want, brief(live)); diff != "" {
				t.Fatalf("the findings (-want +got):\n%s", diff)
			}
			offline := must(inspect.AuditObjects([]fieldwarden.Manifest{{Unstructured: w.get()}}, inspect.Selection{}, inspect.AuditOptions{}))
			if diff := cmp.Diff(live.Findings, offline.Findings); diff != "" {
				t.Errorf("the findings (-live +offline):\n%s", diff)
			}
			for _, finding := range h.want {
				if strings.HasSuffix(finding, "hand-edit") {
					must(w.Revert(t.Context(), w.selection(), inspect.RevertOptions{Paths: live.Findings[0].Paths}))
				} else {
					w.transfer(optionsOf(finding))
				}
			}
			if left := brief(must(w.Audit(t.Context(), w.selection(), inspect.AuditOptions{}))); left != nil {
				t.Errorf("the fixes left %q", left)
			}
		})
	}
}

func brief(report *inspect.Report) (lines []string) {
	for _, finding := range report.Findings {
		_, flags, _ := strings.Cut(finding.Fix, " --")
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s %s --%s", finding.Severity, finding.Rule, flags), " --"))
	}
	return lines
}

func optionsOf(finding string) (options inspect.TransferOptions) {
	words := strings.Fields(strings.ReplaceAll(finding, "'", ""))
	for i, word := range words {
		switch word {
		case "--from":
			options.From = append(options.From, words[i+1])
		case "--to":
			options.To = words[i+1]
		case "--path":
			options.Paths = append(options.Paths, words[i+1])
		}
	}
	return options
}

func TestAFixNamesAllThatItMoves(t *testing.T) {
	w := newWorld(t)
	w.apply("deployer", deployment("", oneContainer))
	w.patch("kubectl-edit", "spec: {minReadySeconds: 5, template: {spec: {containers: [{name: app, env: [{name: A, value: b}]}]}}}")
	w.apply("deployer", deployment("", "containers: [{name: app, image: a, env: [{name: A, value: b}]}]"))
	wedge := must(w.Audit(t.Context(), w.selection(), inspect.AuditOptions{})).Findings[0]
	if wedge.Rule != "wedge" || !cmp.Equal(wedge.AlsoMoves, []string{".spec.minReadySeconds"}) {
		t.Errorf("the finding is %+v", wedge)
	}
	w.wipe()
	wiped := must(w.Audit(t.Context(), w.selection(), inspect.AuditOptions{})).Findings[0]
	if wiped.Rule != "wiped" || !slices.Contains(wiped.AlsoMoves, ".spec.minReadySeconds") || slices.Contains(wiped.AlsoMoves, ".spec.replicas") {
		t.Errorf("the finding is %+v", wiped)
	}
}
