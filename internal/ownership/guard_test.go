package ownership_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

func decode(t *testing.T, text string) (content tree.Map) {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "\t", " ")))
	if err == nil {
		err = utiljson.Unmarshal(encoded, &content)
	}
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func entry(manager, fields string) string {
	return "{manager: " + manager + ", operation: Apply, apiVersion: v1, fieldsV1: {" + fields + "}},"
}

func read(t *testing.T, kind, metadata, entries string) *ownership.Object {
	t.Helper()
	object, err := ownership.Read(&unstructured.Unstructured{Object: decode(t,
		"{apiVersion: v1, kind: "+kind+", metadata: {name: app, namespace: shop, managedFields: ["+entries+"], "+metadata+"}}")})
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestTheFirstRuleThatHoldsSaysWhoseAnObjectIs(t *testing.T) {
	const (
		controlled = "ownerReferences: [{kind: Tenant, name: one, uid: u1, controller: true}],"
		reference  = `'f:metadata': {'f:ownerReferences': {'k:{"uid":"u1"}': {}}}`
		helm       = "annotations: {meta.helm.sh/release-name: shop}"
		helmField  = "'f:metadata': {'f:annotations': {'f:meta.helm.sh/release-name': {}}}"
		a, bc      = "'f:data': {'f:a': {}}", "'f:data': {'f:b': {}, 'f:c': {}}"
	)
	tracked := func(id string) string { return "annotations: {argocd.argoproj.io/tracking-id: '" + id + "'}" }
	for _, c := range []struct{ name, metadata, entries, manifest, want string }{
		{"another controller than the manifest's", controlled + "annotations: {fieldwarden.io/owner: us}", entry("us", reference),
			"metadata: {ownerReferences: [{uid: u2, controller: true}]}", "Tenant/one"},
		{"the manifest's controller, whoever wrote it", controlled + "annotations: {fieldwarden.io/owner: them}", entry("them", reference),
			"metadata: {ownerReferences: [{uid: u1, controller: true}]}", "ours"},
		{"only a finalizer of ours", "", entry("them", a) + entry("us", `'f:metadata': {'f:finalizers': {'.': {}, 'v:"x"': {}}}`), "", "them"},
		{"another set", "labels: {applyset.kubernetes.io/part-of: other}, annotations: {fieldwarden.io/owner: us}",
			entry("us", a), "", "other"},
		{"our set", "labels: {applyset.kubernetes.io/part-of: mine}", entry("us", a), "", "ours"},
		{"the annotation, over an entry", "annotations: {fieldwarden.io/owner: them}", entry("us", a), "", "them"},
		{"the annotation, over a mark", "annotations: {fieldwarden.io/owner: us, meta.helm.sh/release-name: shop}",
			entry("helm", helmField), "", "ours"},
		{"a controller", controlled, entry("them", reference) + entry("us", a), "", "Tenant/one"},
		{"a controller that we named", controlled, entry("us", reference), "", "ours"},
		{"Helm's mark", helm, entry("helm", helmField) + entry("us", a), "", "helm"},
		{"a mark that we wrote", helm, entry("us", helmField), "", "ours"},
		{"a mark that was copied", helm, entry("kube-controller-manager", helmField) + entry("us", a), "", "ours"},
		{"the label that helm template prints", "labels: {app.kubernetes.io/managed-by: Helm}", entry("us", a), "", "ours"},
		{"Flux's mark", "labels: {kustomize.toolkit.fluxcd.io/name: apps}", entry("us", a), "", "flux"},
		{"kapp's mark", "labels: {kapp.k14s.io/app: '1'}", entry("us", a), "", "kapp"},
		{"kpt's mark", "annotations: {config.k8s.io/owning-inventory: x}", entry("us", a), "", "kpt"},
		{"Argo CD's mark", tracked("web:/ConfigMap:shop/app"), entry("us", a), "", "argocd"},
		{"Argo CD's mark of another object", tracked("web:apps/Deployment:shop/app"), entry("us", a), "", "ours"},
		{"most of the manifest's fields", "", entry("small", a) + entry("big", bc), "data: {a: x}", "small"},
		{"most of the object's", "", entry("small", a) + entry("big", bc), "data: {z: x}", "big"},
		{"a shared entry", "", entry("small", a) + entry("us/shared", bc), "data: {b: x}", "small"},
		{"no entries", "", "", "", ownership.BeforeFirstApply},
	} {
		owner, ours := read(t, "ConfigMap", c.metadata, c.entries).
			Owner(ownership.Claim{Manager: "us", Set: "mine", Manifest: decode(t, "{"+c.manifest+"}")})
		if ours != (c.want == "ours") || !ours && owner.Name != c.want {
			t.Errorf("%s: ours is %t, and the owner %+v", c.name, ours, owner)
		}
	}
}

func TestManagersAreMatchedByTheirWholeName(t *testing.T) {
	const update, apply = metav1.ManagedFieldsOperationUpdate, metav1.ManagedFieldsOperationApply
	for _, c := range []struct {
		entry ownership.Entry
		want  plan.ManagerKind
	}{
		{ownership.Entry{Manager: "kubectl-edit"}, plan.Person},
		{ownership.Entry{Manager: "kubectl-edit", Subresource: "status"}, plan.Controller},
		{ownership.Entry{Manager: "kubectl-editor"}, plan.UnknownManager},
		{ownership.Entry{Manager: "kubectl", Operation: update, Subresource: "scale"}, plan.Person},
		{ownership.Entry{Manager: "kubectl", Operation: apply}, plan.KubectlApply},
		{ownership.Entry{Manager: "Headlamp 0.30"}, plan.Person},
		{ownership.Entry{Manager: "pulumi-kubernetes-1f"}, plan.DeployTool},
		{ownership.Entry{Manager: "backing-edit"}, plan.UnknownManager}, // On a projected kind it stands for controllers as well as people.
		{ownership.Entry{Manager: "helm-operator"}, plan.UnknownManager},
	} {
		if got := c.entry.Kind(); got != c.want {
			t.Errorf("%+v is %s, not %s", c.entry, got, c.want)
		}
	}
}

func TestStringDataIsOwnedAsDataAndStoredAsItWas(t *testing.T) {
	object := read(t, "Secret", "", entry("vault", "'f:stringData': {'f:token': {}}"))
	if owners := object.OwnersOf(tree.Path("data", "token")); len(owners) != 1 {
		t.Fatalf("the owners are %v", owners)
	}
	encoded, err := object.Entries[0].Encode()
	if err != nil || string(encoded.FieldsV1.GetRawBytes()) != `{"f:stringData":{"f:token":{}}}` {
		t.Errorf("it is stored as %s: %v", encoded.FieldsV1, err)
	}
}

func TestDamagedEntriesAreAnError(t *testing.T) {
	for _, entries := range []string{"7", "[{manager: m, fieldsV1: {'k:{': {}}}]"} {
		if _, err := ownership.Read(&unstructured.Unstructured{Object: decode(t, "{metadata: {managedFields: "+entries+"}}")}); err == nil {
			t.Errorf("%s is read", entries)
		}
	}
}
