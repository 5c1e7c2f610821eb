package fieldwarden

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// DeleteOptions are those of one call of [Client.Delete] or [Client.DeleteSet].
type DeleteOptions struct {
	// DryRun has the server check each delete, and removes nothing.
	DryRun bool
}

// Delete removes objects, in the background and only if each is still as it was
// seen. It passes the guard as [Client.Apply] does, so one that is somebody else's
// stops the run. One that does not exist is no error. Namespaces, CRDs, volumes
// and claims are kept unless [Options].DeleteData is set. The plan is never nil.
func (c *Client) Delete(ctx context.Context, options DeleteOptions, objects ...runtime.Object) (*plan.Plan, error) {
	r := c.newDeletion(ctx)
	defer r.abort(nil)
	if len(objects) == 0 {
		r.abort(errors.New("there are no objects to delete"))
	}
	r.read(objects)
	r.resolve()
	r.observe()
	staying := refsOf(r.unselected)
	for i := range staying {
		staying[i].Namespace = cmp.Or(staying[i].Namespace, r.options.Namespace, metav1.NamespaceDefault)
	}
	r.planRemovals(r.items, staying)
	for _, it := range r.items {
		if it.warnings = nil; it.Step.Action == plan.Unchanged && it.seen == nil {
			it.warnings = []string{"it does not exist"}
		}
	}
	r.nameSets()
	r.writing(options.DryRun, func() {
		r.removeStages()
		r.awaitGone()
	})
	return r.result()
}

// DeleteSet removes the members of [Options].Set, as a prune with no manifests
// would, and then the set's parent unless a member is kept. A set that does not
// exist is no error. The plan is never nil.
func (c *Client) DeleteSet(ctx context.Context, options DeleteOptions) (*plan.Plan, error) {
	r := c.newDeletion(ctx)
	defer r.abort(nil)
	if r.set == nil {
		r.abort(errors.New("there is no set to delete: Options.Set is empty"))
	}
	switch {
	case !r.openSet():
	case r.parent.seen == nil:
		r.warnings = append(r.warnings, fmt.Sprintf("there is no set to delete: %s does not exist", r.set.Parent))
	case r.planPrune():
		r.planParentRemoval()
		r.writing(options.DryRun, func() {
			r.removeStages()
			r.removeParent()
			r.awaitGone()
		})
	}
	return r.result()
}

// newDeletion is newRun without the options that only an apply has use for.
func (c *Client) newDeletion(ctx context.Context) *run {
	deleter := *c
	deleter.options.Prune, deleter.policy.Ignore = false, nil
	r := deleter.newRun(ctx)
	r.partial = true
	return r
}

// planParentRemoval lets the parent go with the last member.
func (r *run) planParentRemoval() {
	parent := r.parent
	if !r.emptied.Kinds.Equal(r.recorded.Kinds) {
		r.decideParent(parent, r.emptied)
		return
	}
	parent.leaving = true
	parent.judge = func() {
		live, ours := r.guardParent(parent)
		if !ours {
			return
		}
		parent.Decision = planner.Decision{Step: plan.Step{Action: plan.Unchanged, Outcome: plan.NotWritten}}
		// A run that has widened the set meanwhile may have added members.
		if parent.seen != nil && r.set.Read(live.Content).Equal(r.recorded) {
			parent.Step.Action, parent.Write = plan.Delete, &planner.Write{Verb: planner.Delete}
			parent.Step.Before, _ = planner.Preview(nil, live)
			parent.Step.Reasons = []plan.Reason{{Rule: "set", Message: "is the record of the set, which has no members left"}}
		}
	}
	if parent.judge(); parent.Write != nil {
		if _, err := r.send(r.ctx, parent, nil, *parent.Write, cluster.WriteOptions{DryRun: true}); err != nil {
			r.fail(parent, err)
		}
	}
}

func (r *run) removeParent() {
	switch {
	case !r.parent.leaving:
		r.narrowSet()
	case r.flawless() && !slices.ContainsFunc(r.items, (*item).remainsMember):
		r.carryOut(r.parent)
	}
}
