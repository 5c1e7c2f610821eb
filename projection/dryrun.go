package projection

import (
	"context"
	"maps"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"

	"github.com/fieldwarden/fieldwarden/projection/internal/file"
)

// dryRunCheck puts a dry run before the backing server. Upstream's registry never
// passes one to a storage, but it shows each to validating admission in its final form.
type dryRunCheck struct {
	storage *viewStorage
}

// Handles implements [admission.Interface].
func (dryRunCheck) Handles(admission.Operation) bool { return true }

// Admit implements [admission.MutationInterface]. It changes nothing yet, but only here
// does the registry show the object that it will answer with, and not a copy.
func (dryRunCheck) Admit(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if view, ok := a.GetObject().(*unstructured.Unstructured); ok && a.IsDryRun() {
		requestFrom(ctx).dryRunAnswer.Store(view)
	}
	return nil
}

// Validate implements [admission.ValidationInterface].
func (c dryRunCheck) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if !a.IsDryRun() {
		return nil
	}
	s := c.storage
	if a.GetOperation() == admission.Create {
		wanted, err := asUnstructured(a.GetObject())
		if err == nil {
			err = c.try(ctx, snapshot{}, wanted)
		}
		return unwrapMoved(err)
	}
	// The attributes of a collection's deletion have no name.
	old, err := meta.Accessor(a.GetOldObject())
	if err != nil {
		return err
	}
	return s.retryOnChange(ctx, objectID{namespace: old.GetNamespace(), name: old.GetName()}, func(live snapshot) error {
		if live.view == nil {
			return apierrors.NewNotFound(s.resource, old.GetName())
		}
		if a.GetOperation() == admission.Delete {
			_, err := s.deleteBacking(ctx, live.backing, live.view.GetFinalizers(), true)
			return err
		}
		wanted, err := c.wanted(live, a.GetObject())
		if err == nil {
			err = c.try(ctx, live, wanted)
		}
		return err
	})
}

// try gives the answer the values that the backing server would store, its defaults among them.
func (c dryRunCheck) try(ctx context.Context, live snapshot, wanted *unstructured.Unstructured) error {
	result, err := c.storage.store(ctx, live, wanted, true)
	if answer := requestFrom(ctx).dryRunAnswer.Load(); err == nil && answer != nil {
		maps.DeleteFunc(answer.Object, func(key string, _ any) bool { return !file.IsEnvelope(key) })
		maps.Copy(answer.Object, contentOf(result.view.Object))
	}
	return err
}

func (c dryRunCheck) wanted(live snapshot, object runtime.Object) (*unstructured.Unstructured, error) {
	scale, ok := object.(*autoscalingv1.Scale)
	if !ok {
		return asUnstructured(object)
	}
	path := strings.Split(strings.TrimPrefix(c.storage.crd.Spec.Versions[0].Subresources.Scale.SpecReplicasPath, "."), ".")
	wanted := live.view.DeepCopy()
	return wanted, unstructured.SetNestedField(wanted.Object, int64(scale.Spec.Replicas), path...)
}
