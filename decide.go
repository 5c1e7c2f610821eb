package fieldwarden

import (
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/ownership"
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
		}
		decision := planner.Decide(planner.Input{Manifest: it.manifest, Live: o.live, Policy: it.policy, Now: time.Now()}, o)
		if decision.Cause != nil && r.abortOn(decision.Cause) {
			return
		}
		if it.Decision, it.answers = decision, nil; o.live != nil && decision.Write != nil {
			it.answers = o.answers
		}
		stale := o.moved || decision.Step.Action == plan.Fail && o.answers != nil && o.reread() ||
			decision.LeansOnModel && r.modelChanged(it.key.Resource.GroupVersionKind, o.model)
		if !stale || try == maxDecisions {
			return
		}
	}
}

// An oracle answers the planner's questions about one item.
type oracle struct {
	*run
	item *item
	live *ownership.Object

	model           *model.Model
	answers, replay []answer
	// moved says that the item has seen a newer object than live.
	moved bool
}

// An answer is the outcome of one dry run.
type answer struct {
	verb planner.Verb
	body cluster.Raw
	err  error
}

func (o *oracle) Model() (found *model.Model, err error) {
	o.model, err = o.run.model(o.item.key.Resource.GroupVersionKind)
	return o.model, err
}

func (o *oracle) Serves(apiVersion string) (bool, error) {
	_, err := o.resource(schema.FromAPIVersionAndKind(apiVersion, o.item.ref.Kind))
	if cluster.IsUnknownKind(err) {
		return false, nil
	}
	return err == nil, err
}

// DryRun sends no condition for an existing object, which would fail for ever on
// one whose status never rests. It checks afterwards what the server looked at.
func (o *oracle) DryRun(write planner.Write) (*ownership.Object, error) {
	a, replayed := answer{verb: write.Verb}, false
	if n := len(o.answers); n < len(o.replay) && o.replay[n].verb == write.Verb {
		a, replayed = o.replay[n], true
	} else {
		options := cluster.WriteOptions{DryRun: true}
		if o.live == nil {
			options.If = cluster.Missing
		}
		var reply cluster.Reply
		reply, a.err = o.send(o.ctx, o.item, o.live, write, options)
		a.body, o.replay = reply.Body, nil
	}
	o.answers = append(o.answers, a)
	if a.err != nil || write.Verb == planner.Delete {
		return nil, a.err
	}
	result, err := a.body.Object(o.item.key.Resource)
	if err == nil && o.live != nil && !replayed && write.Verb != planner.Create &&
		cluster.VersionOf(result.Content) != cluster.VersionOf(o.live.Content) && o.reread() {
		return nil, errMoved
	}
	return result, err
}

// reread reports whether the object has moved in a way that matters, and if so
// lets the item see it.
func (o *oracle) reread() bool {
	current, err := o.cluster.Get(o.ctx, o.item.key)
	if err == nil && !o.item.sameButStatus(current) {
		o.item.seen, o.moved = current, true
	}
	return o.moved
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

// noteWarnings passes the server's warnings on, once each. The object in the
// reply may hold values that admission has added.
func (it *item) noteWarnings(reply cluster.Reply) {
	if len(reply.Warnings) == 0 {
		return
	}
	scrubber := it.scrubber(reply.Body)
	for _, warning := range reply.Warnings {
		if warning = scrubber.Text(warning); !slices.Contains(it.warnings, warning) {
			it.warnings = append(it.warnings, warning)
		}
	}
}

// scrubber hides a Secret's values: the manifest's, those that were seen or are to
// be written, and those of some more states.
func (it *item) scrubber(states ...cluster.Raw) secret.Scrubber {
	if it.id().kind != kinds.Secret {
		return secret.Scrubber{}
	}
	contents := []tree.Map{it.manifest}
	if it.Write != nil {
		contents = append(contents, it.Write.Content)
	}
	for _, state := range append(states, it.seen) {
		if object, err := state.Object(it.key.Resource); err == nil {
			contents = append(contents, object.Content)
		}
	}
	return secret.NewScrubber(contents...)
}
