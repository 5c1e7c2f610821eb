package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// attempts bounds how often an object that keeps moving is read and edited again.
const attempts = 20

// A mending is a change of owners to make to many objects.
type mending struct {
	dryRun bool
	// concerns picks, by their metadata, the objects that are worth reading whole.
	concerns func(*ownership.Object, *cluster.Catalog) bool
	edit     func(*objectServer, *edit) error
}

func (c *Client) mend(ctx context.Context, selection Selection, m mending) (*plan.Plan, error) {
	scope, err := c.resolve(ctx, selection)
	if err != nil {
		return &plan.Plan{}, err
	}
	chosen := make([][]scanned, len(scope.targets))
	scan := &scanner{scope: scope, client: c, metadataOnly: true, visit: func(found scanned) {
		if m.concerns(found.Object, scope.catalog) || scope.targets[found.target].name != "" {
			chosen[found.target] = append(chosen[found.target], scanned{key: found.key, target: found.target})
		}
	}}
	skipped, err := scan.run(ctx)
	if err != nil {
		return &plan.Plan{}, err
	}
	objects := slices.Concat(chosen...)
	steps, problems := make([]plan.Step, len(objects)), make([]error, len(objects))
	var writers errgroup.Group
	writers.SetLimit(c.cluster.Concurrency())
	var progress sync.Mutex
	done := 0
	for i, object := range objects {
		writers.Go(func() error {
			o := &objectServer{ctx: ctx, cluster: c.cluster, catalog: scope.catalog, key: object.key, named: scope.targets[object.target].name != ""}
			steps[i], problems[i] = o.mend(m)
			progress.Lock()
			defer progress.Unlock()
			done++
			c.progress(Progress{Phase: fieldwarden.Writing, Done: done, Total: len(objects), Read: scan.progress.Read})
			return nil
		})
	}
	_ = writers.Wait() // The errors are in problems.

	result := &plan.Plan{Steps: []plan.Step{}}
	for i, step := range steps {
		if step.Action != plan.Unchanged || len(step.Warnings) > 0 || scope.targets[objects[i].target].name != "" {
			result.Steps = append(result.Steps, step)
		}
	}
	for _, kind := range skipped {
		if message := fmt.Sprintf("%s were left out: %s", kind.Resource, kind.Message); len(scope.Targets) == 0 {
			result.Warnings = append(result.Warnings, message)
		} else {
			problems = append(problems, fmt.Errorf("listing %s: %w", kind.Resource, kind.cause))
		}
	}
	return result, errors.Join(problems...)
}

// An ObjectError is why the owners of one object could not be changed. The
// object's step has it as its Failure.
type ObjectError struct {
	Object plan.Ref
	Err    error
}

func (e *ObjectError) Error() string { return e.Object.String() + ": " + e.Err.Error() }

// Unwrap returns the cause, such as the server's own error.
func (e *ObjectError) Unwrap() error { return e.Err }

// mend edits one object, and starts again if it has moved meanwhile.
func (o *objectServer) mend(m mending) (plan.Step, error) {
	var a attempt
	err := o.attempt(m, &a)
	for n := 1; apierrors.IsConflict(err); n++ {
		if n == attempts {
			err = fmt.Errorf("others changed it %d times between our read and our write: %w", attempts, err)
			break
		}
		err = o.attempt(m, &a)
	}
	step := a.step
	step.Object, step.Action, step.Outcome = o.key.Ref(), plan.Rewrite, plan.NotWritten
	switch {
	case a.stored:
		step.Outcome = plan.Written
	case a.doubt:
		step.Outcome = plan.Unknown
	case err != nil:
		step = plan.Step{Object: step.Object, Action: plan.Fail, Outcome: plan.NotWritten}
	case len(step.Reasons) == 0:
		step.Action = plan.Unchanged
	}
	if err == nil {
		return step, nil
	}
	if o.live != nil {
		err = secret.NewScrubber(o.live.Content).Error(err)
	}
	step.Failure = planner.Describe(err)
	return step, &ObjectError{step.Object, err}
}

// An attempt is what one try at an object leaves for the next.
type attempt struct {
	step plan.Step
	// checked is the last edit that a dry run has vouched for.
	checked *edit
	// doubt says that a write got no answer, and stored that one got through.
	doubt, stored bool
}

func (o *objectServer) attempt(m mending, a *attempt) error {
	live, err := o.get(o.key)
	if err != nil {
		return err
	}
	o.live, o.views, o.unread = live, map[string]*tree.Finder{}, nil
	e := newEdit(live)
	if err := m.edit(o, e); err != nil {
		return err
	}
	if len(e.step.Reasons) == 0 {
		// After a write whose answer was lost, that is how its success shows.
		if a.stored = a.doubt; !a.doubt {
			if o.named && e.idle != "" {
				e.warn("%s", e.idle)
			}
			a.step = plan.Step{Warnings: e.step.Warnings}
		}
		return nil
	}
	a.step, a.doubt = e.step, false
	// Checking again each time that only status has moved would double the
	// window for it to move again.
	if a.checked == nil || !sameBesideStatus(a.checked.live, live) {
		if _, err := o.write(e, true); err != nil {
			return err
		}
		a.checked = e
	}
	if m.dryRun {
		return nil
	}
	reply, err := o.write(e, false)
	a.stored, a.doubt = reply.Body != nil, reply.Doubt
	return err
}
