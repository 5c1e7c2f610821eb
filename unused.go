package fieldwarden

import (
	"fmt"
	"slices"

	"github.com/fieldwarden/fieldwarden/ownership"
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
