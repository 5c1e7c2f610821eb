package fieldwarden

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
)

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

func (o *oracle) Replicas() (fieldpath.Path, error) {
	return o.cluster.Replicas(o.ctx, o.item.key.Resource)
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
