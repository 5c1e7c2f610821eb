package admit

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
)

// The types here have only the methods that upstream's plugins call. Any other panics, which the tests would show.

// storedInformers is an informer factory whose informers read the storage, and do not watch.
type storedInformers struct {
	informers.SharedInformerFactory
	objects    *builtin.Reader
	parameters dynamic.Interface
	// subscribed closes when a plugin has read its snapshots and asks to hear of changes.
	subscribed chan struct{}
	subscribe  func()
}

func newInformers(s Server) *storedInformers {
	f := &storedInformers{
		SharedInformerFactory: informers.NewSharedInformerFactory(nil, 0), objects: s.Objects, subscribed: make(chan struct{}),
	}
	f.subscribe = sync.OnceFunc(func() { close(f.subscribed) })
	f.add(&corev1.Namespace{}, namespaceIndexer{server: s})
	return f
}

func (f *storedInformers) add(sample runtime.Object, indexer cache.Indexer) {
	f.InformerFor(sample, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		return syncedInformer{indexer: indexer, subscribe: f.subscribe}
	})
}

// addSnapshot adds an informer that holds the objects of a type as they are now.
func addSnapshot[T runtime.Object](f *storedInformers) error {
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	f.add(reflect.Zero(reflect.TypeFor[T]()).Interface().(T), indexer)
	items, err := builtin.List[T](f.objects)
	if err != nil {
		return err
	}
	for _, item := range items {
		if err := indexer.Add(item); err != nil {
			return err
		}
	}
	return nil
}

func (*storedInformers) Start(<-chan struct{}) {}

func (f *storedInformers) ForResource(resource schema.GroupVersionResource) (informers.GenericInformer, error) {
	return parameterInformer{client: f.parameters.Resource(resource)}, nil
}

type syncedInformer struct {
	cache.SharedIndexInformer
	indexer   cache.Indexer
	subscribe func()
}

func (i syncedInformer) GetIndexer() cache.Indexer { return i.indexer }
func (syncedInformer) HasSynced() bool             { return true }

func (i syncedInformer) AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	i.subscribe()
	return i, nil
}

func (syncedInformer) RemoveEventHandler(cache.ResourceEventHandlerRegistration) error { return nil }

// namespace makes up a missing namespace if none need exist, so that policies and webhooks still work there.
func (s Server) namespace(name string) (*corev1.Namespace, error) {
	found, err := builtin.Get[*corev1.Namespace](s.Objects, "", name)
	if apierrors.IsNotFound(err) && slices.Contains(s.Disabled, NamespaceLifecycle) {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}}, nil
	}
	return found, err
}

type namespaceIndexer struct {
	cache.Indexer
	server Server
}

func (i namespaceIndexer) GetByKey(name string) (item any, exists bool, err error) {
	found, err := i.server.namespace(name)
	if apierrors.IsNotFound(err) {
		return nil, false, nil
	}
	return found, err == nil, err
}

// namespaceClient is what a plugin asks when its informer lacks a namespace.
type namespaceClient struct {
	kubernetes.Interface
	server Server
}

type coreClient struct {
	corev1client.CoreV1Interface
	server Server
}

type namespaceGetter struct {
	corev1client.NamespaceInterface
	server Server
}

func (c namespaceClient) CoreV1() corev1client.CoreV1Interface { return coreClient{server: c.server} }
func (c coreClient) Namespaces() corev1client.NamespaceInterface {
	return namespaceGetter{server: c.server}
}

func (g namespaceGetter) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Namespace, error) {
	return g.server.namespace(name)
}

// parameterInformer reads the parameters of a policy from the server each time. It is its own lister.
type parameterInformer struct {
	client    dynamic.NamespaceableResourceInterface
	namespace string
}

func (parameterInformer) Informer() cache.SharedIndexInformer { return syncedInformer{} }
func (p parameterInformer) Lister() cache.GenericLister       { return p }

func (p parameterInformer) ByNamespace(namespace string) cache.GenericNamespaceLister {
	return parameterInformer{client: p.client, namespace: namespace}
}

func (p parameterInformer) Get(name string) (runtime.Object, error) {
	return p.client.Namespace(p.namespace).Get(context.Background(), name, metav1.GetOptions{})
}

func (p parameterInformer) List(selector labels.Selector) (items []runtime.Object, err error) {
	list, err := p.client.Namespace(p.namespace).List(context.Background(), metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		items = append(items, &list.Items[i])
	}
	return items, nil
}
