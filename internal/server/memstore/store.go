package memstore

import (
	"bytes"
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// store is one resource's view of a DB. Objects never expire, so it ignores TTLs.
type store struct {
	db *DB
	crdserver.StorageConfig
	versioner storage.APIObjectVersioner
}

// Open is a [crdserver.StorageFunc].
func (db *DB) Open(config crdserver.StorageConfig) (storage.Interface, error) {
	return &store{db: db, StorageConfig: config}, nil
}

func (s *store) Versioner() storage.Versioner { return s.versioner }

// The default limits of etcd and of its client, on a request that holds the object and, a few times, its key.
const (
	maxRequestBytes = 3 << 19
	maxSendBytes    = 2 << 20
)

// checkSize gives etcd's own errors, because upstream's handlers look for them, and then try again without managedFields.
func checkSize(key string, data []byte) error {
	const framing = 64
	switch size := len(data) + 2*len(key) + framing; {
	case size > maxSendBytes:
		return status.Errorf(codes.ResourceExhausted, "trying to send message larger than max (%d vs. %d)", size, maxSendBytes)
	case size > maxRequestBytes:
		return rpctypes.ErrRequestTooLarge
	default:
		return nil
	}
}

func (s *store) encode(obj runtime.Object) ([]byte, error) {
	if err := s.versioner.PrepareObjectForStorage(obj); err != nil {
		return nil, err
	}
	return runtime.Encode(s.Codec, obj)
}

func (s *store) decode(data []byte, revision int64, into runtime.Object) error {
	if _, _, err := s.Codec.Decode(data, nil, into); err != nil {
		return err
	}
	return s.versioner.UpdateObject(into, uint64(revision))
}

func (s *store) object(data []byte, revision int64) (runtime.Object, error) {
	obj := s.New()
	return obj, s.decode(data, revision, obj)
}

// current reads a key. If it is missing and may be, the object is empty.
func (s *store) current(key string, mayBeMissing bool) (entry, runtime.Object, error) {
	if _, err := storage.PrepareKey(s.Prefix, key, false); err != nil {
		return entry{}, nil, err
	}
	found, _ := s.db.get(s.Prefix, key)
	if found.exists() {
		obj, err := s.object(found.data, found.revision)
		return found, obj, err
	}
	if !mayBeMissing {
		return found, nil, storage.NewKeyNotFoundError(key, 0)
	}
	obj := s.New()
	return found, obj, runtime.SetZeroValue(obj)
}

// checkReached refuses a read that asks for a revision yet to come.
func (s *store) checkReached(resourceVersion string, current int64) error {
	wanted, err := s.versioner.ParseResourceVersion(resourceVersion)
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("invalid resource version: %v", err))
	}
	if wanted > uint64(current) {
		return storage.NewTooLargeResourceVersionError(wanted, uint64(current), 0)
	}
	return nil
}

func (s *store) Get(_ context.Context, key string, opts storage.GetOptions, out runtime.Object) error {
	if _, err := storage.PrepareKey(s.Prefix, key, false); err != nil {
		return err
	}
	found, revision := s.db.get(s.Prefix, key)
	if err := s.checkReached(opts.ResourceVersion, revision); err != nil {
		return err
	}
	switch {
	case found.exists():
		return s.decode(found.data, found.revision, out)
	case opts.IgnoreNotFound:
		return runtime.SetZeroValue(out)
	default:
		return storage.NewKeyNotFoundError(key, 0)
	}
}

func (s *store) Create(_ context.Context, key string, obj, out runtime.Object, _ uint64) error {
	if _, err := storage.PrepareKey(s.Prefix, key, false); err != nil {
		return err
	}
	if version, err := s.versioner.ObjectResourceVersion(obj); err == nil && version != 0 {
		return storage.ErrResourceVersionSetOnCreate
	}
	data, err := s.encode(obj)
	if err != nil {
		return err
	}
	if err := checkSize(key, data); err != nil {
		return err
	}
	revision, ok := s.db.swap(s.Prefix, key, 0, data)
	if !ok {
		return storage.NewKeyExistsError(key, 0)
	}
	if out == nil {
		return nil
	}
	return s.decode(data, revision, out)
}

func (s *store) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, _ runtime.Object,
) error {
	for ctx.Err() == nil {
		found, obj, err := s.current(key, ignoreNotFound)
		if err != nil {
			return err
		}
		if err := preconditions.Check(key, obj); err != nil {
			return err
		}
		updated, _, err := update(obj, storage.ResponseMeta{ResourceVersion: uint64(found.revision)})
		if err != nil {
			return err
		}
		data, err := s.encode(updated)
		if err != nil {
			return err
		}
		if bytes.Equal(data, found.data) {
			return s.decode(data, found.revision, out)
		}
		if err := checkSize(key, data); err != nil {
			return err
		}
		if revision, ok := s.db.swap(s.Prefix, key, found.revision, data); ok {
			return s.decode(data, revision, out)
		}
	}
	return ctx.Err()
}

func (s *store) Delete(
	ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, _ runtime.Object, _ storage.DeleteOptions,
) error {
	for ctx.Err() == nil {
		found, obj, err := s.current(key, false)
		if err != nil {
			return err
		}
		if err := preconditions.Check(key, obj); err != nil {
			return err
		}
		if err := validate(ctx, obj); err != nil {
			return err
		}
		if revision, ok := s.db.swap(s.Prefix, key, found.revision, nil); ok {
			return s.decode(found.data, revision, out)
		}
	}
	return ctx.Err()
}

func (s *store) Stats(context.Context) (storage.Stats, error) {
	return storage.Stats{ObjectCount: int64(s.db.Count(s.Prefix))}, nil
}

func (s *store) GetCurrentResourceVersion(context.Context) (uint64, error) {
	_, newest := s.db.bounds()
	return uint64(newest), nil
}

func (s *store) CompactRevision() int64 {
	oldest, _ := s.db.bounds()
	return oldest
}

// Only upstream's watch cache, which is not used here, needs these.

func (*store) ReadinessCheck() error                               { return nil }
func (*store) RequestWatchProgress(context.Context) error          { return nil }
func (*store) EnableResourceSizeEstimation(storage.KeysFunc) error { return nil }
