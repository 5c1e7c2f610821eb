package controller

import (
	"context"
	"crypto/rand"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/workqueue"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
)

const (
	workers = 8
	// An object that fails is tried again after firstRetry, and then ever more rarely.
	firstRetry, longestRetry = time.Second, 10 * time.Minute
)

// A Lease is what the replicas of one share compete for.
type Lease struct {
	Namespace, Name string
	// Duration is how long a standby waits for a leader that has gone silent.
	Duration time.Duration
}

// campaign leads whenever this replica holds the lease. One that loses it becomes a standby.
func (c *controller) campaign(ctx context.Context) error {
	if c.Lease == nil {
		return c.lead(ctx)
	}
	renewWithin := c.Lease.Duration * 2 / 3
	config := rest.CopyConfig(c.config)
	config.Timeout = renewWithin / 2 // One request that hangs must not cost the lease.
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // It only helps people to find the leader.
	lock := &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: c.Lease.Namespace, Name: c.Lease.Name}, Client: client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()},
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for running.Err() == nil {
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: lock, Name: c.Lease.Name, ReleaseOnCancel: true,
			LeaseDuration: c.Lease.Duration, RenewDeadline: renewWithin, RetryPeriod: renewWithin / 5,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(term context.Context) {
					if err := c.lead(term); err != nil && term.Err() == nil {
						stop(err)
					}
				},
				OnStoppedLeading: func() {},
			},
		})
		if err != nil {
			return err
		}
		elector.Run(running)
	}
	c.term.Lock() // A revert that is under way gets its second write.
	defer c.term.Unlock()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

// lead works on the objects that need it, until the context ends.
func (c *controller) lead(ctx context.Context) error {
	c.term.Lock()
	defer c.term.Unlock()
	loop, err := runtimecontroller.NewTypedUnmanaged("drift", runtimecontroller.TypedOptions[cluster.Key]{
		Reconciler: reconcile.TypedFunc[cluster.Key](c.reconcile), MaxConcurrentReconciles: workers,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[cluster.Key](firstRetry, longestRetry),
		Logger:      c.Log, SkipNameValidation: new(true), ReconciliationTimeout: time.Minute,
	})
	if err != nil {
		return err
	}
	err = loop.Watch(source.TypedFunc[cluster.Key](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[cluster.Key]) error {
		c.store.lead(ctx, queue.Add)
		return nil
	}))
	if err != nil {
		return err
	}
	return loop.Start(ctx)
}
