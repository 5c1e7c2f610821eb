package inspect_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/applyconfigurations/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/load"
)

// saved is what kubectl get -o yaml --show-managed-fields printed.
const saved = `
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
  managedFields:
  - {manager: kustomize-controller, operation: Apply, apiVersion: v1, fieldsV1: {"f:data": {"f:mode": {}}}}
  - {manager: kubectl-edit, operation: Update, apiVersion: v1, fieldsV1: {"f:data": {"f:debug": {}}}}
data: {mode: fast, debug: "true", legacy: "1"}
`

func ExampleBlameObjects() {
	objects, err := load.Stream("saved.yaml", strings.NewReader(saved))
	if err != nil {
		log.Fatal(err)
	}
	blames, err := inspect.BlameObjects(objects, inspect.Selection{}, inspect.BlameOptions{Paths: []string{".data"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, field := range blames[0].Fields {
		fmt.Println(field.Path, string(field.Value), field.Owners)
	}
	// Output:
	// .data.debug "true" ["kubectl-edit" (Update)]
	// .data.legacy "1" []
	// .data.mode "fast" ["kustomize-controller" (Apply)]
}

func ExampleAuditObjects() {
	objects, err := load.Stream("saved.yaml", strings.NewReader(saved))
	if err != nil {
		log.Fatal(err)
	}
	report, err := inspect.AuditObjects(objects, inspect.Selection{}, inspect.AuditOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range report.Findings {
		fmt.Println(finding.Severity, finding.Rule, finding.Paths)
		fmt.Println(finding.Fix)
	}
	// Output:
	// warning hand-edit [.data.debug]
	// fieldwarden revert configmap/settings -n shop
}

// A pipeline has a new name, and its old one still owns every field.
func ExampleClient_Transfer() {
	ctx := context.Background()
	server, err := testserver.LaunchShared()
	if err != nil {
		log.Fatal(err)
	}
	config := server.Config() // Any *rest.Config will do.
	settings := corev1.ConfigMap("settings", "default").WithData(map[string]string{"mode": "fast"})
	if _, err := typedcorev1.NewForConfigOrDie(config).ConfigMaps("default").Apply(ctx, settings, metav1.ApplyOptions{FieldManager: "pipeline-v1"}); err != nil {
		log.Fatal(err)
	}

	client, err := inspect.New(config, inspect.Options{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := client.Transfer(ctx,
		inspect.Selection{Namespace: "default", Targets: []string{"configmaps"}},
		inspect.TransferOptions{From: []string{"pipeline-v1"}, To: "pipeline-v2"})
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range result.Steps {
		fmt.Println(step.Object, step.Outcome, step.Transfers[0].Paths)
	}
	// Output: ConfigMap/default/settings written [.data.mode]
}
