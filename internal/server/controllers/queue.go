package controllers

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// retryInterval is how long a failed task waits, as when a webhook is down or refuses.
	retryInterval = 250 * time.Millisecond
	// writersPerResource is as many as the real garbage collector has in all.
	writersPerResource = 20
)

// A task decides what to do about one object, and returns nil if there is nothing. It runs in the
// manager's goroutine, so it may read the index and add tasks, but must not wait for a request.
type task func() write

// A write makes a task's requests, in a goroutine of its own. Of the index, it may use only latest.
type write func(context.Context) error

// always is the task of a write that needs nothing from the index.
func always(w write) task { return func() write { return w } }

type taskKey struct {
	verb, prefix string
	uid          types.UID
}

// queue holds tasks in order, and each key once. A task waits while an earlier one with its key is writing.
type queue struct {
	wake    chan struct{}                  // tells that a task which had to wait may now run
	writers map[string]*semaphore.Weighted // by prefix
	running sync.WaitGroup

	mu      sync.Mutex
	order   []taskKey
	tasks   map[taskKey]task
	writing sets.Set[taskKey]
}

func newQueue() *queue {
	return &queue{
		wake: make(chan struct{}, 1), writers: map[string]*semaphore.Weighted{},
		tasks: map[taskKey]task{}, writing: sets.New[taskKey](),
	}
}

func (q *queue) add(verb string, o *object, t task) { q.put(taskKey{verb, o.prefix, o.UID}, t) }

func (q *queue) put(key taskKey, t task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.tasks[key] == nil {
		q.tasks[key] = t
		q.order = append(q.order, key)
	}
}

type takenTask struct {
	key    taskKey
	decide task
	write  write
}

// take returns the tasks that may run now, each of which must be released.
func (q *queue) take() (taken []takenTask) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var held []taskKey
	for _, key := range q.order {
		if q.writing.Has(key) {
			held = append(held, key)
			continue
		}
		taken = append(taken, takenTask{key: key, decide: q.tasks[key]})
		q.writing.Insert(key)
		delete(q.tasks, key)
	}
	q.order = held
	return taken
}

func (q *queue) release(key taskKey) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.writing.Delete(key)
	if q.tasks[key] != nil {
		q.signal()
	}
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// runRound lets all tasks decide before any writes, and waits for the writes until its patience ends.
// It reports whether there were any tasks.
func (q *queue) runRound(ctx context.Context, patience time.Duration) bool {
	round := q.take()
	for i := range round {
		round[i].write = round[i].decide()
	}
	finished := make(chan struct{}, len(round))
	for _, t := range round {
		if q.writers[t.key.prefix] == nil {
			q.writers[t.key.prefix] = semaphore.NewWeighted(writersPerResource)
		}
		writers := q.writers[t.key.prefix]
		q.running.Go(func() {
			q.perform(ctx, t, writers)
			finished <- struct{}{}
		})
	}
	late := time.After(patience)
	for range round {
		select {
		case <-finished:
		case <-late:
			return true
		}
	}
	return len(round) > 0
}

func (q *queue) perform(ctx context.Context, t takenTask, writers *semaphore.Weighted) {
	defer q.release(t.key)
	if t.write == nil || writers.Acquire(ctx, 1) != nil {
		return
	}
	defer writers.Release(1)
	if err := t.write(ctx); err != nil && !apierrors.IsNotFound(err) {
		time.AfterFunc(retryInterval, func() {
			q.put(t.key, t.decide)
			q.signal()
		})
	}
}
