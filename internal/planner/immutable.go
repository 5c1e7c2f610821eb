package planner

import (
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/tree"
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
