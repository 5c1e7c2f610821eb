package batch

import (
	"cmp"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A restored object has a new uid, and the references to its old one have to follow.

// saved returns the object that a task restores, or nil if the task has failed before it had a goal.
func (t *Task) saved() tree.Map {
	if goal, ok := t.Goal.(planner.Restore); ok {
		return goal.Before.Content
	}
	return nil
}

func (t *Task) savedUID() string { return tree.Field[string](t.saved(), "metadata", "uid") }

// findSuccessors fills in what stands in the place of each object that the saved ones
// refer to. One that is still to be created gets a provisional uid. It returns further
// tasks, for the live volumes that are bound to a claim's old uid.
func (r *run) findSuccessors(tasks []*Task, successors planner.Successors) (volumes []*Task) {
	tasks = filter(tasks, (*Task).undecided)
	for _, t := range tasks {
		successors[t.savedUID()] = planner.Successor{
			UID: cmp.Or(t.Seen.Version().UID, "replaces-"+t.savedUID()), APIVersion: t.Ref.APIVersion,
		}
	}
	for _, t := range tasks {
		volume, err := r.strandedVolume(t, tasks)
		if volume != nil {
			volumes = append(volumes, volume)
		}
		if err = cmp.Or(err, r.findOtherOwners(t, successors)); err != nil {
			r.fail(t, err)
		}
	}
	return volumes
}

// findOtherOwners looks up, by their names, the owners of a saved object that are not restored with it.
func (r *run) findOtherOwners(t *Task, successors planner.Successors) error {
	owners := (&unstructured.Unstructured{Object: t.saved()}).GetOwnerReferences()
	if account := kinds.TokenAccount(t.saved()); account != "" {
		uid := tree.Field[string](t.saved(), "metadata", "annotations", kinds.TokenAccountUID)
		owners = append(owners, metav1.OwnerReference{APIVersion: "v1", Kind: "ServiceAccount", Name: account, UID: types.UID(uid)})
	}
	for _, owner := range owners {
		uid := string(owner.UID)
		if _, known := successors[uid]; !known && uid != "" {
			key, raw, err := r.getByKind(kindOfOwner(owner), t.Ref.Namespace, owner.Name)
			if apierrors.IsForbidden(err) {
				continue // The reference stays as it was.
			} else if err != nil {
				return fmt.Errorf("reading its owner %s/%s: %w", owner.Kind, owner.Name, err)
			}
			if _, err := r.api.Resource(r.ctx, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)); err != nil {
				owner.APIVersion = key.Ref().APIVersion
			}
			successors[uid] = planner.Successor{UID: raw.Version().UID, APIVersion: owner.APIVersion}
		}
		if successor, known := successors[uid]; known && successor.UID == "" && t.Seen == nil {
			t.warnings = append(t.warnings,
				fmt.Sprintf("its owner %s/%s does not exist, so it is restored without that owner reference", owner.Kind, owner.Name))
		}
	}
	return nil
}

// strandedVolume returns a task for the volume of a claim that has or gets a new uid, if
// that volume is in no backup and still names the old one.
func (r *run) strandedVolume(claim *Task, tasks []*Task) (*Task, error) {
	name := tree.Field[string](claim.saved(), "spec", "volumeName")
	isSaved := func(t *Task) bool { return t.id() == objectID{kind: kinds.Volume, name: name} }
	if claim.id().kind != kinds.Claim || name == "" || claim.Seen.Version().UID == claim.savedUID() || slices.ContainsFunc(tasks, isSaved) {
		return nil, nil
	}
	key, raw, err := r.getByKind(kinds.Volume, "", name)
	switch {
	case apierrors.IsForbidden(err):
		claim.warnings = append(claim.warnings,
			fmt.Sprintf("you may not read its volume %s; to bind it, put the new uid in its claimRef", name))
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading its volume: %w", err)
	case raw == nil:
		claim.warnings = append(claim.warnings, fmt.Sprintf("its volume %s no longer exists", name))
		return nil, nil
	}
	volume, err := raw.Object(key.Resource)
	if err != nil || !slices.Contains(planner.ReferencedUIDs(volume.Content), claim.savedUID()) {
		return nil, err
	}
	ofClaim, _ := claim.Goal.(planner.Restore)
	goal := planner.Restore{Before: volume, Action: plan.Apply, Manager: ofClaim.Manager, HasStatus: true, Successors: ofClaim.Successors}
	return &Task{Ref: key.Ref(), Target: commit.Target{Key: key, Goal: goal}, Result: commit.Result{Seen: raw}}, nil
}

// writeOwnersFirst carries a restore out in rounds. An object that refers to one which
// gets a new uid is in a later round, and is decided again once that uid is known.
func (r *run) writeOwnersFirst(tasks []*Task, successors planner.Successors) {
	renewed := map[string]*Task{}
	for _, t := range tasks {
		if t.saved() != nil && (t.Seen == nil || t.Step.Action == plan.Recreate) {
			renewed[t.savedUID()] = t
		}
	}
	awaited := map[*Task][]*Task{}
	referenced := sets.New[*Task]()
	for _, t := range tasks {
		for _, uid := range planner.ReferencedUIDs(t.saved()) {
			if owner := renewed[uid]; owner != nil && owner != t {
				awaited[t] = append(awaited[t], owner)
				referenced.Insert(owner)
			}
		}
	}
	for pending := tasks; len(pending) > 0 && !r.halted(); {
		round := nextRound(pending, awaited)
		r.each(filter(round, func(t *Task) bool { return awaited[t] != nil && !t.Stopped() }), func(t *Task) {
			missing := filter(awaited[t], func(owner *Task) bool { return owner.Step.Outcome != plan.Written })
			if len(missing) > 0 {
				r.fail(t, fmt.Errorf("it refers to %s, which has not been restored", missing[0].Ref))
			} else if t.After == nil {
				r.decide(t)
			}
		})
		r.note(round...)
		r.writeStages(round)
		for _, owner := range filter(round, func(t *Task) bool { return referenced.Has(t) && t.Step.Outcome == plan.Written }) {
			raw, err := r.api.Get(r.ctx, owner.Key)
			if err != nil {
				r.abort(fmt.Errorf("reading the new uid of %s: %w", owner.Ref, err))
			}
			successors[owner.savedUID()] = planner.Successor{UID: raw.Version().UID, APIVersion: owner.Ref.APIVersion}
		}
		written := sets.New(round...)
		pending = filter(pending, func(t *Task) bool { return !written.Has(t) })
	}
}

// nextRound returns the pending tasks that wait for no other. Webhooks wait for all the rest.
func nextRound(pending []*Task, awaited map[*Task][]*Task) []*Task {
	isPending := sets.New(pending...).Has
	var free func(t *Task) bool
	free = func(t *Task) bool {
		return !slices.ContainsFunc(awaited[t], isPending) && (t.After == nil || !isPending(t.After) || free(t.After))
	}
	round := filter(pending, free)
	early := filter(round, func(t *Task) bool { return t.kind().Stage != kinds.Webhooks })
	switch {
	case len(round) == 0:
		return pending // They own each other, and each says so as it fails.
	case len(round) < len(pending) && len(early) > 0:
		return early
	}
	return round
}
