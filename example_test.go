package fieldwarden_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

// localCluster returns the config of a server that has a new namespace.
func localCluster(namespace string) *rest.Config {
	server, err := testserver.LaunchShared()
	if err == nil {
		err = server.CreateNamespace(context.Background(), namespace)
	}
	if err != nil {
		log.Fatal(err)
	}
	return server.Config()
}

func settings(data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: data}
}

func ExampleClient_Apply() {
	client, err := fieldwarden.New(localCluster("shop"), fieldwarden.Options{FieldManager: "shop-operator", Namespace: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	for _, mode := range []string{"safe", "safe", "fast"} {
		result, err := client.Apply(context.Background(), settings(map[string]string{"mode": mode}))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Steps[0].Action, result.Steps[0].Object)
	}
	// Output:
	// create ConfigMap/shop/settings
	// unchanged ConfigMap/shop/settings
	// apply ConfigMap/shop/settings
}

func ExampleRefusedError() {
	ctx := context.Background()
	theirs, err := fieldwarden.New(localCluster("market"), fieldwarden.Options{FieldManager: "marketplace", Namespace: "market"})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := theirs.Apply(ctx, settings(map[string]string{"mode": "safe", "retired": "yes"})); err != nil {
		log.Fatal(err)
	}

	options := fieldwarden.Options{FieldManager: "platform", Namespace: "market"}
	ours, err := theirs.With(options)
	if err != nil {
		log.Fatal(err)
	}
	_, err = ours.Apply(ctx, settings(map[string]string{"mode": "safe"}))
	if refused, ok := errors.AsType[*fieldwarden.RefusedError](err); ok {
		fmt.Println(refused.Object, "belongs to", refused.Owner.Name)
		options.TakeOver = []string{refused.Owner.Name}
	}

	// Plan shows what that consent would do.
	if ours, err = ours.With(options); err != nil {
		log.Fatal(err)
	}
	result, err := ours.Plan(ctx, settings(map[string]string{"mode": "safe"}))
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range result.Steps[0].Changes {
		fmt.Printf("a take-over removes %s, which is %s\n", change.Path, change.Before)
	}
	// Output:
	// ConfigMap/market/settings belongs to marketplace
	// a take-over removes .data.retired, which is "yes"
}
