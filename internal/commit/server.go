package commit

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A server answers the planner's questions during one decision.
type server struct {
	ctx     context.Context
	api     API
	checked *Checked
	live    *ownership.Object

	model           *model.Model
	answers, replay []answer
	// moved says that a newer object than live has been seen.
	moved bool
}

// An answer is the outcome of one dry run.
type answer struct {
	verb planner.Verb
	body cluster.Raw
	err  error
}

func (s *server) resource() cluster.Resource { return s.checked.target.Key.Resource }

func (s *server) Model() (found *model.Model, err error) {
	s.model, err = s.api.Model(s.ctx, s.resource().GroupVersionKind)
	return s.model, err
}

func (s *server) Serves(apiVersion string) (bool, error) {
	_, err := s.api.CurrentResource(s.ctx, schema.FromAPIVersionAndKind(apiVersion, s.resource().Kind))
	if cluster.IsUnknownKind(err) {
		return false, nil
	}
	return err == nil, err
}

func (s *server) Replicas() (fieldpath.Path, error) { return s.api.Replicas(s.ctx, s.resource()) }

func (s *server) View(apiVersion string) (*ownership.Object, error) {
	key := s.checked.target.Key
	key.Resource.GroupVersionKind = schema.FromAPIVersionAndKind(apiVersion, key.Resource.Kind)
	raw, err := s.api.Get(s.ctx, key)
	if err != nil {
		return nil, err
	}
	if raw == nil {
		return nil, fmt.Errorf("%s does not exist", key.Ref())
	}
	return raw.Object(key.Resource)
}

// DryRun sends no condition for a change to an existing object, which would fail for ever on
// one whose status never rests. It checks afterwards what the server looked at.
func (s *server) DryRun(write planner.Write) (*ownership.Object, error) {
	a, replayed := s.answerTo(write)
	s.answers = append(s.answers, a)
	if a.err != nil || write.Verb == planner.VerbDelete {
		return nil, a.err
	}
	result, err := a.body.Object(s.resource())
	if err == nil && s.live != nil && !replayed && write.Verb != planner.VerbCreate &&
		cluster.VersionOf(result.Content) != cluster.VersionOf(s.live.Content) && s.reread() {
		return nil, errMoved
	}
	return result, err
}

func (s *server) answerTo(write planner.Write) (a answer, replayed bool) {
	if n := len(s.answers); n < len(s.replay) && s.replay[n].verb == write.Verb {
		return s.replay[n], true
	}
	s.replay = nil
	options := cluster.WriteOptions{DryRun: true}
	if s.live == nil {
		options.If = cluster.Missing
	}
	if write.Verb == planner.VerbDelete && s.live != nil {
		return answer{verb: write.Verb, err: s.dryRunDelete(write)}, false
	}
	reply, err := s.checked.send(s.ctx, s.api, s.live, write, options)
	return answer{write.Verb, reply.Body, err}, false
}

// dryRunDelete does send a condition: a delete names no manager, so an admission policy
// can tell ours from others only by that. If the object has moved, it asks about the new
// state. The real delete finds out whether the move matters.
func (s *server) dryRunDelete(write planner.Write) error {
	const tries = 3
	version := cluster.VersionOf(s.live.Content)
	for range tries {
		_, err := s.checked.send(s.ctx, s.api, s.live, write, cluster.WriteOptions{DryRun: true, If: version})
		if !apierrors.IsConflict(err) || apierr.IsDenial(err) {
			return err
		}
		current, readErr := s.api.Get(s.ctx, s.checked.target.Key)
		if readErr != nil || current == nil {
			return readErr
		}
		if current.Version() == version {
			return err
		}
		version = current.Version()
	}
	return nil
}

// reread reports whether the object has moved in a way that matters, and if so
// makes that the state which is seen.
func (s *server) reread() bool {
	current, err := s.api.Get(s.ctx, s.checked.target.Key)
	if err == nil && !s.checked.holdsFor(current) {
		s.checked.Seen, s.moved = current, true
	}
	return s.moved
}

// outdated reports whether a decision was made from an object or a schema that has changed.
func (s *server) outdated(decision planner.Decision) bool {
	if s.moved || decision.Step.Action == plan.Fail && s.answers != nil && s.reread() {
		return true
	}
	return decision.Notes.LeansOnModel && s.api.ModelChanged(s.ctx, s.resource(), s.model, decision.Notes.ModelDisproved)
}
