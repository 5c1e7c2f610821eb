package planner

import (
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// objectsToImmutable reports whether the server objects to a change as such. Other
// causes may follow from that one, as a Job's labels follow from its selector;
// the dry run of the new object shows whether they stand by themselves.
func (d *decider) objectsToImmutable(causes []cause) bool {
	fromRules := d.model.ImmutableMessages()
	immutable := func(c cause) bool {
		return apierr.Immutable.In(c.detail()) ||
			slices.ContainsFunc(fromRules, func(message string) bool { return strings.HasSuffix(c.message, message) })
	}
	if d.model.Custom() {
		// Another rule on changes, such as "may only grow", is not ours to evade.
		return len(causes) > 0 && !slices.ContainsFunc(causes, func(c cause) bool { return !immutable(c) })
	}
	return slices.ContainsFunc(causes, immutable)
}

// recreate turns a step that failed on immutable fields into a Recreate, or
// adds to its failure why that is not done.
func (d *decider) recreate(t trial) {
	failure := d.Step.Failure
	decline := func(why string) { failure.Hints = append(failure.Hints, "it is not recreated: "+why) }
	if data := d.kind.Data(d.live.Content); data != "" {
		decline("it holds data, and deleting it would destroy " + data)
		return
	}
	if names := finalizers(d.live.Content); names != nil {
		decline("it has the finalizers " + strings.Join(names, ", ") + ", so it might never go")
		return
	}
	fresh := draft{manifest: d.sendable()}
	d.keepIgnored(&fresh, d.liveFields)
	probe := d.withoutOwnAllocations(fresh.manifest)
	if err := d.checkAsNew(fresh.manifest, probe); err != nil {
		if d.Recreate {
			decline("the new object would be rejected: " + d.scrub(err.Error()))
		}
		return
	}
	if !d.Recreate {
		failure.Hints = append(failure.Hints, "these fields cannot change while the object exists")
		failure.Remedies = []plan.Remedy{{Flag: "recreate"}}
		return
	}
	if _, err := d.dryRun(Write{Verb: VerbDelete}); err != nil {
		decline(d.scrub(err.Error()))
		return
	}
	after, err := d.createTwin(probe)
	if err != nil {
		after = fresh.manifest
	}
	d.Step.Failure, d.Cause = nil, nil
	t.result = (&ownership.Object{Content: after})
	if d.refuseConflicts(d.conflicts(t)) {
		return
	}
	d.Step.Action, d.Write = plan.Recreate, &Write{Verb: VerbDelete}
	d.Then = createAfterDelete(Write{Verb: VerbApply, Manager: d.Manager, Content: fresh.manifest}, Apply{d.manifest, d.Policy})
	d.Step.Reasons = slices.Concat(t.reasons, d.Step.Reasons, []plan.Reason{{
		Rule: "recreate", Message: "deletes and creates it, because " + someOf(failure.Paths) + " cannot change",
	}})
	before, after := d.visible(d.live.Content), d.preview(after)
	d.Expected = after
	changes := d.compare(before, after)
	before, after = secret.MaskPair(before, after)
	d.Step.Before, d.Step.After = &unstructured.Unstructured{Object: before}, &unstructured.Unstructured{Object: after}
	d.Step.Changes = describeChanges(changes, before, after)
}

// createAgain is the second half of a recreate.
type createAgain struct {
	// write holds the old object's ignored values, which no new decision could find.
	write Write
	apply Apply
}

func createAfterDelete(write Write, apply Apply) *FollowUp {
	apply.Policy.Claims, apply.Policy.ForceConflicts = Claims{}, false
	return &FollowUp{Goal: func(*ownership.Object) Goal { return createAgain{write, apply} }, Failure: createFailed}
}

const createFailed = "creating the new one failed"

var errNameTaken = errors.New("another object of that name has been created in the meantime")

func (c createAgain) Decide(live *ownership.Object, server Server, now time.Time) Decision {
	if live == nil {
		return Decision{Step: plan.Step{Action: plan.Create}, Write: &c.write}
	}
	// The object may be ours, from an attempt whose answer was lost.
	if c.apply.Decide(live, server, now).Step.Action == plan.Unchanged {
		return unchanged()
	}
	return Failed(errNameTaken)
}

// checkAsNew returns why the server would not create a manifest once the live
// object has gone. The probe, which lacks that object's allocations, shows whether
// the rest is valid. The server allocates before it validates, so each sort of
// allocation is tried alone: one that it finds taken is one that the object may have.
func (d *decider) checkAsNew(manifest, probe tree.Map) error {
	// The server looks for the name last, after validation and admission.
	if _, err := d.dryRun(Write{Verb: VerbCreate, Manager: d.Manager, Content: probe}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	tried := fieldpath.NewSet()
	for _, place := range d.kind.Allocated(manifest) {
		name := place[len(place)-1:]
		if tree.Has(probe, place) || tried.Has(name) {
			continue
		}
		tried.Insert(name)
		with := tree.Copy(probe)
		tree.Set(with, place, valueAt(manifest, place))
		// For a health check's port that answer is a 500, which dryRun takes for no verdict.
		_, err := d.server.DryRun(Write{Verb: VerbCreate, Manager: d.Manager, Content: with})
		if err == nil || apierrors.IsAlreadyExists(err) || apierr.AlreadyAllocated.In(err.Error()) {
			continue
		}
		if !isVerdict(err) {
			d.breakOff(err)
		}
		return err
	}
	return nil
}

// withoutOwnAllocations leaves out of a manifest what the live object holds now
// and will have given back, such as a node port.
func (d *decider) withoutOwnAllocations(manifest tree.Map) tree.Map {
	probe := tree.Copy(manifest)
	for _, place := range d.kind.Allocated(manifest) {
		if _, isNumber := valueAt(manifest, place).(int64); isNumber && tree.Same(manifest, d.live.Content, place) {
			tree.Delete(probe, place)
		}
	}
	return probe
}
