package ownership_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestANewDeployToolIsOneRow(t *testing.T) {
	object := &ownership.Object{Content: tree.Map{"metadata": tree.Map{
		"labels":      tree.Map{"ship.example/fleet": "blue"},
		"annotations": tree.Map{"ship.example/options": "fast, Anchor"},
	}}}
	observe := func() []string {
		owner, _ := object.Owner(ownership.Claim{Manager: "us"})
		return []string{
			string(ownership.Entry{Manager: "ship-7"}.Kind()), owner.Name, owner.Evidence, fmt.Sprint(tools.KeepMark(object.Content)),
			tools.LikelyManager([]string{"ship", "helm"}),
		}
	}
	before, table := observe(), tools.All
	t.Cleanup(func() { tools.All = table })
	tools.All = append(slices.Clone(table), tools.Tool{
		Name: "ship", Managers: []string{"shipper", "ship-*"}, Drives: "helm",
		Marks: []tools.Mark{{In: tools.Labels, Key: "ship.example/fleet", Unit: "fleet"}},
		Keeps: []tools.Keep{{In: tools.Annotations, Key: "ship.example/options", Value: "anchor"}},
	})
	want := []string{string(plan.DeployTool), "ship", `marked it as part of fleet "blue"`, "the annotation ship.example/options: anchor", "shipper"}
	for i, got := range observe() {
		if got != want[i] || before[i] == want[i] {
			t.Errorf("got %q without the row and %q with it, want %q only with it", before[i], got, want[i])
		}
	}
	if got := tools.LikelyManager([]string{"ship"}); got != "" {
		t.Errorf("without the mark of the tool that it drives, the manager is %q", got)
	}
}
