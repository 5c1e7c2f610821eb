package guarded

import (
	"crypto/sha256"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/plan"
)

// remembered bounds each table of a client. It holds the most recently used entries.
const remembered = 16384

// memory is what a client knows of its own earlier calls. It holds no object's content.
type memory struct {
	// writes holds a lastWrite for each objectID, and verdicts a verdict for each applier.
	writes, verdicts *lru.Cache
}

func newMemory() memory { return memory{lru.New(remembered), lru.New(remembered)} }

// An objectID names an object in whatever API version.
type objectID struct {
	kind            schema.GroupKind
	namespace, name string
}

func idOf(object plan.Ref) objectID {
	return objectID{object.GroupVersionKind().GroupKind(), object.Namespace, object.Name}
}

type lastWrite struct {
	// resourceVersion is that of the write's result or, for a delete, of what was deleted.
	resourceVersion string
	deleted         bool
}

func (m memory) wrote(object plan.Ref, resourceVersion string) {
	m.writes.Add(idOf(object), lastWrite{resourceVersion: resourceVersion})
}

func (m memory) deleted(object plan.Ref, resourceVersion string) {
	m.writes.Add(idOf(object), lastWrite{resourceVersion, true})
}

// isBehind reports whether a cache has yet to see our last write. The resourceVersion is that of
// its copy, and empty if it has none. Such a copy could hide that a change has to be undone.
func (m memory) isBehind(object plan.Ref, resourceVersion string) bool {
	last, known := lookUp[lastWrite](m.writes, idOf(object))
	switch {
	case !known || last.resourceVersion == "":
		return false
	case resourceVersion == "":
		return !last.deleted
	case resourceVersion == last.resourceVersion:
		return last.deleted
	}
	order, err := resourceversion.CompareResourceVersion(resourceVersion, last.resourceVersion)
	return err != nil || order < 0
}

type applier struct {
	objectID
	manager string
}

// A question is an apply to one state of an object. The same question has the same answer.
type question struct {
	version cluster.Version
	request digest
}

type digest = [sha256.Size]byte

// A verdict is the answer to an applier's last question: a refusal, or else that nothing is left to write.
type verdict struct {
	question
	refusal *plan.Refusal
	// unsure says that a write was sent and changed nothing, so the cache's copy misled us.
	unsure bool
	// besideStatus, if set, lets the verdict outlast a change of status.
	besideStatus *digest
}

func (m memory) decided(call call, v verdict) {
	m.verdicts.Add(applier{idOf(call.object), call.manager}, v)
}

// recall returns the verdict on a request, if the cache's copy is the state that it was about. Unless
// the request names one resourceVersion, the copy may have another status.
func (m memory) recall(call call, request digest, cached client.Object, exactly bool) (verdict, bool) {
	last, known := lookUp[verdict](m.verdicts, applier{idOf(call.object), call.manager})
	switch {
	case !known || last.request != request:
		return last, false
	case last.version == versionOf(cached):
		return last, true
	}
	return last, !exactly && last.besideStatus != nil && ptr.Equal(last.besideStatus, digestBesideStatus(cached))
}

// digestBesideStatus changes with every write to an object but one to its status. It is nil for a
// copy that could hide such a write, because it has no generation or its entries were stripped.
func digestBesideStatus(obj client.Object) *digest {
	if obj.GetGeneration() == 0 || len(obj.GetManagedFields()) == 0 {
		return nil
	}
	entries := slices.DeleteFunc(slices.Clone(obj.GetManagedFields()), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "status"
	})
	encoded, err := json.Marshal(metav1.ObjectMeta{
		UID: obj.GetUID(), Generation: obj.GetGeneration(), DeletionTimestamp: obj.GetDeletionTimestamp(), ManagedFields: entries,
		Labels: obj.GetLabels(), Annotations: obj.GetAnnotations(), Finalizers: obj.GetFinalizers(), OwnerReferences: obj.GetOwnerReferences(),
	})
	if err != nil {
		return nil
	}
	return new(sha256.Sum256(encoded))
}

func lookUp[V any](table *lru.Cache, key lru.Key) (V, bool) {
	found, _ := table.Get(key)
	value, ok := found.(V)
	return value, ok
}
