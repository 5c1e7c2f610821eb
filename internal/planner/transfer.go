package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

var errGone = errors.New("it has been deleted in the meantime")

// Transfer is the goal that some fields have another owner. It changes no value.
type Transfer struct {
	// From names the managers that give their fields to To.
	From []string
	To   string
	// Paths, if any, limit it to what lies below them.
	Paths []ownership.Path
	// Unowned also hands over what nobody owns, apart from the server's defaults.
	Unowned bool
	// Named says that the user asked for this very object, and so wants to hear why nothing moves.
	Named bool
}

// Concerns reports whether an object, of which only the metadata is needed, may have
// something to hand over.
func (t Transfer) Concerns(object *ownership.Object) bool {
	return t.Unowned || slices.ContainsFunc(object.Entries, t.gives) || slices.Contains(t.From, annotatedOwner(object.Content))
}

// Decide is part of [Goal].
func (t Transfer) Decide(live *ownership.Object, server Server, _ time.Time) Decision {
	if live == nil {
		return Failed(errGone)
	}
	e := newOwnerEdit(live)
	// Any write would erase the entries that name an unserved version.
	if err := e.relabel(server); err != nil {
		return Failed(err, live.Content)
	}
	relabelled := len(e.step.Reasons)
	unowned := fieldpath.NewSet()
	if t.Unowned {
		var err error
		if unowned, err = e.unowned(server); err != nil {
			return Failed(fmt.Errorf("checking which unowned fields are defaults: %w", err), live.Content)
		}
	}
	versions := versionViews{server: server, read: map[string]*tree.Finder{}}
	t.move(e, unowned, versions.sameField)
	if versions.err != nil {
		return Failed(versions.err, live.Content)
	}
	if len(e.step.Reasons) == relabelled {
		e.step.Reasons = nil
		if t.Named && e.idle != "" {
			e.warn("%s", e.idle)
		}
	}
	return e.check(server)
}

// Relabel is the goal that no entry name an API version that the server has removed.
type Relabel struct{}

// Decide is part of [Goal].
func (Relabel) Decide(live *ownership.Object, server Server, _ time.Time) Decision {
	if live == nil {
		return Failed(errGone)
	}
	e := newOwnerEdit(live)
	if err := e.relabel(server); err != nil {
		return Failed(err, live.Content)
	}
	return e.check(server)
}

func (e *ownerEdit) relabel(server Server) (failed error) {
	current := ownership.RefOf(e.live.Content).APIVersion
	entries, replaced := relabelEntries(e.entries, current, func(apiVersion string) bool {
		served, err := server.Serves(apiVersion)
		failed = cmp.Or(failed, err)
		return served
	})
	if len(replaced) > 0 {
		e.entries = entries
		e.explain("repair/unserved-version", "changes the API version in managedFields from %s, which is no longer served, to %s",
			strings.Join(replaced, " and "), current)
	}
	return failed
}

// check turns the edit into a decision, if a dry run shows that the server would store it as it is.
func (e *ownerEdit) check(server Server) Decision {
	if len(e.step.Reasons) == 0 {
		return Decision{Step: plan.Step{Action: plan.Unchanged, Warnings: e.step.Warnings}}
	}
	write := Write{Verb: VerbRewrite, Manager: ownership.TransferManager, Content: e.content, Entries: e.entries}
	answer, err := server.DryRun(write)
	if err == nil {
		err = e.verify(answer, "nothing was written, because the server would have")
	}
	if err != nil {
		return Failed(err, e.live.Content)
	}
	e.step.Action = plan.Rewrite
	return Decision{
		Step: e.step, Write: &write, Expected: ownership.Visible(e.content),
		Verify: func(answer *ownership.Object) error { return e.verify(answer, "the server has") },
	}
}

// verify compares the server's answer with the edit. Status may have moved since the object was read.
func (e *ownerEdit) verify(answer *ownership.Object, subject string) error {
	sent, answer := withoutStatus(&ownership.Object{Content: e.content, Entries: e.entries}), withoutStatus(answer)
	if changed := differingValues(sent.Content, answer.Content); len(changed) > 0 {
		return fmt.Errorf("%s changed the value of %s too; a mutating webhook or a new default can do that on any write", subject, changed[0])
	}
	if manager := differingOwner(sent.Entries, answer.Entries); manager != nil {
		return fmt.Errorf("%s stored different managedFields for %s; this kind may not keep them, or a webhook may edit them",
			subject, manager)
	}
	return nil
}

// differingValues returns the paths at which two states of an object differ.
func differingValues(a, b tree.Map) []string {
	var differing []fieldpath.Path
	var compare func(at fieldpath.Path, a, b any)
	compare = func(at fieldpath.Path, a, b any) {
		left, leftIsMap := a.(tree.Map)
		right, rightIsMap := b.(tree.Map)
		if !leftIsMap || !rightIsMap {
			if !model.Untracked(at) && !tree.Equal(a, b) {
				differing = append(differing, at)
			}
			return
		}
		for _, name := range tree.Names(left, right) {
			compare(tree.Join(at, fieldpath.FieldNameElement(name)), left[name], right[name])
		}
	}
	compare(nil, a, b)
	return ownership.PathStrings(differing)
}

// differingOwner returns an owner whose entry is not the same on both sides. On
// any write the server folds the parts of a value that has become atomic into
// the whole, which is no difference.
func differingOwner(sent, stored []ownership.Entry) *plan.Manager {
	for _, entry := range stored {
		if !slices.ContainsFunc(sent, entry.SameOwner) {
			return new(ownership.ManagerOf(entry))
		}
	}
	for _, entry := range sent {
		i := slices.IndexFunc(stored, entry.SameOwner)
		if i < 0 || stored[i].APIVersion != entry.APIVersion {
			return new(ownership.ManagerOf(entry))
		}
		lost, gained := entry.Fields.Difference(stored[i].Fields), stored[i].Fields.Difference(entry.Fields)
		folded := tree.Filter(stored[i].Fields.Leaves(), func(field fieldpath.Path) bool { return tree.Below(lost, field...) != nil })
		if !lost.RecursiveDifference(folded).Empty() || !gained.Difference(folded).Empty() {
			return new(ownership.ManagerOf(entry))
		}
	}
	return nil
}

// versionViews reads an object in other API versions, each once.
type versionViews struct {
	server Server
	read   map[string]*tree.Finder
	// err is why one could not be read.
	err error
}

// sameField reports whether a field of one API version is the same field in another.
// One that neither holds is a mere record, which may move.
func (v *versionViews) sameField(field fieldpath.Path, from, to string) bool {
	return v.in(from).Has(field) == v.in(to).Has(field)
}

func (v *versionViews) in(apiVersion string) *tree.Finder {
	if v.read[apiVersion] == nil {
		object, err := v.server.View(apiVersion)
		if err != nil {
			object, v.err = &ownership.Object{}, fmt.Errorf("reading it as %s: %w", apiVersion, err)
		}
		v.read[apiVersion] = tree.NewFinder(object.Content)
	}
	return v.read[apiVersion]
}
