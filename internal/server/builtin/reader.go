package builtin

import (
	"context"
	"path"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/storage"
	storageerrors "k8s.io/apiserver/pkg/storage/errors"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// Reader gives the server's own parts the built-in objects, straight from the storage.
// A real server has informers for this. A Reader needs no goroutine, and is never out of date.
type Reader struct {
	// Storage opens a resource, and Writes counts the changes under its prefix.
	Storage crdserver.StorageFunc
	Writes  func(prefix string) int64

	sources sync.Map // a *source for each Go type
}

type source struct {
	crdserver.StorageConfig
	store storage.Interface

	mu       sync.Mutex
	items    []runtime.Object
	listedAt int64
}

func sourceOf[T runtime.Object](r *Reader) *source {
	goType := reflect.TypeFor[T]()
	if known, ok := r.sources.Load(goType); ok {
		return known.(*source)
	}
	t, kind := shared(), KindOf(reflect.New(goType.Elem()).Interface().(T))
	resource := t.byKind[kind].groupResource()
	s := &source{StorageConfig: crdserver.StorageConfig{
		Resource: resource, Prefix: crdserver.KeyPrefix(resource), Codec: t.storageCodec(kind),
		New:     func() runtime.Object { return t.new(kind) },
		NewList: func() runtime.Object { return t.new(kind.GroupVersion().WithKind(kind.Kind + "List")) },
	}}
	var err error
	s.store, err = r.Storage(s.StorageConfig)
	utilruntime.Must(err) // memory does not fail to open
	known, _ := r.sources.LoadOrStore(goType, s)
	return known.(*source)
}

// Get returns an object, or the API's NotFound.
func Get[T runtime.Object](r *Reader, namespace, name string) (T, error) {
	s := sourceOf[T](r)
	obj := s.New()
	// The key is not cleaned, so that the storage refuses a name such as "..".
	err := s.store.Get(context.Background(), path.Join(s.Prefix, namespace)+"/"+name, storage.GetOptions{}, obj)
	return obj.(T), storageerrors.InterpretGetError(err, s.Resource, name)
}

// List returns all objects of a type, by namespace and name. Callers share them and must not change them.
func List[T runtime.Object](r *Reader) ([]T, error) {
	s := sourceOf[T](r)
	s.mu.Lock()
	defer s.mu.Unlock()
	if writes := r.Writes(s.Prefix); writes != s.listedAt {
		list := s.NewList()
		err := s.store.GetList(context.Background(), s.Prefix, storage.ListOptions{Recursive: true, Predicate: storage.Everything}, list)
		if err != nil {
			return nil, err
		}
		if s.items, err = meta.ExtractList(list); err != nil {
			return nil, err
		}
		s.listedAt = writes
	}
	items := make([]T, len(s.items))
	for i, item := range s.items {
		items[i] = item.(T)
	}
	return items, nil
}

// Writes returns a number that grows whenever an object of a type changes. It is zero until there has been one.
func Writes[T runtime.Object](r *Reader) int64 { return r.Writes(sourceOf[T](r).Prefix) }
