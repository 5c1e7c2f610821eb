package deployer

import (
	"cmp"
	"encoding/json"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// minorShare is how many times smaller than another an entry has to be to count as only
// a part of the object. An Update entry also holds defaults, so it can be three
// times the size of an Apply entry for the same manifest.
const minorShare = 4

// findDeployer decides who deploys the object. A wrong guess would make a fix
// hand fields to a controller that then removes them, so an applier of unknown
// name counts only if it seems to apply the whole object.
func (s *Subject) findDeployer(hints Hints) {
	trusted := func(h *Holder) bool { return h.IsOneOf(hints.Trust) }
	named := s.namedDeployer(hints.Deployers)
	if len(s.Holders) == 1 && s.Holders[0].Manager == named {
		s.Deployer = named
		return
	}
	pool := s.Main(func(h *Holder) bool {
		return h.Manager == named || !trusted(h) && (h.IsTool() || slices.Contains(hints.Deployers, h.Manager))
	})
	appliers := s.Main(func(h *Holder) bool {
		return h.Applied() && h.Kind() == plan.UnknownManager && !h.Auxiliary() && !trusted(h) && !slices.Contains(pool, h) && !h.partial()
	})
	if len(pool) == 0 && len(appliers) > 0 && named == "" {
		bySize := func(a, b *Holder) int { return a.MovableFields().Size() - b.MovableFields().Size() }
		pool = append(pool, slices.MaxFunc(appliers, bySize))
		s.Operated = s.Controlled()
	}
	known := slices.Clone(pool)
	for _, h := range appliers {
		if !slices.Contains(known, h) && slices.ContainsFunc(known, func(other *Holder) bool { return h.doubles(other) }) {
			pool = append(pool, h)
		}
	}
	s.Deployer = named
	if named == "" && len(pool) > 0 {
		s.Deployer = current(pool).Manager
	}
	s.Rivals = slices.DeleteFunc(pool, func(h *Holder) bool { return h.Manager == s.Deployer })
	// kubectl create never comes back to an object, so it is no deployer, but it
	// holds on to the first manifest.
	if deployer := s.ApplyEntry(s.Deployer); deployer != nil {
		s.Rivals = append(s.Rivals, s.Main(func(h *Holder) bool {
			return h.IsOneOf([]string{kubectlCreate}) && h.Manager != s.Deployer && !trusted(h) &&
				!slices.Contains(s.Rivals, h) && deployer.doubles(h)
		})...)
	}
}

func (s *Subject) namedDeployer(deployers []string) string {
	for _, name := range deployers {
		if slices.ContainsFunc(s.Holders, func(h *Holder) bool { return h.Manager == name && h.Subresource == "" }) {
			return name
		}
	}
	for _, mark := range s.marks {
		if mark.Type == plan.ManagerOwner && !s.copied(mark) {
			return mark.Name
		}
	}
	return ""
}

// copied reports whether a controller put the owner annotation of another
// object on this one.
func (s *Subject) copied(mark plan.Owner) bool {
	return s.Controlled() && !slices.Contains(mark.Managers, mark.Name) && s.ApplyEntry(mark.Name) == nil
}

// IsTool reports whether the entry is a deploy tool's, by its name or by a mark
// that it wrote. Controllers copy marks to the objects that they control.
func (h *Holder) IsTool() bool {
	switch kind := h.Kind(); {
	case h.IsOneOf([]string{kubectlCreate}) && !h.of.Controlled():
		// It never comes back to an object, so only a mark makes it a deployer.
	case kind == plan.DeployTool || kind == plan.KubectlApply:
		return true
	case kind != plan.UnknownManager || h.Auxiliary() || h.StandIn() || h.of.Controlled():
		return false
	}
	return !h.Applied() && h.Fields.Has(LastAppliedPath) || slices.ContainsFunc(h.of.marks, func(mark plan.Owner) bool {
		return (mark.Type == plan.ToolOwner || mark.Type == plan.SetOwner) && slices.Contains(mark.Managers, h.Manager)
	})
}

// partial reports whether an applier only adds to an object that another made.
func (h *Holder) partial() bool {
	if spine := kinds.Spine(h.of.GroupKind()); spine != nil {
		return !tree.Touches(h.Fields, spine)
	}
	content := h.content()
	return len(h.of.Main(func(other *Holder) bool {
		if other.Manager == h.Manager || other.Applied() || other.Kind() == plan.Person || other.content().Empty() || h.doubles(other) {
			return false
		}
		return content.Empty() || other.content().Size() > content.Size() && other.madeParentOf(content)
	})) > 0
}

// content is MovableFields without metadata and the keys of items, which whoever
// writes to an item has to repeat.
func (h *Holder) content() *fieldpath.Set {
	if h.body == nil {
		h.body = tree.Filter(h.MovableFields(), func(field fieldpath.Path) bool {
			return !tree.Within(field, metadataPath) && !tree.IsKey(field)
		})
	}
	return h.body
}

func (h *Holder) madeParentOf(fields *fieldpath.Set) bool {
	for element := range tree.Parents(fields) {
		if h.Fields.Members.Has(element) {
			return true
		}
		for inner := range tree.Parents(tree.Below(fields, element)) {
			if h.Fields.Has(fieldpath.Path{element, inner}) {
				return true
			}
		}
	}
	return false
}

// doubles reports whether two entries seem to stem from one manifest.
func (h *Holder) doubles(other *Holder) bool {
	if spine := kinds.Spine(h.of.GroupKind()); spine != nil {
		return tree.Touches(h.Fields, spine)
	}
	ours, theirs := h.content(), other.content()
	if ours.Empty() && theirs.Empty() {
		ours, theirs = h.MovableFields(), other.MovableFields()
	}
	if shared := ours.Intersection(theirs).Size(); shared > 0 {
		return shared*minorShare >= max(ours.Size(), theirs.Size()) || ours.Size() > theirs.Size() && shared*2 >= theirs.Size()
	}
	// A forced apply that changed every value shares none, but client-side apply
	// has kept a copy of what it used to set.
	var lastApplied tree.Map
	text, _ := tree.NewFinder(h.of.Content).Value(LastAppliedPath).(string)
	return other.Fields.Has(LastAppliedPath) && json.Unmarshal([]byte(text), &lastApplied) == nil &&
		!tree.Present(ours, lastApplied).Empty() && ours.Size() >= theirs.Size() &&
		ours.Size()*minorShare >= other.MovableFields().Size()
}

// current picks, of the managers that deploy an object, the one that still does.
func current(pool []*Holder) *Holder {
	biggest := 0
	for _, h := range pool {
		biggest = max(biggest, h.MovableFields().Size())
	}
	hasTool := slices.ContainsFunc(pool, func(h *Holder) bool { return h.Kind() == plan.DeployTool })
	// Earlier tests outrank later ones.
	tests := []func(*Holder) bool{
		func(h *Holder) bool { return h.Manager != ownership.ClientSideApply },
		func(h *Holder) bool { return !hasTool || h.Kind() != plan.KubectlApply },
		func(h *Holder) bool {
			spine := kinds.Spine(h.of.GroupKind())
			return h.MovableFields().Size()*minorShare >= biggest || spine != nil && tree.Touches(h.Fields, spine)
		},
		// The server gives no time to an applier that found all its values in
		// place, so it came after the others.
		func(h *Holder) bool { return h.Applied() && h.Time.IsZero() },
	}
	return slices.MaxFunc(pool, func(a, b *Holder) int {
		for _, test := range tests {
			if order := compareBools(test(a), test(b)); order != 0 {
				return order
			}
		}
		return cmp.Or(a.Time.Compare(b.Time), compareBools(a.Applied(), b.Applied()),
			a.MovableFields().Size()-b.MovableFields().Size())
	})
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
