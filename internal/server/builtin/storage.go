package builtin

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresourcedefinition"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/kinds"
	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

func (s *Server) newStorage(resource Resource) (rest.Storage, error) {
	name, subresource := resource.names()
	if resource.GroupVersionKind() == crdKind {
		return s.newCRDStorage(subresource)
	}
	parent := s.byPath[resource.GroupVersion.WithResource(name)]
	perform, isAction := actions[resource.Name]
	if isAction && subresource == "" {
		return review{action{kind: resource.GroupVersionKind(), reviewer: s.options.Reviewer, perform: perform}}, nil
	}
	main := s.newStrategy(parent)
	store, err := s.newStore(parent, main)
	switch {
	case err != nil:
		return nil, err
	case isAction:
		return action{kind: resource.GroupVersionKind(), parent: store, reviewer: s.options.Reviewer, perform: perform}, nil
	case subresource == "scale":
		return scaleStorage{store: store, parent: parent.GroupVersion, find: main.rules.Scale}, nil
	case subresource != "":
		part := partStrategy{strategy: main, subresource: subresource}
		store.UpdateStrategy, store.ResetFieldsStrategy = part, part
		store.BeginCreate, store.BeginUpdate = nil, nil
		return partStorage{store}, nil
	case name == "namespaces":
		return namespaceStorage{store}, nil
	default:
		return store, nil
	}
}

func (s *Server) newCRDStorage(subresource string) (rest.Storage, error) {
	main, err := customresourcedefinition.NewREST(apiserver.Scheme, crdserver.RESTOptions{Storage: s.options.Storage, Codec: crdCodec()})
	if err != nil || subresource == "" {
		return main, err
	}
	return customresourcedefinition.NewStatusREST(apiserver.Scheme, main), nil
}

func crdCodec() runtime.Codec {
	return apiserver.Codecs.LegacyCodec(apiextensionsv1.SchemeGroupVersion)
}

func (s *Server) newStore(resource Resource, main strategy) (*registry.Store, error) {
	hub := kinds.Hub(resource.GroupVersionKind())
	store := &registry.Store{
		NewFunc:                   func() runtime.Object { return s.new(hub) },
		NewListFunc:               func() runtime.Object { return s.new(hub.GroupVersion().WithKind(hub.Kind + "List")) },
		DefaultQualifiedResource:  resource.groupResource(),
		SingularQualifiedResource: schema.GroupResource{Group: resource.GroupVersion.Group, Resource: resource.SingularName},
		CreateStrategy:            main, UpdateStrategy: main, DeleteStrategy: main, ResetFieldsStrategy: main,
		ReturnDeletedObject: main.rules.ReturnsDeleted,
		TableConvertor:      table{main.rules},
	}
	if main.rules.GracePeriod != nil {
		store.DeleteStrategy = gracefulStrategy{main}
	}
	switch store.New().(type) {
	case *corev1.Service:
		s.assignAddresses(store)
	case *corev1.Namespace:
		store.ShouldDeleteDuringUpdate = func(_ context.Context, _ string, obj, _ runtime.Object) bool {
			return len(obj.(*corev1.Namespace).Spec.Finalizers) == 0
		}
	}
	options, err := crdserver.RESTOptions{Storage: s.options.Storage, Codec: s.storageCodec(hub)}.GetRESTOptions(s.byKind[hub].groupResource(), nil)
	if err != nil {
		return nil, err
	}
	return store, store.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options, AttrFunc: main.attributes})
}

func (s strategy) attributes(obj runtime.Object) (labels.Set, fields.Set, error) {
	labelSet, fieldSet, err := storage.DefaultNamespaceScopedAttr(obj)
	if err == nil && s.rules.Fields != nil {
		maps.Copy(fieldSet, s.rules.Fields(obj))
	}
	return labelSet, fieldSet, err
}

func (s *Server) assignAddresses(store *registry.Store) {
	assign := func(ctx context.Context, service, old *corev1.Service) (registry.FinishFunc, error) {
		errs, err := s.addresses.Assign(service, old, func() ([]corev1.Service, error) {
			list, err := store.List(request.WithNamespace(ctx, metav1.NamespaceAll), nil)
			if err != nil {
				return nil, err
			}
			return list.(*corev1.ServiceList).Items, nil
		})
		if len(errs) > 0 && !s.options.SkipValidation {
			err = apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, service.Name, errs)
		}
		return func(context.Context, bool) {}, err
	}
	store.BeginCreate = func(ctx context.Context, obj runtime.Object, _ *metav1.CreateOptions) (registry.FinishFunc, error) {
		return assign(ctx, obj.(*corev1.Service), nil)
	}
	store.BeginUpdate = func(ctx context.Context, obj, old runtime.Object, _ *metav1.UpdateOptions) (registry.FinishFunc, error) {
		return assign(ctx, obj.(*corev1.Service), old.(*corev1.Service))
	}
}

// partStorage is a subresource that writes part of an object, so that an apply to it creates
// nothing. A Service is the exception, on a real server too, because its PUT may create.
type partStorage struct{ *registry.Store }

func (p partStorage) Update(
	ctx context.Context, name string, info rest.UpdatedObjectInfo,
	validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return p.Store.Update(ctx, name, info, validateCreate, validateUpdate, false, options)
}

// Admission puts these finalizers on claims and volumes, and a controller removes them once nothing uses the object.
const (
	ClaimProtection  = "kubernetes.io/pvc-protection"
	VolumeProtection = "kubernetes.io/pv-protection"
)
