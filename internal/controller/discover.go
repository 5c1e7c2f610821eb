package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
)

const (
	// Discovery lags behind a CRD, so it is read soonAfter a change, and once more laterOn.
	soonAfter, laterOn = 250 * time.Millisecond, 3 * time.Second
	// blindPoll is how often discovery is read while the CRDs themselves cannot be watched.
	blindPoll = 5 * time.Minute
)

func (c *controller) askForDiscovery() {
	select {
	case c.kindsChanged <- struct{}{}:
	default:
	}
}

// watches are the kinds that are followed, each with a function that stops its watch and waits for that.
type watches map[cluster.Resource]func()

// followKinds keeps one watch running for each kind that the server has.
func (c *controller) followKinds(ctx context.Context) error {
	running := watches{}
	defer func() {
		for _, stop := range running {
			stop()
		}
	}()
	poll := time.NewTicker(blindPoll)
	defer poll.Stop()
	var again <-chan time.Time
	for due := true; ctx.Err() == nil; {
		if due {
			if err := c.discover(ctx, running); err != nil && ctx.Err() == nil {
				c.Log.Error(err, "Discovery failed, and will be tried again")
				again = time.After(laterOn)
			}
		}
		select {
		case <-c.kindsChanged:
			due, again = pause(ctx, soonAfter), time.After(laterOn)
		case <-again:
			due = true
		case <-poll.C:
			due = !c.store.watches(kinds.CRD)
		case <-ctx.Done():
		}
	}
	return nil
}

func (c *controller) discover(ctx context.Context, running watches) error {
	catalog, err := c.cluster.Catalog(ctx)
	if err != nil {
		return err
	}
	first := c.catalog.Swap(catalog) == nil
	c.cluster.RefreshModels()
	var served []cluster.Resource
	for _, kind := range catalog.Kinds() {
		if kind.Can("list") && kind.Can("watch") && kind.Can("patch") && !kinds.IsEvent(kind.GroupKind()) {
			served = append(served, kind.Resource)
		}
	}
	for resource, stop := range running {
		// What was seen of an aggregated API is kept while that is down.
		if !slices.Contains(served, resource) && catalog.Broken[resource.GroupVersion()] == nil {
			stop()
			delete(running, resource)
			c.cluster.Forget(resource.GroupVersion())
		}
	}
	var unsettled sync.WaitGroup
	start := func(resource cluster.Resource) {
		if running[resource] == nil {
			unsettled.Add(1)
			running[resource] = c.startWatch(ctx, resource, sync.OnceFunc(unsettled.Done))
		}
	}
	// The namespaces say which of the other objects are ours.
	if i := slices.IndexFunc(served, func(r cluster.Resource) bool { return r.GroupKind() == kinds.Namespace }); i >= 0 {
		start(served[i])
		unsettled.Wait()
	}
	for _, resource := range served {
		start(resource)
	}
	if first {
		go func() {
			unsettled.Wait()
			c.synced.Store(true)
			c.Log.Info("Synced", "kinds", len(served), "objects", c.store.state().Objects)
		}()
	}
	return nil
}

func (c *controller) startWatch(ctx context.Context, resource cluster.Resource, settled func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	c.store.addKind(resource)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer settled()
		c.watchKind(ctx, resource, settled)
	})
	return func() {
		cancel()
		watching.Wait()
		c.store.removeKind(resource)
	}
}
