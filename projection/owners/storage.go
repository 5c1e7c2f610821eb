package owners

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	// maxStalls is how often a write may be refused although the read before it showed no change.
	maxStalls = 8
	maxPause  = 128 * time.Millisecond
)

// Storage does the writes of a hand-written rest.Storage. All of its functions but Validate are required.
// They find the namespace in ctx, as those of a rest.Storage do.
type Storage[V, B Object] struct {
	Codec[V, B]
	// Resource names the view in errors.
	Resource schema.GroupResource
	// New returns an empty view.
	New func() V
	// Read returns the object behind the named view, or an error for which apierrors.IsNotFound is true.
	// It should ask the server: on a cached object, a write that changes nothing may be judged by old values.
	Read func(ctx context.Context, name string) (B, error)
	// ToBacking converts a view. live is a copy of the backing object, or nil for a new one. It may change and return live.
	ToBacking func(ctx context.Context, view V, live B) (B, error)
	// Write creates an object that has no resourceVersion, updates one that has, and returns the server's answer.
	// It must send the object once, and return a conflict as it is. A retry here would undo another writer's work.
	Write func(ctx context.Context, backing B, dryRun []string) (B, error)
	// Validate checks a view before admission does. old is nil for a new one.
	Validate func(ctx context.Context, view, old V) error
	// UnconditionalUpdate accepts updates that have no resourceVersion, as most built-in kinds do.
	UnconditionalUpdate bool
}

// UpdatedObjectInfo is rest.UpdatedObjectInfo of k8s.io/apiserver.
type UpdatedObjectInfo interface {
	Preconditions() *metav1.Preconditions
	UpdatedObject(ctx context.Context, old runtime.Object) (runtime.Object, error)
}

// The two checks that a server's handlers pass to a rest.Storage.
type (
	validateCreate = func(ctx context.Context, view runtime.Object) error
	validateUpdate = func(ctx context.Context, view, old runtime.Object) error
)

// movedError is a write that the backing server refused because its object is not what was read.
type movedError struct{ error }

// Create takes the arguments of rest.Creater, and stores a new view with its owners.
// The view needs a name by now: if it has only a generateName, choose one first.
func (s *Storage[V, B]) Create(
	ctx context.Context, object runtime.Object, createValidation validateCreate, options *metav1.CreateOptions,
) (runtime.Object, error) {
	if options == nil {
		options = &metav1.CreateOptions{}
	}
	created, err := s.create(ctx, object, createValidation, options.DryRun)
	if moved := (movedError{}); errors.As(err, &moved) {
		return nil, moved.error
	}
	return created, err
}

// Update takes the arguments of rest.Updater, and is its whole body. It reads the backing object, restores the
// view's owners, runs the update, converts the result, reads that back, and writes values and owners together.
// The write is conditional on the read. After a conflict, everything starts again from the read.
func (s *Storage[V, B]) Update(
	ctx context.Context, name string, info UpdatedObjectInfo,
	createValidation validateCreate, updateValidation validateUpdate, forceAllowCreate bool, options *metav1.UpdateOptions,
) (view runtime.Object, created bool, err error) {
	if options == nil {
		options = &metav1.UpdateOptions{}
	}
	previous, stalls := "", 0
	for pause := time.Millisecond; ; pause = min(2*pause, maxPause) {
		backing, err := s.Read(ctx, name)
		missing, version := apierrors.IsNotFound(err), ""
		switch {
		case missing && !forceAllowCreate:
			return nil, false, apierrors.NewNotFound(s.Resource, name)
		case missing:
			if view, err = s.updated(ctx, name, info, s.New()); err == nil {
				view, err = s.create(ctx, view, createValidation, options.DryRun)
			}
		case err == nil:
			version = backing.GetResourceVersion()
			view, err = s.update(ctx, name, backing, info, updateValidation, options.DryRun)
		}
		var moved movedError
		if !errors.As(err, &moved) {
			return view, missing && err == nil, err
		}
		if version == previous {
			stalls++
		}
		if previous = version; stalls == maxStalls {
			return nil, false, moved.error // Nothing moves, so the refusal is a verdict, such as a webhook's.
		}
		select {
		case <-time.After(rand.N(pause)):
		case <-ctx.Done():
			return nil, false, apierrors.NewTimeoutError(fmt.Sprintf("%s %q kept changing, so this write was not stored", s.Resource, name), 1)
		}
	}
}

