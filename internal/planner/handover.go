package planner

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// An ownerEdit is a change of one object's owners, made in memory.
type ownerEdit struct {
	live    *ownership.Object
	entries []ownership.Entry
	// content differs from the live one only where our annotations are lifted.
	content tree.Map
	// step describes it. With no Reasons, there is nothing to write.
	step plan.Step
	// idle says why there is nothing to write, for a user who named the object.
	idle string
}

func newOwnerEdit(live *ownership.Object) *ownerEdit {
	return &ownerEdit{live: live, entries: slices.Clone(live.Entries), content: live.Content}
}

func (e *ownerEdit) explain(rule, format string, args ...any) {
	e.step.Reasons = append(e.step.Reasons, plan.Reason{Rule: rule, Message: fmt.Sprintf(format, args...)})
}

func (e *ownerEdit) warn(format string, args ...any) {
	e.step.Warnings = append(e.step.Warnings, fmt.Sprintf(format, args...))
}

// gives reports whether an entry is one of those that hand over.
func (t Transfer) gives(entry ownership.Entry) bool {
	manager, ok := entry.InterruptedRewriteOf()
	return entry.Subresource != "status" && (slices.Contains(t.From, entry.Manager) || ok && slices.Contains(t.From, manager))
}

// receiver returns the entry that gets the fields, and its position or -1. That
// is the Apply entry of the new owner. One that has written only with Update
// keeps to that, as a second entry would make it conflict with itself.
func (t Transfer) receiver(e *ownerEdit) (ownership.Entry, int) {
	operation := metav1.ManagedFieldsOperationApply
	find := func() int {
		return slices.IndexFunc(e.entries, func(entry ownership.Entry) bool {
			return entry.Manager == t.To && entry.Subresource == "" && entry.Operation == operation
		})
	}
	i := find()
	if i < 0 && !slices.Contains(t.From, t.To) {
		operation = metav1.ManagedFieldsOperationUpdate
		i = find()
		if i < 0 && t.To != ownership.ClientSideApply {
			operation = metav1.ManagedFieldsOperationApply
		}
	}
	if i >= 0 {
		return e.entries[i], i
	}
	return ownership.Entry{Manager: t.To, Operation: operation,
		APIVersion: ownership.RefOf(e.live.Content).APIVersion, Fields: fieldpath.NewSet()}, -1
}

// A translator reports whether a field of one API version is the same field in
// another.
type translator func(field fieldpath.Path, from, to string) bool

// move hands over the fields of the giving entries, and the unowned ones.
func (t Transfer) move(e *ownerEdit, unowned *fieldpath.Set, sameIn translator) {
	to, position := t.receiver(e)
	before, total := to.Fields, fieldpath.NewSet()
	take := func(from *plan.Manager, apiVersion string, fields *fieldpath.Set) *fieldpath.Set {
		wanted := tree.Filter(fields, func(field fieldpath.Path) bool { return t.moves(field, e.live, before) })
		moved := tree.Filter(wanted, func(field fieldpath.Path) bool {
			return apiVersion == to.APIVersion || sameIn(field, apiVersion, to.APIVersion)
		})
		if stay := wanted.Difference(moved).Leaves(); !stay.Empty() {
			e.warn("%s cannot be transferred: %q writes %s, where the field names differ from those of %s",
				phrase.Count(stay.Size(), "field"), t.To, to.APIVersion, apiVersion)
		}
		if !moved.Empty() {
			total = total.Union(moved)
			e.step.Transfers = append(e.step.Transfers, plan.Transfer{From: from, To: t.To, Paths: ownership.PathStrings(tree.Paths(moved.Leaves()))})
		}
		return moved
	}
	for i, entry := range e.entries {
		if i == position || !t.gives(entry) {
			continue
		}
		if position < 0 && total.Empty() {
			to.APIVersion, to.Time = entry.APIVersion, entry.Time
		}
		if moved := take(new(ownership.ManagerOf(entry)), entry.APIVersion, entry.Fields); !moved.Empty() {
			e.entries[i].Fields = entry.Fields.Difference(moved)
		}
	}
	take(nil, ownership.RefOf(e.live.Content).APIVersion, unowned)

	if !total.Empty() {
		to.Fields = before.Union(total)
		if position < 0 {
			e.entries = append(e.entries, to)
		} else {
			e.entries[position] = to
		}
		e.explain("transfer", "gives %s to %s", phrase.Count(total.Leaves().Size(), "field"), ownership.ManagerOf(to))
		if !to.Applied() {
			e.warn("%q writes with Update, so it will not remove these fields as an apply would", t.To)
		}
		if total.Has(tree.Path("metadata", "labels", ownership.SetLabel)) {
			e.warn("it stays in its ApplySet, which may prune it, until an apply removes the label %s", ownership.SetLabel)
		}
	}
	t.noteKept(e, position)
	t.lift(e)
	e.entries = slices.DeleteFunc(e.entries, func(entry ownership.Entry) bool { return entry.Fields.Empty() })
}

