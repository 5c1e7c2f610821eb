package planner

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A trial is a draft that the server has been asked about.
type trial struct {
	draft
	write Write
	// merged is what the merge code makes of the draft here, before defaults and
	// admission. It is nil without a schema that fits.
	merged *ownership.Object
	// Either result is what the server would end up storing, or err is why not.
	result *ownership.Object
	err    error
}

// errOwnersLost is what a rewrite comes to when the server cannot read one of
// its entries: it would store the content, and drop or ignore the owners.
var errOwnersLost = errors.New("the server would not store this object's managedFields as they are sent")

// try dry-runs a draft. An apply is always tried with force: the result shows
// which conflicts are real, and both values of each.
func (d *decider) try(f draft) trial {
	t := trial{draft: f, write: Write{Verb: VerbApply, Manager: d.Manager, Content: f.manifest, Force: true}}
	unmergeable := d.schemaErr
	if unmergeable == nil {
		t.merged, unmergeable = d.model.Apply(f.base, f.manifest, d.Manager)
	}
	if d.mayForesee && d.foreseeable(t) {
		t.result, d.Notes.Foreseen = t.merged, true
		return t
	}
	if !f.rewrite {
		t.result, t.err = d.dryRun(t.write)
		return t
	}
	if errors.Is(unmergeable, model.ErrMissing) {
		unmergeable = fmt.Errorf("cannot take over, revert or repair fields: %w", unmergeable)
	}
	if unmergeable != nil {
		t.err = Invalid(unmergeable.Error())
		return t
	}
	d.restore(t.merged, f)
	if i := slices.IndexFunc(t.merged.Entries, d.isOurs); i >= 0 {
		t.merged.Entries[i].Time = d.now
	}
	t.write = Write{Verb: VerbRewrite, Manager: RewriteManager(d.Manager), Content: t.merged.Content, Entries: t.merged.Entries}
	t.result, t.err = d.dryRun(t.write)
	if t.err != nil {
		return t
	}
	if !d.keepsNoEntries() && !d.storesOwners(t) {
		t.result, t.err = nil, errOwnersLost
		return t
	}
	t.result.Entries, _ = ownersAfterRewrite(t.result, t.write)
	return t
}

// storesOwners checks that the server took a rewrite's entries.
func (d *decider) storesOwners(t trial) bool {
	if d.keptOldOwners(t.write, t.result) {
		return false
	}
	for _, entry := range t.result.Entries {
		extra := entry.Fields.Difference(fieldsOf(entry, t.merged))
		if !d.isInterrupted(entry) && !tree.Filter(extra, func(field fieldpath.Path) bool { return !d.unseen(field) }).Empty() {
			return false
		}
	}
	return len(t.result.Entries) > 0 && !slices.ContainsFunc(t.merged.Entries, func(entry ownership.Entry) bool {
		return entry.APIVersion != d.Step.Object.APIVersion && !slices.ContainsFunc(t.result.Entries, entry.SameOwner) &&
			tree.Present(entry.Fields, d.live.Content).Equals(entry.Fields)
	})
}

// keptOldOwners reports whether the server stored a rewrite's values and left the entries as they
// were. From 1.37 on it does that when it cannot work out the owners, as while a conversion webhook
// is down. Nothing has then checked the rewrite against the entries of other API versions.
func (d *decider) keptOldOwners(write Write, answer *ownership.Object) bool {
	otherVersion := func(entry ownership.Entry) bool { return entry.APIVersion != d.Step.Object.APIVersion }
	if !slices.ContainsFunc(answer.Entries, otherVersion) || !sameOwners(answer.Entries, d.live.Entries) {
		return false
	}
	// Each value that a rewrite sets should be in an entry of the rewrite's own.
	return !tree.Same(d.live.Content, write.Content, appliedPath) ||
		slices.ContainsFunc(d.compare(d.live.Content, write.Content), func(c change) bool {
			return !c.removed && !tree.Same(d.live.Content, answer.Content, c.path)
		})
}

// mergedAlike reports whether the server gave us the fields that we expected.
func (d *decider) mergedAlike(t trial) bool {
	return t.merged != nil && d.ours(t.merged).Equals(d.ours(t.result))
}

// dryRun asks the server. An error that is no verdict on the write breaks the
// whole decision off.
func (d *decider) dryRun(write Write) (*ownership.Object, error) {
	if d.broken != nil {
		return nil, d.broken
	}
	result, err := d.server.DryRun(write)
	if err != nil && !isVerdict(err) && (write.Verb != VerbCreate || !apierrors.IsAlreadyExists(err)) {
		d.breakOff(err)
	}
	return result, err
}

func isVerdict(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	switch status.ErrStatus.Code {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusMethodNotAllowed,
		http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	}
	return apierr.IsMergeError(err) || apierr.IsDenial(err)
}
