package planner_test

import (
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// Another entry's field does not enter the fingerprint, so only wanted can notice these.
func TestAMatchingFingerprintHidesNoEdit(t *testing.T) {
	cases := map[string]struct {
		entry  held
		policy planner.Policy
	}{
		"repair/unserved-version":    {entry: held{manager: "ctl", apiVersion: oldAPI}},
		"repair/interrupted-rewrite": {entry: held{manager: planner.RewriteManager("us"), update: true}},
		"repair/own-update":          {entry: held{manager: "us", update: true}},
		"take-over":                  {held{manager: "old"}, planner.Policy{Claims: planner.Claims{TakeOver: []string{"old"}}}},
		"revert":                     {held{manager: "k9s"}, planner.Policy{Claims: planner.Claims{RevertManual: true}}},
		"absent":                     {held{manager: "ctl"}, planner.Policy{Absent: []ownership.Path{ownership.MustParsePath(".spec.note")}}},
	}
	names := planner.EditsWithWanted()
	if len(names) != len(cases) {
		t.Fatalf("%d cases for the edits %v", len(cases), names)
	}
	for _, name := range names {
		c := cases[name]
		c.entry.fields = noted
		server := scenario{
			live: "spec: {size: m}", entries: []held{{manager: "us", fields: sized}}, manifest: sized, policy: c.policy,
		}.start(t)
		server.apply(t)
		live, later := server.memory.live, scenario{live: noted, entries: []held{c.entry}}.start(t).memory.live
		tree.Set(live.Content, tree.Path("spec", "note"), "x")
		live.Entries = append(live.Entries, later.Entries...)
		if step := server.apply(t); !hasRule(step, name) {
			t.Errorf("%s: the step is %s", name, stepJSON(step))
		}
	}
}
