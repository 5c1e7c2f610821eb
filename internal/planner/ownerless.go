package planner

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// ownerless sorts the fields that no entry holds. Some are in neither set: what
// admission adds only to a new object, and what the object cannot do without.
type ownerless struct {
	// defaults are what the server puts back when they are removed.
	defaults *fieldpath.Set
	// leftovers are drift: they would stay away.
	leftovers *fieldpath.Set
	// unproven would stay away too, but may be what admission adds to a new object.
	unproven *fieldpath.Set
	// pinned says that some stay only for the sake of fields that have an owner:
	// they are required beside those, or are the list item around them.
	pinned bool
	// doubt, if set, is why the server would not tell about some fields.
	doubt error
}

// maxProbes bounds the dry runs that look for the fields that cannot go.
const maxProbes = 32

// unownedFields returns the fields of a live object that nobody owns, apart from the
// server's defaults, what admission adds, and what a take-over keeps. The
// manager names the dry runs that tell these apart.
func unownedFields(live *ownership.Object, manager string, server Server) (*fieldpath.Set, error) {
	identity := tree.Map{"apiVersion": live.Content["apiVersion"], "kind": live.Content["kind"], "metadata": tree.Map{
		"name": tree.Field[string](live.Content, "metadata", "name"),
	}}
	d := newDecider(Apply{Manifest: identity, Policy: Policy{Manager: manager}}, live, server, time.Time{})
	d.loadModel()
	if d.schemaErr != nil {
		return nil, d.schemaErr
	}
	found := d.sortOwnerless()
	if d.broken == nil && found.leftovers.Empty() {
		return found.leftovers, found.doubt
	}
	return found.leftovers, d.broken
}

// sortOwnerless asks the server, once, which ownerless fields are its own.
func (d *decider) sortOwnerless() *ownerless {
	if d.ownerless != nil {
		return d.ownerless
	}
	d.ownerless = &ownerless{defaults: fieldpath.NewSet(), leftovers: fieldpath.NewSet(), unproven: fieldpath.NewSet()}
	if d.schemaErr != nil || len(d.live.Entries) == 0 {
		return d.ownerless
	}
	base := draft{base: d.live}.clone()
	d.relabelUnserved(&base)
	d.refitEntries(&base)
	owned := allFields(base.base.Entries)
	d.ownerless.pinned = !tree.Filter(d.liveFields.Difference(owned), func(field fieldpath.Path) bool {
		return field[len(field)-1].Key != nil && tree.Touches(owned, field) && !d.unseen(field)
	}).Empty()
	if suspects := d.suspects(base.base.Entries); !suspects.Empty() {
		s := sorter{decider: d, base: base, suspects: suspects}
		s.sort()
	}
	return d.ownerless
}

// sortOwnerlessAfter sorts the fields that nobody would own after a trial.
func (d *decider) sortOwnerlessAfter(t trial) *ownerless {
	after := *d
	after.live, after.ownerless = draft{base: t.merged}.clone().base, nil
	if !t.rewrite {
		d.restore(after.live, t.draft)
	}
	after.liveFields = after.fields(after.live.Content)
	found := after.sortOwnerless()
	d.broken = after.broken
	return found
}

// suspects returns the fields that no entry holds, and that could be removed.
func (d *decider) suspects(entries []ownership.Entry) *fieldpath.Set {
	owned := allFields(entries)
	for _, entry := range entries {
		// An entry of a version with other field names may own any field.
		if entry.APIVersion != d.Step.Object.APIVersion && entry.Subresource == "" &&
			!tree.Present(entry.Fields, d.live.Content).Equals(entry.Fields) {
			d.ownerless.doubt = Invalid(entry.Manager + " wrote the object as " + entry.APIVersion + ", which has other field names")
			return fieldpath.NewSet()
		}
	}
	return tree.Filter(d.liveFields, func(field fieldpath.Path) bool {
		item := enclosingItem(field)
		return !tree.Touches(owned, field) && !d.unseen(field) && !d.ignores(field) && !d.kind.Keeps(field, d.live.Content) &&
			(!tree.IsKey(field) || !tree.Touches(owned, item)) && !d.recordedWhole(field, owned) && !d.holdsSpared(field)
	})
}

// recordedWhole reports whether a field of a custom kind lies in a value that is
// recorded only as a whole, as it would be if it had once been atomic. That doubt
// ends with our first write to the value, so one that we are to write has none.
func (d *decider) recordedWhole(field fieldpath.Path, owned *fieldpath.Set) bool {
	for n := 2; n < len(field) && d.model.Custom() && !tree.Within(field, tree.Path("metadata")); n++ {
		if owned.Has(field[:n]) && tree.Below(owned, field[:n]...) == nil && !d.ours(d.live).Has(field[:n]) && !d.sets(field[:n]) {
			return true
		}
	}
	return false
}

