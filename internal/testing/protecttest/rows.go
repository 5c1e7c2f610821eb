package protecttest

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

// Parts of the policy's messages.
const (
	passes  = ""
	takes   = "may not change or remove its fields"
	merges  = "may not apply into it"
	edits   = "may not edit it"
	unmarks = "may not change or remove the labels and annotations that say so"
	moves   = "may not take it for"
	deletes = "may not delete it"
	fakes   = "may not write under that name"
)

const (
	data    = `data: {a: "1", b: "2"}`
	changed = `data: {a: "9", b: "2"}`
	added   = `data: {c: "3"}`
	flux    = "kustomize-controller"
	argo    = "argocd-controller"
)

func annotations(pairs string) string { return "metadata: {annotations: {" + pairs + "}}, " }

// ownedBy is the metadata that fieldwarden applies.
func ownedBy(manager string) string {
	return annotations("fieldwarden.io/owner: " + manager + `, fieldwarden.io/applied: "v1:none"`)
}

func kustomization(namespace, name, annotations string) string {
	return fmt.Sprintf("metadata: {labels: {kustomize.toolkit.fluxcd.io/name: %s, kustomize.toolkit.fluxcd.io/namespace: %s}, annotations: {%s}}, ",
		name, namespace, annotations)
}

func release(name string) string {
	return annotations("meta.helm.sh/release-name: " + name + ", meta.helm.sh/release-namespace: shop")
}

func application(name string) string {
	return annotations(`argocd.argoproj.io/tracking-id: "` + name + `:$ID"`)
}

const (
	adoptFrom = "fieldwarden.io/adopt-from: "
	ownerUser = "fieldwarden.io/owner-user: "
)

// guardedApply is the apply of a guarded client whose manager is named "manager".
func guardedApply(user, content string) request {
	return apply(user, "manager",
		annotations(`fieldwarden.io/owner: manager, fieldwarden.io/applied: "v1:none", `+ownerUser+`"`+user+`"`)+content)
}

// fluxFrom is the apply of a Kustomization whose manifest says where it takes the object from.
func fluxFrom(name, from, content string) request {
	return apply(Robot, flux, kustomization("flux", name, adoptFrom+from)+content)
}

// The objects that the rows start from.
var (
	ours     = []request{apply(Robot, "platform", ownedBy("platform")+data)}
	bound    = []request{apply(BoundUser, BoundManager, ownedBy(BoundManager)+data)}
	byFlux   = []request{apply(Robot, flux, kustomization("flux", "apps", "")+data)}
	byHelm   = []request{create(Person, "helm", release("web")+data)}
	byArgo   = []request{apply(Robot, argo, application("web")+data)}
	carried  = []request{apply(Robot, "pipeline", annotations("fieldwarden.io/owner: team-a")+data)}
	operated = []request{guardedApply(Robot, data)}
	unmarked = []request{apply(Robot, "platform", data)}

	helmToFlux = and(byHelm, fluxFrom("apps", "shop/web", data))
	oursToFlux = and(ours, fluxFrom("apps", "platform", data))
	// In namesake, the Kustomization has the name of the release that it took the object from.
	namesake = and(byHelm, apply(Robot, flux, kustomization("shop", "web", adoptFrom+"shop/web")+data))
	// In selfNamed and misled, the annotation names the present owner.
	selfNamed = []request{fluxFrom("apps", "flux/apps", data)}
	misled    = and(bound, patch(ControlPlane, "operator", annotations(adoptFrom+BoundManager)))
)

func and(given []request, more ...request) []request {
	return append(given[:len(given):len(given)], more...)
}

func clearOwners(object *lab.Object) { object.SetManagedFields([]metav1.ManagedFieldsEntry{{}}) }

// editOwners replaces text in the first entry's fields.
func editOwners(old, replacement string) func(*lab.Object) {
	return func(object *lab.Object) {
		entries := object.GetManagedFields()
		entries[0].FieldsV1 = metav1.NewFieldsV1(strings.Replace(entries[0].FieldsV1.GetRawString(), old, replacement, 1))
		object.SetManagedFields(entries)
	}
}

