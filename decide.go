package fieldwarden

import (
	"errors"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// maxDecisions bounds how often we decide again about an object that moves.
const maxDecisions = 10

var errMoved = errors.New("the object keeps changing under us: try again when it has calmed down")

// decide makes the item's decision from what it has seen, and makes it again if
// the object or its schema turn out to have changed meanwhile. With replay it
// uses the answers of the last decision in place of new dry runs.
func (r *run) decide(it *item, replay bool) {
	if it.judge != nil {
		it.judge()
		return
	}
	for try := 1; ; try++ {
		o := &oracle{run: r, item: it}
		if replay && try == 1 {
			o.replay = it.answers
		}
		if it.seen != nil {
			var err error
			if o.live, err = it.seen.Object(it.key.Resource); err != nil {
				r.fail(it, err)
				return
			}
			it.noteManagers(o.live)
		}
		decision := planner.Decide(planner.Input{Manifest: it.manifest, Live: o.live, Policy: it.policy, Now: time.Now()}, o)
		if decision.Cause != nil && r.abortOn(decision.Cause) {
			return
		}
		if it.Decision, it.answers = decision, nil; o.live != nil && decision.Write != nil {
			it.answers = o.answers
		}
		stale := o.moved || decision.Step.Action == plan.Fail && o.answers != nil && o.reread() ||
			decision.LeansOnModel && r.modelChanged(it.key.Resource.GroupVersionKind, o.model, decision.ModelDisproved)
		if !stale || try == maxDecisions {
			return
		}
	}
}

// sameButStatus reports whether a decision about what the item has seen holds
// for another state of the object too.
func (it *item) sameButStatus(other cluster.Raw) bool {
	if it.seen == nil || other == nil {
		return it.seen == nil && other == nil
	}
	a, errA := it.seen.Object(it.key.Resource)
	b, errB := other.Object(it.key.Resource)
	if errA != nil || errB != nil {
		return false
	}
	for _, object := range []*ownership.Object{a, b} {
		maps.DeleteFunc(tree.Field[tree.Map](object.Content, "metadata"), func(name string, _ any) bool {
			return name == "resourceVersion" || name == "generation"
		})
		if it.manifest["status"] != nil {
			continue
		}
		delete(object.Content, "status")
		for i, entry := range object.Entries {
			object.Entries[i].Fields = tree.Filter(entry.Fields, func(field fieldpath.Path) bool { return !tree.Within(field, tree.Path("status")) })
		}
		object.Entries = slices.DeleteFunc(object.Entries, func(entry ownership.Entry) bool { return entry.Fields.Empty() })
	}
	return tree.Equal(a.Content, b.Content) && sameOwners(a.Entries, b.Entries)
}
