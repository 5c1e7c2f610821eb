package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// restoreManager names a restore's writes. No entry of its outlasts the restore.
const restoreManager = ownership.RestoreManager

// Restore is the goal that an object be as a backup has it, with the owners that it had.
type Restore struct {
	// Before is the object as it was saved, and After as our write left it. After is nil
	// if that write was a delete, or if the backup does not say.
	Before *ownership.Object
	After  tree.Map
	// Action is the step that the object was saved for, and Manager the one that took it.
	Action  plan.Action
	Manager string
	// Force also restores an object that has changed since.
	Force bool
	// HasStatus says that status is a subresource of the kind.
	HasStatus bool
	// Successors are put in the place of the objects that this one refers to by uid.
	Successors Successors
	// Policy and Around are asked before the live object is deleted. Around may be nil.
	Policy Policy
	Around Surroundings
}

// Decide is part of [Goal].
func (r Restore) Decide(live *ownership.Object, server Server, _ time.Time) Decision {
	r.Before, r.After = r.Successors.followObject(r.Before), r.Successors.follow(r.After)
	if err := r.relabel(server); err != nil {
		return Failed(err, r.Before.Content)
	}
	if live != nil {
		if refusal := terminatingRefusal(live); refusal != nil {
			return refused(refusal)
		}
		if r.isRestored(live) {
			return unchanged()
		}
	}
	change := r.changeSince(live)
	if change != "" && !r.Force {
		return refused(&plan.Refusal{Reason: plan.Changed, Message: change, Remedies: []plan.Remedy{{Flag: "force"}}})
	}
	var decision Decision
	if live == nil {
		decision = r.create(nil, server)
	} else {
		decision = r.rewrite(live, server)
	}
	if change != "" && decision.Write != nil {
		decision.Step.Reasons = slices.Insert(decision.Step.Reasons, 0, plan.Reason{Rule: "force", Message: "it " + change})
	}
	return decision
}

// relabel moves the saved entries that name a removed API version to the object's own.
// The server would drop every entry for one such.
func (r Restore) relabel(server Server) error {
	current := tree.Field[string](r.Before.Content, "apiVersion")
	for i, entry := range r.Before.Entries {
		if entry.APIVersion == current {
			continue
		}
		served, err := server.Serves(entry.APIVersion)
		if err != nil {
			return err
		}
		if !served {
			r.Before.Entries[i].APIVersion = current
		}
	}
	return nil
}

func (r Restore) isRestored(live *ownership.Object) bool {
	content := r.content(live)
	return slices.Equal(ReferencedUIDs(content), ReferencedUIDs(live.Content)) &&
		SameContent(r.Before.Content, live.Content) && sameOwners(r.owners(live, content), live.Entries) &&
		annotatedOwner(live.Content) == annotatedOwner(content)
}

func (r Restore) rewrite(live *ownership.Object, server Server) Decision {
	content := r.content(live)
	write := Write{Verb: VerbRewrite, Manager: restoreManager, Content: content, Entries: r.owners(live, content)}
	_, err := server.DryRun(write)
	switch {
	case apierrors.IsInvalid(err) && r.Action == plan.Recreate:
		return r.create(live, server)
	case err != nil:
		return Failed(err, content, live.Content)
	}
	return r.describe(plan.Rewrite, write, live)
}

// changeSince says what happened to the object after our write, if anything did.
func (r Restore) changeSince(live *ownership.Object) string {
	if live == nil {
		if r.Action == plan.Delete || r.Action == plan.Recreate {
			return ""
		}
		return "has been deleted since it was saved"
	}
	live = r.Successors.followObject(live)
	switch uid := uidOf(live.Content); {
	case SameContent(r.Before.Content, live.Content):
	case r.After == nil && uid == uidOf(r.Before.Content):
		return "has changed since it was saved: " + someDifferences(r.Before.Content, live.Content)
	case r.After == nil, uidOf(r.After) != "" && uidOf(r.After) != uid:
		return "has been created again since it was saved"
	case !SameContent(r.After, live.Content):
		return "has changed since the run that made the backup: " + someDifferences(r.After, live.Content)
	}
	if r.Manager == ownership.RevertManager {
		return "" // A revert gives the deployer its entry back, so that may be a new owner.
	}
	ours := r.Manager
	known := []string{restoreManager, ours, ours + ownership.SharedSuffix, RewriteManager(ours), ownership.BeforeFirstApply}
	for _, entry := range r.Before.Entries {
		known = append(known, entry.Manager)
	}
	for _, entry := range live.Entries {
		if entry.Kind() != plan.Controller && !slices.Contains(known, entry.Manager) {
			return fmt.Sprintf("has gained the owner %q since it was saved", entry.Manager)
		}
	}
	return ""
}

