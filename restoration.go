package fieldwarden

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/backup"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// restoreManager names a restore's writes. No entry of its outlasts the restore.
const restoreManager = "fieldwarden-restore"

// A restoration decides how to bring one saved object back.
type restoration struct {
	*item
	run    *run
	entry  backup.Entry
	before *ownership.Object
	force  bool
	// checked says that the server has accepted a rewrite as a dry run.
	checked bool
}

func (s *restoration) decide() {
	s.Decision = planner.Decision{Step: plan.Step{Action: plan.Unchanged, Outcome: plan.NotWritten}}
	if s.seen == nil {
		if s.entry.Action == plan.Delete || s.entry.Action == plan.Recreate || s.consentTo("has been deleted since it was saved") {
			s.create(plan.Create, nil)
		}
		return
	}
	live, err := s.seen.Object(s.key.Resource)
	if err != nil {
		s.run.fail(s.item, err)
		return
	}
	if refusal := planner.Terminating(live); refusal != nil {
		s.refuse(refusal)
		return
	}
	same := sameContent(s.kind(), s.before.Content, live.Content)
	content := s.content(live, same)
	entries := s.owners(live, content)
	if same && sameOwners(entries, live.Entries) && ownerAnnotation(live.Content) == ownerAnnotation(content) {
		return
	}
	if change := s.changeSince(live, same); change != "" && !s.consentTo(change) {
		return
	}
	write := planner.Write{Verb: planner.Rewrite, Manager: restoreManager, Content: content, Entries: entries}
	if !s.checked {
		err = s.dryRun(live, write)
	}
	switch {
	case apierrors.IsInvalid(err) && s.entry.Action == plan.Recreate:
		s.create(plan.Recreate, live)
	case err != nil:
		s.run.fail(s.item, err)
	default:
		s.checked = true
		s.describe(plan.Rewrite, write, live)
	}
}

// consentTo refuses the item for a change since the backup, unless it is forced.
func (s *restoration) consentTo(change string) bool {
	if s.force {
		s.Step.Reasons = append(s.Step.Reasons, plan.Reason{Rule: "force", Message: "it " + change})
	} else {
		s.refuse(&plan.Refusal{Reason: plan.Changed, Message: change, Remedies: []plan.Remedy{{Flag: "force"}}})
	}
	return s.force
}

// changeSince says what happened to the object after our write, if anything did.
func (s *restoration) changeSince(live *ownership.Object, asBefore bool) string {
	after := s.entry.After
	switch uid := cluster.VersionOf(live.Content).UID; {
	case asBefore:
	case after == nil && uid == string(s.entry.Before.GetUID()):
		return "has changed since it was saved: " + s.differences(s.before.Content, live.Content)
	case after == nil, after.GetUID() != "" && string(after.GetUID()) != uid:
		return "has been created again since it was saved"
	case !sameContent(s.kind(), after.Object, live.Content):
		return "has changed since our write: " + s.differences(after.Object, live.Content)
	}
	ours := s.policy.Manager
	known := []string{restoreManager, ours, ours + ownership.SharedSuffix, planner.RewriteManager(ours), ownership.BeforeFirstApply}
	for _, entry := range s.before.Entries {
		known = append(known, entry.Manager)
	}
	for _, entry := range live.Entries {
		if entry.Kind() != plan.Controller && !slices.Contains(known, entry.Manager) {
			return fmt.Sprintf("has gained the owner %q since it was saved", entry.Manager)
		}
	}
	return ""
}

func (s *restoration) differences(a, b tree.Map) string {
	const shown = 5
	var paths []string
	for _, change := range changesBetween(essence(s.kind(), a), essence(s.kind(), b)) {
		paths = append(paths, change.Path)
	}
	return phrase.First(shown, paths)
}

// content returns the saved content as it can be written over the live object:
// with its identity and status, and with what has been allocated since.
func (s *restoration) content(live *ownership.Object, same bool) tree.Map {
	content := tree.Copy(s.before.Content)
	for _, path := range append(planner.ServerSet(), tree.Path("status")) {
		if v, ok := tree.Get(live.Content, path); ok {
			tree.Set(content, path, v)
		} else {
			tree.Delete(content, path)
		}
	}
	for _, place := range s.kind().Allocated(live.Content) {
		if same || s.entry.After == nil || !tree.Same(s.entry.After.Object, live.Content, place) || tree.Within(place, tree.Path("metadata")) {
			v, _ := tree.Get(live.Content, place)
			tree.Set(content, place, v)
		}
	}
	return content
}

