package conformance

import (
	"slices"
	"testing"
)

func TestThereAreAHundredScenariosWithDistinctNames(t *testing.T) {
	plays, err := (&settings{}).plays()
	if err != nil {
		t.Fatal(err)
	}
	names, behaviours := map[string]bool{}, map[string]bool{}
	for _, p := range plays {
		names[p.name()], behaviours[p.area+"/"+p.behaviour] = true, true
	}
	t.Logf("%d scenarios in %d runs", len(behaviours), len(plays))
	if len(behaviours) < 100 || len(names) != len(plays) {
		t.Errorf("%d scenarios, and %d names for %d runs", len(behaviours), len(names), len(plays))
	}
}

func TestSkipTakesAreasAndNamesAsGoTestPrintsThem(t *testing.T) {
	plays, err := (&settings{skipped: []string{"scale", "Widget/dry_run/a_patch_stores_nothing"}}).plays()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{
		"Widget/scale/a negative count is invalid":  false,
		"Widget/dry run/a patch stores nothing":     false,
		"Deployment/dry run/a patch stores nothing": true,
	} {
		if got := slices.ContainsFunc(plays, func(p play) bool { return p.name() == name }); got != want {
			t.Errorf("%s runs: %t, want %t", name, got, want)
		}
	}
}
