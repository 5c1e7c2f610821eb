package crdserver

import (
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// StorageFunc returns the storage for one version of a resource.
type StorageFunc func(StorageConfig) (storage.Interface, error)

// StorageConfig is what upstream's registry tells a storage about its objects.
type StorageConfig struct {
	Resource schema.GroupResource
	// Prefix is "/GROUP/PLURAL". Keys are Prefix[/NAMESPACE][/NAME].
	Prefix string
	// Codec encodes the stored version. It decodes to the served one, with pruning and defaults.
	Codec runtime.Codec
	// New and NewList return empty objects of the served version.
	New, NewList func() runtime.Object
}

// RESTOptions puts a [StorageFunc] under upstream's generic registry.
type RESTOptions struct {
	Storage       StorageFunc
	DeleteWorkers int
	// Codec is JSON for unstructured objects if nil.
	Codec              runtime.Codec
	NoGarbageCollector bool
}

// KeyPrefix returns the start of the storage keys of a resource.
func KeyPrefix(resource schema.GroupResource) string {
	group := resource.Group
	if group == "" {
		group = "core"
	}
	return path.Join("/", group, resource.Resource)
}

// GetRESTOptions implements [generic.RESTOptionsGetter].
func (o RESTOptions) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	config := storagebackend.Config{Codec: o.Codec}
	if config.Codec == nil {
		config.Codec = unstructured.UnstructuredJSONScheme
	}
	return generic.RESTOptions{
		StorageConfig:           config.ForResource(resource),
		Decorator:               o.open,
		EnableGarbageCollection: !o.NoGarbageCollector,
		DeleteCollectionWorkers: max(1, o.DeleteWorkers),
		ResourcePrefix:          KeyPrefix(resource),
	}, nil
}

func (o RESTOptions) open(
	config *storagebackend.ConfigForResource, prefix string, _ func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, _ storage.AttrFunc, _ storage.IndexerFuncs, _ *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	store, err := o.Storage(StorageConfig{
		Resource: config.GroupResource, Prefix: prefix, Codec: config.Codec, New: newObject, NewList: newList,
	})
	return store, func() {}, err
}