// owners returns the saved entries, but for what controllers have come to own.
func (s *restoration) owners(live *ownership.Object, content tree.Map) []ownership.Entry {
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
	return s.addSaved(controllers, fieldpath.NewSet())
}

// addSaved merges the saved entries, less some fields, into others.
func (s *restoration) addSaved(entries []ownership.Entry, less *fieldpath.Set) []ownership.Entry {
	for _, saved := range s.before.Entries {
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

// decideOwners gives the fields that the restore wrote back to those who had
// them. What a newcomer has taken in the meantime stays theirs.
func (s *restoration) decideOwners(it *item) {
	it.Decision = planner.Decision{Step: plan.Step{Action: plan.Unchanged, Outcome: plan.NotWritten}}
	live, err := it.seen.Object(it.key.Resource)
	if err != nil {
		return // It has been deleted meanwhile.
	}
	others := slices.DeleteFunc(slices.Clone(live.Entries), func(entry ownership.Entry) bool { return entry.Manager == restoreManager })
	taken := fieldpath.NewSet()
	for _, entry := range others {
		if entry.Subresource != "status" && !slices.ContainsFunc(s.before.Entries, entry.SameOwner) {
			taken = taken.Union(entry.Fields.Leaves())
		}
	}
	if entries := s.addSaved(others, taken); !sameOwners(entries, live.Entries) {
		it.Step.Action = plan.Rewrite
		it.Write = &planner.Write{Verb: planner.Rewrite, Manager: restoreManager, Content: live.Content, Entries: entries}
	}
}

func ownerAnnotation(content tree.Map) string {
	return tree.Field[string](content, "metadata", "annotations", ownership.OwnerAnnotation)
}

// create makes the object anew: with its old addresses if the server will give
// them back, and else without what was valid only for the old object.
func (s *restoration) create(action plan.Action, live *ownership.Object) {
	content := tree.Copy(s.before.Content)
	for _, path := range planner.ServerSet() {
		tree.Delete(content, path)
	}
	if s.key.Resource.HasStatus {
		delete(content, "status")
	}
	write := planner.Write{Verb: planner.Create, Manager: restoreManager, Content: content}
	err := s.dryRun(nil, write)
	if local := s.kind().Local(content); apierrors.IsInvalid(err) && local != nil {
		for _, place := range local {
			tree.Prune(content, place)
		}
		err = s.dryRun(nil, write)
	}
	// The server looks for the name last, after validation and admission.
	if err != nil && !apierrors.IsAlreadyExists(err) {
		s.run.fail(s.item, err)
		return
	}
	s.describe(action, write, live)
}

func (s *restoration) dryRun(live *ownership.Object, write planner.Write) error {
	_, err := s.run.send(s.run.ctx, s.item, live, write, cluster.WriteOptions{DryRun: true})
	return err
}

func (s *restoration) describe(action plan.Action, write planner.Write, live *ownership.Object) {
	s.Step.Action, s.Write = action, &write
	var before tree.Map
	if live != nil {
		before = planner.Visible(live.Content)
	}
	before, after := secret.MaskPair(before, planner.Visible(write.Content))
	if s.Step.After = (&unstructured.Unstructured{Object: after}); live != nil {
		s.Step.Before, s.Step.Changes = &unstructured.Unstructured{Object: before}, changesBetween(before, after)
	}
	var managers []string
	for _, entry := range s.before.Entries {
		if name := fmt.Sprintf("%q", entry.Manager); entry.Subresource != "status" && !slices.Contains(managers, name) {
			managers = append(managers, name)
		}
	}
	if managers != nil {
		s.Step.Reasons = append(s.Step.Reasons, plan.Reason{Rule: "restore", Message: "its fields go back to " + strings.Join(managers, ", ")})
	}
}
