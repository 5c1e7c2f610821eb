package controllers

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/fieldwarden/fieldwarden/internal/server/memstore"
)

// object is the metadata of a stored object at one revision.
type object struct {
	metav1.ObjectMeta
	prefix, key string
	revision    int64
}

func (o *object) deleting() bool { return o.DeletionTimestamp != nil }

// waitsOn reports whether there is an object, and it is being deleted and has a finalizer.
func (o *object) waitsOn(finalizer string) bool {
	return o != nil && o.deleting() && slices.Contains(o.Finalizers, finalizer)
}

// names reports whether there is an object, and it has a reference to an owner.
func (o *object) names(owner types.UID) bool {
	return o != nil && slices.ContainsFunc(o.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == owner })
}

// index holds the metadata of all objects, as the controllers last saw it.
type index struct {
	db     *memstore.DB
	writes map[string]int64              // by prefix
	tables map[string]map[string]*object // by prefix, then key
	byUID  map[types.UID]*object
	// dependents holds, by the uid of an owner, the objects that name it, by key.
	dependents map[types.UID]map[string]*object
}

func newIndex(db *memstore.DB) *index {
	return &index{
		db: db, tables: map[string]map[string]*object{},
		byUID: map[types.UID]*object{}, dependents: map[types.UID]map[string]*object{},
	}
}

// read returns what is stored now under a key, or nil.
func (x *index) read(prefix, key string) *object {
	data, revision := x.db.Data(prefix, key)
	var head metav1.PartialObjectMetadata
	var envelope runtime.Unknown
	var err error
	// Built-in kinds are in protobuf, where the metadata is the first field of each. All others are in JSON.
	if _, _, notProtobuf := protobuf.NewSerializer(nil, nil).Decode(data, nil, &envelope); notProtobuf == nil {
		err = head.Unmarshal(envelope.Raw)
	} else {
		err = json.Unmarshal(data, &head)
	}
	if err != nil {
		return nil
	}
	head.ManagedFields, head.Annotations, head.ResourceVersion = nil, nil, strconv.FormatInt(revision, 10)
	return &object{ObjectMeta: head.ObjectMeta, prefix: prefix, key: key, revision: revision}
}

// latest returns an object as it is stored now, or nil if it has gone. It reads only the storage, so any goroutine may call it.
func (x *index) latest(o *object) *object {
	if now := x.read(o.prefix, o.key); now != nil && now.UID == o.UID {
		return now
	}
	return nil
}

// update takes in the changes since the last call, and tells of each: writes in their order, then deletions.
// It returns a channel that closes at the next change.
func (x *index) update(tell func(before, after *object)) <-chan struct{} {
	now := x.db.Since(x.writes)
	var written, deleted []*object
	for prefix, stored := range now.Revisions {
		known := x.tables[prefix]
		for key, o := range known {
			if stored[key] == 0 {
				deleted = append(deleted, o)
			}
		}
		for key, revision := range stored {
			if known[key] != nil && known[key].revision == revision {
				continue
			}
			if o := x.read(prefix, key); o != nil {
				written = append(written, o)
			}
		}
	}
	x.writes = now.Writes
	for _, o := range slices.SortedFunc(slices.Values(written), byRevision) {
		before := x.tables[o.prefix][o.key]
		if before != nil {
			x.remove(before)
		}
		if before != nil && before.UID != o.UID {
			tell(before, nil)
			before = nil
		}
		x.add(o)
		tell(before, o)
	}
	for _, o := range slices.SortedFunc(slices.Values(deleted), byRevision) {
		x.remove(o)
		tell(o, nil)
	}
	return now.Changed
}

func byRevision(a, b *object) int {
	return cmp.Or(cmp.Compare(a.revision, b.revision), cmp.Compare(a.key, b.key))
}

func (x *index) add(o *object) {
	put(x.tables, o.prefix, o)
	x.byUID[o.UID] = o
	for _, owner := range o.OwnerReferences {
		put(x.dependents, owner.UID, o)
	}
}

func put[K comparable](groups map[K]map[string]*object, group K, o *object) {
	if groups[group] == nil {
		groups[group] = map[string]*object{}
	}
	groups[group][o.key] = o
}

func (x *index) remove(o *object) {
	delete(x.tables[o.prefix], o.key)
	delete(x.byUID, o.UID)
	for _, owner := range o.OwnerReferences {
		delete(x.dependents[owner.UID], o.key)
		if len(x.dependents[owner.UID]) == 0 {
			delete(x.dependents, owner.UID)
		}
	}
}

func (x *index) dependentsOf(owner types.UID) []*object {
	return slices.SortedFunc(maps.Values(x.dependents[owner]), byRevision)
}

func (x *index) inNamespace(name string) (found []*object) {
	for _, table := range x.tables {
		for _, o := range table {
			if o.Namespace == name {
				found = append(found, o)
			}
		}
	}
	slices.SortFunc(found, byRevision)
	return found
}