// holdsSpared reports whether removing an object, other than a list item, would
// take an ignored or kept field with it.
func (d *decider) holdsSpared(field fieldpath.Path) bool {
	parts := tree.Below(d.liveFields, field...)
	return parts != nil && field[len(field)-1].FieldName != nil && slices.ContainsFunc(tree.Paths(under(field, parts)), d.spares)
}

// A sorter makes the dry runs that sort some suspects.
type sorter struct {
	*decider
	base     draft
	suspects *fieldpath.Set

	twin, control *tree.Finder
	probes        int
	// blind is set for a user who may not create, and so gets no twin.
	blind error
}

func (s *sorter) sort() {
	if s.probe(s.suspects) == nil {
		return
	}
	// Some of them are immutable or required. What a new object gets too is the
	// server's; the rest is tried together, and then in halves.
	rest := tree.Filter(s.suspects, func(field fieldpath.Path) bool { return !s.newTwin().Has(field) })
	if !rest.Empty() {
		s.bisect(rest, roots(rest))
	}
}

// bisect probes the fields at and below some of their roots.
func (s *sorter) bisect(fields *fieldpath.Set, some []fieldpath.Path) {
	s.probes++
	if s.probes > maxProbes {
		s.ownerless.doubt = Invalid("there are too many fields to check")
		return
	}
	switch err := s.probe(fields.Difference(fields.RecursiveDifference(fieldpath.NewSet(some...)))); {
	case err == nil:
	case len(some) > 1:
		s.bisect(fields, some[:len(some)/2])
		s.bisect(fields, some[len(some)/2:])
	case causesOf(err) == nil || apierr.IsDenial(err):
		s.ownerless.doubt = err
	default:
		s.ownerless.pinned = true
	}
}

// probe dry-runs the object without some fields, and sorts them by the result.
func (s *sorter) probe(fields *fieldpath.Set) error {
	result, err := s.without(fields)
	if err != nil {
		return err
	}
	live := tree.NewFinder(s.live.Content)
	fields.Iterate(func(field fieldpath.Path) {
		v, back := result.Get(field)
		switch {
		case back && (tree.Below(s.liveFields, field...) != nil || tree.Equal(v, live.Value(field))):
			s.ownerless.defaults.Insert(field)
		case back && s.varies(field, v):
		case !back && s.newTwin().Has(field):
		case !back && s.blind != nil:
			s.ownerless.doubt = s.blind
			s.ownerless.unproven.Insert(field)
		case !s.sets(field):
			s.ownerless.leftovers.Insert(field)
		}
	})
	return nil
}

func (s *sorter) without(fields *fieldpath.Set) (*tree.Finder, error) {
	f := s.base.clone()
	s.remove(&f, roots(fields)...)
	result, err := s.dryRun(Write{Verb: VerbRewrite, Manager: RewriteManager(s.Manager), Content: f.base.Content, Entries: f.base.Entries})
	if err != nil {
		return nil, err
	}
	return tree.NewFinder(result.Content), nil
}

// varies tells a value that admission makes up anew each time, such as a stamp,
// from a default that a leftover was hiding.
func (s *sorter) varies(field fieldpath.Path, got any) bool {
	if fresh, ok := s.newTwin().Get(field); ok && !tree.Equal(fresh, got) {
		return true
	}
	if s.control == nil {
		s.control, _ = s.without(fieldpath.NewSet())
		if s.control == nil {
			s.control = tree.NewFinder(s.live.Content)
		}
	}
	return !tree.Equal(s.control.Value(field), valueAt(s.live.Content, field))
}

// newTwin returns what the server would make of a new object that has only the
// owned fields. It shows what admission adds on create and not on update.
func (s *sorter) newTwin() *tree.Finder {
	if s.twin == nil {
		f := s.base.clone()
		s.remove(&f, roots(s.suspects)...)
		for _, path := range s.kind.Allocated(f.base.Content) {
			tree.Prune(f.base.Content, path)
		}
		content, err := s.createTwin(s.visible(f.base.Content)) // Without a twin, nothing is known to be admission's.
		if apierrors.IsForbidden(err) && apierr.CannotCreate.In(err.Error()) {
			s.blind = err
		}
		s.twin = tree.NewFinder(content)
	}
	return s.twin
}

// twinSuffix ends the name that a dry-run create uses while the real one is taken.
const twinSuffix = "x0fw"

// createTwin dry-runs the create of content under another name.
func (d *decider) createTwin(content tree.Map) (tree.Map, error) {
	name := d.Step.Object.Name
	// Not longer than the name, which may be at its limit.
	twinName := name[:max(len(name)-len(twinSuffix), 0)] + twinSuffix
	content = tree.Copy(content)
	tree.Set(content, tree.Path("metadata", "name"), twinName)
	result, err := d.dryRun(Write{Verb: VerbCreate, Manager: d.Manager, Content: content})
	if err != nil {
		return nil, err
	}
	tree.Set(result.Content, tree.Path("metadata", "name"), name)
	return result.Content, nil
}
