package fieldwarden_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

func printSteps(result *plan.Plan, err error) {
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range result.Steps {
		fmt.Println(step.Action, step.Object)
	}
}

func ExampleClient_DeleteSet() {
	ctx := context.Background()
	client, err := fieldwarden.New(localCluster("blog"), fieldwarden.Options{
		FieldManager: "pipeline", Namespace: "blog", Set: "site", Prune: true, Wait: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	banner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "banner"}}
	printSteps(client.Apply(ctx, settings(nil), banner))
	printSteps(client.Apply(ctx, settings(nil)))
	printSteps(client.DeleteSet(ctx, fieldwarden.DeleteOptions{}))
	// Output:
	// create ConfigMap/blog/settings
	// create ConfigMap/blog/banner
	// create Secret/blog/site
	// unchanged ConfigMap/blog/settings
	// delete ConfigMap/blog/banner
	// delete ConfigMap/blog/settings
	// delete Secret/blog/site
}

func ExampleClient_Restore() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "backups")
	if err != nil {
		log.Fatal(err)
	}
	file := filepath.Join(folder, "before.backup")
	client, err := fieldwarden.New(localCluster("wiki"), fieldwarden.Options{FieldManager: "pipeline", Namespace: "wiki"})
	if err != nil {
		log.Fatal(err)
	}
	// A backup is for one run.
	saving, err := client.With(fieldwarden.Options{FieldManager: "pipeline", Namespace: "wiki", Backup: file})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()
	printSteps(client.Apply(ctx, settings(map[string]string{"mode": "safe"})))
	printSteps(saving.Delete(ctx, fieldwarden.DeleteOptions{}, settings(nil)))
	printSteps(client.Restore(ctx, fieldwarden.RestoreOptions{}, file))
	// Output:
	// create ConfigMap/wiki/settings
	// delete ConfigMap/wiki/settings
	// create ConfigMap/wiki/settings
}

func ExampleParsePolicy() {
	rules, err := fieldwarden.ParsePolicy("policy.yaml", []byte(`
apiVersion: fieldwarden.io/v1
kind: Policy
rules:
- match: {kind: ConfigMap, name: settings}
  createOnly: true
`))
	if err != nil {
		log.Fatal(err)
	}
	client, err := fieldwarden.New(localCluster("forum"), fieldwarden.Options{FieldManager: "pipeline", Namespace: "forum", Rules: rules})
	if err != nil {
		log.Fatal(err)
	}
	printSteps(client.Apply(context.Background(), settings(map[string]string{"mode": "first"})))
	printSteps(client.Apply(context.Background(), settings(map[string]string{"mode": "second"})))
	// Output:
	// create ConfigMap/forum/settings
	// unchanged ConfigMap/forum/settings
}
