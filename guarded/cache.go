package guarded

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
)

const (
	// cacheTimeout bounds the wait for an informer, which never syncs if the role may not list and watch.
	cacheTimeout = time.Second
	// stalledFor is how long the applies of a kind then do not wait for it at all.
	stalledFor = 10 * time.Minute
)

// readCache returns the wrapped client's copy of the object, which is nil if it has none.
// After any other error, such as that of a cache which has not started, the server is asked.
func (c *guardedClient) readCache(ctx context.Context, a apply) (cached client.Object, usable bool) {
	if a.object.Name == "" {
		return nil, false
	}
	cached = a.newObject(a.like)
	if err := c.getWithoutStalling(ctx, a, cached); err != nil {
		return nil, apierrors.IsNotFound(err) && !c.memory.isBehind(a.object, "")
	}
	cached.GetObjectKind().SetGroupVersionKind(a.object.GroupVersionKind())
	// A hold ends with no write, so the same copy may call for another answer later.
	_, held := cached.GetAnnotations()[ownership.HoldAnnotation]
	// So may one that a webhook has changed, once that webhook is gone.
	altered := strings.HasPrefix(cached.GetAnnotations()[ownership.AppliedAnnotation], ownership.AlteredPrefix)
	return cached, !held && !altered && !c.memory.isBehind(a.object, cached.GetResourceVersion())
}

// getWithoutStalling gives a cache that has stalled no time. One that has synced since needs none.
func (c *guardedClient) getWithoutStalling(ctx context.Context, a apply, into client.Object) error {
	kind, timeout := a.object.GroupVersionKind(), cacheTimeout
	_, stalled := c.stalled.Get(kind)
	if stalled {
		timeout = 0
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := c.Client.Get(limited, a.key(), into)
	switch {
	case client.IgnoreNotFound(err) == nil:
		c.stalled.Remove(kind)
	case !stalled && limited.Err() != nil && ctx.Err() == nil:
		c.stalled.Add(kind, nil, stalledFor)
		warn(ctx, a.object, "the cache of this kind has not synced, so applies read from the server; a cache needs the rights to list and watch")
	}
	return err
}
