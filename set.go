package fieldwarden

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A setRun is what a run knows of its ApplySet. The parent's scope is widened
// before the first member is written and narrowed after the last is deleted, so
// wherever a run stops, the scope holds every member.
type setRun struct {
	// parent has a step in the plan only if it is written, or stops the run.
	parent *item
	// recorded is the scope that the run found, needed is that of its manifests,
	// and emptied is what is left with no member once it has pruned.
	recorded, needed, emptied applyset.Scope
}

func parentKey(parent plan.Ref) cluster.Key {
	plural := map[string]string{"Secret": "secrets", "ConfigMap": "configmaps"}[parent.Kind]
	resource := cluster.Resource{GroupVersionKind: parent.GroupVersionKind(), Plural: plural, Namespaced: true}
	return cluster.Key{Resource: resource, Namespace: parent.Namespace, Name: parent.Name}
}

// openSet reads the parent, and reports whether the set is ours to work on.
func (r *run) openSet() bool {
	if r.set == nil || r.ctx.Err() != nil {
		return false
	}
	parent := &item{ref: r.set.Parent, key: parentKey(r.set.Parent), policy: r.policy, apart: true}
	var members []plan.Ref
	for _, it := range r.items {
		if it.policy.Set != "" && !it.policy.Share {
			members = append(members, it.ref)
		}
	}
	r.setRun = setRun{parent: parent, needed: r.set.ScopeOf(members...)}
	if r.byID[parent.id()] != nil {
		r.fail(parent, planner.Invalid("it is among the manifests, so it cannot also record the set: give the set another name"))
		return false
	}
	var err error
	if parent.seen, err = r.cluster.Get(r.ctx, parent.key); err != nil {
		r.fail(parent, fmt.Errorf("reading the record of the set: %w", err))
		return false
	}
	live, ours := r.guardParent(parent)
	r.recorded = r.set.Read(live.Content).Scope
	return ours
}

// guardParent returns the parent as seen, which is empty if there is none. It
// stops the item unless that is ours to write.
func (r *run) guardParent(it *item) (live *ownership.Object, ours bool) {
	if it.seen == nil {
		return &ownership.Object{}, true
	}
	live, err := it.seen.Object(it.key.Resource)
	if err != nil {
		r.fail(it, err)
		return &ownership.Object{}, false
	}
	record := r.set.Read(live.Content)
	owner, ours := live.Owner(ownership.Claim{Manager: it.policy.Manager})
	if record.Tool != applyset.Tool && record.Tool != "" {
		owner, ours = plan.Owner{Type: plan.ToolOwner, Name: record.Tool, Evidence: "keeps this set"}, false
	}
	refusal := planner.Terminating(live)
	switch {
	case record.ID != r.set.ID():
		// No consent helps: deleting the set would delete somebody's data.
		refusal = &plan.Refusal{Reason: plan.Foreign, Owner: &owner, Message: "exists and is not the record of this set: give the set another name"}
	case refusal == nil && !ours && !consents(it.policy, owner):
		refusal = planner.Foreign(owner)
	}
	if refusal != nil {
		it.refuse(refusal)
	}
	return live, refusal == nil
}

func consents(policy planner.Policy, owner plan.Owner) bool {
	return policy.Adopt || slices.ContainsFunc(slices.Concat(policy.AdoptFrom, policy.TakeOver), owner.Is)
}

func (it *item) refuse(refusal *plan.Refusal) {
	it.Decision = planner.Decision{Step: plan.Step{Action: plan.Refuse, Outcome: plan.NotWritten, Refusal: refusal}}
}

