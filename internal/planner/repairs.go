package planner

import (
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A recordRepair fixes a problem that the server left in the live object, before
// the manifest is tried.
type recordRepair struct {
	name string
	// fix returns what it did, or nothing.
	fix func(*decider, *draft) string
	// wanted is as in an [edit]. It is nil if the problem matters only when the
	// manifest or our fields have changed.
	wanted func(*decider) bool
	// latent says that the problem does no harm by itself, so the repair is worth
	// a rewrite only if the manifest would come out differently without it.
	latent bool
}

var recordRepairs = []recordRepair{
	{name: "split-entry", fix: (*decider).joinSplitEntries, latent: true},
	{name: "unserved-version", fix: (*decider).relabelUnserved, wanted: anyEntry((*decider).isUnserved)},
	{name: "duplicate-key", fix: (*decider).collapseDuplicates},
	{name: "changed-schema", fix: (*decider).refitEntries, latent: true},
	{name: "string-data", fix: (*decider).creditStringData, latent: true},
	{name: "interrupted-rewrite", fix: (*decider).reclaimInterrupted, wanted: anyEntry((*decider).isInterrupted)},
	{name: "own-update", fix: (*decider).reclaimOwnUpdates, wanted: anyMovableEntry((*decider).isOwnUpdate)},
}

// repairEdits returns the record repairs as rows of [edits].
func repairEdits() (rows []edit) {
	for _, repair := range recordRepairs {
		rule := "repair/" + repair.name
		rows = append(rows, edit{name: rule, wanted: repair.wanted, edit: func(d *decider, f *draft, _ Claims) {
			switch did := repair.fix(d, f); {
			case did == "":
			case repair.latent:
				f.latent = append(f.latent, plan.Reason{Rule: rule, Message: did})
			default:
				f.rewrite, f.mustWrite = true, true
				f.because(rule, "%s", did)
			}
		}})
	}
	return rows
}

// keepLatentIfNeeded adds the latent repairs to a draft if they make a difference: to the
// content, or to what another manager goes on owning.
func (d *decider) keepLatentIfNeeded(f *draft) {
	if f.latent == nil {
		return
	}
	if !f.rewrite {
		asRecorded := &ownership.Object{Content: d.live.Content, Entries: slices.Clone(d.live.Entries)}
		for i, entry := range asRecorded.Entries {
			asRecorded.Entries[i].Fields = entry.Recorded()
		}
		with, err := d.model.Apply(f.base, f.manifest, d.Manager)
		without, errWithout := d.model.Apply(asRecorded, f.manifest, d.Manager)
		if err != nil || errWithout != nil {
			return // The trial meets the same error, and reports it.
		}
		takesFields := slices.ContainsFunc(f.base.Entries, func(entry ownership.Entry) bool {
			return !d.isOurs(entry) && !entry.Fields.Equals(fieldsOf(entry, asRecorded)) && !entry.Fields.Equals(fieldsOf(entry, with))
		})
		if !takesFields && tree.Equal(with.Content, without.Content) {
			return
		}
	}
	f.rewrite, f.reasons = true, append(f.reasons, f.latent...)
}

func (d *decider) isUnserved(entry ownership.Entry) bool { return !d.serves(entry.APIVersion) }

func (d *decider) serves(apiVersion string) bool {
	if apiVersion == d.Step.Object.APIVersion {
		return true
	}
	served, err := d.server.Serves(apiVersion)
	if err != nil {
		d.breakOff(err)
	}
	return served || err != nil
}

// joinSplitEntries fixes two entries of one owner, which a write to the scale of
// a custom resource can leave. Any apply would drop the first of them, so if
// there is to be a write at all, it has to be a rewrite.
func (d *decider) joinSplitEntries(f *draft) string {
	var joined []ownership.Entry
	for _, entry := range f.base.Entries {
		joined = addEntry(joined, entry)
	}
	if len(joined) == len(f.base.Entries) || d.schemaErr != nil {
		return ""
	}
	f.base.Entries, f.rewrite = joined, true
	return "merges two managedFields entries of one manager, because the server would drop one"
}

// relabelUnserved fixes entries that name a removed API version. They break
// every apply, and any other write would silently erase them.
func (d *decider) relabelUnserved(f *draft) string {
	var old []string
	f.base.Entries, old = relabelEntries(f.base.Entries, d.Step.Object.APIVersion, d.serves)
	if old == nil {
		return ""
	}
	return fmt.Sprintf("updates the managedFields entries that name %s, which is no longer served", someOf(old))
}

// relabelEntries moves to apiVersion the entries whose own version keep rejects, and
// merges those that become one owner. It also returns the versions replaced.
func relabelEntries(
	entries []ownership.Entry, apiVersion string, keep func(apiVersion string) bool,
) (relabelled []ownership.Entry, replaced []string) {
	for _, entry := range entries {
		if entry.APIVersion != apiVersion && !keep(entry.APIVersion) {
			replaced = append(replaced, entry.APIVersion)
			entry.APIVersion = apiVersion
		}
		relabelled = addEntry(relabelled, entry)
	}
	slices.Sort(replaced)
	return relabelled, slices.Compact(replaced)
}

// creditStringData reports entries that wrote a Secret's stringData. Reading
// the object has already credited them with those keys of data.
func (d *decider) creditStringData(*draft) string {
	if !slices.ContainsFunc(d.live.Entries, func(entry ownership.Entry) bool { return entry.Recorded() != entry.Fields }) {
		return ""
	}
	return "moves the ownership of keys from stringData to data, where the server stores them"
}

func (d *decider) isOwnUpdate(entry ownership.Entry) bool {
	return entry.Manager == d.Manager && !entry.Applied() && entry.Subresource == "" && !d.KeepOwnUpdates
}

// reclaimOwnUpdates merges what our name wrote by create, update or patch into
// our Apply entry. The server takes the two for owners that conflict.
func (d *decider) reclaimOwnUpdates(f *draft) string {
	if d.claimFrom(f, d.isOwnUpdate) == nil {
		return ""
	}
	return fmt.Sprintf("merges the Update entry of %q into its Apply entry", d.Manager)
}

func (d *decider) isInterrupted(entry ownership.Entry) bool {
	return entry.Manager == RewriteManager(d.Manager)
}

// reclaimInterrupted finishes a rewrite that was stored but never tidied up. Its
// entry holds only the manifest's fields and defaults, so none of it is spared.
func (d *decider) reclaimInterrupted(f *draft) string {
	claimed := d.claim(f, func(entry ownership.Entry) *fieldpath.Set {
		if d.isInterrupted(entry) {
			return entry.Fields
		}
		return nil
	})
	if claimed == nil {
		return ""
	}
	return "finishes the managedFields update of an interrupted run"
}
