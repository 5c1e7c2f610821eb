package scenarios

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// deployable has one object of each kind that people deploy, before and after an
// edit. The two differ where the text has a pair such as <1|2>.
func deployable() []string {
	const (
		rbac     = "rbac.authorization.k8s.io/v1"
		selected = "selector: {matchLabels: {app: a}}, "
		pod      = "containers: [{name: app, image: 'app:<1|2>', ports: [{containerPort: 80}], resources: {limits: {cpu: 0.5}}}]"
		template = "template: {metadata: {labels: {app: a}}, spec: {" + pod + "}}"
		rules    = "rules: [{apiGroups: [''], resources: [pods], verbs: [<get|list>]}]"
		subjects = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: User, name: <a|b>}]"
		// The webhooks match nothing, so their address is never dialled.
		webhooks = "webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: <1|2>, clientConfig: {url: 'https://127.0.0.1:1'}}]"
	)
	return []string{
		object("v1", "Namespace", "metadata: {name: $NS-other, labels: {a: <x|z>}}"),
		configMap("data: {a: <x|z>}"),
		secret("stringData: {a: <x|z>}"),
		object("v1", "ServiceAccount", "automountServiceAccountToken: <true|false>"),
		service("selector: {app: a}, ports: [{port: 80, targetPort: <1|2>}]"),
		service("type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: <80|81>}]"),
		object("v1", "Endpoints", "subsets: [{addresses: [{ip: 192.0.2.<1|2>}], ports: [{port: 80}]}]"),
		object("v1", "Pod", "spec: {"+pod+"}"),
		object("v1", "ReplicationController", "spec: {"+template+"}"),
		object("v1", "PersistentVolume", "metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], storageClassName: $NS, capacity: {storage: <1|2>Gi}, hostPath: {path: /x}}"),
		object("v1", "PersistentVolumeClaim", "metadata: {labels: {a: <x|z>}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"),
		object("v1", "LimitRange", "spec: {limits: [{type: Container, max: {cpu: <1|2>}}]}"),
		object("v1", "ResourceQuota", "spec: {hard: {pods: <1|2>}}"),
		object("apps/v1", "Deployment", "spec: {"+selected+template+"}"),
		object("apps/v1", "StatefulSet", "spec: {serviceName: s, "+selected+template+", volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}"),
		object("apps/v1", "DaemonSet", "spec: {"+selected+template+"}"),
		object("apps/v1", "ReplicaSet", "spec: {"+selected+template+"}"),
		object("batch/v1", "Job", "spec: {parallelism: <1|2>, template: {spec: {restartPolicy: Never, "+app("")+"}}}"),
		cronJob(pod),
		object("autoscaling/v2", "HorizontalPodAutoscaler", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: <2|3>, behavior: {scaleDown: {stabilizationWindowSeconds: 9}}}"),
		object("policy/v1", "PodDisruptionBudget", "spec: {"+selected+"minAvailable: <1|2>}"),
		object("networking.k8s.io/v1", "Ingress", "spec: {defaultBackend: {service: {name: <a|b>, port: {number: 80}}}}"),
		object("networking.k8s.io/v1", "IngressClass", "metadata: {name: $NS}, spec: {controller: example.com/c, parameters: {kind: K, name: <a|b>}}"),
		object("networking.k8s.io/v1", "NetworkPolicy", "spec: {podSelector: {}, ingress: [{ports: [{port: <1|2>}]}]}"),
		object("discovery.k8s.io/v1", "EndpointSlice", "addressType: IPv4, endpoints: [{addresses: [192.0.2.<1|2>]}]"),
		object(rbac, "Role", rules),
		object(rbac, "ClusterRole", "metadata: {name: $NS}, "+rules),
		object(rbac, "RoleBinding", subjects),
		object(rbac, "ClusterRoleBinding", "metadata: {name: $NS}, "+subjects),
		object("storage.k8s.io/v1", "StorageClass", "metadata: {name: $NS}, provisioner: example.com/p, allowVolumeExpansion: <true|false>"),
		object("storage.k8s.io/v1", "CSIDriver", "metadata: {name: $NS}, spec: {storageCapacity: <true|false>}"),
		object("scheduling.k8s.io/v1", "PriorityClass", "metadata: {name: $NS}, value: 1, description: <a|b>"),
		object("node.k8s.io/v1", "RuntimeClass", "metadata: {name: $NS}, handler: h, overhead: {podFixed: {cpu: <1|2>}}"),
		object("coordination.k8s.io/v1", "Lease", "spec: {holderIdentity: <a|b>}"),
		object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "metadata: {name: $NS}, "+webhooks),
		object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "metadata: {name: $NS}, "+webhooks),
		object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "metadata: {name: $NS}, spec: {validations: [{expression: '<1|2> > 0'}], matchConstraints: {resourceRules: [{apiGroups: [none], apiVersions: [v1], operations: [CREATE], resources: [none]}]}}"),
		object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "metadata: {name: $NS}, spec: {policyName: none, validationActions: [<Audit|Warn>]}"),
		object("flowcontrol.apiserver.k8s.io/v1", "FlowSchema", "metadata: {name: $NS}, spec: {priorityLevelConfiguration: {name: catch-all}, matchingPrecedence: <9000|9001>}"),
		object("apiregistration.k8s.io/v1", "APIService", "metadata: {name: v1.$NS.example.com}, spec: {group: $NS.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: <1|2>}"),
		widgetCRD(version("v1", "properties: {<a|b>: {type: string}}")),
		widget("size: <s|m>"),
	}
}

