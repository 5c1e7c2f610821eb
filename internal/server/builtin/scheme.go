package builtin

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	eventsv1 "k8s.io/api/events/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/kinds"
	"github.com/fieldwarden/fieldwarden/internal/server/builtin/recorded"
)

// Resource is a built-in resource or subresource.
type Resource struct {
	metav1.APIResource
	// GroupVersion is where it is served. A subresource's kind may be of another.
	GroupVersion schema.GroupVersion
}

// GroupVersionKind returns the kind that the resource reads and writes.
func (r Resource) GroupVersionKind() schema.GroupVersionKind {
	if r.Version != "" {
		return schema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}
	}
	return r.GroupVersion.WithKind(r.Kind)
}

func (r Resource) names() (resource, subresource string) {
	resource, subresource, _ = strings.Cut(r.Name, "/")
	return resource, subresource
}

func (r Resource) groupResource() schema.GroupResource {
	resource, _ := r.names()
	return schema.GroupResource{Group: r.GroupVersion.Group, Resource: resource}
}

// types is all that clusters share. Nothing changes it once it is built.
type types struct {
	scheme *runtime.Scheme
	codecs serializer.CodecFactory
	groups sets.Set[string] // all that client-go has types for, served or not
	// served holds the resources in the order of discovery, and byPath by RESOURCE[/SUBRESOURCE].
	served []Resource
	byPath map[schema.GroupVersionResource]Resource
	byKind map[schema.GroupVersionKind]Resource
	// equivalents tells admission which resources hold the same objects.
	equivalents func() runtime.EquivalentResourceMapper
}

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

var shared = sync.OnceValue(func() *types {
	// client-go's own scheme is a global that users add to.
	source := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(source))
	t := &types{
		scheme: runtime.NewScheme(),
		byPath: map[schema.GroupVersionResource]Resource{},
		byKind: map[schema.GroupVersionKind]Resource{},
	}
	t.groups = sets.New(crdKind.Group)
	for _, gv := range source.PrioritizedVersionsAllGroups() {
		t.groups.Insert(gv.Group)
	}
	for _, gv := range recorded.Load().GroupVersions {
		metav1.AddToGroupVersion(t.scheme, gv.Name())
		for _, entry := range gv.Resources {
			resource := Resource{APIResource: entry, GroupVersion: gv.Name()}
			kind := resource.GroupVersionKind()
			if !isServed(resource, t) || kind != crdKind && !t.register(source, kind) {
				continue
			}
			t.served = append(t.served, resource)
			t.byPath[gv.Name().WithResource(entry.Name)] = resource
			if _, subresource := resource.names(); subresource == "" {
				t.byKind[kind] = resource
			}
		}
	}
	utilruntime.Must(kinds.AddConversions(t.scheme))
	t.codecs = serializer.NewCodecFactory(t.scheme)
	t.equivalents = sync.OnceValue(t.findEquivalents)
	return t
})

func (t *types) findEquivalents() runtime.EquivalentResourceMapper {
	registry := runtime.NewEquivalentResourceRegistryWithIdentity(func(resource schema.GroupResource) string {
		if resource == eventsv1.SchemeGroupVersion.WithResource("events").GroupResource() {
			return resource.Resource // they are stored with those of the core group
		}
		return resource.String()
	})
	for _, resource := range t.served {
		name, subresource := resource.names()
		registry.RegisterKindFor(resource.GroupVersion.WithResource(name), subresource, resource.GroupVersionKind())
	}
	return registry
}

// register adds a kind and its list, if client-go has a Go type for it.
func (t *types) register(source *runtime.Scheme, kind schema.GroupVersionKind) bool {
	if !source.Recognizes(kind) || t.scheme.Recognizes(kind) {
		return source.Recognizes(kind)
	}
	hub := kinds.Hub(kind)
	for _, suffix := range []string{"", "List"} {
		external, err := source.New(kind.GroupVersion().WithKind(kind.Kind + suffix))
		if err != nil {
			continue
		}
		t.scheme.AddKnownTypeWithName(kind.GroupVersion().WithKind(kind.Kind+suffix), external)
		// Upstream's handlers work on an internal version, for which the hub's type stands in.
		internal, err := source.New(hub.GroupVersion().WithKind(kind.Kind + suffix))
		utilruntime.Must(err)
		t.scheme.AddKnownTypeWithName(internalVersion(kind).WithKind(kind.Kind+suffix), internal)
	}
	rules := kinds.For(kind.GroupKind())
	if rules.Default != nil && hub == kind {
		t.scheme.AddTypeDefaultingFunc(t.new(kind), func(obj any) { rules.Default(obj.(runtime.Object)) })
	}
	utilruntime.Must(t.scheme.AddFieldLabelConversionFunc(kind, t.fieldLabels(hub, rules)))
	return true
}

