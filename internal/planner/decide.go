package planner

import (
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A decider makes one decision.
type decider struct {
	Policy
	Decision

	server     Server
	around     Surroundings
	manifest   tree.Map
	inManifest *tree.Finder
	// ignored is Policy.Ignore. Change both through ignoreToo.
	ignored *ownership.PathSet
	live    *ownership.Object
	kind    kinds.Kind
	now     time.Time
	call    Call
	// mayForesee lets the local merge stand in for a dry run, where it can.
	mayForesee bool

	// broken is the first question that the server could not answer. Whatever
	// is concluded after that is void.
	broken error
	// model is loaded only when it is needed. If schemaErr is set, it is deduced:
	// the real one is missing, or the manifest or the live object do not fit it.
	model          *model.Model
	schemaErr      error
	liveFields     *fieldpath.Set
	manifestFields *fieldpath.Set

	intact *bool
	marks  *[]plan.Owner

	// What dry runs have shown, once they have been made.
	ownerless  *ownerless
	entriesOff *bool
	asNew      tree.Map
	aliases    *[]alias
}

// Apply is the goal that an object be as its manifest says.
type Apply struct {
	// Manifest has been through [Normalize].
	Manifest tree.Map
	Policy   Policy
	Call     Call
	// Around is asked before a recreate. It may be nil.
	Around Surroundings
}

// Decide is part of [Goal].
func (a Apply) Decide(live *ownership.Object, server Server, now time.Time) Decision {
	return a.decide(newDecider(a, live, server, now))
}

func (a Apply) decide(d *decider) Decision {
	live := d.live
	switch {
	case d.settleCall():
	case live == nil:
		d.create()
	case d.CreateOnly:
		d.Step.Action = plan.Unchanged
	default:
		d.update()
		d.explainZeroValues()
	}
	if d.broken != nil {
		d.Decision = Decision{Step: plan.Step{Object: d.Step.Object}}
		d.fail(d.broken)
	}
	d.noteIgnored(a.Policy.Ignore)
	if live != nil && len(a.Policy.TakeOver)+len(a.Policy.Trust)+len(a.Policy.Person) > 0 {
		for _, entry := range live.Entries {
			d.Notes.Managers = append(d.Notes.Managers, entry.Manager)
		}
	}
	return d.Decision
}

func newDecider(goal Apply, live *ownership.Object, server Server, now time.Time) *decider {
	ref := ownership.RefOf(goal.Manifest)
	d := &decider{
		Policy: goal.Policy.forMember(live), server: server, around: goal.Around, live: live, now: now, call: goal.Call,
		manifest: goal.Manifest, inManifest: tree.NewFinder(goal.Manifest),
		kind: kinds.Of(ref.GroupVersionKind().GroupKind()).Under(goal.Manifest),
	}
	d.Step.Object = ref
	if d.Share {
		d.Manager, d.Set, d.Claims = d.Manager+ownership.SharedSuffix, "", Claims{}
	}
	if secret.Is(d.manifest) {
		d.Ignore, d.Absent = slices.Clone(d.Ignore), slices.Clone(d.Absent)
		for _, paths := range [][]ownership.Path{d.Ignore, d.Absent} {
			for i, path := range paths {
				paths[i] = d.stored(path)
			}
		}
	}
	d.ignored = ownership.NewPathSet(d.Ignore)
	return d
}

// stored turns a path into a Secret's stringData into the one into its data.
func (d *decider) stored(path ownership.Path) ownership.Path {
	if rest, ok := strings.CutPrefix(path.String(), ".stringData"); ok && secret.Is(d.manifest) {
		if converted, err := ownership.ParsePath(".data" + rest); err == nil {
			return converted
		}
	}
	return path
}

func (d *decider) create() {
	if d.Share {
		d.fail(Invalid("it does not exist, and --share only adds fields to an existing object"))
		return
	}
	write := Write{Verb: VerbApply, Manager: d.Manager, Content: d.sendable()}
	result, err := d.dryRun(write)
	if err != nil {
		d.fail(err)
		return
	}
	if len(result.Entries) == 0 {
		d.warn(noEntriesWarning)
	}
	d.stamp(write.Content, result, true)
	d.Step.Action, d.Write = plan.Create, &write
	d.Step.After = &unstructured.Unstructured{Object: secret.Mask(d.preview(result.Content))}
}

func (d *decider) update() {
	d.honourHolds()
	start, proceed := d.guard()
	if !proceed {
		return
	}
	d.Notes.Release = d.leftRelease()
	if d.refuseNewSecretValues() {
		return
	}
	if !start.mustWrite && d.knownUnchanged() {
		d.Step.Action, d.Step.Drift = plan.Unchanged, d.drift(d.live, nil)
		return
	}
	d.loadModel()
	if d.RevertUnowned && d.keepsNoEntries() {
		d.fail(Invalid("the server keeps no managedFields for this kind, " +
			"so reverting unowned fields would remove every field that is not in the manifest"))
		return
	}
	t := d.attempt(start, d.Claims)
	if d.model.Custom() {
		d.Notes.ModelDisproved = t.err == nil && !t.rewrite && !errors.Is(d.schemaErr, model.ErrMissing) &&
			!d.mergedAlike(t) && len(t.result.Entries) > 0
		d.Notes.LeansOnModel = d.Notes.ModelDisproved || t.err != nil || t.rewrite || d.schemaErr != nil
	}
	if t.err != nil {
		d.rejected(start, t)
		d.showEffects(start, t.merged)
		return
	}
	t = d.useLiveSpelling(t)
	if t.err != nil {
		d.fail(t.err)
		return
	}
	t = d.catchUp(t, start.mustWrite)
	if d.refuseConflicts(d.conflicts(t)) {
		d.showEffects(start, t.result)
		return
	}
	d.finish(t)
}

// attempt plays out the edits that a policy consents to, and the repairs.
func (d *decider) attempt(start draft, consent Claims) trial {
	t := d.keepAdmitted(d.try(d.prepare(start, consent)))
	return d.rejectIfStuck(d.repairOutcome(d.revertUnpinned(t, consent)))
}

// prepare makes the edits of an attempt that need no dry run of its own.
func (d *decider) prepare(start draft, consent Claims) draft {
	next := start.clone()
	next.manifest = d.sendable()
	if len(next.base.Entries) == 0 && d.schemaErr == nil && !d.keepsNoEntries() {
		next.base.Entries = []ownership.Entry{{
			Manager: ownership.BeforeFirstApply, Operation: metav1.ManagedFieldsOperationUpdate,
			APIVersion: d.Step.Object.APIVersion, Time: d.now, Fields: d.liveFields,
		}}
	}
	for _, row := range edits {
		row.edit(d, &next, consent)
	}
	d.keepIgnored(&next, d.ours(next.base))
	d.keepLatentIfNeeded(&next)
	return next
}

func (d *decider) loadModel() {
	if d.model != nil {
		return
	}
	var err error
	if d.model, err = d.server.Model(); err == nil && d.live != nil {
		manifest := tree.Copy(d.manifest)
		d.model.DropNulls(manifest)
		if err = d.model.Validate(manifest); err == nil {
			d.liveFields, err = d.model.Fields(d.live.Content)
		}
	} else if err != nil && !errors.Is(err, model.ErrMissing) {
		d.breakOff(err)
	}
	if err != nil {
		d.model, d.schemaErr = model.Deduced, err
		if d.live != nil {
			d.liveFields = d.fields(d.live.Content)
		}
	} else if d.live != nil && d.model.Custom() {
		replicas, err := d.server.Replicas()
		d.kind = d.kind.WithReplicas(replicas)
		if err != nil {
			d.breakOff(err)
		}
	}
}

// fields returns the fields of content that is known to fit the model.
func (d *decider) fields(content tree.Map) *fieldpath.Set {
	fields, err := d.model.Fields(content)
	if err != nil {
		d.breakOff(err)
		return fieldpath.NewSet()
	}
	return fields
}

func (d *decider) breakOff(err error) {
	if d.broken == nil {
		d.broken = err
	}
}

func (d *decider) warn(text string) {
	if !slices.Contains(d.Step.Warnings, text) {
		d.Step.Warnings = append(d.Step.Warnings, text)
	}
}

// isOurs reports whether an entry is the one that our applies keep.
func (d *decider) isOurs(entry ownership.Entry) bool {
	return entry.Manager == d.Manager && entry.Applied() && entry.Subresource == ""
}

// ourEntry returns our Apply entry, or one with no fields.
func (d *decider) ourEntry(object *ownership.Object) ownership.Entry {
	if i := slices.IndexFunc(object.Entries, d.isOurs); i >= 0 {
		return object.Entries[i]
	}
	return ownership.Entry{Fields: fieldpath.NewSet()}
}

// ours returns the fields of our Apply entry.
func (d *decider) ours(object *ownership.Object) *fieldpath.Set { return d.ourEntry(object).Fields }

func (d *decider) ignores(field fieldpath.Path) bool {
	return d.ignored.Covers(field, d.live.Content)
}

// spares reports whether a take-over, revert or repair leaves a field alone.
func (d *decider) spares(field fieldpath.Path) bool {
	return d.ignores(field) || d.kind.Keeps(field, d.live.Content) && !d.sets(field)
}

// sets reports whether the manifest has a field. Only the schema tells which
// item is meant by one that leaves out a key, as a port may its protocol.
func (d *decider) sets(field fieldpath.Path) bool {
	if !d.inManifest.Has(field) {
		return false
	}
	if d.model == nil || d.schemaErr != nil {
		return true
	}
	if d.manifestFields == nil {
		d.manifestFields = d.fields(d.sendable())
	}
	for i, element := range field {
		if element.Key != nil && !d.manifestFields.Has(field[:i+1]) {
			return false
		}
	}
	return true
}
