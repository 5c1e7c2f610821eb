package memstore

import (
	"context"
	"sort"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

func (s *store) GetList(_ context.Context, key string, opts storage.ListOptions, list runtime.Object) error {
	key, err := storage.PrepareKey(s.Prefix, key, opts.Recursive)
	if err != nil {
		return err
	}
	revision, start, err := storage.ValidateListOptions(key, s.versioner, opts)
	if err != nil {
		return err
	}
	_, newest := s.db.bounds()
	if err := s.checkReached(opts.ResourceVersion, newest); err != nil {
		return err
	}
	if revision > newest {
		return storage.NewTooLargeResourceVersionError(uint64(revision), uint64(newest), 0)
	}
	if revision <= 0 {
		revision = newest
	}
	entries, ok := s.db.snapshot(s.Prefix, keyRange{key: key, recursive: opts.Recursive}, revision)
	if !ok {
		return listExpired(start, key)
	}
	entries = entries[sort.Search(len(entries), func(i int) bool { return entries[i].key >= start }):]
	items, read, err := s.page(entries, opts.Predicate)
	if err != nil {
		return err
	}
	var lastKey string
	if read > 0 {
		lastKey = entries[read-1].key
	}
	token, remaining, err := storage.PrepareContinueToken(lastKey, key, revision, int64(len(entries)), read < len(entries), opts)
	if err != nil {
		return err
	}
	if err := meta.SetList(list, items); err != nil {
		return err
	}
	return s.versioner.UpdateList(list, uint64(revision), token, remaining)
}

// page returns the matching objects up to the limit, and how many entries it read to find them.
func (s *store) page(entries []entry, predicate storage.SelectionPredicate) (items []runtime.Object, read int, err error) {
	for _, e := range entries {
		if predicate.Limit > 0 && int64(len(items)) == predicate.Limit {
			break
		}
		read++
		obj, err := s.matching(e, e.revision, predicate)
		if err != nil {
			return nil, 0, err
		}
		if obj != nil {
			items = append(items, obj)
		}
	}
	return items, read, nil
}

// matching decodes an entry, and returns nil if it is missing or the predicate leaves it out.
func (s *store) matching(e entry, revision int64, predicate storage.SelectionPredicate) (runtime.Object, error) {
	if !e.exists() {
		return nil, nil
	}
	obj, err := s.object(e.data, revision)
	if err != nil {
		return nil, err
	}
	if ok, err := predicate.Matches(obj); !ok {
		return nil, err
	}
	return obj, nil
}

// listExpired offers, as a real server does, a token that goes on from the same key at the newest revision.
func listExpired(start, prefix string) error {
	if start == "" {
		return apierrors.NewResourceExpired("The resourceVersion for the provided list is too old.")
	}
	const newest = -1
	token, err := storage.EncodeContinue(start, prefix, newest)
	if err != nil {
		return err
	}
	expired := apierrors.NewResourceExpired("The provided continue parameter is too old to display a consistent list result.")
	expired.ErrStatus.Continue = token
	return expired
}