func TestEveryKindGoesThroughALifetime(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.Options{ControllerManager: true})
	for _, text := range deployable() {
		first, second := alternatives(text)
		t.Run(kindIn(text), func(t *testing.T) {
			t.Parallel()
			w := worldOn(t, server)
			if kindIn(text) == "Widget" {
				w.InstallCRD(w.Parse(widgetCRD(version("v1", "properties: {size: {type: string}, policy: {type: string, default: deny}}"))))
			}
			lifetime(w, w.parse(first), w.parse(second))
		})
	}
}

func lifetime(w *world, manifest, edited *unstructured.Unstructured) {
	client := w.client(options{})
	run := func(stage string, as options, manifest *unstructured.Unstructured, want plan.Action) plan.Step {
		w.Helper()
		with, err := client.With(w.options(as))
		w.Must(err)
		step := w.apply(with, manifest).Steps[0]
		if step.Action != want {
			w.Fatalf("%s: the action is not %s: %s", stage, want, show(step))
		}
		w.wantUnchanged(client, as, manifest)
		return step
	}
	run("create", options{}, manifest, plan.Create)
	if step := run("revert with no edit", options{Revert: fieldwarden.RevertAll, Verify: true}, manifest, plan.Unchanged); step.Drift != nil {
		w.Errorf("an untouched object has drift: %s", show(step.Drift))
	}
	w.requests.Take()
	if w.apply(client, manifest); len(w.requests.Take("PATCH")) > 0 {
		w.Error("it took a dry run to find an untouched object unchanged")
	}
	run("edit", options{}, edited, plan.Apply)
	want := w.Get(edited)

	w.Patch("kubectl-edit", edited, "{metadata: {annotations: {edited: x}}}")
	w.Patch("someone", edited, "{metadata: {annotations: {orphan: x}}}")
	w.Eventually("the entry is deleted", func() bool {
		live := w.Get(edited)
		live.SetManagedFields(slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "someone" }))
		_, err := w.Resource(live).Update(w.Context(), live, metav1.UpdateOptions{FieldManager: "janitor"})
		return err == nil
	})
	if step := run("hand edit", options{}, edited, plan.Unchanged); len(step.Drift) != 2 {
		w.Errorf("the drift is %s", show(step.Drift))
	}
	run("revert", revert, edited, plan.Rewrite)
	run("take-over", options{FieldManager: "successor", TakeOver: texts{us}}, edited, plan.Rewrite)

	got := w.Get(edited)
	if slices.ContainsFunc(got.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == us || entry.Manager == "kubectl-edit"
	}) {
		w.Errorf("the managers are %s", managersOf(got))
	}
	if valuesAt(got, ".metadata.annotations.edited")+valuesAt(got, ".metadata.annotations.orphan") != "" {
		w.Errorf("the annotations are %v", got.GetAnnotations())
	}
	for _, object := range []tree.Map{want.Object, got.Object} {
		delete(object, "metadata")
		delete(object, "status")
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("the revert or the take-over changed content:\n%s", diff)
	}
}

var pair = regexp.MustCompile(`<([^<|>]*)\|([^<|>]*)>`)

func alternatives(text string) (first, second string) {
	return pair.ReplaceAllString(text, "${1}"), pair.ReplaceAllString(text, "${2}")
}

func kindIn(manifest string) string {
	_, rest, _ := strings.Cut(manifest, "kind: ")
	kind, _, _ := strings.Cut(rest, ",")
	return kind
}
