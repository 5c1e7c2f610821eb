package builtin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	storageerrors "k8s.io/apiserver/pkg/storage/errors"
	"k8s.io/apiserver/pkg/util/dryrun"
)

// namespaceStorage only marks a deleted namespace while its spec has finalizers, which a controller would remove.
type namespaceStorage struct{ *registry.Store }

func (n namespaceStorage) Delete(
	ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions,
) (runtime.Object, bool, error) {
	marked := &corev1.Namespace{}
	err := rewrite(ctx, n.Store, name, options.Preconditions, options.DryRun, marked, func(namespace *corev1.Namespace) error {
		if err := validate(ctx, namespace); err != nil {
			return err
		}
		if namespace.DeletionTimestamp == nil {
			namespace.DeletionTimestamp = new(metav1.Now())
			namespace.Status.Phase = corev1.NamespaceTerminating
			setPropagation(namespace, options.PropagationPolicy)
		}
		return nil
	})
	if err != nil || len(marked.Spec.Finalizers) > 0 {
		return marked, false, err
	}
	options = options.DeepCopy()
	options.Preconditions = metav1.NewUIDPreconditions(string(marked.UID))
	return n.Store.Delete(ctx, name, validate, options)
}

// setPropagation leaves the finalizer of a deletion's policy, and no other policy's.
func setPropagation(namespace *corev1.Namespace, policy *metav1.DeletionPropagation) {
	if policy == nil {
		return
	}
	namespace.Finalizers = slices.DeleteFunc(namespace.Finalizers, func(name string) bool {
		return name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
	})
	switch *policy {
	case metav1.DeletePropagationOrphan:
		namespace.Finalizers = append(namespace.Finalizers, metav1.FinalizerOrphanDependents)
	case metav1.DeletePropagationForeground:
		namespace.Finalizers = append(namespace.Finalizers, metav1.FinalizerDeleteDependents)
	default:
	}
}

// rewrite changes a stored object as the server itself does: with no strategy and no owner.
func rewrite[T runtime.Object](
	ctx context.Context, store *registry.Store, name string, conditions *metav1.Preconditions, dryRun []string, out T, change func(T) error,
) error {
	key, err := store.KeyFunc(ctx, name)
	if err != nil {
		return err
	}
	update := storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) { return obj, change(obj.(T)) })
	err = store.Storage.GuaranteedUpdate(ctx, key, out, false, (*storage.Preconditions)(conditions), update, dryrun.IsDryRun(dryRun), nil)
	return storageerrors.InterpretUpdateError(err, store.DefaultQualifiedResource, name)
}
