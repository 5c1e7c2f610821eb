package fieldwarden

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/backup"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A run is one call of Plan or Apply.
type run struct {
	*Client
	// ctx ends with the caller's, and when trouble with the whole run, such as a
	// server that is down, is passed to abort.
	ctx   context.Context
	abort context.CancelCauseFunc

	items    []*item
	byID     map[objectID]*item
	warnings []string
	lookups  lookups
	// unselected are the items that the selector passed over.
	unselected []*item
	// partial says that the items need not be all that the rules are for.
	partial bool

	setRun
	backup    *backup.Writer
	backupErr error
	waited    time.Duration
	scrubber  *secret.Scrubber

	progressMu sync.Mutex
	progress   Progress
}

// An item is one object on its way through a run.
type item struct {
	ref      plan.Ref
	source   plan.Source
	key      cluster.Key
	manifest tree.Map
	policy   planner.Policy
	warnings []string

	// seen is the live object that the decision is about, or nil if there is none.
	seen cluster.Raw
	// managers are those that the live object had, if the policy names any.
	managers []string
	// answers are the dry runs behind the decision about an existing object.
	answers []answer
	// Decision has no Action until the item has been decided.
	planner.Decision

	// definedBy is the CRD of the item's kind, if that is in the run too, and
	// unserved says that the server does not know the kind yet.
	definedBy *item
	unserved  bool
	// oldModel is the kind's schema from before that CRD was written.
	oldModel *model.Model
	// after is the item that has to be written before this one is decided for good.
	after *item

	// rules are those of the policy that select the item.
	rules []*rule
	// judge, if set, decides in the planner's place: the item is no manifest to
	// apply. One that is apart is not written in the stages.
	judge func()
	apart bool
	removal
	saving
}

func (it *item) kind() kinds.Kind { return kinds.Of(it.ref.GroupVersionKind().GroupKind()) }

func (it *item) stopped() bool {
	return it.Step.Action == plan.Refuse || it.Step.Failure != nil
}

func (c *Client) newRun(ctx context.Context) *run {
	r := &run{Client: c, byID: map[objectID]*item{}}
	r.ctx, r.abort = context.WithCancelCause(ctx)
	return r
}

// preflight takes the objects as far as a run goes without storing anything.
func (r *run) preflight(objects []runtime.Object) {
	r.read(objects)
	r.resolve()
	r.observe()
	r.check()
	r.planSet()
	r.nameSets()
}

func filter(items []*item, test func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !test(it) })
}

func oneOfEachKind(items []*item) []*item {
	seen := map[schema.GroupVersionKind]bool{}
	return filter(items, func(it *item) bool {
		kind := it.ref.GroupVersionKind()
		first := !seen[kind]
		seen[kind] = true
		return first
	})
}

// where returns the run's items that pass a test.
func (r *run) where(test func(*item) bool) []*item { return filter(r.items, test) }

// pending returns the items that have not been decided.
func (r *run) pending() []*item {
	return r.where(func(it *item) bool { return it.Step.Action == "" })
}

// each does something for some items at once, until the run is aborted.
func (r *run) each(items []*item, do func(*item)) {
	queue := make(chan *item, len(items))
	for _, it := range items {
		queue <- it
	}
	close(queue)
	var workers sync.WaitGroup
	for range min(len(items), r.cluster.Concurrency()) {
		workers.Go(func() {
			for it := range queue {
				if r.ctx.Err() == nil {
					do(it)
				}
			}
		})
	}
	workers.Wait()
}

// fail ends an item with an error, or the run if no other item would fare better.
func (r *run) fail(it *item, err error) {
	if r.abortOn(err) {
		return
	}
	err = it.scrubber().Error(err)
	it.Decision = planner.Decision{Cause: err, Step: plan.Step{Action: plan.Fail, Outcome: plan.NotWritten, Failure: planner.Describe(err)}}
}

// abortOn ends the run if err is not about one object, and reports whether the
// run has ended for that reason. A 401 from admission is about one object, and
// may quote a Secret's values, which nothing hides in the run's own error.
func (r *run) abortOn(err error) bool {
	_, unreachable := errors.AsType[*cluster.UnreachableError](err)
	if unreachable || apierrors.IsUnauthorized(err) && !apierr.IsDenial(err) {
		r.abort(err)
		return true
	}
	return r.ctx.Err() != nil && errors.Is(err, context.Cause(r.ctx))
}

func (r *run) begin(phase Phase, total int) {
	r.progressMu.Lock()
	defer r.progressMu.Unlock()
	if r.progress = (Progress{Phase: phase, Total: total}); r.options.Progress != nil && total > 0 {
		r.options.Progress(r.progress)
	}
}

func (r *run) advance() {
	r.progressMu.Lock()
	defer r.progressMu.Unlock()
	if r.progress.Done++; r.options.Progress != nil {
		r.options.Progress(r.progress)
	}
}

// result gathers the steps that have been decided, and their errors.
func (r *run) result() (*plan.Plan, error) {
	result := &plan.Plan{Steps: make([]plan.Step, 0, len(r.items)), Warnings: r.warnings}
	errs := []error{context.Cause(r.ctx)}
	items := r.items
	if r.parent != nil && r.parent.Step.Action != plan.Unchanged {
		items = append(slices.Clip(items), r.parent)
	}
	for _, it := range items {
		step := it.Step
		if step.Action == "" {
			continue
		}
		step.Object, step.Source = it.ref, it.source
		step.Warnings = slices.Concat(step.Warnings, it.warnings)
		if step.Refusal != nil {
			errs = append(errs, &RefusedError{Object: step.Object, Source: step.Source, Refusal: *step.Refusal})
		}
		if step.Failure != nil {
			errs = append(errs, &FailedError{Object: step.Object, Source: step.Source, Failure: *step.Failure, cause: it.Cause})
		}
		result.Steps = append(result.Steps, step)
	}
	if r.ctx.Err() == nil {
		result.Warnings = slices.Concat(result.Warnings, r.unusedIgnores(), r.unusedRules(), r.misspeltManagers())
	}
	return result, errors.Join(errs...)
}
