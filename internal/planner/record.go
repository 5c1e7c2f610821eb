package planner

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Record is the goal that a set's parent list where the set's members can be found.
type Record struct {
	Set applyset.Set
	// Add must be in the record, and Drop goes from it unless it is in Add.
	Add, Drop applyset.Scope
	Policy    Policy
	// SkipDryRun is for a write that has been checked already, or cannot be checked yet.
	SkipDryRun bool
}

// Decide is part of [Goal].
func (r Record) Decide(live *ownership.Object, server Server, _ time.Time) Decision {
	var content tree.Map
	if live != nil {
		if refusal := guardRecord(live, r.Set, r.Policy); refusal != nil {
			return refused(refusal)
		}
		content = live.Content
	}
	record := r.Set.Read(content)
	scope := record.Without(r.Drop).Union(r.Add)
	if record.Tool == applyset.Tool && record.Manager == r.Policy.Manager && record.Equal(scope) {
		return unchanged()
	}
	write := Write{Verb: VerbApply, Manager: r.Policy.Manager, Content: r.Set.Manifest(scope, r.Policy.Manager), Force: true}
	if !r.SkipDryRun {
		if _, err := server.DryRun(write); err != nil {
			return Failed(fmt.Errorf("recording the set: %w", err), content)
		}
	}
	step := plan.Step{
		Action:  plan.Create,
		Reasons: []plan.Reason{{Rule: "set", Message: "records the kinds and namespaces of the members"}},
		After:   &unstructured.Unstructured{Object: write.Content},
	}
	if live != nil {
		step.Action, step.Before = plan.Apply, &unstructured.Unstructured{Object: r.Set.View(content)}
		step.Changes = changesBetween(step.Before.Object, step.After.Object)
	}
	return Decision{Step: step, Write: &write}
}

// RemoveRecord is the goal that a set's parent be gone, once its members are.
type RemoveRecord struct {
	Set applyset.Set
	// Emptied is the scope in which the run has removed every member.
	Emptied applyset.Scope
	Policy  Policy
}

// Decide is part of [Goal].
func (r RemoveRecord) Decide(live *ownership.Object, server Server, _ time.Time) Decision {
	if live == nil {
		return unchanged()
	}
	if refusal := guardRecord(live, r.Set, r.Policy); refusal != nil {
		return refused(refusal)
	}
	// Another run that has widened the record meanwhile may have added members.
	if !r.Set.Read(live.Content).Without(r.Emptied).Empty() {
		return unchanged()
	}
	decision := checkDelete(live, server)
	if decision.Step.Before != nil {
		decision.Step.Reasons = []plan.Reason{{Rule: "set", Message: "it records the set, which has no members left"}}
	}
	return decision
}

// guardRecord returns why an object may not be written as a set's parent, or nil.
func guardRecord(live *ownership.Object, set applyset.Set, policy Policy) *plan.Refusal {
	record := set.Read(live.Content)
	owner, ours := live.Owner(ownership.Claim{Manager: policy.Manager})
	if record.Tool != applyset.Tool && record.Tool != "" {
		owner, ours = plan.Owner{Type: plan.ToolOwner, Name: record.Tool, Evidence: "manages this set"}, false
	}
	if record.ID != set.ID() {
		// No consent helps: deleting the set would delete somebody's data.
		return &plan.Refusal{Reason: plan.Foreign, Owner: &owner,
			Message: "already exists for another purpose, so it cannot record this set: give the set another name"}
	}
	if refusal := terminatingRefusal(live); refusal != nil || ours || policy.Adopts(owner) {
		return refusal
	}
	return foreignRefusal(owner)
}
