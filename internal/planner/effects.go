package planner

import (
	"slices"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// With returns the policy with the take-overs and reverts among some remedies. These two
// reach further than the problem that they are suggested for. It reports whether there are any.
func (p Policy) With(remedies []plan.Remedy) (wider Policy, changed bool) {
	p.TakeOver = slices.Clone(p.TakeOver)
	for _, remedy := range remedies {
		switch remedy.Flag {
		case "take-over":
			p.TakeOver, changed = append(p.TakeOver, remedy.Value), true
		case "revert":
			p.RevertManual = p.RevertManual || remedy.Value == "manual"
			p.RevertUnowned = p.RevertUnowned || remedy.Value == "unowned"
			changed = true
		}
	}
	return p, changed
}

// ClaimsFields reports, with no dry run, whether the goal takes over or reverts anything in an object.
func (a Apply) ClaimsFields(live *ownership.Object) bool {
	d := newDecider(a, live, nil, time.Time{})
	return d.RevertUnowned && !d.stateIntact() || slices.ContainsFunc(live.Entries, func(entry ownership.Entry) bool {
		return d.takesOver(entry, d.Claims) || d.RevertManual && d.byHand(entry)
	})
}

// showEffects adds to a step that was refused or has failed all that its remedies would
// change or remove. What the manifest does without them, which is in baseline, is left out.
func (d *decider) showEffects(start draft, baseline *ownership.Object) {
	switch refusal, failure := d.Step.Refusal, d.Step.Failure; {
	case refusal != nil:
		refusal.Changes, refusal.Removes = d.effectsOf(refusal.Remedies, start, baseline)
	case failure != nil:
		failure.Changes, failure.Removes = d.effectsOf(failure.Remedies, start, baseline)
	}
}

// effectsOf asks the server, which puts its defaults back, and falls back on the local merge.
func (d *decider) effectsOf(remedies []plan.Remedy, start draft, baseline *ownership.Object) (changes []plan.Change, removes []string) {
	policy, wider := d.With(remedies)
	if !wider {
		return nil, nil
	}
	d.loadModel()
	consenting := *d
	consenting.Policy, consenting.Decision = policy, Decision{Step: plan.Step{Object: d.Step.Object}}
	t := consenting.attempt(start, policy.Claims)
	d.broken = consenting.broken
	result := t.outcome()
	if result == nil {
		return nil, nil
	}
	var replaced []change
	for _, c := range d.compare(d.live.Content, result.Content) {
		switch {
		case c.path.Equals(setPath) || baseline != nil && tree.Same(baseline.Content, result.Content, c.path):
		case c.removed:
			removes = append(removes, pathString(c.path))
		default:
			replaced = append(replaced, c)
		}
	}
	before, after := secret.MaskPair(d.visible(d.live.Content), d.visible(result.Content))
	return describeChanges(replaced, before, after), removes
}

// outcome returns the best that is known of what a trial would store, or nil.
func (t trial) outcome() *ownership.Object {
	if t.result != nil {
		return t.result
	}
	return t.merged
}
