package ownership_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestAManagersKindFollowsFromItsWholeName(t *testing.T) {
	people := []string{"portal"}
	for want, names := range map[plan.ManagerKind][]string{
		plan.Person:         {"kubectl", "oc", "k9s", "argocd-server", "GoogleCloudConsole", "Headlamp 0.30", "portal"},
		plan.KubectlApply:   {"kubectl-create", "kubectl-client-side-apply"},
		plan.DeployTool:     {"helm", "HashiCorp", "terraform-provider-helm_v2.13.0_x5", "argocd-application-controller"},
		plan.Controller:     {"kubelite", "k3s"},
		plan.UnknownManager: {"node-fetch", "curl", "kubectl-argo-rollouts", "helm-operator", "portal-sync"},
	} {
		for _, name := range names {
			for _, manager := range []string{name, name + ".exe"} {
				if got := (ownership.Entry{Manager: manager}).KindWith(people); got != want {
					t.Errorf("%s is %s, want %s", manager, got, want)
				}
			}
		}
	}
	if got := (ownership.Entry{Manager: "kubectl.exe", Operation: metav1.ManagedFieldsOperationApply}).Kind(); got != plan.KubectlApply {
		t.Errorf("an apply by kubectl.exe is %s", got)
	}
	if got := (ownership.Entry{Manager: "portal", Subresource: "status"}).KindWith(people); got != plan.Controller {
		t.Errorf("a person's write to status is %s", got)
	}
}