func renameOwner(name string) func(*lab.Object) {
	return func(object *lab.Object) {
		entries := object.GetManagedFields()
		entries[0].Manager = name
		object.SetManagedFields(entries)
	}
}

// anyKind runs on a built-in and on a custom kind.
var anyKind = []row{
	{"the owner changes a field", ours, apply(Robot, "platform", ownedBy("platform")+changed), passes},
	{"the owner, run by a person, drops a field", ours, apply(Person, "platform", ownedBy("platform")+`data: {a: "1"}`), passes},
	{"the owner rewrites", ours, patch(Person, "platform/rewrite", changed), passes},
	{"the owner lets go", ours, apply(Robot, "platform", data), passes},
	{"a forced apply", ours, apply(Robot, "marketplace", changed),
		`it belongs to "platform", so the user "` + Robot + `", writing as "marketplace", ` + takes},
	{"a forced apply as a dry run", ours, apply(Robot, "marketplace", changed).dry(), takes},
	{"an apply of other fields", ours, apply(Robot, "marketplace", added), merges},
	{"an apply of the same values", ours, apply(Robot, "marketplace", data), merges},
	{"an apply that carries its own owner annotation", ours,
		apply(Robot, "rival", annotations("fieldwarden.io/owner: rival")+data), unmarks},
	{"an apply that comes to own the mark", ours, apply(Robot, "rival", annotations("fieldwarden.io/owner: platform")), merges},
	{"a controller changes the owner's field", ours, patch(Robot, "operator", changed),
		takes + ". Make the change through its owner. To allow this manager, add it to fieldwarden protect on with --trust."},
	{"a controller named by its user agent does", ours, patch(Robot, "operator", changed).agent(), `writing as "operator", ` + takes},
	{"a controller removes the owner's field", ours, patch(Robot, "operator", `data: {a: null}`).agent(), takes},
	{"a controller adds a field", ours, patch(Robot, "operator", added), passes},
	{"a controller changes its field", and(ours, patch(Robot, "operator", added)),
		patch(Robot, "operator", `data: {c: "4"}`).agent(), passes},
	{"a controller applies a label", ours, apply(Robot, "operator", `metadata: {labels: {seen: "yes"}}`), passes},
	{"a controller adds a finalizer", ours, patch(Robot, "operator", `metadata: {finalizers: [a.test/b]}`), passes},
	{"a person removes the owner's finalizer",
		[]request{apply(Robot, "platform", `metadata: {finalizers: [a.test/b], annotations: {fieldwarden.io/owner: platform}}, `+data)},
		patch(Person, "kubectl-patch", `metadata: {finalizers: null}`), passes},
	{"an earlier applier changes its own field", and(ours, apply(ControlPlane, "operator", added)),
		apply(Robot, "operator", `data: {c: "4"}`), passes},
	{"an earlier applier lets go of a field", and(ours, apply(ControlPlane, "operator", `data: {c: "3", d: "4"}`)),
		apply(Robot, "operator", added), passes},
	{"a person changes a field", ours, patch(Person, "kubectl-edit", changed), takes},
	{"a person adds a field", ours, patch(Person, "kubectl-edit", added), edits},
	{"a person adds a field with any tool", ours, patch(Person, "curl", added).agent(), edits},
	{"a person adds a label", ours, patch(Person, "kubectl-label", `metadata: {labels: {a: b}}`), edits},
	{"kubectl with a service account", ours, patch(Robot, "kubectl-patch", added), edits},
	{"a dashboard with a service account", ours, patch(Robot, "Headlamp 0.30", added), edits},
	{"client-side apply", ours, patch(Person, "kubectl-client-side-apply", changed), takes},
	{"a person asks Flux to reconcile", ours, patch(Person, "flux", annotations(`reconcile.fluxcd.io/requestedAt: now`)), passes},
	{"a write that changes nothing", ours, update(Person, "kubectl-replace", func(*lab.Object) {}), passes},
	{"removing the mark", ours, patch(Robot, "operator", annotations("fieldwarden.io/owner: null")), unmarks},
	{"clearing managedFields", ours, update(Robot, "operator", clearOwners), takes},
	{"renaming the owner's entry", ours, update(Robot, "operator", renameOwner("operator")), takes},
	{"a deploy tool adds a field", ours, patch(Robot, "helm", added), edits},
	{"the control plane", ours, patch(ControlPlane, "anything", changed), passes},
	{"a trusted manager", ours, patch(Robot, TrustedManager, changed), passes},
	{"a trusted manager removes the mark", ours, patch(Robot, TrustedManager, annotations("fieldwarden.io/owner: null")), unmarks},
	{"a trusted manager removes the owner's user", operated, patch(Robot, TrustedManager, annotations(ownerUser+"null")), unmarks},
	{"a known controller changes the owner's user", operated, patch(Robot, "keda", annotations(ownerUser+"other")), unmarks},
	{"a controller gives the owner a user", ours, patch(Robot, "operator", annotations(ownerUser+"other")), unmarks},
	{"the owner gets a new user", operated, guardedApply(BoundUser, changed), passes},
	{"the owner updates its user", operated, patch(BoundUser, "manager", annotations(ownerUser+"other")), passes},
	{"a known controller", ours, apply(Robot, "cert-manager-cainjector", changed), passes},
	{"a share", ours, apply(Person, "monitoring/shared", added), passes},
	{"a share that takes a field", ours, apply(Person, "monitoring/shared", changed), takes},
	{"an adoption", ours, apply(Person, "heir", ownedBy("heir")+changed), passes},
	{"the old owner after an adoption", and(ours, apply(Person, "heir", ownedBy("heir")+changed)), apply(Robot, "platform", data), takes},
	{"a restore", ours, patch(Person, "fieldwarden-restore", changed), passes},
	{"a transfer", ours, update(Person, "fieldwarden-transfer", renameOwner("heir")), passes},
	{"a hold", ours, patch(Person, "fieldwarden-hold", annotations("fieldwarden.io/hold: x")), passes},
	{"a hold that also edits", ours, patch(Robot, "fieldwarden-hold", annotations("fieldwarden.io/hold: x")+added), edits},
	{"a hold under another name", ours, patch(Robot, "operator", annotations("fieldwarden.io/hold: x")), "may not change its holds"},
	{"a delete where the owner is not bound", ours, remove(Person), passes},
	{"an object that is being deleted", and(ours, patch(Robot, "operator", `metadata: {finalizers: [a.test/b]}`), remove(Person)),
		patch(Person, "kubectl-edit", changed), passes},
	{"an object with no mark", unmarked, apply(Person, "marketplace", changed), passes},

	{"the tool whose manifest carries the annotation", carried,
		apply(Robot, "pipeline", annotations("fieldwarden.io/owner: team-a")+changed), passes},
	{"a forced apply where the manifest carries it", carried, apply(Robot, "marketplace", changed), `"team-a" (manager "pipeline")`},
	{"a newer version of that tool", []request{apply(Robot, "pulumi-kubernetes-1", annotations("fieldwarden.io/owner: a")+data)},
		apply(Robot, "pulumi-kubernetes-2", annotations("fieldwarden.io/owner: a")+changed), passes},
	{"a mark that the control plane copied", []request{create(ControlPlane, "kube-controller-manager", ownedBy("platform")+data)},
		patch(Person, "kubectl-edit", changed), passes},
	{"a mark that kubectl copied", []request{create(Person, "kubectl-expose", kustomization("flux", "apps", "")+data)},
		patch(Person, "kubectl-edit", changed), passes},
	{"a mark that an operator copied to its child",
		[]request{create(Robot, "operator", `metadata: {annotations: {fieldwarden.io/owner: platform},
		ownerReferences: [{apiVersion: a.test/v1, kind: A, name: a, uid: a, controller: true}]}, `+data)}, patch(Robot, "other", changed), passes},
	{"a mark whose entries were wiped", and(ours, update(ControlPlane, "x", clearOwners)), apply(Robot, "marketplace", changed), merges},

	{"Flux upgrades", byFlux, apply(Robot, flux, kustomization("flux", "apps", "")+changed), passes},
	{"a forced kubectl apply on Flux's object", byFlux, apply(Person, "other", changed),
		`the Kustomization "flux/apps" (manager "kustomize-controller")`},
	{"a second Kustomization", byFlux, apply(Robot, flux, kustomization("flux", "infra", "")+data), moves + ` "flux/infra"`},
	{"a Kustomization of the same name elsewhere", byFlux, apply(Robot, flux, kustomization("team", "apps", "")+data), moves},
	{"a move between Kustomizations", byFlux,
		apply(Robot, flux, kustomization("flux", "infra", "fieldwarden.io/adopt-from: flux/apps")+data), passes},
	{"the first Kustomization after the move",
		and(byFlux, apply(Robot, flux, kustomization("flux", "infra", "fieldwarden.io/adopt-from: flux/apps")+data)),
		byFlux[0], moves},
	{"a move that names the wrong unit", byFlux,
		apply(Robot, flux, kustomization("flux", "infra", "fieldwarden.io/adopt-from: x")+data), moves},
	{"removing Flux's label", byFlux,
		patch(Person, "kubectl-label", `metadata: {labels: {kustomize.toolkit.fluxcd.io/name: null}}`), unmarks},
	{"annotating a move by hand", byFlux, patch(Person, "kubectl-annotate", annotations("fieldwarden.io/adopt-from: flux/apps")), unmarks},
	{"Argo CD applies Flux's object", byFlux, byArgo[0], unmarks},
	{"Flux after we adopted its object", and(byFlux, ours...), apply(Robot, flux, kustomization("flux", "apps", "")+changed), takes},
	{"Helm upgrades", byHelm, patch(Person, "helm", changed), passes},
	{"Helm on Windows upgrades", byHelm, patch(Person, "helm.exe", changed), passes},
	{"Helm upgrades, named by its user agent", byHelm, patch(Person, "helm", added).agent(), passes},
	{"Flux takes the release on", byHelm, patch(Robot, "helm-controller", changed), passes},
	{"a second release", byHelm, apply(Person, "helm", release("other")+data), `the release "shop/web"`},
	{"a person edits Helm's object", byHelm, patch(Person, "kubectl-edit", changed), takes},
	{"a move from Helm to Flux", helmToFlux, fluxFrom("apps", "shop/web", changed), passes},
	{"Helm after that move", helmToFlux, patch(Person, "helm", changed), takes},
	{"Helm comes to own the annotation of that move", helmToFlux, apply(Person, "helm", annotations(adoptFrom+"shop/web")), unmarks},
	{"a controller comes to own it", helmToFlux, apply(Robot, "operator", annotations(adoptFrom+"shop/web")), unmarks},
	{"a move back to Helm", and(helmToFlux, patch(Person, "helm", annotations(adoptFrom+"flux/apps")+changed)),
		patch(Person, "helm", data), passes},
	{"Flux after the move back", and(helmToFlux, patch(Person, "helm", annotations(adoptFrom+"flux/apps")+changed)), byFlux[0], takes},
	{"a move from us to Flux", oursToFlux, fluxFrom("apps", "platform", changed), passes},
	{"our old pipeline after that move", oursToFlux, apply(Robot, "platform", ownedBy("platform")+changed),
		takes + ". Make the change through its owner. To move it to another tool, give its new manifest the annotation " +
			adoptFrom + `"flux/apps". In an`},
	{"a move back to us", oursToFlux, apply(Robot, "platform",
		annotations(`fieldwarden.io/owner: platform, fieldwarden.io/applied: "v1:none", `+adoptFrom+"flux/apps")+changed), passes},
	{"an edit after a move to a unit of the same name", namesake, patch(Person, "kubectl-edit", changed), `the Kustomization "shop/web"`},
	{"Helm after a move to a unit of the same name", namesake, patch(Person, "helm", changed), takes},
	{"an edit where adopt-from names the owner", selfNamed, patch(Person, "kubectl-edit", changed), takes},
	{"the owner where adopt-from names it", selfNamed, fluxFrom("apps", "flux/apps", changed), passes},
	{"a second Kustomization where adopt-from is left", selfNamed,
		patch(Robot, flux, kustomization("flux", "infra", "")+data), moves},
	{"another tool where adopt-from is left", selfNamed, byArgo[0], unmarks},
	{"a second Kustomization that brings the same adopt-from", selfNamed, fluxFrom("infra", "flux/apps", data), passes},
	{"an edit where another manager left adopt-from", misled, patch(Person, "kubectl-edit", changed), takes},
	{"a delete where another manager left adopt-from", misled, remove(Robot), deletes},
	{"Argo CD on an object that Helm once installed", and(byHelm, apply(ControlPlane, argo, application("web")+data)),
		apply(Robot, argo, application("web")+changed), passes},
	{"Argo CD syncs", byArgo, apply(Robot, argo, application("web")+changed), passes},
	{"a second Application", byArgo, apply(Robot, argo, application("other")+data), `the Application "web"`},
	{"an edit in Argo CD's page", byArgo, patch(Robot, "argocd-server", added), edits},
	{"a tracking id of another object",
		[]request{apply(Robot, argo, annotations(`argocd.argoproj.io/tracking-id: "web:/Secret:a/b"`)+data)},
		patch(Person, "kubectl-edit", changed), passes},

	{"the bound user", bound, apply(BoundUser, BoundManager, ownedBy(BoundManager)+changed), passes},
	{"a member of the bound group", bound, patch(teamMember, BoundManager+"/rewrite", changed), passes},
	{"a faked name", bound, apply(Robot, BoundManager, ownedBy(BoundManager)+changed), fakes},
	{"an administrator's faked name", bound, patch(administrator, BoundManager+"/rewrite", changed), fakes},
	{"a name faked by the user agent", bound, patch(Robot, BoundManager, changed).agent(), fakes},
	{"a create under a faked name", nil, bound[0].by(Person), fakes},
	{"a diff under the bound name", bound, apply(Person, BoundManager, ownedBy(BoundManager)+changed).dry(), passes},
	{"a diff of a new object under the bound name", nil, bound[0].by(Person).dry(), passes},
	{"the bound user deletes", bound, remove(BoundUser), passes},
	{"the control plane deletes", bound, remove(ControlPlane), passes},
	{"another account deletes", bound, remove(Robot), deletes},
	{"an administrator deletes", bound, remove(administrator), deletes},
	{"a controller adds a field to a bound object", bound, patch(Robot, "operator", added), passes},
	{"a known controller's name on a bound object", bound, patch(Robot, "keda", changed), takes},
	{"a finalizer that hides a wipe", bound, update(Robot, "operator", func(object *lab.Object) {
		object.SetFinalizers([]string{"a.test/b"})
		clearOwners(object)
	}), takes},
	{"adopting a bound object", bound, apply(Person, "heir", ownedBy("heir")+data), "need the verb override"},
	{"the bound user adopts it", bound, apply(BoundUser, "heir", ownedBy("heir")+data), passes},
	{"an administrator adopts it", bound, apply(administrator, "heir", ownedBy("heir")+data), passes},
	{"moving a bound object", bound,
		apply(Robot, flux, kustomization("flux", "apps", "fieldwarden.io/adopt-from: "+BoundManager)+data), unmarks},
	{"a revert removes an edit", and(bound, patch(ControlPlane, "kubectl-edit", added)),
		patch(Person, "fieldwarden-revert", `data: {c: null}`), passes},
	{"a revert gives the owner a field", and(bound, patch(Person, "fieldwarden-revert", added)),
		update(Person, "fieldwarden-revert", editOwners(`"f:b":{}`, `"f:b":{},"f:c":{}`)), passes},
	{"a faked revert changes the owner's field", bound, patch(Person, "fieldwarden-revert", changed), takes},
	{"a faked revert gives the owner a user", bound, patch(Person, "fieldwarden-revert", annotations(ownerUser+"other")), unmarks},
	{"a faked revert disowns a field", bound, update(Person, "fieldwarden-revert", editOwners(`"f:b":{}`, `"f:b":{"f:x":{}}`)), takes},
	{"the controller reverts", bound, patch(Controller, "fieldwarden-revert", changed), passes},
	{"the controller under another name", bound, patch(Controller, "fieldwarden-restore", changed), takes},
	{"a faked restore", bound, patch(Person, "fieldwarden-restore", changed), takes},
	{"the bound user restores", bound, patch(BoundUser, "fieldwarden-restore", changed), passes},
	{"a transfer away from a bound owner", bound, update(Person, "fieldwarden-transfer", renameOwner("heir")), takes},
	{"a faked transfer adds a field", bound, patch(Person, "fieldwarden-transfer", added), takes},
	{"a share of a bound object", bound, apply(Person, "monitoring/shared", added), passes},
	{"a faked transfer after a wipe", and(bound, update(ControlPlane, "x", clearOwners)),
		patch(Person, "fieldwarden-transfer", changed), takes},
	{"a delete after a wipe", and(bound, update(ControlPlane, "x", clearOwners)), remove(Robot), deletes},
	{"a hold on a bound object", bound, patch(Person, "fieldwarden-hold", annotations("fieldwarden.io/hold: x")), passes},
	{"a faked hold", bound, patch(Person, "fieldwarden-hold", changed), takes},
}

