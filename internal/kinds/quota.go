package kinds

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// FreedQuota returns the least that deleting an object gives back of one resource of a
// ResourceQuota, such as "pods" or "requests.cpu", which its successor is charged for.
func FreedQuota(old, successor tree.Map, name string) resource.Quantity {
	count := func(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }
	spec := tree.Field[tree.Map](old, "spec")
	if old["kind"] == "Pod" {
		// A quota may cover only one priority class, or only Pods with a deadline.
		next := tree.Field[tree.Map](successor, "spec")
		if tree.Field[string](spec, "priorityClassName") != tree.Field[string](next, "priorityClassName") ||
			(spec["activeDeadlineSeconds"] == nil) != (next["activeDeadlineSeconds"] == nil) {
			return count(0)
		}
		if phase := tree.Field[string](old, "status", "phase"); (phase == "Succeeded" || phase == "Failed") && name != "count/pods" {
			return count(0)
		}
	}
	switch {
	case strings.HasPrefix(name, "count/") || name == strings.ToLower(tree.Field[string](old, "kind"))+"s":
		return count(1)
	case name == "services.loadbalancers" && spec["type"] == "LoadBalancer":
		return count(1)
	case name == "services.nodeports":
		return count(len(paths(".spec.ports[*].nodePort")[0].Find(old)))
	}
	side, amount, _ := strings.Cut(name, ".")
	if side != "limits" && side != "requests" {
		side, amount = "requests", name
	}
	var sum resource.Quantity
	for _, item := range tree.Field[[]any](spec, "containers") {
		container, _ := item.(tree.Map)
		if used, err := resource.ParseQuantity(tree.Field[string](container, "resources", side, amount)); err == nil {
			sum.Add(used)
		}
	}
	return sum
}