// updated runs the client's update or patch on a copy of live.
func (s *Storage[V, B]) updated(ctx context.Context, name string, info UpdatedObjectInfo, live V) (runtime.Object, error) {
	if want := info.Preconditions(); want != nil {
		if want.UID != nil && *want.UID != live.GetUID() {
			return nil, apierrors.NewConflict(s.Resource, name, fmt.Errorf("its uid is %q, not %q", live.GetUID(), *want.UID))
		}
		if want.ResourceVersion != nil && *want.ResourceVersion != live.GetResourceVersion() {
			return nil, s.modified(name)
		}
	}
	return info.UpdatedObject(ctx, live.DeepCopyObject())
}

func (s *Storage[V, B]) create(ctx context.Context, object runtime.Object, admit validateCreate, dryRun []string) (runtime.Object, error) {
	var noView V
	var noBacking B
	wanted, ok := object.(V)
	if !ok {
		return nil, fmt.Errorf("a view of %s is a %T, but the server passed a %T", s.Resource, noView, object)
	}
	wanted.SetResourceVersion("")
	wanted.SetUID("")
	if err := s.validate(ctx, wanted, noView, nil); err != nil {
		return nil, err
	}
	if admit != nil {
		if err := admit(ctx, wanted.DeepCopyObject()); err != nil {
			return nil, err
		}
	}
	next, err := s.ToBacking(ctx, clone(wanted), noBacking)
	if err != nil {
		return nil, err
	}
	next.SetResourceVersion("")
	expected, err := s.Record(ctx, wanted, next)
	if err != nil {
		return nil, err
	}
	stored, err := s.Write(ctx, next, dryRun)
	if apierrors.IsAlreadyExists(err) {
		return nil, movedError{apierrors.NewAlreadyExists(s.Resource, wanted.GetName())}
	}
	if err != nil {
		return nil, err
	}
	return s.answer(ctx, wanted, expected, stored, dryRun)
}

func (s *Storage[V, B]) update(
	ctx context.Context, name string, backing B, info UpdatedObjectInfo, admit validateUpdate, dryRun []string,
) (runtime.Object, error) {
	live, err := s.View(ctx, backing)
	if err != nil {
		return nil, err
	}
	if live.GetUID() == "" {
		return nil, fmt.Errorf("ToView gave %s %q no uid, so the server would take every patch for a create", s.Resource, name)
	}
	object, err := s.updated(ctx, name, info, live)
	if err != nil {
		return nil, err
	}
	wanted, ok := object.(V)
	if !ok {
		return nil, fmt.Errorf("a view of %s is a %T, but the server passed a %T", s.Resource, live, object)
	}
	if wanted.GetResourceVersion() == "" && s.UnconditionalUpdate {
		wanted.SetResourceVersion(live.GetResourceVersion())
	}
	if version := wanted.GetResourceVersion(); version != "" && version != live.GetResourceVersion() {
		return nil, s.modified(name)
	}
	keepServerFields(wanted, live)
	if err := s.validate(ctx, wanted, live, validation.ValidateObjectMetaAccessorUpdate(wanted, live, field.NewPath("metadata"))); err != nil {
		return nil, err
	}
	if admit != nil {
		if err := admit(ctx, wanted.DeepCopyObject(), live.DeepCopyObject()); err != nil {
			return nil, err
		}
	}
	next, err := s.ToBacking(ctx, clone(wanted), clone(backing))
	if err != nil {
		return nil, err
	}
	next.SetUID(backing.GetUID())
	next.SetResourceVersion(backing.GetResourceVersion())
	expected, err := s.Record(ctx, wanted, next)
	if err != nil {
		return nil, err
	}
	if samePart(mainPart, expected, live) && samePart(statusPart, wanted, live) && sameOwners(wanted, live) {
		return live, nil
	}
	stored, err := s.Write(ctx, next, dryRun)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil, movedError{err}
	}
	if err != nil {
		return nil, err
	}
	return s.answer(ctx, wanted, expected, stored, dryRun)
}

