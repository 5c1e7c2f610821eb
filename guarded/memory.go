package guarded

import (
	"crypto/sha256"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/lru"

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
	request [sha256.Size]byte
}

// A verdict is the answer to an applier's last question: a refusal, or else that nothing is left to write.
type verdict struct {
	question
	refusal *plan.Refusal
	// unsure says that a write was sent and changed nothing, so the cache's copy misled us.
	unsure bool
}

func (m memory) decided(call call, v verdict) {
	m.verdicts.Add(applier{idOf(call.object), call.manager}, v)
}

func (m memory) recall(call call, asked question) (verdict, bool) {
	last, known := lookUp[verdict](m.verdicts, applier{idOf(call.object), call.manager})
	return last, known && last.question == asked
}

func lookUp[V any](table *lru.Cache, key lru.Key) (V, bool) {
	found, _ := table.Get(key)
	value, ok := found.(V)
	return value, ok
}