func someDifferences(a, b tree.Map) string {
	const shown = 5
	var paths []string
	for _, change := range changesBetween(chosenContent(a), chosenContent(b)) {
		paths = append(paths, change.Path)
	}
	return phrase.First(shown, paths)
}

// content returns the saved content as it can be written over the live object:
// with its identity and status, and with what has been allocated since.
func (r Restore) content(live *ownership.Object) tree.Map {
	same := SameContent(r.Before.Content, live.Content)
	content := tree.Copy(r.Before.Content)
	for _, path := range append(ownership.ServerSet(), tree.Path("status")) {
		if v, ok := tree.Get(live.Content, path); ok {
			tree.Set(content, path, v)
		} else {
			tree.Delete(content, path)
		}
	}
	for _, place := range kindOf(live.Content).Allocated(live.Content) {
		if same || r.After == nil || !tree.Same(r.After, live.Content, place) || tree.Within(place, tree.Path("metadata")) {
			v, _ := tree.Get(live.Content, place)
			tree.Set(content, place, v)
		}
	}
	return r.Successors.follow(content)
}

// owners returns the saved entries, but for what controllers have come to own.
func (r Restore) owners(live *ownership.Object, content tree.Map) []ownership.Entry {
	var controllers []ownership.Entry
	for _, entry := range live.Entries {
		if entry.Kind() != plan.Controller {
			continue
		}
		if entry.Subresource != "status" {
			entry.Fields = tree.Present(entry.Fields, content)
		}
		controllers = append(controllers, entry)
	}
	return r.addSaved(controllers, fieldpath.NewSet())
}

// addSaved merges the saved entries, less some fields, into others.
func (r Restore) addSaved(entries []ownership.Entry, less *fieldpath.Set) []ownership.Entry {
	for _, saved := range r.Before.Entries {
		if saved.Subresource == "status" {
			continue
		}
		saved.Fields = saved.Fields.Difference(less)
		if i := slices.IndexFunc(entries, saved.SameOwner); i >= 0 {
			saved.Fields = saved.Fields.Union(entries[i].Fields)
			entries[i] = saved
		} else {
			entries = append(entries, saved)
		}
	}
	return slices.DeleteFunc(entries, func(entry ownership.Entry) bool { return entry.Fields.Empty() })
}

// create makes the object anew: with its old addresses if the server will give
// them back, and else without what was valid only for the old object. If there
// is a live one, that is deleted first.
func (r Restore) create(live *ownership.Object, server Server) Decision {
	content := tree.Copy(r.Before.Content)
	for _, path := range ownership.ServerSet() {
		tree.Delete(content, path)
	}
	if r.HasStatus {
		delete(content, "status")
	}
	write := Write{Verb: VerbCreate, Manager: restoreManager, Content: content}
	_, err := server.DryRun(write)
	if local := kindOf(content).Local(content); apierrors.IsInvalid(err) && local != nil {
		for _, place := range local {
			tree.Prune(content, place)
		}
		_, err = server.DryRun(write)
	}
	// The server looks for the name last, after validation and admission.
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return Failed(err, content)
	}
	if live == nil {
		return r.describe(plan.Create, write, nil)
	}
	return r.recreate(live, write, server)
}

