package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// writer names our writes. They change no value, so it never gets an entry.
const writer = "fieldwarden-transfer"

// An objectServer is the server, for the length of one object's mending.
type objectServer struct {
	ctx     context.Context
	cluster *cluster.Cluster
	catalog *cluster.Catalog
	key     cluster.Key
	// named says that the user asked for this very object.
	named bool

	live *ownership.Object
	// views holds the object in other API versions, and unread why one is missing.
	views  map[string]*tree.Finder
	unread error
}

func (o *objectServer) get(key cluster.Key) (*ownership.Object, error) {
	raw, err := o.cluster.Get(o.ctx, key)
	if err != nil {
		return nil, err
	} else if raw == nil {
		return nil, notFound(key)
	}
	return raw.Object(key.Resource)
}

// write sends an edit, if the object is still as it was read, and checks what
// the server made of it.
func (o *objectServer) write(e *edit, dryRun bool) (cluster.Reply, error) {
	reply, err := o.cluster.Rewrite(o.ctx, o.key, e.live.Content, e.content, e.entries,
		cluster.WriteOptions{Manager: writer, DryRun: dryRun, If: cluster.VersionOf(e.live.Content)})
	if err != nil {
		return reply, err
	}
	result, err := reply.Body.Object(o.key.Resource)
	if err != nil {
		return reply, err
	}
	tense := "the server has"
	if dryRun {
		tense = "nothing was written, because the server would have"
	}
	if changed := differingValues(e.content, result.Content); len(changed) > 0 {
		return reply, fmt.Errorf("%s changed the value of %s too, as a mutating webhook or a new default does on any write", tense, changed[0])
	}
	if manager := differingOwner(e.entries, result.Entries); manager != nil {
		return reply, fmt.Errorf("%s stored other fields for %s than it was sent; it may keep no managedFields, or a webhook may edit them", tense, manager)
	}
	return reply, nil
}

// differingValues returns the paths at which two states of an object differ.
func differingValues(a, b tree.Map) []string {
	var differing []fieldpath.Path
	var compare func(at fieldpath.Path, a, b any)
	compare = func(at fieldpath.Path, a, b any) {
		left, leftIsMap := a.(tree.Map)
		right, rightIsMap := b.(tree.Map)
		if !leftIsMap || !rightIsMap {
			if !model.Untracked(at) && !tree.Equal(a, b) {
				differing = append(differing, at)
			}
			return
		}
		for _, name := range tree.Names(left, right) {
			compare(tree.Join(at, fieldpath.FieldNameElement(name)), left[name], right[name])
		}
	}
	compare(nil, a, b)
	return planner.PathStrings(differing)
}

// differingOwner returns an owner whose entry is not the same on both sides. On
// any write the server folds the parts of a value that has become atomic into
// the whole, which is no difference.
func differingOwner(sent, stored []ownership.Entry) *plan.Manager {
	for _, entry := range stored {
		if !slices.ContainsFunc(sent, entry.SameOwner) {
			return new(ownership.ManagerOf(entry))
		}
	}
	for _, entry := range sent {
		i := slices.IndexFunc(stored, entry.SameOwner)
		if i < 0 || stored[i].APIVersion != entry.APIVersion {
			return new(ownership.ManagerOf(entry))
		}
		lost, gained := entry.Fields.Difference(stored[i].Fields), stored[i].Fields.Difference(entry.Fields)
		folded := tree.Filter(stored[i].Fields.Leaves(), func(field fieldpath.Path) bool { return tree.Below(lost, field...) != nil })
		if !lost.RecursiveDifference(folded).Empty() || !gained.Difference(folded).Empty() {
			return new(ownership.ManagerOf(entry))
		}
	}
	return nil
}

func sameBesideStatus(a, b *ownership.Object) bool {
	beside := func(object *ownership.Object) (tree.Map, []ownership.Entry) {
		content := maps.Clone(object.Content)
		delete(content, "status")
		return content, slices.DeleteFunc(slices.Clone(object.Entries), func(entry ownership.Entry) bool { return entry.Subresource == "status" })
	}
	contentA, entriesA := beside(a)
	contentB, entriesB := beside(b)
	return len(differingValues(contentA, contentB)) == 0 && differingOwner(entriesA, entriesB) == nil
}

// Model is part of [planner.Server].
func (o *objectServer) Model() (*model.Model, error) {
	return o.cluster.Model(o.ctx, o.key.Resource.GroupVersionKind)
}

// Serves is part of [planner.Server].
func (o *objectServer) Serves(apiVersion string) (bool, error) {
	return !o.catalog.Removed(schema.FromAPIVersionAndKind(apiVersion, o.key.Resource.Kind)), nil
}

// Replicas is part of [planner.Server].
func (o *objectServer) Replicas() (fieldpath.Path, error) {
	return o.cluster.Replicas(o.ctx, o.key.Resource)
}

// DryRun is part of [planner.Server]. It sets no condition: a probe stays true
// when status moves, and the write that follows is conditional.
func (o *objectServer) DryRun(w planner.Write) (*ownership.Object, error) {
	options := cluster.WriteOptions{Manager: w.Manager, DryRun: true}
	var reply cluster.Reply
	var err error
	switch w.Verb {
	case planner.Rewrite:
		reply, err = o.cluster.Rewrite(o.ctx, o.key, o.live.Content, w.Content, w.Entries, options)
	case planner.Create:
		reply, err = o.cluster.Create(o.ctx, o.key, w.Content, options)
	default:
		err = errors.New("a transfer neither applies nor deletes")
	}
	if err != nil {
		return nil, err
	}
	return reply.Body.Object(o.key.Resource)
}
