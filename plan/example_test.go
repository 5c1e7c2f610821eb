package plan_test

import (
	"fmt"

	"github.com/fieldwarden/fieldwarden/plan"
)

func ExampleRemedy() {
	fmt.Println(plan.Remedy{Flag: "take-over", Value: "Headlamp 0.30"})
	fmt.Println(plan.Remedy{Flag: "ignore", Value: `.metadata.annotations["a.b/c"]`})
	fmt.Println(plan.Remedy{Flag: "adopt", Value: "one,two"})
	fmt.Println(plan.Remedy{Flag: "recreate"})
	// Output:
	// --take-over 'Headlamp 0.30'
	// --ignore '.metadata.annotations["a.b/c"]'
	// --adopt='"one,two"'
	// --recreate
}

func ExamplePlan_Writes() {
	result := plan.Plan{Steps: []plan.Step{{Action: plan.Unchanged}, {Action: plan.Refuse}}}
	fmt.Println(result.Writes())
	// Output: false
}
