package planner

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// rejected explains a trial that the server would not store, or recreates the
// object if that is allowed and is the way.
func (d *decider) rejected(start draft, t trial) {
	d.fail(t.err)
	if !apierrors.IsInvalid(t.err) || apierr.IsDenial(t.err) || t.merged == nil {
		return
	}
	causes := d.locateCauses(t)
	d.Step.Failure.Message, d.Step.Failure.Paths = d.describeCauses(causes)
	if d.Share {
		return
	}
	if d.explainByLeftovers(start, t, causes) {
		return
	}
	if d.objectsToImmutable(causes) {
		d.recreate(t)
	}
	if failure := d.Step.Failure; failure != nil && failure.Remedies == nil {
		d.explainByLaterChange(start, t, causes)
	}
}

// A suspect is a manager whose fields may make the object invalid, or with no
// name the fields that nobody owns.
type suspect struct{ entry ownership.Entry }

func (s suspect) remedy() plan.Remedy {
	if s.entry.Manager == "" {
		return plan.Remedy{Flag: "revert", Value: "unowned"}
	}
	return plan.Remedy{Flag: "take-over", Value: s.entry.Manager}
}

// explainByLeftovers finds the fewest managers without whose fields the apply is
// valid. It takes over all of them in a dry run, and then spares each in turn.
func (d *decider) explainByLeftovers(start draft, t trial, causes []cause) bool {
	var suspects []suspect
	for _, entry := range t.base.Entries {
		named := slices.ContainsFunc(suspects, func(s suspect) bool { return s.entry.Manager == entry.Manager })
		if d.claimable(entry) && !named && d.movable(entry) != nil {
			suspects = append(suspects, suspect{entry})
		}
	}
	if !d.RevertUnowned && !d.sortOwnerless().leftovers.Empty() {
		suspects = append(suspects, suspect{})
	}
	without := func(suspects []suspect) trial {
		consent := d.Claims
		consent.TakeOver = slices.Clone(consent.TakeOver)
		for _, s := range suspects {
			consent.TakeOver = append(consent.TakeOver, s.entry.Manager)
			consent.RevertUnowned = consent.RevertUnowned || s.entry.Manager == ""
		}
		return d.attempt(start, consent)
	}
	if suspects == nil {
		return false
	}
	valid := without(suspects)
	if valid.err != nil {
		// Taking over one manager may itself be invalid, and hide that another would do.
		i := slices.IndexFunc(suspects, func(s suspect) bool {
			if len(suspects) > 1 {
				valid = without([]suspect{s})
			}
			return valid.err == nil
		})
		if i < 0 {
			return false
		}
		suspects = suspects[i : i+1]
	}
	for i := len(suspects) - 1; i >= 0 && len(suspects) > 1; i-- {
		fewer := slices.Delete(slices.Clone(suspects), i, i+1)
		if next := without(fewer); next.err == nil {
			suspects, valid = fewer, next
		}
	}
	changes := d.compare(t.merged.Content, valid.merged.Content)
	for _, s := range suspects {
		d.Step.Failure.Hints = append(d.Step.Failure.Hints, d.hint(s, changes, causes))
		d.Step.Failure.Remedies = append(d.Step.Failure.Remedies, s.remedy())
		if s.entry.Manager != "" {
			d.Step.Failure.Managers = append(d.Step.Failure.Managers, ownership.ManagerOf(s.entry))
		}
	}
	return true
}

// hint names, of the things that go with a suspect, the one nearest to a cause.
func (d *decider) hint(s suspect, changes []change, causes []cause) string {
	held := d.sortOwnerless().leftovers
	if s.entry.Manager != "" {
		held = s.entry.Fields
	}
	var kept fieldpath.Path
	best := -1
	for _, change := range changes {
		for _, cause := range causes {
			if n := sharedPrefix(change.path, cause.path); n > best && tree.Touches(held, change.path) {
				kept, best = change.path, n
			}
		}
	}
	what := "fields"
	if kept != nil {
		what = pathString(kept)
	}
	switch {
	case s.entry.Manager == "":
		return fmt.Sprintf("the live object has %s, which nobody owns and the manifest does not set", what)
	case kept != nil && tree.Touches(d.ours(d.live), kept):
		return fmt.Sprintf("the manifest no longer has %s, but it stays because %s also owns it", what, ownership.ManagerOf(s.entry))
	}
	return fmt.Sprintf("%s still owns %s, which the manifest does not set", ownership.ManagerOf(s.entry), what)
}
