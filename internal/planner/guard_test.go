package planner_test

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A guardCase applies a manifest to an object whose spec is `sized`.
type guardCase struct {
	name string
	// metadata is on the live object, and writer holds it.
	metadata, writer string
	// entries default to ours, of the whole spec.
	entries  []held
	manifest string
	policy   planner.Policy
	claims   planner.Claims
	// owner is whom the refusal names. With none, the apply goes ahead, for the reason rule.
	owner, rule string
}

func guardCases() []guardCase {
	const (
		controlled = "ownerReferences: [{kind: App, name: a, uid: u1, controller: true}]"
		member     = "labels: {" + ownership.SetLabel + ": one}"
		named      = "annotations: {" + ownership.OwnerAnnotation + ": %s}"
	)
	theirs := []held{{manager: "them", fields: sized}}
	cases := []guardCase{
		{name: "1: the manifest names another controller", metadata: controlled, writer: "us", owner: "App/a",
			manifest: "metadata: {ownerReferences: [{kind: App, name: b, uid: u2, controller: true}]}, " + both},
		{name: "1: the manifest names the same controller", metadata: controlled, writer: "us",
			manifest: "metadata: {" + controlled + "}, " + both},
		{name: "2: a member of another set", metadata: member, writer: "us", policy: planner.Policy{Set: "two"}, owner: "one"},
		{name: "2: a member of our set", metadata: member, writer: "us", policy: planner.Policy{Set: "one"}},
		{name: "3: the annotation names another", metadata: fmt.Sprintf(named, "them"), writer: "them", owner: "them"},
		{name: "3: the annotation names us", metadata: fmt.Sprintf(named, "us"), writer: "us", entries: theirs},
		{name: "4: another wrote its controller", metadata: controlled, writer: "them", owner: "App/a"},
		{name: "4: a mark that the control plane copied", metadata: "labels: {kapp.k14s.io/app: a}", writer: "kube-controller-manager"},
		{name: "4: another object's tracking id", writer: "them",
			metadata: "annotations: {argocd.argoproj.io/tracking-id: 'a:example.com/Widget:ns/other'}"},
		{name: "5: we have an entry"},
		{name: "5: we have an entry only on a subresource", owner: "them",
			entries: []held{theirs[0], {manager: "us", fields: sized, subresource: "scale", update: true}}},
		{name: "6: another owns the manifest's fields", metadata: "labels: {a: a, b: b}", writer: "labeller", entries: theirs, owner: "them"},
		{name: "6: no entries", entries: []held{}, owner: ownership.BeforeFirstApply},
		{name: "share", entries: theirs, policy: planner.Policy{Share: true}, rule: "share"},
		{name: "adopt", entries: theirs, claims: planner.Claims{Adopt: true}, rule: "adopt"},
		{name: "adopt from its owner", entries: theirs, claims: planner.Claims{AdoptFrom: []string{"them"}}, rule: "adopt"},
		{name: "adopt from someone else", entries: theirs, claims: planner.Claims{AdoptFrom: []string{"else"}}, owner: "them"},
		{name: "adopt from a set", metadata: member, writer: "them", claims: planner.Claims{Adopt: true}, rule: "adopt"},
		{name: "a take-over adopts", entries: theirs, claims: planner.Claims{TakeOver: []string{"them"}}, rule: "adopt"},
		{name: "force does not adopt", entries: theirs, policy: planner.Policy{ForceConflicts: true}, owner: "them"},
	}
	for _, tool := range tools.All {
		for _, mark := range tool.Marks {
			metadata := fmt.Sprintf("%s: {%s: 'a:example.com/Widget:ns/w'}", mark.In, mark.Key)
			cases = append(cases,
				guardCase{name: "4: another wrote " + mark.Key, metadata: metadata, writer: "them", owner: tool.Name},
				guardCase{name: "4: we wrote " + mark.Key, metadata: metadata, writer: "us"},
				guardCase{name: "adopt in spite of " + mark.Key, metadata: metadata, writer: "them", rule: "adopt",
					claims: planner.Claims{AdoptFrom: []string{tool.Name}}},
			)
		}
	}
	return cases
}

func (c guardCase) scenario() scenario {
	s := scenario{live: "metadata: {" + c.metadata + "}, " + sized, manifest: cmp.Or(c.manifest, both), policy: c.policy, entries: c.entries}
	if c.claims.Any() {
		s.policy.Claims = c.claims
	}
	switch {
	case c.entries == nil && c.writer == "us":
		s.entries = []held{{manager: "us", fields: s.live}}
		return s
	case c.entries == nil:
		s.entries = []held{{manager: "us", fields: sized}}
	}
	if c.writer != "" {
		s.entries = append([]held{{manager: c.writer, fields: "metadata: {" + c.metadata + "}"}}, s.entries...)
	}
	return s
}

func TestTheGuardDecidesWhoseObjectItIs(t *testing.T) {
	for _, c := range guardCases() {
		t.Run(c.name, func(t *testing.T) {
			server := c.scenario().start(t)
			step := server.apply(t)
			if c.owner != "" {
				if step.Refusal == nil || step.Refusal.Reason != plan.Foreign || step.Refusal.Owner.Name != c.owner || !server.holds(t, sized) {
					t.Errorf("want a refusal that names %q, got %s", c.owner, stepJSON(step))
				}
				return
			}
			if !server.holds(t, both) || c.rule != "" && !hasRule(step, c.rule) || c.rule == "" && hasRule(step, "adopt") {
				t.Fatalf("want a write for the reason %q, got %s", c.rule, stepJSON(step))
			}
			claimed := tree.Field[string](server.memory.live.Content, "metadata", "annotations", ownership.OwnerAnnotation) == "us"
			if claimed == c.policy.Share {
				t.Errorf("the object is claimed: %t", claimed)
			}
			server.policy = planner.Policy{Set: c.policy.Set, Share: c.policy.Share}
			if again := server.apply(t); again.Action != plan.Unchanged {
				t.Errorf("a second run, with no consent, gives %s", stepJSON(again))
			}
		})
	}
}

func TestNoConsentWritesToATerminatingObject(t *testing.T) {
	for _, policy := range []planner.Policy{{}, {Share: true}, {Claims: planner.Claims{Adopt: true}, ForceConflicts: true}} {
		c := guardCase{metadata: "deletionTimestamp: '2025-01-01T00:00:00Z', finalizers: [example.com/wait]", policy: policy}
		step := c.scenario().start(t).apply(t)
		if step.Refusal == nil || step.Refusal.Reason != plan.Terminating || len(step.Refusal.Finalizers) != 1 {
			t.Errorf("%+v gives %s", policy, stepJSON(step))
		}
	}
}