// decideParent makes the step that has the parent hold what the run needs, and
// lack what is in drop.
func (r *run) decideParent(it *item, drop applyset.Scope) {
	live, ours := r.guardParent(it)
	if !ours {
		return
	}
	record := r.set.Read(live.Content)
	scope := record.Without(drop).Union(r.needed)
	it.Decision = planner.Decision{Step: plan.Step{Action: plan.Unchanged, Outcome: plan.NotWritten}}
	if record.Tool == applyset.Tool && record.Manager == it.policy.Manager && record.Equal(scope) {
		return
	}
	it.Write = &planner.Write{Verb: planner.Apply, Manager: it.policy.Manager, Content: r.set.Manifest(scope, it.policy.Manager), Force: true}
	it.Step.Reasons = []plan.Reason{{Rule: "set", Message: "records the kinds and namespaces of the members"}}
	it.Step.Action, it.Step.After = plan.Create, &unstructured.Unstructured{Object: it.Write.Content}
	if it.seen != nil {
		it.Step.Action, it.Step.Before = plan.Apply, &unstructured.Unstructured{Object: r.set.View(live.Content)}
		it.Step.Changes = changesBetween(it.Step.Before.Object, it.Step.After.Object)
	}
}

// planSet decides what to prune, and what becomes of the parent.
func (r *run) planSet() {
	if !r.openSet() {
		return
	}
	if r.options.Prune && !r.planPrune() {
		return
	}
	parent := r.parent
	if r.decideParent(parent, r.emptied); parent.Write == nil {
		return
	}
	if home := r.newHome(); home != nil {
		parent.Step.WaitsFor = &home.ref
	} else if _, err := r.send(r.ctx, parent, nil, *parent.Write, cluster.WriteOptions{DryRun: true}); err != nil {
		r.fail(parent, fmt.Errorf("recording the set: %w", err))
	}
}

// newHome returns the item that creates the parent's namespace, if there is one.
func (r *run) newHome() *item {
	if home := r.byID[objectID{kind: kinds.Namespace, name: r.set.Parent.Namespace}]; home != nil && home.Step.Action == plan.Create {
		return home
	}
	return nil
}

// widenSet records where members are about to be written.
func (r *run) widenSet() {
	if r.parent == nil || r.halted() {
		return
	}
	if home := r.newHome(); home != nil {
		if r.carryOut(home); home.stopped() {
			r.fail(r.parent, errors.New("the set cannot be recorded without "+home.ref.String()))
			return
		}
	}
	r.writeParent(applyset.Scope{})
}

// narrowSet forgets the kinds and namespaces that have no members left.
func (r *run) narrowSet() {
	if r.parent == nil || !r.flawless() {
		return
	}
	// A member may have been spared only when its turn came.
	drop := r.emptied.Without(r.set.ScopeOf(refsOf(r.where((*item).remainsMember))...))
	if len(drop.Kinds)+len(drop.Namespaces) > 0 {
		r.writeParent(drop)
	}
}

// writeParent makes one of the two writes that the parent's step stands for.
func (r *run) writeParent(drop applyset.Scope) {
	parent := r.parent
	it := &item{ref: parent.ref, key: parent.key, policy: parent.policy, seen: parent.seen, apart: true}
	it.judge = func() { r.decideParent(it, drop) }
	it.judge()
	r.carryOut(it)
	step := &parent.Step
	if step.Action == plan.Unchanged || it.Step.Action == plan.Refuse {
		step.Action = it.Step.Action
	}
	if it.Step.Outcome != plan.NotWritten && step.Outcome != plan.Written {
		step.Outcome = it.Step.Outcome
	}
	step.Refusal, step.Failure, step.WaitsFor, parent.Cause = it.Step.Refusal, it.Step.Failure, nil, it.Cause
}

func (r *run) listMetadata(resource cluster.Resource, selector, namespace string) (found []cluster.Raw, err error) {
	options := cluster.ListOptions{Namespace: namespace, LabelSelector: selector, MetadataOnly: true}
	err = r.cluster.List(r.ctx, resource, options, func(page cluster.Page) bool {
		if page.Restarted {
			found = nil
		}
		found = append(found, page.Items...)
		return true
	})
	return found, err
}
