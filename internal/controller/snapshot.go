package controller

import (
	"hash/maphash"
	"slices"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A snapshot is all that is kept of an object's metadata: who owns which fields, apart from
// status, and the signs of whose object it is. It holds no other value, and never changes.
type snapshot struct {
	cluster.Version
	generation, created int64
	entries             []storedEntry
	marks               []unique.Handle[storedMark]
	controller          unique.Handle[storedController]
	// keys are hashes of the names of the labels and annotations, some of which have no owner.
	keys []uint64
	// lastApplied says that the object has a copy of its manifest.
	lastApplied bool
	terminating bool
}

// A storedEntry shares its text with every equal entry, as those of one Deployment's pods are.
type storedEntry struct {
	text unique.Handle[entryText]
	time int64
}

type entryText struct{ manager, operation, subresource, apiVersion, fields string }

type storedMark struct {
	in         tools.Place
	key, value string
}

type storedController struct{ kind, name, uid string }

var keySeed = maphash.MakeSeed()

// markKeys are the labels and annotations that a snapshot keeps, with no values.
var markKeys = func() []storedMark {
	keys := []storedMark{
		{in: tools.Labels, key: ownership.SetLabel},
		{in: tools.Annotations, key: ownership.OwnerAnnotation}, {in: tools.Annotations, key: ownership.HoldAnnotation},
	}
	for _, tool := range tools.All {
		for _, mark := range tool.Marks {
			keys = append(keys, storedMark{in: mark.In, key: mark.Key}, storedMark{in: mark.In, key: mark.NamespaceKey})
		}
	}
	return keys
}()

func snapshotOf(meta *metav1.ObjectMeta) *snapshot {
	s := &snapshot{
		Version:    cluster.Version{UID: string(meta.UID), ResourceVersion: meta.ResourceVersion},
		generation: meta.Generation, created: meta.CreationTimestamp.Unix(), terminating: meta.DeletionTimestamp != nil,
		keys: make([]uint64, 0, len(meta.Labels)+len(meta.Annotations)),
	}
	_, s.lastApplied = meta.Annotations[*deployer.LastAppliedPath[2].FieldName]
	for _, entry := range meta.ManagedFields {
		if entry.Subresource == "status" || entry.FieldsV1 == nil {
			continue
		}
		stored := storedEntry{text: unique.Make(entryText{
			entry.Manager, string(entry.Operation), entry.Subresource, entry.APIVersion, string(entry.FieldsV1.GetRawBytes()),
		})}
		if entry.Time != nil {
			stored.time = entry.Time.Unix()
		}
		s.entries = append(s.entries, stored)
	}
	for _, mark := range markKeys {
		if mark.value = valuesIn(meta, mark.in)[mark.key]; mark.value != "" {
			s.marks = append(s.marks, unique.Make(mark))
		}
	}
	for _, in := range []tools.Place{tools.Labels, tools.Annotations} {
		for key := range valuesIn(meta, in) {
			s.keys = append(s.keys, hashKey(string(in), key))
		}
	}
	if owner := metav1.GetControllerOfNoCopy(meta); owner != nil {
		s.controller = unique.Make(storedController{owner.Kind, owner.Name, string(owner.UID)})
	}
	return s
}

func valuesIn(meta *metav1.ObjectMeta, in tools.Place) map[string]string {
	if in == tools.Labels {
		return meta.Labels
	}
	return meta.Annotations
}

func hashKey(in, key string) uint64 { return maphash.Comparable(keySeed, [2]string{in, key}) }

// hasKey reports whether a field is a label or annotation of the object.
func (s *snapshot) hasKey(field fieldpath.Path) bool {
	return len(field) == 3 && tree.Within(field, tree.Path("metadata")) && field[1].FieldName != nil && field[2].FieldName != nil &&
		slices.Contains(s.keys, hashKey(*field[1].FieldName, *field[2].FieldName))
}

// sameOwners reports whether two snapshots have the same entries and marks.
func (s *snapshot) sameOwners(other *snapshot) bool {
	return slices.Equal(s.entries, other.entries) && slices.Equal(s.marks, other.marks) &&
		s.controller == other.controller && s.terminating == other.terminating
}

// plain reports whether an object can have no finding, as most have not. It parses no fields.
func (s *snapshot) plain(apiVersion string, people []string) bool {
	if s.lastApplied || len(s.entries) > 1 {
		return false
	}
	return !slices.ContainsFunc(s.entries, func(stored storedEntry) bool {
		text := stored.text.Value()
		entry := ownership.Entry{Manager: text.manager, Operation: metav1.ManagedFieldsOperationType(text.operation)}
		kind := entry.KindWith(people)
		return kind == plan.Person || kind == plan.KubectlApply || text.manager == ownership.RevertManager || text.apiVersion != apiVersion
	})
}

// object rebuilds the metadata that the snapshot has kept.
func (s *snapshot) object(key cluster.Key) (*ownership.Object, error) {
	meta := &metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, CreationTimestamp: metav1.Unix(s.created, 0),
		Labels: map[string]string{}, Annotations: map[string]string{},
	}
	for _, stored := range s.marks {
		mark := stored.Value()
		valuesIn(meta, mark.in)[mark.key] = mark.value
	}
	for _, stored := range s.entries {
		text := stored.text.Value()
		entry := metav1.ManagedFieldsEntry{
			Manager: text.manager, Operation: metav1.ManagedFieldsOperationType(text.operation),
			Subresource: text.subresource, APIVersion: text.apiVersion, FieldsV1: metav1.NewFieldsV1(text.fields),
		}
		if stored.time != 0 {
			entry.Time = new(metav1.Unix(stored.time, 0))
		}
		meta.ManagedFields = append(meta.ManagedFields, entry)
	}
	return s.objectWith(key, meta)
}

// objectWith returns the object with more of its metadata than the snapshot has kept.
func (s *snapshot) objectWith(key cluster.Key, meta *metav1.ObjectMeta) (*ownership.Object, error) {
	metadata := tree.Map{
		"namespace": key.Namespace, "name": key.Name, "uid": s.UID,
		"creationTimestamp": time.Unix(s.created, 0).UTC().Format(time.RFC3339),
	}
	for _, in := range []tools.Place{tools.Labels, tools.Annotations} {
		values := tree.Map{}
		for name, value := range valuesIn(meta, in) {
			values[name] = value
		}
		metadata[string(in)] = values
	}
	if s.controller != (unique.Handle[storedController]{}) {
		owner := s.controller.Value()
		metadata["ownerReferences"] = []any{tree.Map{"kind": owner.kind, "name": owner.name, "uid": owner.uid, "controller": true}}
	}
	ref := key.Ref()
	return ownership.NewObject(tree.Map{"apiVersion": ref.APIVersion, "kind": ref.Kind, "metadata": metadata}, meta.ManagedFields)
}

// sameEntries reports whether nobody's fields or time of writing differ, apart from status.
func sameEntries(a, b *ownership.Object) bool {
	beside := func(object *ownership.Object) []ownership.Entry {
		return slices.DeleteFunc(slices.Clone(object.Entries), func(entry ownership.Entry) bool { return entry.Subresource == "status" })
	}
	return slices.EqualFunc(beside(a), beside(b), func(x, y ownership.Entry) bool {
		return x.SameOwner(y) && x.Time.Equal(y.Time) && x.Fields.Equals(y.Fields)
	})
}
