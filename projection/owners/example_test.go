package owners_test

import (
	"errors"
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"

	"github.com/fieldwarden/fieldwarden/projection/owners"
)

var redisKind = schema.GroupVersionKind{Group: "apps.example.com", Version: "v1", Kind: "Redis"}

// redisStorage stands for a hand-written rest.Storage that keeps a Redis in a release.
type redisStorage struct {
	release *unstructured.Unstructured
}

func (s *redisStorage) Get() (*unstructured.Unstructured, error) {
	redis := &unstructured.Unstructured{Object: map[string]any{"spec": s.release.DeepCopy().Object["values"]}}
	redis.SetGroupVersionKind(redisKind)

	// The first half of the cure.
	err := owners.Restore(redis, s.release, nil)
	if errors.Is(err, owners.ErrDamaged) {
		log.Print(err) // In a server: warning.AddWarning(ctx, "", err.Error()).
		err = nil
	}
	return redis, err
}

func (s *redisStorage) Update(redis *unstructured.Unstructured) error {
	release := s.release.DeepCopy()
	release.Object["values"] = redis.Object["spec"]

	// The second half.
	if err := owners.Store(redis, release); err != nil {
		return err
	}
	s.release = release // In a server: one update, conditional on the resourceVersion.
	return nil
}

// apply does what a server's handler does with a storage.
func apply(s *redisStorage, manager string, replicas int64) error {
	live, err := s.Get()
	if err != nil {
		return err
	}
	applied := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"replicas": replicas}}}
	applied.SetGroupVersionKind(redisKind)
	merged, err := managedfieldstest.NewFakeFieldManager(managedfields.NewDeducedTypeConverter(), redisKind).Apply(live, applied, manager, false)
	if err != nil {
		return err
	}
	return s.Update(merged.(*unstructured.Unstructured))
}

// Two calls cure a hand-written storage. Without them, the second apply would not name manager-a.
func Example() {
	storage := &redisStorage{release: &unstructured.Unstructured{Object: map[string]any{"values": map[string]any{}}}}
	fmt.Println(apply(storage, "manager-a", 1))
	fmt.Println(apply(storage, "manager-b", 2))

	// Somebody edits the release itself.
	storage.release.Object["values"] = map[string]any{"replicas": int64(5)}
	fmt.Println(apply(storage, "manager-a", 1))
	// Output:
	// <nil>
	// Apply failed with 1 conflict: conflict with "manager-a": .spec.replicas
	// Apply failed with 1 conflict: conflict with "backing-edit" using apps.example.com/v1: .spec.replicas
}
