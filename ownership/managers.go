package ownership

import "strings"

// A Kind says what stands behind a manager's name.
type Kind string

// The kinds of manager.
const (
	// Person is an edit by hand. Its fields are drift.
	Person Kind = "person"
	// KubectlApply is a deploy tool on its own objects, and a person on those
	// of another deployer.
	KubectlApply Kind = "kubectl-apply"
	// DeployTool is Helm, Flux, Argo CD or the like.
	DeployTool Kind = "deploy-tool"
	// Controller is a well-known controller, or any writer of status.
	Controller Kind = "controller"
	// Unknown is every other name. It is treated as a controller is.
	Unknown Kind = "unknown"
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

// managerKinds matches whole names, apart from the few that end in a star.
// Matching every name by its prefix would catch managers that nobody meant.
var managerKinds = map[string]Kind{
	"kubectl-edit":     Person,
	"kubectl-patch":    Person,
	"kubectl-label":    Person,
	"kubectl-annotate": Person,
	"kubectl-set":      Person,
	"kubectl-replace":  Person,
	"kubectl-taint":    Person,
	"kubectl-rollout":  Person,
	"kubectl":          Person, // kubectl scale; as Apply it is KubectlApply
	"k9s":              Person,
	"node-fetch":       Person, // Lens
	"Headlamp *":       Person,
	"dashboard":        Person,
	"Mozilla":          Person,

	"kubectl-client-side-apply": KubectlApply,

	"helm":                 DeployTool,
	"argocd-controller":    DeployTool,
	"kustomize-controller": DeployTool,
	"helm-controller":      DeployTool,
	"Terraform":            DeployTool,
	"pulumi-kubernetes-*":  DeployTool,
	"kapp":                 DeployTool,

	"kube-controller-manager": Controller,
	"k3s":                     Controller,
	"kubelet":                 Controller,
	"cert-manager-cainjector": Controller,
	"keda":                    Controller,
	"velero-server":           Controller,

	"clusterrole-aggregation-controller": Controller,
}

// Kind returns the kind of the entry's manager.
func (e Entry) Kind() Kind {
	switch {
	case e.Subresource == "status":
		return Controller
	case e.Manager == "kubectl" && e.Applied():
		return KubectlApply
	}
	if kind, ok := managerKinds[e.Manager]; ok {
		return kind
	}
	for name, kind := range managerKinds {
		if prefix, ok := strings.CutSuffix(name, "*"); ok && strings.HasPrefix(e.Manager, prefix) {
			return kind
		}
	}
	return Unknown
}
