package inspect

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// wedges finds the list items and union arms of the deployer's that another
// entry would keep alive. An apply that drops one removes only the fields that
// the deployer owns alone, and what remains is invalid, or stays for good. A
// deployer that writes with Update removes things whoever owns them.
func wedges(s *subject) (found []problem) {
	deployer := s.ApplyEntry(s.Deployer)
	if deployer == nil {
		return nil
	}
	for _, h := range s.Main(func(h *holder) bool { return h != deployer && !h.Auxiliary() }) {
		stuck := s.stuck(nil, deployer.Fields, h.Fields)
		if len(stuck) == 0 {
			continue
		}
		paths := ownership.PathStrings(stuck)
		p := handOver(h, s.Deployer, "%q (%s) shares %s with %q. If %q removes one, its apply fails or leaves part of it behind",
			h.Manager, h.Operation, describeStuck(stuck), s.Deployer, s.Deployer)
		p.fields = stuck
		// A manager that may still be at work keeps what is not in the way.
		if !slices.Contains(s.Rivals, h) && !h.StandIn() && h.Kind() != plan.Person && h.Manager != s.Deployer {
			for _, path := range paths {
				p.fix = append(p.fix, "--path", path)
			}
		}
		found = append(found, p)
	}
	return found
}

func describeStuck(stuck []fieldpath.Path) string {
	arms := slices.DeleteFunc(slices.Clone(stuck), func(field fieldpath.Path) bool { return field[len(field)-1].FieldName == nil })
	var parts []string
	if items := len(stuck) - len(arms); items > 0 {
		parts = append(parts, phrase.Count(items, "list item"))
	}
	if len(arms) > 0 {
		parts = append(parts, phrase.Count(len(ownership.PathStrings(arms)), "one-of field"))
	}
	return strings.Join(parts, " and ")
}

// stuck returns the outermost such places below at. ours and theirs are the two
// entries' fields below it.
func (s *subject) stuck(at fieldpath.Path, ours, theirs *fieldpath.Set) (found []fieldpath.Path) {
	kind := kinds.Of(s.GroupKind())
	for element := range tree.Elements(ours) {
		held, below := theirs.Members.Has(element), tree.Below(theirs, element)
		field := tree.Join(at, element)
		if !held && below == nil || kind.Keeps(field, s.Content) {
			continue
		}
		needed, isArm := kinds.Arm(field)
		switch {
		case isArm:
			found = append(found, needed)
		// The server keeps an item only for an owner of the item itself, but an
		// object for an owner of anything in it.
		case element.FieldName == nil && held:
			if !s.onlyFills(field, below) {
				found = append(found, field)
			}
		case element.FieldName != nil && len(at) > 0 && !tree.Within(field, metadataPath) && s.isArm(field):
			found = append(found, field)
		case below != nil:
			found = append(found, s.stuck(field, tree.Below(ours, element), below)...)
		}
	}
	return found
}

// onlyFills reports whether an entry is in an item only to fill in what a
// take-over keeps, as an injector of CA bundles is.
func (s *subject) onlyFills(item fieldpath.Path, parts *fieldpath.Set) bool {
	if parts == nil {
		return false
	}
	kind, fills := kinds.Of(s.GroupKind()), false
	for _, part := range tree.Paths(parts.Leaves()) {
		if field := tree.Join(item, part...); kind.Keeps(field, s.Content) {
			fills = true
		} else if !tree.IsKey(field) {
			return false
		}
	}
	return fills
}
