package ownership

import (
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
var ManagerKinds = map[string]plan.ManagerKind{
	"kubectl-edit":     plan.Person,
	"kubectl-patch":    plan.Person,
	"kubectl-label":    plan.Person,
	"kubectl-annotate": plan.Person,
	"kubectl-set":      plan.Person,
	"kubectl-replace":  plan.Person,
	"kubectl-taint":    plan.Person,
	"kubectl-rollout":  plan.Person,
	"kubectl":          plan.Person, // kubectl scale; as Apply it is plan.KubectlApply
	"k9s":              plan.Person,
	"node-fetch":       plan.Person, // Lens
	"Headlamp *":       plan.Person,
	"dashboard":        plan.Person,
	"Mozilla":          plan.Person,

	"kubectl-client-side-apply": plan.KubectlApply,

	"kube-controller-manager": plan.Controller,
	"k3s":                     plan.Controller,
	"kubelet":                 plan.Controller,
	"cert-manager-cainjector": plan.Controller,
	"keda":                    plan.Controller,
	"velero-server":           plan.Controller,

	"clusterrole-aggregation-controller": plan.Controller,
}

// Kind returns the kind of the entry's manager.
func (e Entry) Kind() plan.ManagerKind {
	switch {
	case e.Subresource == "status":
		return plan.Controller
	case e.Manager == "kubectl" && e.Applied():
		return plan.KubectlApply
	case tools.IsManager(e.Manager):
		return plan.DeployTool
	}
	if kind, ok := ManagerKinds[e.Manager]; ok {
		return kind
	}
	for name, kind := range ManagerKinds {
		if tools.Matches(name, e.Manager) {
			return kind
		}
	}
	return plan.UnknownManager
}
