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
	growStack(0)
	id, state := s.parseKey(key), requestFrom(ctx)
	if live, ok := s.readCached(ctx, id); ok {
		state.reads.put(id, live)
	}
	return s.retryOnChange(ctx, id, func(live snapshot) error {
		if live.view == nil && !ignoreNotFound {
			return storage.NewKeyNotFoundError(key, 0)
		}
		wanted, err := s.try(key, live, preconditions, tryUpdate)
		if err != nil {
			if !live.cached {
				state.reads.put(id, live) // The error may be the registry's way to say that it will call Delete.
			}
			return s.confirm(ctx, live, err)
		}
		view, err := s.commit(ctx, live, wanted)
		if live.cached && (isRefusal(err) || err == nil && view.GetResourceVersion() == live.view.GetResourceVersion()) {
			err = s.confirm(ctx, live, err)
		}
		if err != nil {
			return err
		}
		s.applies.remember(state, id, view)
		return assign(out, view)
	})
}

// growStack enlarges the goroutine's stack while that is cheap. Upstream runs each write on a new goroutine,
// whose stack would otherwise be copied several times, deep in the merge. That was 5% of an apply's CPU time.
//
//go:noinline
func growStack(index int) byte { //nolint:unparam // The index and the result keep the compiler from dropping the frame.
	var frame [32 << 10]byte
	return frame[index]
}

// commit carries out the registry's update, which may be the start of a deletion, and returns the view to answer with.
func (s *viewStorage) commit(ctx context.Context, live snapshot, wanted *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if !s.needsBackingDelete(live.view, wanted) {
		stored, err := s.store(ctx, live, wanted, false)
		return stored.view, err
	}
	answer, err := s.terminate(ctx, live, wanted.GetFinalizers())
	if err != nil || answer.GetKind() != s.backing.Kind {
		return wanted, err
	}
	return s.view(ctx, answer), nil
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