func (r request) by(user string) request {
	r.user = user
	return r
}

var widgetRows = []row{
	{"a status patch", bound, patch(Robot, "operator", `status: {ready: "yes"}`).on("status"), passes},
	{"a person's status apply", ours, apply(Person, "kubectl", `status: {ready: "yes"}`).on("status"), passes},
}

func deployment(image string) string {
	return `spec: {replicas: 1, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
		spec: {containers: [{name: app, image: "` + image + `"}]}}}`
}

const restart = `spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}`

var (
	ourDeployment   = []request{apply(Robot, "platform", ownedBy("platform")+deployment("web:1"))}
	boundDeployment = []request{apply(BoundUser, BoundManager, ownedBy(BoundManager)+deployment("web:1"))}
)

var deploymentRows = []row{
	{"status", boundDeployment, patch(Robot, "operator", `status: {replicas: 1}`).on("status"), passes},
	{"a status patch that removes the mark", ourDeployment,
		patch(Robot, "operator", annotations("fieldwarden.io/owner: null")).on("status"), unmarks},
	{"scale", boundDeployment, patch(Person, "kubectl", `spec: {replicas: 3}`).on("scale"), passes},
	{"rollout restart", ourDeployment, patch(Person, "kubectl-rollout", restart), passes},
	{"rollout restart of a bound object", boundDeployment, patch(Person, "k9s", restart), passes},
	{"a restart that also edits", ourDeployment,
		patch(Person, "kubectl-rollout", `spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now, a: b}}}}`), edits},
	{"a restart of a bound object under the name of a hold", boundDeployment, patch(Person, "fieldwarden-hold", restart), edits},
	{"rollout pause", ourDeployment, patch(Person, "kubectl-rollout", `spec: {paused: true}`), passes},
	{"rollout undo", ourDeployment, patch(Person, "kubectl-rollout", deployment("web:0")), takes},
	{"an edit under the name of a rollout", ourDeployment, patch(Person, "kubectl-rollout", `spec: {minReadySeconds: 5}`), edits},
}

// webhook has no rules, so it is never called.
func webhook(more string) string {
	return `webhooks: [{name: a.protect.test, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {` + more + `}}]`
}

const address = `url: "https://127.0.0.1:1"`

var boundWebhook = []request{apply(BoundUser, BoundManager, ownedBy(BoundManager)+webhook(address+", caBundle: Cg=="))}

var webhookRows = []row{
	{"any CA injector", boundWebhook, patch(Robot, "certgen", webhook(address+", caBundle: YQ==")), passes},
	{"a CA injector that applies", boundWebhook,
		apply(Robot, "cert-manager-cainjector", `webhooks: [{name: a.protect.test, clientConfig: {caBundle: YQ==}}]`), passes},
	{"an injector that changes the address", boundWebhook,
		patch(Robot, "certgen", webhook(`url: "https://127.0.0.1:2", caBundle: YQ==`)), takes},
}
