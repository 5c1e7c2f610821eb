package planner

import (
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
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
	if slices.ContainsFunc(causes, immutable) {
		return true
	}
	// The built-in kinds word this in many ways, which change between versions. If the
	// same manifest is valid as a new object, only the old object can be in the way.
	manifest := d.sendable()
	return kinds.BuiltIn(d.live.GroupKind().Group) && d.checkAsNew(manifest, d.withoutOwnAllocations(manifest)) == nil
}

// rejectIfStuck fails a trial in which the manifest takes back a choice of ours that the server
// silently keeps, such as "clusterIP: None".
func (d *decider) rejectIfStuck(t trial) trial {
	if t.err != nil {
		return t
	}
	sticky := kinds.Sticky(t.result.Content)
	if slices.ContainsFunc(sticky, func(path fieldpath.Path) bool {
		return !isBlank(valueAt(t.manifest, path)) || d.ignores(path) || slices.ContainsFunc(t.base.OwnersOf(path), d.isOthers)
	}) {
		return t
	}
	if i := slices.IndexFunc(sticky, d.ours(d.live).Has); i >= 0 && !d.keepsNoEntries() {
		cause := field.Invalid(field.NewPath(strings.TrimPrefix(pathString(sticky[i]), ".")), valueAt(t.result.Content, sticky[i]),
			"the manifest no longer has this value, but it cannot change once it is set")
		t.result, t.err = nil, apierrors.NewInvalid(d.live.GroupKind(), d.Step.Object.Name, field.ErrorList{cause})
	}
	return t
}

func (d *decider) isOthers(entry ownership.Entry) bool { return !d.isOurs(entry) }

// checkAsNew returns why the server would not create a manifest once the live
// object has gone. The probe, which lacks that object's allocations, shows whether
// the rest is valid. The server allocates before it validates, so each sort of
// allocation is tried alone: one that it finds taken is one that the object may have.
func (d *decider) checkAsNew(manifest, probe tree.Map) error {
	err := d.tryCreate(probe)
	if (apierr.IsDenial(err) || apierrors.IsForbidden(err)) && apierr.Taken.In(err.Error()) {
		// Admission may count the old object as a rival for a host, or for being the default class.
		// Only its words tell that from a ban on the value, which would outlast the delete.
		if contested := kinds.Contested(probe, d.live.Content, err.Error()); contested != nil {
			probe = kinds.Uncontested(probe, contested)
			err = d.tryCreate(probe)
		}
	}
	if err != nil {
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
		if err == nil || apierrors.IsAlreadyExists(err) || apierr.AlreadyAllocated.In(err.Error()) || d.fitsQuotaAlone(with, err) {
			continue
		}
		if !isVerdict(err) {
			d.breakOff(err)
		}
		return err
	}
	return nil
}

// tryCreate dry-runs a create under the live object's name. The server looks for the name
// last, after validation and admission.
func (d *decider) tryCreate(content tree.Map) error {
	_, err := d.dryRun(Write{Verb: VerbCreate, Manager: d.Manager, Content: content})
	if err == nil || apierrors.IsAlreadyExists(err) || d.fitsQuotaAlone(content, err) {
		return nil
	}
	return err
}

// fitsQuotaAlone reports whether a create exceeds a quota only because the live object still counts.
// The quota is the last thing that the server checks.
func (d *decider) fitsQuotaAlone(content tree.Map, err error) bool {
	excess := apierr.QuotaExcess(err)
	for name, amount := range excess {
		if amount.Cmp(kinds.FreedQuota(d.live.Content, content, name)) > 0 {
			return false
		}
	}
	return len(excess) > 0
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
