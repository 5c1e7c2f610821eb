package batch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/parallel"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// check decides every task that can be decided before anything is written, and makes the
// others wait for the task that they need. Those that unread accepts are read first, and
// each is decided as soon as it has arrived.
func (r *run) check(tasks []*Task, index index, unread func(*Task) bool) {
	undecided := filter(tasks, (*Task).undecided)
	r.begin(Reading, len(filter(undecided, unread)))
	var reading sync.WaitGroup
	queues := []<-chan *Task{
		r.readAhead(&reading, filter(undecided, (*Task).defines), unread),
		r.readAhead(&reading, filter(undecided, func(t *Task) bool { return !t.defines() }), unread),
	}
	var checking sync.WaitGroup
	checking.Go(func() {
		for _, queue := range queues {
			parallel.Drain(min(r.api.Concurrency(), cap(queue)), queue, func(t *Task) {
				if r.ctx.Err() == nil && t.undecided() {
					r.checkOne(t, index.namespace(t.Ref.Namespace))
				}
				r.advanceIn(Checking)
			})
		}
	})
	reading.Wait()
	r.begin(Checking, len(undecided))
	checking.Wait()
	for _, t := range tasks {
		if needed := missingNeed(t, index); needed != nil {
			t.postpone(needed)
		}
	}
}

// defines reports whether other tasks depend on what is decided about this one, as on a namespace or a CRD.
func (t *Task) defines() bool { return t.kind().Stage == kinds.Definitions }

// checkOne is given the task of the object's namespace, if that is in the run.
func (r *run) checkOne(t, namespace *Task) {
	var crd *Task
	if t.definition != nil {
		crd = t.definition.crd
	}
	if namespace != nil && !namespace.Stopped() && !namespace.policy.Share {
		t.adoptFromControlPlane()
	}
	kind := t.Key.Resource.GroupVersionKind
	if changesSchema(crd) && !t.unserved() {
		t.definition.oldModel, _ = r.api.Model(r.ctx, kind) // Without one, any schema is new.
	}
	switch {
	case t.unserved() && !crd.Step.Action.Writes() && crd.Step.Action != plan.Unchanged:
		r.fail(t, planner.Invalid(fmt.Sprintf("the server does not have its kind, because %s was not applied", crd.Ref)))
	case t.unserved(): // Its CRD may be unchanged, and too new to be served yet.
		t.postpone(crd)
	case namespace != nil && namespace.Step.Action == plan.Create && t.Seen == nil && !t.policy.Share:
		t.postpone(namespace)
		if published, err := r.api.Model(r.ctx, kind); err == nil && !changesSchema(crd) {
			if err := planner.CheckOffline(t.Manifest, published); err != nil {
				r.fail(t, err)
			}
		}
	default:
		r.decide(t)
		// Under a CRD that changes, a refusal holds, but any other answer is provisional.
		if changesSchema(crd) && t.Step.Action == plan.Fail {
			t.postpone(crd)
		} else if changesSchema(crd) && t.Step.Action != plan.Refuse {
			t.After = crd
		}
	}
}

// adoptFromControlPlane is for an object in a namespace of this run. What the control plane
// makes there, such as the default ServiceAccount, comes with the namespace.
func (t *Task) adoptFromControlPlane() {
	if goal, applies := t.Goal.(planner.Apply); applies && kinds.MadeInEveryNamespace(t.id().kind, t.Ref.Name) {
		goal.Policy.AdoptFrom = slices.Concat(goal.Policy.AdoptFrom, ownership.NamespaceFurnishers)
		t.Goal = goal
	}
}

func changesSchema(crd *Task) bool {
	return crd != nil && (crd.Step.Action == plan.Create || slices.ContainsFunc(crd.Step.Changes, func(change plan.Change) bool {
		return strings.HasPrefix(change.Path, ".spec.")
	}))
}

// missingNeed returns the task of this run for lack of which the server may
// have rejected another, such as the Role of a RoleBinding.
func missingNeed(t *Task, index index) *Task {
	if !apierrors.IsForbidden(t.Cause) && !apierrors.IsNotFound(t.Cause) {
		return nil
	}
	for _, need := range t.kind().Needs(t.Manifest) {
		for _, namespace := range []string{t.Ref.Namespace, ""} {
			if needed := index[objectID{need.Kind, namespace, need.Name}]; needed != nil && needed.Step.Action.Writes() {
				return needed
			}
		}
	}
	return nil
}

// postpone gives a task a provisional step, to be decided at its own stage.
func (t *Task) postpone(after *Task) {
	step := plan.Step{Action: plan.Create, Outcome: plan.NotWritten, WaitsFor: &after.Ref}
	var live *ownership.Object
	if t.Seen != nil {
		step.Action = plan.Apply
		live, _ = t.Seen.Object(t.Key.Resource) // If it is damaged, the decision will say so.
	}
	step.Before, step.After = planner.Preview(t.Manifest, live)
	t.Result, t.checked, t.After = commit.Result{Step: step, Seen: t.Seen}, nil, after
}

const (
	// takenInWithin is how long authorization and admission, which read from caches, may take to see a write.
	takenInWithin   = 5 * time.Second
	recheckInterval = 200 * time.Millisecond
)

// checkPostponed decides tasks whose stage has come. due are all that the run writes.
func (r *run) checkPostponed(tasks, due []*Task) {
	newKinds := oneOfEachKind(filter(tasks, func(t *Task) bool {
		if t.definition == nil {
			return false
		}
		crd := t.definition.crd
		return changesSchema(crd) && crd.Step.Outcome == plan.Written || t.unserved() && crd.Step.Action == plan.Unchanged
	}))
	if len(newKinds) > 0 {
		r.each(newKinds, func(t *Task) { r.api.AwaitKind(r.ctx, t.Key.Resource.GroupVersionKind, t.definition.oldModel) })
		r.api.Refresh()
	}
	r.each(tasks, r.checkAgain)
	written := filter(due, func(t *Task) bool { return t.Step.Outcome == plan.Written })
	lagging := filter(tasks, func(t *Task) bool {
		return t.Step.Action == plan.Fail && (t.rejected && t.After.Step.Outcome == plan.Written || t.denied() && lastCure(t, written) != nil)
	})
	// A task that is still rejected when the time is up holds its own error.
	_ = wait.PollUntilContextTimeout(r.ctx, recheckInterval, takenInWithin, len(lagging) == 0, func(context.Context) (bool, error) {
		r.each(lagging, r.checkAgain)
		lagging = filter(lagging, (*Task).denied)
		return len(lagging) == 0, nil
	})
	r.note(tasks...)
}

func (r *run) checkAgain(t *Task) {
	_, err := r.api.Resource(r.ctx, t.Key.Resource.GroupVersionKind)
	// An object of a kind or namespace that we have just made is not there.
	if err == nil && (t.rejected || t.After.Step.Action != plan.Create) {
		t.Seen, err = r.api.Get(r.ctx, t.Key)
	}
	if err != nil {
		r.fail(t, err)
		return
	}
	r.decide(t)
}
