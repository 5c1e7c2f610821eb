package platform

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/dynamic"

	"github.com/fieldwarden/fieldwarden/projection/owners"
)

var releases = schema.GroupVersionResource{Group: "helm.toolkit.fluxcd.io", Version: "v2", Resource: "helmreleases"}

// storage is a rest.Storage. Its creates and updates are those of package owners.
type storage struct {
	rest.TableConvertor
	client  dynamic.Interface
	options Options
	views   owners.Storage[*Redis, *unstructured.Unstructured]
}

func newStorage(client dynamic.Interface, types managedfields.TypeConverter, options Options) *storage {
	resource := GroupVersion.WithResource("redises").GroupResource()
	s := &storage{TableConvertor: rest.NewDefaultTableConvertor(resource), client: client, options: options}
	s.views = owners.Storage[*Redis, *unstructured.Unstructured]{
		Codec:    owners.Codec[*Redis, *unstructured.Unstructured]{ToView: toView, Types: types},
		Resource: resource, New: func() *Redis { return &Redis{} }, Read: s.read, ToBacking: toBacking, Write: s.write,
	}
	return s
}

func (s *storage) New() runtime.Object     { return &Redis{} }
func (s *storage) NewList() runtime.Object { return &RedisList{} }
func (s *storage) Destroy()                {}
func (s *storage) NamespaceScoped() bool   { return true }
func (s *storage) GetSingularName() string { return "redis" }

func (s *storage) releases(ctx context.Context) dynamic.ResourceInterface {
	return s.client.Resource(releases).Namespace(request.NamespaceValue(ctx))
}

func (s *storage) read(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	return s.releases(ctx).Get(ctx, namePrefix+name, metav1.GetOptions{})
}

func (s *storage) write(ctx context.Context, release *unstructured.Unstructured, dryRun []string) (*unstructured.Unstructured, error) {
	if s.options.ForgetOwners {
		unstructured.RemoveNestedField(release.Object, "metadata", "annotations", owners.Annotation)
	}
	if release.GetResourceVersion() == "" {
		return s.releases(ctx).Create(ctx, release, metav1.CreateOptions{DryRun: dryRun})
	}
	return s.releases(ctx).Update(ctx, release, metav1.UpdateOptions{DryRun: dryRun})
}

func (s *storage) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	release, err := s.read(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.views.View(ctx, release)
}

func (s *storage) Create(
	ctx context.Context, object runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions,
) (runtime.Object, error) {
	return s.views.Create(ctx, object, validate, options)
}

func (s *storage) Update(
	ctx context.Context, name string, info rest.UpdatedObjectInfo,
	validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc, mayCreate bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return s.views.Update(ctx, name, info, validateCreate, validateUpdate, mayCreate, options)
}

func (s *storage) Delete(
	ctx context.Context, name string, _ rest.ValidateObjectFunc, options *metav1.DeleteOptions,
) (runtime.Object, bool, error) {
	if err := s.releases(ctx).Delete(ctx, namePrefix+name, *options); err != nil {
		return nil, false, err
	}
	lingering, err := s.Get(ctx, name, nil)
	if apierrors.IsNotFound(err) {
		return nil, true, nil
	}
	return lingering, false, err
}

func (s *storage) DeleteCollection(
	ctx context.Context, _ rest.ValidateObjectFunc, options *metav1.DeleteOptions, selection *internalversion.ListOptions,
) (runtime.Object, error) {
	return &RedisList{}, s.releases(ctx).DeleteCollection(ctx, *options, query(selection))
}

func (s *storage) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	page, err := s.releases(ctx).List(ctx, query(options))
	if err != nil {
		return nil, err
	}
	list := &RedisList{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}}
	for i := range page.Items {
		redis, err := s.views.View(ctx, &page.Items[i])
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, *redis)
	}
	return list, nil
}

func (s *storage) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	events, err := s.releases(ctx).Watch(ctx, query(options))
	if err != nil {
		return nil, err
	}
	return watch.Filter(events, func(event watch.Event) (watch.Event, bool) {
		if release, ok := event.Object.(*unstructured.Unstructured); ok {
			event.Object, _ = s.views.View(ctx, release) // toView does not fail.
		}
		return event, true
	}), nil
}

func query(options *internalversion.ListOptions) metav1.ListOptions {
	selector := selecting.AsSelector()
	if options.LabelSelector != nil {
		requirements, _ := options.LabelSelector.Requirements()
		for _, r := range requirements {
			if prefixed, err := labels.NewRequirement(keyPrefix+r.Key(), r.Operator(), r.ValuesUnsorted()); err == nil {
				selector = selector.Add(*prefixed)
			}
		}
	}
	query := metav1.ListOptions{
		LabelSelector: selector.String(), ResourceVersion: options.ResourceVersion, Limit: options.Limit, Continue: options.Continue,
	}
	if options.FieldSelector != nil {
		if name, ok := options.FieldSelector.RequiresExactMatch("metadata.name"); ok {
			query.FieldSelector = fields.OneTermEqualSelector("metadata.name", namePrefix+name).String()
		}
	}
	return query
}
