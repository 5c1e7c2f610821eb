package cluster

import (
	"context"
	"errors"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
)

// What a read costs, measured in the objects that a list could carry instead.
const (
	// fewObjects are read with one GET each, however small their namespace.
	fewObjects = 5
	// fewNamespaces are listed one by one rather than all at once.
	fewNamespaces = 3
	// unwantedPerObject is how many objects that we do not want a list may
	// hold for each one that we do, before GETs are cheaper.
	unwantedPerObject = 10
)

// Read gets many objects in few requests. It lists where it wants a fair share
// of a collection, and gets objects one by one elsewhere, and where it may not
// list. It calls found once for each key, from several goroutines, with nil for
// an object that does not exist.
func (c *Cluster) Read(ctx context.Context, keys []Key, found func(i int, object Raw, err error)) {
	byResource := map[Resource]wanted{}
	for i, key := range keys {
		if byResource[key.Resource] == nil {
			byResource[key.Resource] = wanted{}
		}
		byResource[key.Resource][objectName{key.Namespace, key.Name}] = i
	}
	var readers sync.WaitGroup
	for resource, objects := range byResource {
		r := &reader{cluster: c, resource: resource, found: found}
		readers.Go(func() { r.read(ctx, objects) })
	}
	readers.Wait()
}

type objectName struct{ namespace, name string }

// wanted maps the objects that are still to be read to their keys' positions.
type wanted map[objectName]int

func (w wanted) namespaces() sets.Set[string] {
	namespaces := sets.New[string]()
	for name := range w {
		namespaces.Insert(name.namespace)
	}
	return namespaces
}

func (w wanted) byNamespace() map[string]wanted {
	groups := map[string]wanted{}
	for name, i := range w {
		if groups[name.namespace] == nil {
			groups[name.namespace] = wanted{}
		}
		groups[name.namespace][name] = i
	}
	return groups
}

type reader struct {
	cluster  *Cluster
	resource Resource
	found    func(i int, object Raw, err error)
}

func (r *reader) read(ctx context.Context, objects wanted) {
	if len(objects) > fewObjects && len(objects.namespaces()) > fewNamespaces {
		r.list(ctx, "", objects)
	}
	var namespaces sync.WaitGroup
	for namespace, objects := range objects.byNamespace() {
		namespaces.Go(func() {
			if len(objects) > fewObjects {
				r.list(ctx, namespace, objects)
			}
			r.get(ctx, objects)
		})
	}
	namespaces.Wait()
}

// list takes out of objects those that a list finds or shows to be missing. It
// gives up on a collection that is mostly other objects.
func (r *reader) list(ctx context.Context, namespace string, objects wanted) {
	budget := int64(len(objects)) * (1 + unwantedPerObject)
	complete := false
	options := ListOptions{Namespace: namespace, FirstPage: 3 * len(objects)}
	err := r.cluster.List(ctx, r.resource, options, func(page Page) bool {
		for _, item := range page.Items {
			var name objectName
			name.namespace, name.name = item.Name()
			if i, ok := objects[name]; ok {
				delete(objects, name)
				r.found(i, item, nil)
			}
		}
		complete = page.Continue == ""
		budget -= int64(len(page.Items))
		if left := page.RemainingItemCount; left != nil {
			return *left <= int64(len(objects))*(1+unwantedPerObject)
		}
		return len(objects) > 0 && budget > 0
	})
	// After any answer from the server, such as a 403, GETs may still work.
	if _, silent := errors.AsType[*UnreachableError](err); silent || err == nil && complete {
		for i := range maps.Values(objects) {
			r.found(i, nil, err)
		}
		clear(objects)
	}
}

func (r *reader) get(ctx context.Context, objects wanted) {
	var gets errgroup.Group
	gets.SetLimit(r.cluster.Concurrency())
	for name, i := range objects {
		gets.Go(func() error {
			object, err := r.cluster.Get(ctx, Key{r.resource, name.namespace, name.name})
			r.found(i, object, err)
			return nil
		})
	}
	_ = gets.Wait() // Each error went to found.
}
