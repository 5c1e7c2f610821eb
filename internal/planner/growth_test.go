package planner_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const growingSchema = `{"type": "object", "properties": {"apiVersion": {"type": "string"}, "kind": {"type": "string"},
	"metadata": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
	"spec": {"type": "object", "properties": {"size": {"type": "string"},
		"keys": {"type": "object", "additionalProperties": {"type": "string"}},
		"items": {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"],
			"items": {"type": "object", "properties": {"name": {"type": "string"}, "value": {"type": "string"}}}}}}}}`

// grown returns a widget with n keys or items, whose names start with prefix.
func grown(field string, n int, prefix, value string) tree.Map {
	keys, items := tree.Map{}, []any{}
	for i := range n {
		name := fmt.Sprintf("%s%d", prefix, i)
		keys[name], items = value, append(items, tree.Map{"name": name, "value": value})
	}
	spec := tree.Map{"size": "s", field: tree.Map{"keys": keys, "items": items}[field]}
	return tree.Map{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": tree.Map{"name": "w"}, "spec": spec}
}

// BenchmarkGrowth decides about an object with 500 and with 5,000 keys or items. We have
// applied those named "a...", and another manager may have applied more since.
func BenchmarkGrowth(b *testing.B) {
	var root spec.Schema
	if err := root.UnmarshalJSON([]byte(growingSchema)); err != nil {
		b.Fatal(err)
	}
	widgets, err := model.New("Widget", map[string]*spec.Schema{"Widget": &root})
	if err != nil {
		b.Fatal(err)
	}
	all := []ownership.Path{ownership.MustParsePath(".spec.keys"), ownership.MustParsePath(".spec.items[*].value")}
	claims := func(c planner.Claims) planner.Policy { return planner.Policy{Claims: c} }
	for _, c := range []struct {
		name string
		// other has applied the names with the prefix theirs. "nobody" leaves no entry.
		other, theirs string
		// prefix and value are those of our manifest.
		prefix, value string
		policy        planner.Policy
		action        plan.Action
	}{
		{"same", "", "", "a", "old", planner.Policy{}, plan.Unchanged},
		{"changed", "", "", "a", "new", planner.Policy{}, plan.Apply},
		{"renamed", "", "", "b", "old", planner.Policy{}, plan.Apply},
		{"conflict", "other", "a", "a", "new", planner.Policy{}, plan.Refuse},
		{"forced", "other", "a", "a", "new", planner.Policy{ForceConflicts: true}, plan.Apply},
		{"drift", "k9s", "b", "a", "new", planner.Policy{}, plan.Rewrite},
		{"revert", "k9s", "b", "a", "new", claims(planner.Claims{RevertManual: true}), plan.Rewrite},
		{"take-over", "other", "b", "a", "new", claims(planner.Claims{TakeOver: []string{"other"}}), plan.Rewrite},
		{"ownerless", "nobody", "b", "a", "new", planner.Policy{}, plan.Apply},
		{"revert-ownerless", "nobody", "b", "a", "new", claims(planner.Claims{RevertUnowned: true}), plan.Rewrite},
		{"ignored", "other", "a", "a", "new", planner.Policy{Ignore: all}, plan.Unchanged},
		{"absent", "other", "b", "a", "new", planner.Policy{Absent: all}, plan.Rewrite},
	} {
		for _, field := range []string{"keys", "items"} {
			for _, n := range []int{500, 5000} {
				b.Run(fmt.Sprintf("%s/%s=%d", c.name, field, n), func(b *testing.B) {
					m := &memory{model: widgets}
					first := planner.Apply{Manifest: grown(field, n, "a", "old"), Policy: planner.Policy{Manager: "us"}}
					m.live, _ = m.DryRun(*first.Decide(nil, m, time.Time{}).Write)
					if c.other != "" {
						m.live, _ = m.DryRun(planner.Write{Manager: c.other, Content: grown(field, n, c.theirs, "theirs")})
					}
					if c.other == "nobody" {
						m.live.Entries = m.live.Entries[:1]
					}
					c.policy.Manager = "us"
					goal := planner.Apply{Manifest: grown(field, n, c.prefix, c.value), Policy: c.policy}
					for b.Loop() {
						if step := goal.Decide(m.live, m, time.Time{}).Step; step.Action != c.action {
							b.Fatalf("the step is %s, %+v", step.Action, step.Failure)
						}
					}
				})
			}
		}
	}
}
