package manifest

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

func TestKustomizeBuildsWhatKubectlBuilds(t *testing.T) {
	kubectl := testserver.Program(t, "kubectl")
	inFolder(t, map[string]string{
		"base/kustomization.yaml": "resources: [all.yaml]\n",
		"base/all.yaml": "\uFEFF" + account("web") + "  annotations: {note: kept}\r\n---\n" + account("web-admin") + `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: &labels {app: web}}
spec:
  selector: {matchLabels: *labels}
  template:
    spec:
      containers: [{name: app, image: app, envFrom: [{configMapRef: {name: settings}}]}]
`,
		"prod/app.yaml": "not: {{ parsed }}\r\n",
		"prod/kustomization.yaml": `namePrefix: prod-
namespace: shop
resources: [../base]
images: [{name: app, newTag: "1.10"}]
configMapGenerator: [{name: settings, files: [app.yaml]}]
patches:
- target: {kind: Deployment}
  patch: '[{"op": "add", "path": "/spec/replicas", "value": 3}]'
- patch: '{apiVersion: v1, kind: ServiceAccount, metadata: {name: web-admin, annotations: {a: b}}}'
`,
	})
	built, err := Read(Sources{Kustomize: "prod"})
	wantError(t, err)

	cmd := exec.Command(kubectl, "kustomize", "prod", "--kubeconfig", os.DevNull)
	text, err := cmd.Output()
	wantError(t, err)
	want, err := Read(stdin(string(text)))
	wantError(t, err)
	wantObjects(t, built, "base/all.yaml:1 v1 ServiceAccount/prod-web", "base/all.yaml:7 v1 ServiceAccount/prod-web-admin",
		"prod/kustomization.yaml:0 v1 ConfigMap/"+want[2].Object.GetName(), "base/all.yaml:12 apps/v1 Deployment/prod-web")
	for i := range built {
		if diff := cmp.Diff(want[i].Object, built[i].Object); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAKustomizeErrorNamesItsCauseButNoSecret(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {password: hunter2}\n"
	for name, c := range map[string]struct{ kustomization, file, want string }{
		"broken resource":  {"resources: [a.yaml]", secret + "\tx: 1\n", "a.yaml:5: the line is indented with a tab"},
		"missing resource": {"resources: [gone.yaml]", "", "gone.yaml"},
		"no kind":          {"resources: [a.yaml]", strings.Replace(secret, "kind: Secret\n", "", 1), "kind"},
		"twice":            {"resources: [a.yaml]", secret + "---\n" + secret, "already registered id: Secret.v1.[noGrp]/s.[noNs]"},
		"unknown key":      {"resource: [a.yaml]", "", `unknown field "resource"`},
		"bad literal":      {"secretGenerator: [{name: s, literals: [hunter2]}]", "", "loading KV pairs"},
		"bad patch":        {"resources: [a.yaml]\npatches: [{patch: 'stringData: {password: hunter2}'}]", secret, "unable to parse SM or JSON patch"},
		"patch for nobody": {"resources: [a.yaml]\npatches: [{patch: '{apiVersion: v1, kind: Secret, metadata: {name: t}, data: {a: hunter2}}'}]", secret, "Secret.v1.[noGrp]/t.[noNs]"},
		"alias bomb":       {"resources: [a.yaml]", secret + aliasBomb, "aliases expand to more than the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, map[string]string{"kustomization.yaml": c.kustomization, "a.yaml": c.file})
			_, err := Read(Sources{Kustomize: "."})
			t.Log(err)
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("error = %v, want %s", err, c.want)
			}
		})
	}
}
