package projection

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const (
	censusWorkers = 8
	// censusTimeout bounds one request, so that an API which is down does not hold up the rest.
	censusTimeout = 30 * time.Second
)

// Ref names an object.
type Ref struct {
	Resource        schema.GroupResource
	Namespace, Name string
}

func (r Ref) String() string {
	return fmt.Sprintf("%s %q", r.Resource, strings.TrimPrefix(r.Namespace+"/"+r.Name, "/"))
}

// ownedObject is an object that has owner references, and is not being deleted.
type ownedObject struct {
	Ref
	uid     types.UID
	created time.Time
	owners  []metav1.OwnerReference
}

// census is all the owned objects of a cluster.
type census struct {
	objects []ownedObject
	// gaps say what could not be listed.
	gaps []error
	// listFailed says that a gap is a resource which the garbage collector may see, and not an API group that is down.
	listFailed bool
}

// takeCensus lists the metadata of every resource that the garbage collector works on, but for those of the skipped versions.
func takeCensus(ctx context.Context, config *rest.Config, skipped []schema.GroupVersion) (census, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.WarningHandler, config.WarningHandlerWithContext = -1, censusTimeout, nil, rest.NoWarnings{}
	finder, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return census{}, err
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return census{}, err
	}
	lists, err := finder.ServerPreferredResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return census{}, fmt.Errorf("asking the cluster for its resources: %w", err)
	}
	var all census
	for version, err := range failed {
		if !slices.Contains(skipped, version) {
			all.gaps = append(all.gaps, fmt.Errorf("%s: %w", version, err))
		}
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	if err != nil {
		return census{}, err
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(censusWorkers)
	for resource := range resources {
		isEvent := resource.Resource == "events" && (resource.Group == "" || resource.Group == "events.k8s.io")
		if isEvent || slices.Contains(skipped, resource.GroupVersion()) {
			continue
		}
		group.Go(func() error {
			objects, err := listOwned(ctx, client, resource)
			mu.Lock()
			defer mu.Unlock()
			all.objects = append(all.objects, objects...)
			if err != nil && !apierrors.IsNotFound(err) {
				all.gaps = append(all.gaps, fmt.Errorf("%s: %w", resource.GroupResource(), err))
				all.listFailed = true
			}
			return ctx.Err()
		})
	}
	err = group.Wait()
	slices.SortFunc(all.gaps, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return all, err
}

func listOwned(ctx context.Context, client metadata.Interface, resource schema.GroupVersionResource) ([]ownedObject, error) {
	var objects []ownedObject
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := client.Resource(resource).List(ctx, options)
		if err != nil {
			return objects, err
		}
		for i := range page.Items {
			objects = appendOwned(objects, resource.GroupResource(), &page.Items[i])
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return objects, nil
		}
	}
}

func appendOwned(objects []ownedObject, resource schema.GroupResource, object metav1.Object) []ownedObject {
	if len(object.GetOwnerReferences()) == 0 || object.GetDeletionTimestamp() != nil {
		return objects
	}
	return append(objects, ownedObject{
		Ref: Ref{Resource: resource, Namespace: object.GetNamespace(), Name: object.GetName()},
		uid: object.GetUID(), created: object.GetCreationTimestamp().Time, owners: object.GetOwnerReferences(),
	})
}
