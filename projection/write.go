package projection

import (
	"context"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// Create implements [storage.Interface].
func (s *viewStorage) Create(ctx context.Context, _ string, object, out runtime.Object, _ uint64) error {
	wanted, err := asUnstructured(object)
	if err != nil {
		return err
	}
	if wanted.GetResourceVersion() != "" {
		return storage.ErrResourceVersionSetOnCreate
	}
	stored, err := s.store(ctx, snapshot{}, wanted, false)
	if err != nil {
		return unwrapMoved(err)
	}
	return assign(out, stored.view)
}

// GuaranteedUpdate implements [storage.Interface]. After a conflict it runs tryUpdate
// again on a fresh read: sending the old result again would lose the other write.
func (s *viewStorage) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, tryUpdate storage.UpdateFunc, _ runtime.Object,
) error {
	return s.retryOnChange(ctx, s.parseKey(key), func(live snapshot) error {
		if live.view == nil && !ignoreNotFound {
			return storage.NewKeyNotFoundError(key, 0)
		}
		wanted, err := s.try(key, live, preconditions, tryUpdate)
		if err != nil {
			return err
		}
		var stored snapshot
		if live.view != nil && live.view.GetDeletionTimestamp() == nil && wanted.GetDeletionTimestamp() != nil {
			stored, err = s.beginDeletion(ctx, live, wanted)
		} else {
			stored, err = s.store(ctx, live, wanted, false)
		}
		if err != nil {
			return err
		}
		return assign(out, stored.view)
	})
}

func (s *viewStorage) try(
	key string, live snapshot, preconditions *storage.Preconditions, tryUpdate storage.UpdateFunc,
) (*unstructured.Unstructured, error) {
	current := s.blank()
	if live.view != nil {
		current = live.view.DeepCopy()
	}
	if err := preconditions.Check(key, current); err != nil {
		return nil, err
	}
	version, err := s.Versioner().ObjectResourceVersion(current)
	if err != nil {
		return nil, err
	}
	updated, _, err := tryUpdate(current, storage.ResponseMeta{ResourceVersion: version})
	if err != nil {
		return nil, err
	}
	return asUnstructured(updated)
}

// store makes the view of live into wanted, on the condition that the backing object has not moved.
func (s *viewStorage) store(ctx context.Context, live snapshot, wanted *unstructured.Unstructured, dryRun bool) (snapshot, error) {
	if live.view == nil && live.backing != nil {
		return snapshot{}, apierrors.NewAlreadyExists(s.resource, wanted.GetName())
	}
	if live.view != nil && reflect.DeepEqual(live.view.Object, wanted.Object) {
		return live, nil
	}
	next, expected, err := s.lower(ctx, live, wanted)
	if err != nil {
		return snapshot{}, err
	}
	if live.view != nil && reflect.DeepEqual(exceptOwners(live.backing).Object, next.Object) {
		return live, nil
	}
	if !dryRun && s.wouldStoreSameValues(ctx, live, wanted, next) {
		return live, nil
	}
	separateStatus, err := s.needsStatusWrite(ctx, live, next)
	if err != nil {
		return snapshot{}, s.readError(ctx, wanted.GetName(), err)
	}
	var stored *unstructured.Unstructured
	if separateStatus {
		stored, err = s.storeStatus(ctx, live, next, dryRun)
	} else {
		stored, err = s.send(ctx, next, writeOptions{dryRun: dryRun})
	}
	if err != nil {
		return snapshot{}, err
	}
	result := s.snapshotOf(ctx, stored)
	if dryRun {
		return result, nil
	}
	return s.acceptChanges(ctx, result, expected), nil
}

func (s *viewStorage) send(
	ctx context.Context, backing *unstructured.Unstructured, options writeOptions,
) (*unstructured.Unstructured, error) {
	stored, err := s.client.write(ctx, backing, options)
	return stored, s.refusal(ctx, backing, err)
}

// refusal words the error of a write, and marks it if a fresh read may cure it.
func (s *viewStorage) refusal(ctx context.Context, backing *unstructured.Unstructured, err error) error {
	name, _ := s.viewName(backing)
	worded := s.writeError(ctx, name, err)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || isMissing(err) {
		return &movedError{cause: worded}
	}
	return worded
}

// beginDeletion deletes the backing object of a view that has finalizers, which hold it.
func (s *viewStorage) beginDeletion(ctx context.Context, live snapshot, wanted *unstructured.Unstructured) (snapshot, error) {
	// A propagation policy may have added a finalizer.
	held := live.view.DeepCopy()
	held.SetFinalizers(wanted.GetFinalizers())
	live, err := s.store(ctx, live, held, false)
	if err != nil {
		return snapshot{}, err
	}
	dying, err := s.client.delete(ctx, live.backing, false)
	if err != nil {
		return snapshot{}, s.refusal(ctx, live.backing, err)
	}
	if dying.GetKind() != s.backing.Kind {
		return snapshot{view: wanted}, nil
	}
	return s.snapshotOf(ctx, dying), nil
}

// Delete implements [storage.Interface]. The registry calls it for a view that has no
// finalizers, and in place of storing the update that removes the last of them.
func (s *viewStorage) Delete(
	ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, _ runtime.Object, _ storage.DeleteOptions,
) error {
	return s.retryOnChange(ctx, s.parseKey(key), func(live snapshot) error {
		if live.view == nil {
			return storage.NewKeyNotFoundError(key, 0)
		}
		if err := preconditions.Check(key, live.view); err != nil {
			return err
		}
		if err := validate(ctx, live.view.DeepCopy()); err != nil {
			return err
		}
		if err := s.remove(ctx, live); err != nil {
			return err
		}
		return assign(out, live.view)
	})
}

func (s *viewStorage) remove(ctx context.Context, live snapshot) error {
	if live.view.GetDeletionTimestamp() == nil || len(live.view.GetFinalizers()) == 0 {
		_, err := s.client.delete(ctx, live.backing, false)
		return s.refusal(ctx, live.backing, err)
	}
	released := withoutOwners(live.backing)
	lowerFinalizers(nil, released)
	_, err := s.send(ctx, released, writeOptions{})
	return err
}
