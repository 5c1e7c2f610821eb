package fieldwarden

import (
	"fmt"
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/ownership"
)

// selectItems sets aside the items that the selector passes over.
func (r *run) selectItems() {
	if r.options.Selector == nil || len(r.items) == 0 {
		return
	}
	r.unselected = r.where(func(it *item) bool { return !r.selects(it.manifest) })
	if r.items = r.where(func(it *item) bool { return r.selects(it.manifest) }); len(r.items) == 0 {
		r.abort(fmt.Errorf("no objects match the selector %q (%d were read)", r.options.Selector, len(r.unselected)))
	}
}

func (r *run) selects(content tree.Map) bool {
	return r.options.Selector == nil || r.options.Selector.Matches(tree.Labels(content))
}

// applyRules gives an item its policy, by the labels in content. It returns what
// the rules say of pruning it.
func (r *run) applyRules(it *item, content tree.Map) (neverPrune bool) {
	policy := r.policy
	replace := func(setting, with *bool) {
		if with != nil {
			*setting = *with
		}
	}
	for i := range r.rules {
		rule := &r.rules[i]
		if !rule.Match.selects(it.ref, content) {
			continue
		}
		it.rules = append(it.rules, rule)
		if replace(&policy.Adopt, rule.Adopt); rule.Adopt != nil && !*rule.Adopt {
			policy.AdoptFrom = nil
		}
		replace(&policy.ForceConflicts, rule.ForceConflicts)
		replace(&policy.Share, rule.Share)
		replace(&policy.Recreate, rule.Recreate)
		replace(&policy.CreateOnly, rule.CreateOnly)
		replace(&neverPrune, rule.NeverPrune)
		if rule.Revert != nil {
			policy.RevertManual, policy.RevertUnowned = *rule.Revert&RevertManual != 0, *rule.Revert&RevertUnowned != 0
		}
		policy.AdoptFrom = slices.Concat(policy.AdoptFrom, rule.AdoptFrom)
		policy.TakeOver = slices.Concat(policy.TakeOver, rule.TakeOver)
		policy.Trust = slices.Concat(policy.Trust, rule.Trust)
		policy.Ignore = slices.Concat(policy.Ignore, rule.ignore)
		policy.Absent = slices.Concat(policy.Absent, rule.absent)
	}
	it.policy = policy
	return neverPrune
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
