package fieldwarden

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/plan"
)

// unusedIgnores warns of each ignored path that names nothing in any object.
func (r *run) unusedIgnores() (warnings []string) {
	for _, path := range r.policy.Ignore {
		if !slices.ContainsFunc(r.items, func(it *item) bool { return it.holdsIgnored(path) }) {
			warnings = append(warnings, fmt.Sprintf("the ignored path %s matches nothing in the manifests or their live objects", path))
		}
	}
	return warnings
}

// unusedRules warns of each rule that selects no object, and of each path that a
// rule ignores in vain. A run on only some of the objects cannot tell.
func (r *run) unusedRules() (warnings []string) {
	if r.partial || len(r.unselected) > 0 || slices.ContainsFunc(r.items, func(it *item) bool { return it.key.Name == "" }) {
		return nil
	}
	for i := range r.rules {
		rule := &r.rules[i]
		name := fmt.Sprintf("rule %d of the policy", i+1)
		if rule.Source.File != "" {
			name = rule.Source.String() + ": the rule"
		}
		matched := r.where(func(it *item) bool { return slices.Contains(it.rules, rule) })
		if len(matched) == 0 {
			warnings = append(warnings, name+" matches no object")
			continue
		}
		for _, path := range rule.ignore {
			if !slices.ContainsFunc(matched, func(it *item) bool { return it.leaving || it.holdsIgnored(path) }) {
				warnings = append(warnings, fmt.Sprintf("%s ignores %s, which matches nothing in its objects", name, path))
			}
		}
	}
	return warnings
}

// holdsIgnored reports whether an ignored path names something in the item.
func (it *item) holdsIgnored(path ownership.Path) bool {
	return path.Find(it.manifest) != nil ||
		slices.ContainsFunc(it.Ignored, func(other ownership.Path) bool { return other.String() == path.String() })
}

func (it *item) noteManagers(live *ownership.Object) {
	if len(it.policy.TakeOver)+len(it.policy.Trust) > 0 {
		for _, entry := range live.Entries {
			it.managers = append(it.managers, entry.Manager)
		}
	}
}

// misspeltManagers warns of each name to take over or trust that no object has,
// if one has a name much like it. With none like it there is nothing to say: a
// take-over that has done its work leaves no trace of the name.
func (r *run) misspeltManagers() (warnings []string) {
	named, present := map[string]bool{}, map[string]bool{}
	for _, it := range r.items {
		for _, name := range slices.Concat(it.policy.TakeOver, it.policy.Trust) {
			named[name] = true
		}
	}
	if len(named) == 0 {
		return nil
	}
	for _, it := range r.items {
		for _, name := range it.managers {
			present[name] = true
		}
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(present)), func(name string) bool { return named[name] || name == r.policy.Manager })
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
// one slip in it.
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
