package ownership

import (
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Managers with a meaning of their own.
const (
	// BeforeFirstApply is the name that the server gives to the fields of an
	// object that had no entries when it was first applied to.
	BeforeFirstApply = "before-first-apply"
	// SharedSuffix ends the name under which fieldwarden writes to an object
	// that it does not claim.
	SharedSuffix = "/shared"
)

// ManagerKinds matches whole names, apart from the few that end in a star.
// Matching every name by its prefix would catch managers that nobody meant.
// The managers of deploy tools are in [tools.All].
//
// node-fetch is not here: it is Lens, but also every operator on the official JavaScript client.
var ManagerKinds = map[string]plan.ManagerKind{
	"kubectl-edit":       plan.Person,
	"kubectl-patch":      plan.Person,
	"kubectl-label":      plan.Person,
	"kubectl-annotate":   plan.Person,
	"kubectl-set":        plan.Person,
	"kubectl-replace":    plan.Person,
	"kubectl-taint":      plan.Person,
	"kubectl-rollout":    plan.Person,
	"kubectl":            plan.Person, // kubectl scale; as Apply it is plan.KubectlApply
	"oc":                 plan.Person,
	"k9s":                plan.Person,
	"Headlamp *":         plan.Person,
	"dashboard":          plan.Person,
	"Mozilla":            plan.Person,
	"GoogleCloudConsole": plan.Person,
	"argocd-server":      plan.Person, // edits in Argo CD's web page

	"kubectl-client-side-apply": plan.KubectlApply,
	"kubectl-create":            plan.KubectlApply,

	"kube-controller-manager": plan.Controller,
	"k3s":                     plan.Controller,
	"kubelite":                plan.Controller,
	"kubelet":                 plan.Controller,
	"cert-manager-cainjector": plan.Controller,
	"keda":                    plan.Controller,
	"velero-server":           plan.Controller,

	"clusterrole-aggregation-controller": plan.Controller,

	HoldManager:   plan.Controller,
	RevertManager: plan.Controller,
}

// Kind returns the kind of the entry's manager.
func (e Entry) Kind() plan.ManagerKind {
	program := tools.Program(e.Manager)
	switch {
	case e.Subresource == "status":
		return plan.Controller
	case (program == "kubectl" || program == "oc") && e.Applied():
		return plan.KubectlApply
	case tools.IsManager(program):
		return plan.DeployTool
	}
	if kind, ok := ManagerKinds[program]; ok {
		return kind
	}
	for name, kind := range ManagerKinds {
		if tools.Matches(name, program) {
			return kind
		}
	}
	return plan.UnknownManager
}

// KindWith is [Entry.Kind] for a user who has named more managers as people, with --person.
func (e Entry) KindWith(people []string) plan.ManagerKind {
	if e.Subresource != "status" && e.IsOneOf(people) {
		return plan.Person
	}
	return e.Kind()
}

// IsOneOf reports whether a user who typed these names means the entry's manager.
func (e Entry) IsOneOf(names []string) bool {
	return slices.Contains(names, e.Manager) || slices.Contains(names, tools.Program(e.Manager))
}

// NamespaceFurnishers are the managers under which the control plane makes the objects that every
// namespace has. A bare ServiceAccount has no entry at all.
var NamespaceFurnishers = []string{
	BeforeFirstApply, "kube-controller-manager", "k3s", "kubelite", "openshift-controller-manager", "service-ca-operator",
	"openshift.io/image-registry-pull-secrets_service-account-controller",
}
