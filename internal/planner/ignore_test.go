package planner_test

import (
	"slices"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
)

func TestTwoPathsIntoOneAtomicListKeepItsValuesInEitherOrder(t *testing.T) {
	for name, c := range map[string]struct {
		paths                []string
		live, ours, manifest string
	}{
		"one path selects by the value that the other ignores": {
			paths:    []string{".spec.rules[name=b].value", ".spec.rules[value=x].note"},
			live:     "spec: {rules: [{name: b, value: x, note: kept}]}",
			ours:     "spec: {rules: []}",
			manifest: "spec: {rules: [{name: b, value: other, note: other}]}",
		},
		"the manifest has only an ignored item that the list lacks": {
			paths:    []string{".spec.rules[name=b]", ".spec.rules[name=c]"},
			live:     "spec: {size: s, rules: [{name: a}, {name: c}]}",
			ours:     "spec: {size: s}",
			manifest: "spec: {size: s, rules: [{name: b}]}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 {
				slices.Reverse(c.paths)
				s := scenario{live: c.live, entries: []held{{manager: "us", fields: c.ours}}, manifest: c.manifest}
				for _, path := range c.paths {
					s.policy.Ignore = append(s.policy.Ignore, ownership.MustParsePath(path))
				}
				server := s.start(t)
				if step := server.apply(t); step.Failure != nil || step.Refusal != nil || !server.holds(t, c.live) {
					t.Errorf("ignoring %v: the step is %s, and spec is %v", c.paths, step.Action, server.memory.live.Content["spec"])
				}
			}
		})
	}
}