// recreate deletes the live object to make way for a create, if any delete of it may be made.
func (r Restore) recreate(live *ownership.Object, write Write, server Server) Decision {
	r.Policy.Manager = r.Manager
	old := deletion{live: live, policy: r.Policy, around: r.Around, replacement: write.Content}
	if taker, taken := takenBy(live, r.Policy); taken && !r.Force {
		refusal := foreignRefusal(taker)
		refusal.Remedies = []plan.Remedy{{Flag: "force"}}
		return refused(refusal)
	}
	cleared := clearance{objection: old.ownObjection()}
	var err error
	if cleared.objection == nil {
		cleared, err = old.lookAround()
	}
	if cleared.objection != nil {
		decision := Failed(Invalid("it cannot be changed back without recreating it"))
		cleared.objection.decline(decision.Step.Failure)
		return decision
	}
	if err == nil {
		_, err = server.DryRun(cleared.write)
	}
	if err != nil {
		return Failed(err, write.Content, live.Content)
	}
	decision := r.describe(plan.Recreate, write, live)
	decision.Write, decision.Step.Dependents = &cleared.write, cleared.dependents
	decision.Step.Reasons = append(decision.Step.Reasons, cleared.reasons...)
	decision.Then = &FollowUp{Goal: func(*ownership.Object) Goal { return createSaved{r, write} }, Failure: createFailed}
	return decision
}

func (r Restore) describe(action plan.Action, write Write, live *ownership.Object) Decision {
	decision := Decision{Write: &write, Expected: ownership.Visible(write.Content), Then: r.thenOwners()}
	var before tree.Map
	if live != nil {
		before = ownership.Visible(live.Content)
	}
	before, after := secret.MaskPair(before, decision.Expected)
	step := &decision.Step
	step.Action, step.After = action, &unstructured.Unstructured{Object: after}
	if live != nil {
		step.Before, step.Changes = &unstructured.Unstructured{Object: before}, changesBetween(before, after)
	}
	var managers []string
	for _, entry := range r.Before.Entries {
		if name := fmt.Sprintf("%q", entry.Manager); entry.Subresource != "status" && !slices.Contains(managers, name) {
			managers = append(managers, name)
		}
	}
	if managers != nil {
		step.Reasons = []plan.Reason{{Rule: "restore", Message: "its fields go back to " + strings.Join(managers, ", ")}}
	}
	return decision
}

// createSaved is the second half of a restore that has to delete the live object.
type createSaved struct {
	restore Restore
	write   Write
}

func (c createSaved) Decide(live *ownership.Object, server Server, now time.Time) Decision {
	switch {
	case live == nil:
		return Decision{Step: plan.Step{Action: plan.Create}, Write: &c.write, Then: c.restore.thenOwners()}
	case SameContent(c.write.Content, live.Content): // It is ours, from an attempt whose answer was lost.
		return restoreOwners{c.restore}.Decide(live, server, now)
	}
	return Failed(errNameTaken)
}

// restoreOwners gives the fields that a restore wrote back to those who had them: the
// server has recorded them as the restore's. What a newcomer has taken since stays theirs.
type restoreOwners struct{ restore Restore }

func (r Restore) thenOwners() *FollowUp {
	return &FollowUp{
		Goal:    func(*ownership.Object) Goal { return restoreOwners{r} },
		Failure: "the content is restored, but not its owners; run again to finish",
	}
}

func (r restoreOwners) Decide(live *ownership.Object, _ Server, _ time.Time) Decision {
	if live == nil {
		return unchanged()
	}
	others := slices.DeleteFunc(slices.Clone(live.Entries), func(entry ownership.Entry) bool { return entry.Manager == restoreManager })
	taken := fieldpath.NewSet()
	for _, entry := range others {
		if entry.Subresource != "status" && !slices.ContainsFunc(r.restore.Before.Entries, entry.SameOwner) {
			taken = taken.Union(entry.Fields.Leaves())
		}
	}
	entries := r.restore.addSaved(others, taken)
	if sameOwners(entries, live.Entries) {
		return unchanged()
	}
	return rewriteOwners(live, restoreManager, entries)
}
