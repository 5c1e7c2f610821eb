package ready

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
)

const (
	// fewObjects of one kind are watched by name, so that the rest of a large
	// namespace is never read.
	fewObjects = 5
	// fewNamespaces are watched one by one rather than all at once.
	fewNamespaces = 10
	// pollInterval is for a user who may get but not watch.
	pollInterval = time.Second
	// answerTime is how long a controller gets to answer a write, where nothing says that one will.
	answerTime = 5 * time.Second
	// reportInterval is the least time between two reports of progress.
	reportInterval = 100 * time.Millisecond
)

// A Target is an object to wait for.
type Target struct {
	cluster.Key
	// Gone waits for the object with this UID to go away, not to be ready.
	Gone bool
	UID  string
	// Written says that the object has just been created or changed.
	Written bool
	// Criterion, if set, is the user's own meaning of ready. See [CheckCriterion].
	Criterion string
}

// Wait returns a verdict for each target once all are ready, one has failed, or
// the context ends. It passes the verdicts so far to report as they change.
func Wait(ctx context.Context, server *cluster.Cluster, targets []Target, report func([]Verdict)) []Verdict {
	w := &waiter{server: server, targets: targets, verdicts: make([]Verdict, len(targets)), changed: make(chan struct{}, 1)}
	w.lookups.server, w.began = server, time.Now()
	w.answerBy = w.began.Add(answerTime)
	if deadline, limited := ctx.Deadline(); limited { // A short timeout is not to run out for want of a controller.
		w.answerBy = w.began.Add(min(answerTime, deadline.Sub(w.began)*3/4))
	}
	all := make([]int, len(targets))
	for i := range all {
		all[i], w.verdicts[i].Reason = i, "it has not been read yet"
	}
	// Most objects are ready as soon as they are stored, and need no watch.
	w.read(ctx, all)

	ctx, stop := context.WithCancel(ctx)
	var watches sync.WaitGroup
	defer watches.Wait()
	defer stop()
	for scope, members := range w.scopes(w.pending(all)) {
		watches.Go(func() { w.follow(ctx, scope, members) })
	}
	for {
		verdicts, over := w.snapshot()
		if over || ctx.Err() != nil {
			return verdicts
		}
		report(verdicts)
		pause(ctx, reportInterval)
		w.recheck(ctx)
	}
}

// recheck waits for a change, or until a verdict is due to be made again.
func (w *waiter) recheck(ctx context.Context) {
	var due []int
	var next <-chan time.Time
	var earliest time.Time
	verdicts, _ := w.snapshot()
	for i, verdict := range verdicts {
		switch at := verdict.recheck; {
		case at.IsZero():
		case time.Now().After(at):
			due = append(due, i)
		case next == nil || at.Before(earliest):
			next, earliest = time.After(time.Until(at)), at
		}
	}
	if due != nil {
		w.read(ctx, due)
		return
	}
	select {
	case <-w.changed:
	case <-next:
	case <-ctx.Done():
	}
}

type waiter struct {
	server  *cluster.Cluster
	targets []Target
	changed chan struct{}
	lookups lookups
	// answerBy is when controllers have had time to answer the writes before the wait.
	began, answerBy time.Time

	mu       sync.Mutex
	verdicts []Verdict
}

func (w *waiter) snapshot() (verdicts []Verdict, over bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var counts [Failed + 1]int
	for _, verdict := range w.verdicts {
		counts[verdict.State]++
	}
	return slices.Clone(w.verdicts), counts[Pending] == 0 || counts[Failed] > 0
}

func (w *waiter) pending(among []int) []int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(among), func(i int) bool { return w.verdicts[i].State != Pending })
}

// see takes in the state of a target, and reports whether its wait is over.
func (w *waiter) see(ctx context.Context, i int, raw cluster.Raw, err error) bool {
	var object *unstructured.Unstructured
	if err == nil && raw != nil {
		object, err = raw.Unstructured(w.targets[i].Resource)
	}
	var verdict Verdict
	switch {
	case apierrors.IsForbidden(err):
		verdict = failed(err.Error())
	case err != nil:
		verdict = pending("%v", err).until(time.Now().Add(pollInterval))
	default:
		verdict = w.verdictFor(ctx, w.targets[i], object)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// The end of the wait is not an object's reason.
	if w.verdicts[i].State == Pending && (ctx.Err() == nil || verdict.State != Pending) {
		w.verdicts[i] = verdict
	}
	select {
	case w.changed <- struct{}{}:
	default:
	}
	return w.verdicts[i].State != Pending
}

func (w *waiter) read(ctx context.Context, members []int) {
	keys := make([]cluster.Key, len(members))
	for n, i := range members {
		keys[n] = w.targets[i].Key
	}
	w.server.Read(ctx, keys, func(n int, raw cluster.Raw, err error) { w.see(ctx, members[n], raw, err) })
}

// scopes groups targets by the watch that serves them. A scope is a Key whose
// name, and perhaps namespace, may be empty.
func (w *waiter) scopes(members []int) map[cluster.Key][]int {
	counts, namespaces := map[cluster.Resource]int{}, map[cluster.Resource]sets.Set[string]{}
	for _, i := range members {
		resource := w.targets[i].Resource
		if counts[resource]++; namespaces[resource] == nil {
			namespaces[resource] = sets.New[string]()
		}
		namespaces[resource].Insert(w.targets[i].Namespace)
	}
	scopes := map[cluster.Key][]int{}
	for _, i := range members {
		scope := w.targets[i].Key
		if counts[scope.Resource] > fewObjects {
			scope.Name = ""
		}
		if len(namespaces[scope.Resource]) > fewNamespaces {
			scope.Namespace = ""
		}
		scopes[scope] = append(scopes[scope], i)
	}
	return scopes
}

// follow watches a scope until no member is pending, and polls if it cannot.
func (w *waiter) follow(ctx context.Context, scope cluster.Key, members []int) {
	waiting, seen := map[cluster.Key]int{}, map[cluster.Key]bool{}
	for _, i := range members {
		waiting[w.targets[i].Key] = i
	}
	see := func(key cluster.Key, raw cluster.Raw) {
		if i, ok := waiting[key]; ok {
			seen[key] = true
			if w.see(ctx, i, raw, nil) {
				delete(waiting, key)
			}
		}
	}
	options := cluster.WatchOptions{Namespace: scope.Namespace, Name: scope.Name}
	err := w.server.Watch(ctx, scope.Resource, options, func(event cluster.WatchEvent) bool {
		if !event.Synced {
			see(cluster.Key{Resource: scope.Resource, Namespace: event.Namespace, Name: event.Name}, event.Object)
			return len(waiting) > 0
		}
		for key := range waiting {
			if !seen[key] {
				see(key, nil)
			}
		}
		return len(waiting) > 0
	})
	for err != nil && ctx.Err() == nil && len(members) > 0 {
		pause(ctx, pollInterval)
		members = w.pending(members)
		w.read(ctx, members)
	}
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
