package fakecluster

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// ClientBuilder has the methods of controller-runtime's fake.ClientBuilder, and builds a client of a new [Cluster].
//
// As there, the cluster starts with nothing but the given objects, and any Go type or
// unstructured kind can be used without a CRD.
type ClientBuilder struct {
	options      []Option
	mapper       meta.RESTMapper
	withStatus   []client.Object
	indexes      []index
	converters   []managedfields.TypeConverter
	tracker      clienttesting.ObjectTracker
	interceptors *interceptor.Funcs
}

// NewClientBuilder returns a builder for client-go's scheme and no objects.
func NewClientBuilder() *ClientBuilder { return &ClientBuilder{} }

// WithOptions adds what controller-runtime's builder has no method for, such as [WithCRDFiles] and [WithoutValidation].
func (b *ClientBuilder) WithOptions(options ...Option) *ClientBuilder {
	b.options = append(b.options, options...)
	return b
}

// WithScheme sets the client's scheme.
func (b *ClientBuilder) WithScheme(scheme *runtime.Scheme) *ClientBuilder {
	return b.WithOptions(WithScheme(scheme))
}

// WithObjects seeds the cluster, as [WithObjects] does. Building also gives each object that
// has no resourceVersion its stored one and its uid, so that it can be passed to Update or made an owner.
func (b *ClientBuilder) WithObjects(objects ...client.Object) *ClientBuilder {
	for _, obj := range objects {
		b.WithRuntimeObjects(obj)
	}
	return b
}

// WithLists is [ClientBuilder.WithObjects] for the items of lists.
func (b *ClientBuilder) WithLists(lists ...client.ObjectList) *ClientBuilder {
	for _, list := range lists {
		b.WithRuntimeObjects(list)
	}
	return b
}

// WithRuntimeObjects is [ClientBuilder.WithObjects] for objects and lists.
func (b *ClientBuilder) WithRuntimeObjects(objects ...runtime.Object) *ClientBuilder {
	return b.WithOptions(WithObjects(objects...))
}

// WithStatusSubresource gives the status subresource to the kinds of these objects.
// A built-in kind, or one with a CRD, has it only if a real server would.
func (b *ClientBuilder) WithStatusSubresource(objects ...client.Object) *ClientBuilder {
	b.withStatus = append(b.withStatus, objects...)
	return b
}

// WithIndex lets List select objects of obj's kind by a field of the caller's making, as a manager's cache does.
func (b *ClientBuilder) WithIndex(obj runtime.Object, field string, extractValue client.IndexerFunc) *ClientBuilder {
	b.indexes = append(b.indexes, index{sample: obj, field: field, values: extractValue})
	return b
}

// WithInterceptorFuncs puts functions in front of the client's methods.
func (b *ClientBuilder) WithInterceptorFuncs(funcs interceptor.Funcs) *ClientBuilder {
	b.interceptors = &funcs
	return b
}

// WithRESTMapper sets what the client's RESTMapper method returns.
// It also gives the plural and the scope of the kinds that have no CRD.
func (b *ClientBuilder) WithRESTMapper(mapper meta.RESTMapper) *ClientBuilder {
	b.mapper = mapper
	return b
}

// WithTypeConverters gives the kinds that have no CRD the list keys and atomic values of the first
// converter that knows them. Other kinds have their real schemas already.
func (b *ClientBuilder) WithTypeConverters(converters ...managedfields.TypeConverter) *ClientBuilder {
	b.converters = append(b.converters, converters...)
	return b
}

// WithObjectTracker makes Build fail the test, with a message that says what to use in its place.
// A server keeps its own objects, and a test that shares a tracker would silently check nothing.
// It is here so that the other tests of a moved package compile and run.
func (b *ClientBuilder) WithObjectTracker(tracker clienttesting.ObjectTracker) *ClientBuilder {
	b.tracker = tracker
	return b
}

// WithReturnManagedFields changes nothing: a server always returns them. It is here so that moved tests compile.
func (b *ClientBuilder) WithReturnManagedFields() *ClientBuilder { return b }

// WithGlobalResourceVersionCounter changes nothing: a server has one counter. It is here so that moved tests compile.
func (b *ClientBuilder) WithGlobalResourceVersionCounter() *ClientBuilder { return b }

// Build starts a cluster that ends with the test, and returns its client.
func (b *ClientBuilder) Build(t TB) client.WithWatch {
	t.Helper()
	cluster := b.Start(t)
	if cluster == nil {
		return nil // t's Fatalf returned
	}
	return cluster.Client()
}

// Start is [ClientBuilder.Build] for a test that also wants the cluster's hooks or its configuration.
func (b *ClientBuilder) Start(t TB) *Cluster {
	t.Helper()
	if b.tracker != nil {
		t.Fatalf("fakecluster: WithObjectTracker: a server cannot keep its objects in a tracker. Seed them with WithObjects, " +
			"share them with a clientset through Start(t).Config(), and inject errors with Cluster.Fail or WithInterceptorFuncs")
		return nil
	}
	frozen := *b
	return Start(t, append([]Option{func(s *settings) { s.builder = &frozen }}, b.options...)...)
}
