package conformance_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/fakecluster"
)

// Check aimed at one kind. In a test, pass the same options to Run.
func ExampleCheck() {
	cluster, err := fakecluster.New()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	results, err := conformance.Check(context.Background(), cluster.Config(), conformance.ForKind(conformance.Kind{
		GroupVersionKind:    schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"},
		Resource:            "configmaps",
		Field:               conformance.Field{Path: ".data.colour", Values: [3]any{"red", "green", "blue"}},
		StrategicMerge:      true,
		UnconditionalUpdate: true,
		NoGeneration:        true,
	}))
	if err != nil {
		log.Panic(err)
	}
	failed := 0
	for _, result := range results {
		if result.Err != nil {
			failed++
			fmt.Println(result.Scenario, result.Err)
		}
	}
	fmt.Println(results[0].Area, results[0].Scenario)
	fmt.Println(failed, "failed")
	// Output:
	// apply creates a missing object
	// 0 failed
}
