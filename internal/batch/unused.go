package batch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// unusedSettings warns of ignored paths, rules and names of managers that had no effect
// on any task, as happens with a typing error. With partial, the tasks need not be all
// that the rules are for.
func unusedSettings(rules planner.Rules, tasks []*Task, partial bool) (warnings []string) {
	for _, path := range rules.Base.Ignore {
		if !slices.ContainsFunc(tasks, func(t *Task) bool { return t.holdsIgnored(path) }) {
			warnings = append(warnings, fmt.Sprintf("the ignored path %s matches nothing in the manifests or their live objects", path))
		}
	}
	if !partial && !slices.ContainsFunc(tasks, func(t *Task) bool { return t.Goal == nil }) {
		warnings = append(warnings, unusedRules(rules.List, tasks)...)
	}
	return append(warnings, misspeltManagers(rules.Base.Manager, tasks)...)
}

// unusedRules warns of each rule that selects no object, and of each path that a rule ignores in vain.
func unusedRules(rules []planner.Rule, tasks []*Task) (warnings []string) {
	matched := make([][]*Task, len(rules))
	for _, t := range tasks {
		for _, i := range slices.Concat(t.rules, t.Notes.Rules) {
			matched[i] = append(matched[i], t)
		}
	}
	for i, rule := range rules {
		name := fmt.Sprintf("rule %d of the policy", i+1)
		if rule.Source.File != "" {
			name = rule.Source.String() + ": the rule"
		}
		if len(matched[i]) == 0 {
			warnings = append(warnings, name+" matches no object")
			continue
		}
		var alone planner.Policy
		rule.Amend(&alone)
		for _, path := range alone.Ignore {
			if !slices.ContainsFunc(matched[i], func(t *Task) bool { return t.Manifest == nil || t.holdsIgnored(path) }) {
				warnings = append(warnings, fmt.Sprintf("%s ignores %s, which matches nothing in its objects", name, path))
			}
		}
	}
	return warnings
}

// holdsIgnored reports whether an ignored path names something in the task.
func (t *Task) holdsIgnored(path ownership.Path) bool {
	return t.Notes.Ignored.Has(path.String()) || path.Find(t.Manifest) != nil
}

// misspeltManagers warns of each name to take over or trust that no object has,
// if one has a name much like t. With none like it there is nothing to say: a
// take-over that has done its work leaves no trace of the name.
func misspeltManagers(ours string, tasks []*Task) (warnings []string) {
	named, present := map[string]bool{}, map[string]bool{}
	for _, t := range tasks {
		for _, name := range slices.Concat(t.policy.TakeOver, t.policy.Trust, t.policy.Person) {
			named[name] = true
		}
	}
	if len(named) == 0 {
		return nil
	}
	for _, t := range tasks {
		for _, name := range t.Notes.Managers {
			present[name] = true
		}
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(present)), func(name string) bool { return named[name] || name == ours })
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if present[name] || (ownership.Entry{Manager: name}).Kind() != plan.UnknownManager {
			continue // A well-known name is no slip, although helm is much like helm-controller.
		}
		if i := slices.IndexFunc(others, func(other string) bool { return resembles(name, other) }); i >= 0 {
			warnings = append(warnings, fmt.Sprintf("no object has a manager named %q: did you mean %q?", name, others[i]))
		}
	}
	return warnings
}

// resembles reports whether a name is another cut short, in another case, or with
// one slip in t.
func resembles(typed, name string) bool {
	typed, name = strings.ToLower(typed), strings.ToLower(name)
	if strings.HasPrefix(name, typed) {
		return true
	}
	alike := 0
	for ; typed != "" && name != "" && typed[0] == name[0]; alike++ {
		typed, name = typed[1:], name[1:]
	}
	for ; typed != "" && name != "" && typed[len(typed)-1] == name[len(name)-1]; alike++ {
		typed, name = typed[:len(typed)-1], name[:len(name)-1]
	}
	return max(len(typed), len(name)) <= min(alike, 2)
}