// answer returns the view of what a write stored. If the backing server changed a value, with a
// default or a webhook, that would show as an edit. So the owners are then recorded once more.
func (s *Storage[V, B]) answer(ctx context.Context, wanted, expected V, stored B, dryRun []string) (runtime.Object, error) {
	view, err := s.View(ctx, stored)
	if err != nil {
		return nil, err
	}
	if samePart(mainPart, view, expected) {
		return view, nil
	}
	if stored, ok := s.recordAgain(ctx, wanted, stored, dryRun); ok {
		return s.View(ctx, stored)
	}
	return view, nil
}

// recordAgain may fail without harm: the write has succeeded, and the changed values then belong to [EditManager].
func (s *Storage[V, B]) recordAgain(ctx context.Context, wanted V, stored B, dryRun []string) (B, bool) {
	next := clone(stored)
	_, err := s.Record(ctx, wanted, next)
	if err == nil && len(dryRun) == 0 {
		next, err = s.Write(ctx, next, nil)
	}
	return next, err == nil
}

// validate checks the metadata here, because the backing server would name its own keys and kind.
func (s *Storage[V, B]) validate(ctx context.Context, view, old V, problems field.ErrorList) error {
	metadata := field.NewPath("metadata")
	if len(problems) == 0 {
		problems = validation.ValidateObjectMetaAccessor(view, view.GetNamespace() != "", anyName, metadata)
	}
	if len(problems) > 0 {
		return apierrors.NewInvalid(schema.GroupKind{Group: s.Resource.Group, Kind: s.Resource.Resource}, view.GetName(), problems)
	}
	if s.Validate == nil {
		return nil
	}
	return s.Validate(ctx, view, old)
}

// anyName leaves the rules for names to the storage and to the backing server.
func anyName(string, bool) []string { return nil }

func (s *Storage[V, B]) modified(name string) error {
	return apierrors.NewConflict(s.Resource, name,
		errors.New("the object has been modified; please apply your changes to the latest version and try again"))
}

// keepServerFields puts back the metadata that a server ignores in an update.
func keepServerFields(wanted, live Object) {
	wanted.SetGeneration(live.GetGeneration())
	wanted.SetCreationTimestamp(live.GetCreationTimestamp())
	if wanted.GetUID() == "" {
		wanted.SetUID(live.GetUID())
	}
	if live.GetDeletionTimestamp() != nil {
		wanted.SetDeletionTimestamp(live.GetDeletionTimestamp())
		wanted.SetDeletionGracePeriodSeconds(live.GetDeletionGracePeriodSeconds())
	}
}

func samePart(index int, a, b Object) bool {
	these, errA := partsOf(a)
	those, errB := partsOf(b)
	return errA == nil && errB == nil && reflect.DeepEqual(these[index].values, those[index].values)
}

// sameOwners ignores the times, as a server does for a write that changes nothing else.
func sameOwners(a, b Object) bool {
	timeless := func(view Object) ([]entry, error) {
		entries, err := entriesOf(view)
		for i := range entries {
			entries[i].Time = ""
		}
		sortEntries(entries)
		return entries, err
	}
	these, errA := timeless(a)
	those, errB := timeless(b)
	return errA == nil && errB == nil && reflect.DeepEqual(these, those)
}

func clone[T Object](object T) T { return object.DeepCopyObject().(T) }
