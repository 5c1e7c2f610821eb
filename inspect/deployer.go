package inspect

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
func (s *subject) findDeployer(options AuditOptions) {
	trusted := func(h *holder) bool { return slices.Contains(options.Trust, h.Manager) }
	named := s.namedDeployer(options.Deployers)
	if len(s.holders) == 1 && s.holders[0].Manager == named {
		s.deployer = named
		return
	}
	pool := s.main(func(h *holder) bool {
		return h.Manager == named || !trusted(h) && (h.isTool() || slices.Contains(options.Deployers, h.Manager))
	})
	appliers := s.main(func(h *holder) bool {
		return h.Applied() && h.Kind() == plan.UnknownManager && !h.auxiliary() && !trusted(h) && !slices.Contains(pool, h) && !h.partial()
	})
	if len(pool) == 0 && len(appliers) > 0 && named == "" {
		bySize := func(a, b *holder) int { return a.movableFields().Size() - b.movableFields().Size() }
		pool = append(pool, slices.MaxFunc(appliers, bySize))
		s.operated = s.controlled()
	}
	known := slices.Clone(pool)
	for _, h := range appliers {
		if !slices.Contains(known, h) && slices.ContainsFunc(known, func(other *holder) bool { return h.doubles(other) }) {
			pool = append(pool, h)
		}
	}
	s.deployer = named
	if named == "" && len(pool) > 0 {
		s.deployer = current(pool).Manager
	}
	s.rivals = slices.DeleteFunc(pool, func(h *holder) bool { return h.Manager == s.deployer })
	// kubectl create never comes back to an object, so it is no deployer, but it
	// holds on to the first manifest.
	if deployer := s.applyEntry(s.deployer); deployer != nil {
		s.rivals = append(s.rivals, s.main(func(h *holder) bool {
			return h.IsOneOf([]string{kubectlCreate}) && h.Manager != s.deployer && !trusted(h) &&
				!slices.Contains(s.rivals, h) && deployer.doubles(h)
		})...)
	}
}

func (s *subject) namedDeployer(deployers []string) string {
	for _, name := range deployers {
		if slices.ContainsFunc(s.holders, func(h *holder) bool { return h.Manager == name && h.Subresource == "" }) {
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
func (s *subject) copied(mark plan.Owner) bool {
	return s.controlled() && !slices.Contains(mark.Managers, mark.Name) && s.applyEntry(mark.Name) == nil
}

// isTool reports whether the entry is a deploy tool's, by its name or by a mark
// that it wrote. Controllers copy marks to the objects that they control.
func (h *holder) isTool() bool {
	switch kind := h.Kind(); {
	case h.IsOneOf([]string{kubectlCreate}) && !h.of.controlled():
		// It never comes back to an object, so only a mark makes it a deployer.
	case kind == plan.DeployTool || kind == plan.KubectlApply:
		return true
	case kind != plan.UnknownManager || h.auxiliary() || h.standIn() || h.of.controlled():
		return false
	}
	return !h.Applied() && h.Fields.Has(lastAppliedPath) || slices.ContainsFunc(h.of.marks, func(mark plan.Owner) bool {
		return (mark.Type == plan.ToolOwner || mark.Type == plan.SetOwner) && slices.Contains(mark.Managers, h.Manager)
	})
}

// partial reports whether an applier only adds to an object that another made.
func (h *holder) partial() bool {
	if spine := kinds.Spine(h.of.GroupKind()); spine != nil {
		return !tree.Touches(h.Fields, spine)
	}
	content := h.content()
	return len(h.of.main(func(other *holder) bool {
		if other.Manager == h.Manager || other.Applied() || other.Kind() == plan.Person || other.content().Empty() || h.doubles(other) {
			return false
		}
		return content.Empty() || other.content().Size() > content.Size() && other.madeParentOf(content)
	})) > 0
}

// content is movableFields without metadata and the keys of items, which whoever
// writes to an item has to repeat.
func (h *holder) content() *fieldpath.Set {
	return tree.Filter(h.movableFields(), func(field fieldpath.Path) bool {
		return !tree.Within(field, metadataPath) && !tree.IsKey(field)
	})
}

func (h *holder) madeParentOf(fields *fieldpath.Set) bool {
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
func (h *holder) doubles(other *holder) bool {
	if spine := kinds.Spine(h.of.GroupKind()); spine != nil {
		return tree.Touches(h.Fields, spine)
	}
	ours, theirs := h.content(), other.content()
	if ours.Empty() && theirs.Empty() {
		ours, theirs = h.movableFields(), other.movableFields()
	}
	if shared := ours.Intersection(theirs).Size(); shared > 0 {
		return shared*minorShare >= max(ours.Size(), theirs.Size()) || ours.Size() > theirs.Size() && shared*2 >= theirs.Size()
	}
	// A forced apply that changed every value shares none, but client-side apply
	// has kept a copy of what it used to set.
	var lastApplied tree.Map
	text, _ := tree.NewFinder(h.of.Content).Value(lastAppliedPath).(string)
	return other.Fields.Has(lastAppliedPath) && json.Unmarshal([]byte(text), &lastApplied) == nil &&
		!tree.Present(ours, lastApplied).Empty() && ours.Size() >= theirs.Size() &&
		ours.Size()*minorShare >= other.movableFields().Size()
}

// current picks, of the managers that deploy an object, the one that still does.
func current(pool []*holder) *holder {
	biggest := 0
	for _, h := range pool {
		biggest = max(biggest, h.movableFields().Size())
	}
	hasTool := slices.ContainsFunc(pool, func(h *holder) bool { return h.Kind() == plan.DeployTool })
	// Earlier tests outrank later ones.
	tests := []func(*holder) bool{
		func(h *holder) bool { return h.Manager != ownership.ClientSideApply },
		func(h *holder) bool { return !hasTool || h.Kind() != plan.KubectlApply },
		func(h *holder) bool {
			spine := kinds.Spine(h.of.GroupKind())
			return h.movableFields().Size()*minorShare >= biggest || spine != nil && tree.Touches(h.Fields, spine)
		},
		// The server gives no time to an applier that found all its values in
		// place, so it came after the others.
		func(h *holder) bool { return h.Applied() && h.Time.IsZero() },
	}
	return slices.MaxFunc(pool, func(a, b *holder) int {
		for _, test := range tests {
			if order := compareBools(test(a), test(b)); order != 0 {
				return order
			}
		}
		return cmp.Or(a.Time.Compare(b.Time), compareBools(a.Applied(), b.Applied()),
			a.movableFields().Size()-b.movableFields().Size())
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