// noteKept says what the giving entries still hold, lest it seem to be forgotten.
func (t Transfer) noteKept(e *ownerEdit, receiver int) {
	kind, kept := kinds.Of(e.live.GroupKind()), fieldpath.NewSet()
	for i, entry := range e.entries {
		if i != receiver && t.gives(entry) && entry.Manager != t.To {
			kept = kept.Union(tree.Filter(entry.Fields.Leaves(), func(field fieldpath.Path) bool {
				return kind.Keeps(field, e.live.Content) && t.covers(field, e.live.Content) && !tree.Within(field, statusPath)
			}))
		}
	}
	if paths := strings.Join(ownership.PathStrings(tree.Paths(kept)), ", "); paths != "" && len(e.step.Transfers) > 0 {
		e.explain("keep", "the old owner keeps %s", paths)
	} else if paths != "" {
		e.idle = fmt.Sprintf("%s was not transferred: such a field moves only if --path names it exactly", paths)
	}
}

// moves decides about one field. What a take-over keeps stays in its entry,
// unless the receiver sets it too or a path names that very field.
func (t Transfer) moves(field fieldpath.Path, live *ownership.Object, receiver *fieldpath.Set) bool {
	if ownership.IsOurAnnotation(field) {
		return t.To == annotatedOwner(live.Content) && t.covers(field, live.Content)
	}
	keeps := func(field fieldpath.Path) bool { return kinds.Of(live.GroupKind()).Keeps(field, live.Content) }
	switch {
	case tree.Within(field, statusPath) || !t.covers(field, live.Content):
		return false
	case !keeps(field) || receiver.Has(field):
		return true
	}
	return slices.ContainsFunc(t.Paths, func(path ownership.Path) bool {
		for n := 1; n <= len(field); n++ {
			if path.Covers(field[:n], live.Content) {
				return keeps(field[:n])
			}
		}
		return false
	})
}

func (t Transfer) covers(field fieldpath.Path, content tree.Map) bool {
	return len(t.Paths) == 0 || kinds.AnyCovers(t.Paths, field, content)
}

// lift removes our annotations once the manager that they name has handed
// over all that it can, so that the guard stops taking the object for its.
func (t Transfer) lift(e *ownerEdit) {
	owner := annotatedOwner(e.live.Content)
	if owner == "" || owner == t.To || !slices.Contains(t.From, owner) || len(t.Paths) > 0 && len(e.step.Transfers) == 0 {
		return
	}
	after := &ownership.Object{Content: e.live.Content, Entries: e.entries}
	if slices.ContainsFunc(e.entries, func(entry ownership.Entry) bool {
		return entry.Manager == owner && entry.Subresource == "" && !kinds.DeployedFields(entry, after).Empty()
	}) {
		return
	}
	e.content = tree.Copy(e.content)
	ours := fieldpath.NewSet(ownerPath, appliedPath, userPath)
	for _, field := range tree.Paths(ours) {
		if v, ok := tree.Get(e.content, field); ok {
			e.step.Changes = append(e.step.Changes, plan.Change{Path: ownership.PathOf(field).String(), Before: rawJSON(v)})
			tree.Prune(e.content, field)
		}
	}
	if annotations := ownerPath[:2]; !tree.Has(e.content, annotations) {
		ours.Insert(annotations) // The server takes a parent that is gone from every entry.
	}
	for i, entry := range e.entries {
		if !entry.Fields.Intersection(ours).Empty() {
			e.entries[i].Fields = entry.Fields.Difference(ours)
		}
	}
	e.explain("transfer", "removes the annotation that names %q as its owner", owner)
}
