package owners_test

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"

	"github.com/fieldwarden/fieldwarden/projection/owners"
)

type object = *unstructured.Unstructured

var redisKind = schema.GroupVersionKind{Group: "apps.example.com", Version: "v1", Kind: "Redis"}

func newRedis(spec any) object {
	redis := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	redis.SetGroupVersionKind(redisKind)
	redis.SetName("cache")
	return redis
}

// applyOf stands for what a server's handler passes to a storage for an apply.
type applyOf struct {
	manager  string
	replicas int64
}

func (applyOf) Preconditions() *metav1.Preconditions { return nil }

func (a applyOf) UpdatedObject(_ context.Context, live runtime.Object) (runtime.Object, error) {
	manager := managedfieldstest.NewFakeFieldManager(managedfields.NewDeducedTypeConverter(), redisKind)
	return manager.Apply(live, newRedis(map[string]any{"replicas": a.replicas}), a.manager, false)
}

// A Redis is kept in a release. The Update of a rest.Storage passes its arguments on to [owners.Storage.Update].
func Example() {
	// In a server, Read and Write are requests to the cluster.
	release := &unstructured.Unstructured{Object: map[string]any{"values": map[string]any{}}}
	release.SetResourceVersion("1")
	storage := owners.Storage[object, object]{
		Resource: schema.GroupResource{Group: redisKind.Group, Resource: "redises"},
		New:      func() object { return newRedis(nil) },
		Read:     func(context.Context, string) (object, error) { return release, nil },
		Codec: owners.Codec[object, object]{ToView: func(_ context.Context, release object) (object, error) {
			redis := newRedis(release.DeepCopy().Object["values"])
			redis.SetUID("uid-of-the-view")
			return redis, nil
		}},
		ToBacking: func(_ context.Context, redis, live object) (object, error) {
			live.Object["values"] = redis.Object["spec"]
			return live, nil
		},
		Write: func(_ context.Context, next object, _ []string) (object, error) {
			release = next
			return next, nil
		},
	}
	apply := func(manager string, replicas int64) {
		_, _, err := storage.Update(context.Background(), "cache", applyOf{manager, replicas}, nil, nil, true, nil)
		fmt.Println(err)
	}
	apply("manager-a", 1)
	apply("manager-b", 2)

	// Somebody edits the release itself.
	release.Object["values"] = map[string]any{"replicas": int64(5)}
	apply("manager-a", 1)
	// Output:
	// <nil>
	// Apply failed with 1 conflict: conflict with "manager-a": .spec.replicas
	// Apply failed with 1 conflict: conflict with "backing-edit" using apps.example.com/v1: .spec.replicas
}
