package projection

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/klog/v2"
)

const (
	// deleteWorkers is how many views of a collection are deleted at a time.
	deleteWorkers = 16
	// undoTimeout bounds the work for a delete that failed, perhaps because its own time was up.
	undoTimeout = 10 * time.Second
)

// Delete implements [storage.Interface]. The registry calls it for a view that has no finalizers, for one
// whose last finalizer the propagation policy drops, and in place of storing the update that removes the last.
func (s *viewStorage) Delete(
	ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, _ runtime.Object, _ storage.DeleteOptions,
) error {
	var judged *unstructured.Unstructured
	return s.retryOnChange(ctx, s.parseKey(key), func(live snapshot) error {
		if live.view == nil {
			return storage.NewKeyNotFoundError(key, 0)
		}
		if judged == nil {
			judged = live.view // The first attempt is on the read that the registry decided by.
		}
		if err := preconditions.Check(key, live.view); err != nil {
			return err
		}
		if err := validate(ctx, live.view.DeepCopy()); err != nil {
			return err
		}
		// A finalizer that has come since then still holds the view.
		left := slices.DeleteFunc(live.view.GetFinalizers(), func(name string) bool {
			return live.view.GetUID() == judged.GetUID() && slices.Contains(judged.GetFinalizers(), name)
		})
		var err error
		if live.view.GetDeletionTimestamp() != nil && len(left) < len(live.view.GetFinalizers()) {
			err = s.release(ctx, live, left)
		} else {
			_, err = s.terminate(ctx, live, left)
		}
		if err != nil {
			return err
		}
		return assign(out, live.view)
	})
}

// release leaves a terminating view only these finalizers. It does without the mapping, so nothing can keep a view from going.
func (s *viewStorage) release(ctx context.Context, live snapshot, finalizers []string) error {
	released := withoutOwners(live.backing)
	kept, _ := readState(released) // A damaged one was reported by the read.
	kept.Late = s.backing.lowerFinalizers(finalizers, released)
	kept.writeTo(released)
	_, err := s.send(ctx, released, writeOptions{})
	return err
}

// needsBackingDelete reports whether the registry's update from live to wanted stands for a delete that the backing server must see.
func (s *viewStorage) needsBackingDelete(live, wanted *unstructured.Unstructured) bool {
	if live == nil || wanted.GetDeletionTimestamp() == nil {
		return false
	}
	return live.GetDeletionTimestamp() == nil || s.backing.SameUID && slices.ContainsFunc(wanted.GetFinalizers(), func(name string) bool {
		return !slices.Contains(live.GetFinalizers(), name)
	})
}

// terminate deletes the backing object, and leaves the view these finalizers. They differ from
// the live ones by the propagation policy alone. It returns a Status, or the object if that lingers.
func (s *viewStorage) terminate(ctx context.Context, live snapshot, finalizers []string) (*unstructured.Unstructured, error) {
	// With a shared uid, the backing server sets the policy's finalizer itself. It cannot be left to drop the
	// last one: it answers such a delete with 409 if that names a resourceVersion, as ours do.
	byPolicy := s.backing.SameUID && slices.ContainsFunc(finalizers, isCollectorFinalizer)
	if byPolicy || slices.Equal(finalizers, live.view.GetFinalizers()) {
		return s.deleteBacking(ctx, live.backing, finalizers, false)
	}
	// The finalizers take a write of their own before the delete. The dry run keeps a refused delete from leaving it behind.
	if _, err := s.deleteBacking(ctx, live.backing, live.view.GetFinalizers(), true); err != nil {
		return nil, err
	}
	held, err := s.storeFinalizers(ctx, live, finalizers)
	if err != nil {
		return nil, err
	}
	answer, err := s.deleteBacking(ctx, held.backing, finalizers, false)
	if err != nil {
		s.undoPolicy(ctx, live.view)
	}
	return answer, err
}

func (s *viewStorage) storeFinalizers(ctx context.Context, live snapshot, finalizers []string) (snapshot, error) {
	wanted := live.view.DeepCopy()
	wanted.SetFinalizers(finalizers)
	return s.store(ctx, live, wanted, false)
}

// undoPolicy gives a view whose delete has failed the garbage collector's finalizers that it had before.
func (s *viewStorage) undoPolicy(ctx context.Context, before *unstructured.Unstructured) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	original := slices.DeleteFunc(before.GetFinalizers(), func(name string) bool { return !isCollectorFinalizer(name) })
	for round := 0; ; round++ {
		live, err := s.read(ctx, objectID{namespace: before.GetNamespace(), name: before.GetName()}, "")
		if err == nil && live.view != nil && live.view.GetUID() == before.GetUID() && live.view.GetDeletionTimestamp() == nil {
			_, err = s.storeFinalizers(ctx, live, slices.Concat(slices.DeleteFunc(live.view.GetFinalizers(), isCollectorFinalizer), original))
		}
		if err == nil {
			return
		}
		if _, moved := errors.AsType[*movedError](err); !moved || !pause(ctx, round) {
			klog.FromContext(ctx).Error(err, "A delete failed, and the view keeps the finalizers of its propagation policy",
				"resource", s.resource.String(), "view", klog.KObj(before))
			return
		}
	}
}

func (s *viewStorage) deleteBacking(
	ctx context.Context, backing *unstructured.Unstructured, viewFinalizers []string, dryRun bool,
) (*unstructured.Unstructured, error) {
	// The collector's finalizers on the backing object are the view's only if the two share a uid. Otherwise they stay as they are.
	finalizers := backing.GetFinalizers()
	if s.backing.SameUID {
		finalizers = viewFinalizers
	}
	policy := metav1.DeletePropagationBackground
	switch {
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		policy = metav1.DeletePropagationOrphan
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		policy = metav1.DeletePropagationForeground
	}
	answer, err := s.client.delete(ctx, backing, policy, dryRun)
	return answer, s.refusal(ctx, backing, err)
}
