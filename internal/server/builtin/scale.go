package builtin

import (
	"cmp"
	"context"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/kinds"
)

type scaleStorage struct {
	store  *registry.Store
	parent schema.GroupVersion
	find   func(runtime.Object) kinds.Scale
}

func (scaleStorage) New() runtime.Object { return &autoscalingv1.Scale{} }
func (scaleStorage) Destroy()            {}

func (s scaleStorage) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := s.store.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return s.scaleOf(obj)
}

func (s scaleStorage) Update(
	ctx context.Context, name string, info rest.UpdatedObjectInfo,
	_ rest.ValidateObjectFunc, admit rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	admitScale := func(ctx context.Context, obj, old runtime.Object) error {
		after, afterErr := s.scaleOf(obj)
		before, beforeErr := s.scaleOf(old)
		if err := cmp.Or(afterErr, beforeErr); err != nil {
			return err
		}
		return admit(ctx, after, before)
	}
	obj, _, err := s.store.Update(ctx, name, scaleUpdate{info, s}, nil, admitScale, false, options)
	if err != nil {
		return nil, false, err
	}
	scale, err := s.scaleOf(obj)
	return scale, false, err
}

func (s scaleStorage) scaleOf(obj runtime.Object) (*autoscalingv1.Scale, error) {
	found, parent := s.find(obj), obj.(metav1.Object)
	selector, err := metav1.LabelSelectorAsSelector(found.Selector)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Name: parent.GetName(), Namespace: parent.GetNamespace(), UID: parent.GetUID(),
			ResourceVersion: parent.GetResourceVersion(), CreationTimestamp: parent.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: *found.Replicas},
		Status: autoscalingv1.ScaleStatus{Replicas: found.Observed, Selector: selector.String()},
	}, nil
}

// scaleUpdate turns a write to the Scale into one to its parent, with the owners of the count.
type scaleUpdate struct {
	rest.UpdatedObjectInfo
	storage scaleStorage
}

func (u scaleUpdate) UpdatedObject(ctx context.Context, old runtime.Object) (runtime.Object, error) {
	obj := old.DeepCopyObject()
	parent := obj.(metav1.Object)
	owners := managedfields.NewScaleHandler(parent.GetManagedFields(), u.storage.parent, managedfields.ResourcePathMappings{
		u.storage.parent.String(): fieldpath.MakePathOrDie("spec", "replicas"),
	})
	before, err := u.storage.scaleOf(obj)
	if err != nil {
		return nil, err
	}
	if before.ManagedFields, err = owners.ToSubresource(); err != nil {
		return nil, err
	}
	written, err := u.UpdatedObjectInfo.UpdatedObject(ctx, before)
	if err != nil {
		return nil, err
	}
	scale, ok := written.(*autoscalingv1.Scale)
	if !ok {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("expected input object type to be Scale, but %T", written))
	}
	if errs := apivalidation.ValidateNonnegativeField(int64(scale.Spec.Replicas), field.NewPath("spec", "replicas")); len(errs) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: autoscalingv1.GroupName, Kind: "Scale"}, scale.Name, errs)
	}
	entries, err := owners.ToParent(scale.ManagedFields)
	if err != nil {
		return nil, err
	}
	*u.storage.find(obj).Replicas = scale.Spec.Replicas
	parent.SetResourceVersion(scale.ResourceVersion)
	parent.SetManagedFields(entries)
	return obj, nil
}
