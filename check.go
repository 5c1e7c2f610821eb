package fieldwarden

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// check decides every item that can be decided before anything is written, and
// makes the others wait for the item that they need.
func (r *run) check() {
	r.begin(Checking, len(r.pending()))
	check := func(it *item) {
		r.checkOne(it)
		r.advance()
	}
	r.each(r.where(func(it *item) bool { return it.Step.Action == "" && it.kind().Stage == kinds.Definitions }), check)
	r.each(r.pending(), check)
	for _, it := range r.items {
		if needed := r.missingNeed(it); needed != nil {
			r.postpone(it, needed)
		}
	}
}

func (r *run) checkOne(it *item) {
	namespace := r.byID[objectID{kind: kinds.Namespace, name: it.ref.Namespace}]
	crd := it.definedBy
	if changesSchema(crd) && !it.unserved {
		it.oldModel, _ = r.model(it.key.Resource.GroupVersionKind) // Without one, any schema is new.
	}
	switch {
	case it.unserved && !crd.Step.Action.Writes() && crd.Step.Action != plan.Unchanged:
		r.fail(it, planner.Invalid(fmt.Sprintf("the server does not have its kind, and %s does not go ahead", crd.ref)))
	case it.unserved: // Its CRD may be unchanged, and too new to be served yet.
		r.postpone(it, crd)
	case namespace != nil && namespace.Step.Action == plan.Create && it.seen == nil && !it.policy.Share:
		r.postpone(it, namespace)
		if published, err := r.model(it.key.Resource.GroupVersionKind); err == nil && !changesSchema(crd) {
			if err := planner.CheckOffline(it.manifest, published); err != nil {
				r.fail(it, err)
			}
		}
	default:
		// Under a CRD that changes, a refusal holds, but any other answer is provisional.
		if r.decide(it, false); changesSchema(crd) && it.Step.Action != plan.Refuse {
			if it.after = crd; it.Step.Action == plan.Fail {
				r.postpone(it, crd)
			}
		}
	}
}

func changesSchema(crd *item) bool {
	return crd != nil && (crd.Step.Action == plan.Create || slices.ContainsFunc(crd.Step.Changes, func(change plan.Change) bool {
		return strings.HasPrefix(change.Path, ".spec.")
	}))
}

// missingNeed returns the item of this run for lack of which the server may
// have rejected another, such as the Role of a RoleBinding.
func (r *run) missingNeed(it *item) *item {
	if !apierrors.IsForbidden(it.Cause) && !apierrors.IsNotFound(it.Cause) {
		return nil
	}
	for _, need := range it.kind().Needs(it.manifest) {
		for _, namespace := range []string{it.ref.Namespace, ""} {
			if needed := r.byID[objectID{need.Kind, namespace, need.Name}]; needed != nil && needed.Step.Action.Writes() {
				return needed
			}
		}
	}
	return nil
}

// postpone gives an item a provisional step, to be decided at its own stage.
func (r *run) postpone(it, after *item) {
	step := plan.Step{Action: plan.Create, Outcome: plan.NotWritten, WaitsFor: &after.ref}
	var live *ownership.Object
	if it.seen != nil {
		step.Action = plan.Apply
		live, _ = it.seen.Object(it.key.Resource) // If it is damaged, the decision will say so.
	}
	step.Before, step.After = planner.Preview(it.manifest, live)
	it.Decision, it.after = planner.Decision{Step: step}, after
}

// checkPostponed decides items whose stage has come.
func (r *run) checkPostponed(items []*item) {
	newKinds := oneOfEachKind(filter(items, func(it *item) bool {
		crd := it.definedBy
		return changesSchema(crd) && crd.Step.Outcome == plan.Written || it.unserved && crd.Step.Action == plan.Unchanged
	}))
	if len(newKinds) > 0 {
		r.each(newKinds, r.awaitKind)
		r.forgetAPI()
	}
	r.each(items, func(it *item) {
		_, err := r.resource(it.key.Resource.GroupVersionKind)
		// An object of a kind or namespace that we have just made is not there.
		if err == nil && it.after.Step.Action != plan.Create {
			it.seen, err = r.cluster.Get(r.ctx, it.key)
		}
		if err != nil {
			r.fail(it, err)
			return
		}
		r.decide(it, false)
	})
}

// How long a CRD that was written may take to be served, and its schema to be
// published. Not every change to a CRD shows in its schema, so the second wait
// may run out with nothing wrong.
const (
	servedWithin    = 30 * time.Second
	publishedWithin = 3 * time.Second
	pollInterval    = 100 * time.Millisecond
)

// awaitKind waits until the server has taken in the CRD of an item's kind. If it
// never does, the item's own lookup reports that.
func (r *run) awaitKind(it *item) {
	kind := it.key.Resource.GroupVersionKind
	err := wait.PollUntilContextTimeout(r.ctx, pollInterval, servedWithin, true, func(ctx context.Context) (bool, error) {
		r.cluster.Forget(kind.GroupVersion())
		_, err := r.cluster.Resource(ctx, kind)
		return err == nil, nil
	})
	if err == nil {
		r.awaitModel(kind, it.oldModel)
	}
}