func (t *types) fieldLabels(hub schema.GroupVersionKind, rules kinds.Rules) runtime.FieldLabelConversionFunc {
	return func(label, value string) (string, string, error) {
		if rules.Fields == nil || label == "metadata.name" || label == "metadata.namespace" {
			return runtime.DefaultMetaV1FieldSelectorConversion(label, value)
		}
		if name, ok := rules.FieldAliases[label]; ok {
			label = name
		}
		if !rules.Fields(t.new(hub)).Has(label) {
			return "", "", apierrors.NewBadRequest("field label not supported: " + label)
		}
		return label, value, nil
	}
}

func internalVersion(kind schema.GroupVersionKind) schema.GroupVersion {
	return schema.GroupVersion{Group: kind.Group, Version: runtime.APIVersionInternal}
}

// new returns an empty object of a kind that is known to be registered.
func (t *types) new(kind schema.GroupVersionKind) runtime.Object {
	obj, err := t.scheme.New(kind)
	utilruntime.Must(err)
	return obj
}

// storageCodec uses protobuf as a real server does, which also decides what survives a round trip.
func (t *types) storageCodec(hub schema.GroupVersionKind) runtime.Codec {
	format := protobuf.NewSerializer(t.scheme, t.scheme)
	return kindlessCodec{t.codecs.CodecForVersions(format, format, hub.GroupVersion(), internalVersion(hub))}
}

// kindlessCodec clears the kind, as the conversion to a real internal version does. The items of a list have none.
type kindlessCodec struct{ runtime.Codec }

func (c kindlessCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj, kind, err := c.Codec.Decode(data, defaults, into)
	if err == nil {
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return obj, kind, err
}

// shallowConvertor converts without a deep copy, as upstream's unsafe convertor does.
// That one would set the kind on its argument, because here both versions have one Go type.
type shallowConvertor struct{ *runtime.Scheme }

func (c shallowConvertor) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	return c.UnsafeConvertToVersion(shallowCopy(in), target)
}

// copyingConvertor also converts between a version and the internal one where both have one Go type. Admission does that.
type copyingConvertor struct{ *runtime.Scheme }

func (c copyingConvertor) Convert(in, out, context any) error {
	source, isObject := in.(runtime.Object)
	if !isObject || reflect.TypeOf(in) != reflect.TypeOf(out) {
		return c.Scheme.Convert(in, out, context)
	}
	copied := source.DeepCopyObject()
	copied.GetObjectKind().SetGroupVersionKind(out.(runtime.Object).GetObjectKind().GroupVersionKind())
	reflect.ValueOf(out).Elem().Set(reflect.ValueOf(copied).Elem())
	return nil
}

func shallowCopy(obj runtime.Object) runtime.Object {
	value := reflect.ValueOf(obj).Elem()
	copied := reflect.New(value.Type())
	copied.Elem().Set(value)
	return copied.Interface().(runtime.Object)
}

// Resources returns every built-in resource and subresource that is served.
func Resources() []Resource { return shared().served }

// ResourceFor returns the resource that holds objects of a kind.
func ResourceFor(kind schema.GroupVersionKind) (Resource, bool) {
	resource, ok := shared().byKind[kind]
	return resource, ok
}

// IsGroup reports whether an API group is Kubernetes' own.
func IsGroup(name string) bool { return shared().groups.Has(name) }

// KindOf returns the kind of a Go type that is known to be served.
func KindOf(obj runtime.Object) schema.GroupVersionKind {
	versions, _, err := shared().scheme.ObjectKinds(obj)
	utilruntime.Must(err)
	return versions[slices.IndexFunc(versions, func(v schema.GroupVersionKind) bool { return v.Version != runtime.APIVersionInternal })]
}
