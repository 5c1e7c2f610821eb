package projection

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// maxPause bounds the random wait that parts two projectors which keep meeting.
const maxPause = 32 * time.Millisecond

// movedError is a write that was refused because the backing object is no longer what was read.
type movedError struct {
	cause error
}

func (e *movedError) Error() string { return e.cause.Error() }

func unwrapMoved(err error) error {
	if moved, ok := errors.AsType[*movedError](err); ok {
		return moved.cause
	}
	return err
}

// retryOnChange runs attempt on fresh reads until the object holds still for it, or the request's time is up.
func (s *viewStorage) retryOnChange(ctx context.Context, id objectID, attempt func(snapshot) error) error {
	live, ok := requestFrom(ctx).reads.take(id)
	if !ok {
		var err error
		if live, err = s.read(ctx, id, ""); err != nil {
			return err
		}
	}
	for round := 0; ; round++ {
		err := attempt(live)
		moved, ok := errors.AsType[*movedError](err)
		if !ok {
			return err
		}
		retries.WithLabelValues(s.resource.String()).Inc()
		if round == 0 {
			// Those who lost once queue up. Were all to try again at once, n writers would make n²/2 attempts.
			defer s.turns.take(ctx, id)() //nolint:gocritic // It is deferred in the first round only.
		}
		if !pause(ctx, round) {
			return apierrors.NewTimeoutError(s.subject(id.name)+": it kept changing, so this write was not stored", 1)
		}
		previous := live
		if live, err = s.read(ctx, id, ""); err != nil {
			return err
		}
		if live.backing != nil && previous.backing != nil && live.backing.GetResourceVersion() == previous.backing.GetResourceVersion() {
			return moved.cause // Nothing moved: the 409 is a verdict, such as a webhook's.
		}
	}
}

func pause(ctx context.Context, round int) bool {
	if round == 0 || ctx.Err() != nil {
		return ctx.Err() == nil
	}
	select {
	case <-time.After(rand.N(min(time.Millisecond<<min(round, 10), maxPause))):
		return true
	case <-ctx.Done():
		return false
	}
}

// turns lets one request at a time work on an object. It only saves work: the conditional write keeps things right.
type turns struct {
	mu   sync.Mutex
	last map[objectID]chan struct{}
}

// take waits for those who came before, or for ctx, and returns the function that ends the turn.
func (t *turns) take(ctx context.Context, id objectID) func() {
	mine := make(chan struct{})
	t.mu.Lock()
	if t.last == nil {
		t.last = map[objectID]chan struct{}{}
	}
	before := t.last[id]
	t.last[id] = mine
	t.mu.Unlock()
	if before != nil {
		select {
		case <-before:
		case <-ctx.Done():
		}
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.last[id] == mine {
			delete(t.last, id)
		}
		close(mine)
	}
}
