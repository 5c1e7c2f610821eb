package planner

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/plan"
)

// recreate turns a step that failed on immutable fields into a Recreate, or
// adds to its failure why that is not done.
func (d *decider) recreate(t trial) {
	failure := d.Step.Failure
	decline := func(why string) { failure.Hints = append(failure.Hints, "it is not recreated: "+why) }
	fresh := draft{manifest: d.sendable()}
	d.keepIgnored(&fresh, d.liveFields)
	old := deletion{live: d.live, policy: d.Policy, around: d.around, replacement: fresh.manifest}
	if objection := old.ownObjection(); objection != nil {
		objection.decline(failure)
		return
	}
	probe := d.withoutOwnAllocations(fresh.manifest)
	if err := d.checkAsNew(fresh.manifest, probe); err != nil {
		if d.Recreate {
			decline("the new object would be rejected: " + d.scrub(err.Error()))
		}
		return
	}
	taker, taken := takenBy(d.live, d.Policy)
	if taken {
		decline("it now " + foreignRefusal(taker).Message)
		failure.Remedies = adoptAll(taker, d.live, d.Policy)
	}
	if !d.Recreate {
		failure.Hints = append(failure.Hints, "these fields are immutable")
		failure.Remedies = append(failure.Remedies, plan.Remedy{Flag: "recreate"})
	}
	if taken || !d.Recreate {
		return
	}
	cleared, err := old.lookAround()
	if err != nil {
		d.breakOff(err)
		return
	}
	if cleared.objection != nil {
		cleared.objection.decline(failure)
		return
	}
	if _, err := d.dryRun(cleared.write); err != nil {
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
	d.Step.Action, d.Step.Dependents, d.Write = plan.Recreate, cleared.dependents, &cleared.write
	d.Then = createAfterDelete(Write{Verb: VerbApply, Manager: d.Manager, Content: fresh.manifest}, Apply{Manifest: d.manifest, Policy: d.Policy})
	d.Step.Reasons = slices.Concat(t.reasons, d.Step.Reasons, []plan.Reason{{
		Rule: "recreate", Message: "deletes it and creates it again, because " + someOf(failure.Paths) + " cannot change",
	}}, cleared.reasons)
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
