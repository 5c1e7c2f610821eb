package controller

import (
	"cmp"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A namespace asks for reverts with this label and value.
const driftLabel, revertValue = "fieldwarden.io/drift", "revert"

var driftLabelPath = tree.Path("metadata", "labels", driftLabel)

type policy struct {
	rules planner.Rules
	// byKind are the rules that name a kind. Only those can have a Secret reverted.
	byKind planner.Rules
	// people are the managers that any rule counts as people.
	people []string
}

func newPolicy(rules []fieldwarden.Rule) (*policy, error) {
	all, err := compile(rules)
	byKind, errByKind := compile(slices.DeleteFunc(slices.Clone(rules), func(rule fieldwarden.Rule) bool {
		return rule.Match.Kind == ""
	}))
	p := &policy{rules: all, byKind: byKind}
	for _, rule := range rules {
		p.people = append(p.people, rule.Person...)
	}
	return p, cmp.Or(err, errByKind)
}

func compile(rules []fieldwarden.Rule) (planner.Rules, error) {
	checked, err := new(fieldwarden.Client).With(fieldwarden.Options{FieldManager: Name, Rules: rules})
	if err != nil {
		return planner.Rules{}, err
	}
	return batch.RulesOf(checked), nil
}

// terms are what the policy says of one object.
type terms struct {
	hints   deployer.Hints
	reverts bool
	// editable says that the object is meant to be edited once it exists.
	editable bool
	ignore   []ownership.Path
}

// of needs only an object's metadata. The namespace's label acts as a first rule.
func (p *policy) of(object *ownership.Object, labelled bool) terms {
	ref, rules := ownership.RefOf(object.Content), p.rules
	rules.Base.RevertManual = labelled
	found, _ := rules.For(ref, object.Content)
	if object.GroupKind() == kinds.Secret {
		named, _ := p.byKind.For(ref, object.Content)
		found.RevertManual = found.RevertManual && named.RevertManual
	}
	return terms{
		hints:   deployer.Hints{Trust: found.Trust, Person: found.Person},
		reverts: found.RevertManual && !found.Share && !found.CreateOnly, editable: found.CreateOnly, ignore: found.Ignore,
	}
}

// drifted returns the fields that count as drift, or would but for a hold.
func (t terms) drifted(drift planner.Drift, object *ownership.Object, wanted *planner.Wanted) []planner.DriftField {
	return slices.DeleteFunc(slices.Clone(drift.Fields), func(field planner.DriftField) bool {
		asksForReverts := object.GroupKind() == kinds.Namespace && field.Path.Equals(driftLabelPath)
		return !field.Counts && field.Hold == nil || t.editable || asksForReverts ||
			t.ignores(field.Path, object.Content) || wanted != nil && t.ignores(field.Path, wanted.Content)
	})
}

// ignores is true also for a field that has an ignored part, which a revert of it would take along.
func (t terms) ignores(field fieldpath.Path, content tree.Map) bool {
	return slices.ContainsFunc(t.ignore, func(path ownership.Path) bool {
		return path.Covers(field, content) || slices.ContainsFunc(path.Find(content), func(place fieldpath.Path) bool {
			return tree.Has(content, field) && tree.Within(place, tree.NewFinder(content).Place(field))
		})
	})
}
