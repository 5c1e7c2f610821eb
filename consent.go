package fieldwarden

import (
	"errors"
	"fmt"
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/planner"
)

// A consent is one thing that a user can allow, for all objects or by a rule for some.
type consent struct {
	// key names it in a policy file.
	key string
	// fromOptions copies it into the rule that the Options stand for. It is nil for a
	// consent that only rules can give.
	fromOptions func(Options, *Rule)
	// amend adds what a rule says of it to a policy.
	amend func(rule, *planner.Policy)
}

// consents are applied in this order.
var consents = []consent{
	{"forceConflicts", func(o Options, r *Rule) { r.ForceConflicts = &o.ForceConflicts },
		func(r rule, p *planner.Policy) { replace(&p.ForceConflicts, r.ForceConflicts) }},
	{"adopt", func(o Options, r *Rule) { r.Adopt = &o.Adopt },
		func(r rule, p *planner.Policy) {
			replace(&p.Adopt, r.Adopt)
			if r.Adopt != nil && !*r.Adopt {
				p.AdoptFrom = nil
			}
		}},
	{"adoptFrom", func(o Options, r *Rule) { r.AdoptFrom = o.AdoptFrom },
		func(r rule, p *planner.Policy) { extend(&p.AdoptFrom, r.AdoptFrom) }},
	{"share", func(o Options, r *Rule) { r.Share = &o.Share },
		func(r rule, p *planner.Policy) { replace(&p.Share, r.Share) }},
	{"takeOver", func(o Options, r *Rule) { r.TakeOver = o.TakeOver },
		func(r rule, p *planner.Policy) { extend(&p.TakeOver, r.TakeOver) }},
	{"revert", func(o Options, r *Rule) { r.Revert = &o.Revert },
		func(r rule, p *planner.Policy) {
			if r.Revert != nil {
				p.RevertManual, p.RevertUnowned = *r.Revert&RevertManual != 0, *r.Revert&RevertUnowned != 0
			}
		}},
	{"trust", func(o Options, r *Rule) { r.Trust = o.Trust },
		func(r rule, p *planner.Policy) { extend(&p.Trust, r.Trust) }},
	{"person", func(o Options, r *Rule) { r.Person = o.Person },
		func(r rule, p *planner.Policy) { extend(&p.Person, r.Person) }},
	{"ignore", func(o Options, r *Rule) { r.Ignore = o.Ignore },
		func(r rule, p *planner.Policy) { extend(&p.Ignore, r.ignore) }},
	{"recreate", func(o Options, r *Rule) { r.Recreate = &o.Recreate },
		func(r rule, p *planner.Policy) { replace(&p.Recreate, r.Recreate) }},
	{"neverPrune", nil, func(r rule, p *planner.Policy) { replace(&p.NeverPrune, r.NeverPrune) }},
	{"createOnly", nil, func(r rule, p *planner.Policy) { replace(&p.CreateOnly, r.CreateOnly) }},
	{"absent", nil, func(r rule, p *planner.Policy) { extend(&p.Absent, r.absent) }},
	{"ready", nil, func(r rule, p *planner.Policy) { replace(&p.Ready, r.Ready) }},
}

func replace[T any](setting, with *T) {
	if with != nil {
		*setting = *with
	}
}

// extend leaves no room after a list's first items, because policies share those. What
// the rules add for one object is its own, and can grow in place.
func extend[T any](list *[]T, with []T) {
	if len(*list) == 0 {
		*list = slices.Clip(with)
	} else {
		*list = append(*list, with...)
	}
}

func (r rule) amend(policy *planner.Policy) {
	for _, consent := range consents {
		consent.amend(r, policy)
	}
}

// rules checks and compiles the consents. The options act as a first rule that selects every object.
func (o Options) rules() (planner.Rules, error) {
	var first Rule
	for _, consent := range consents {
		if consent.fromOptions != nil {
			consent.fromOptions(o, &first)
		}
	}
	var problems []error
	rules := planner.Rules{Base: planner.Policy{
		Manager: o.FieldManager, DeleteData: o.DeleteData, KeepOwnUpdates: o.KeepOwnUpdates, Verify: o.Verify,
	}}
	first.compile(func(problem error, keys ...any) {
		problems = append(problems, fmt.Errorf("%v: %w", keys[0], problem))
	}).amend(&rules.Base)
	for i, one := range o.Rules {
		compiled := one.compile(func(problem error, keys ...any) {
			problems = append(problems, fmt.Errorf("rule %d of the policy, at %v: %w", i+1, keys, problem))
		})
		rules.List = append(rules.List, planner.Rule{Selects: one.Match.selects, Amend: compiled.amend, Source: one.Source})
	}
	return rules, errors.Join(problems...)
}
