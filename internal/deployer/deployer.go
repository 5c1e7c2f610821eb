// Package deployer works out which manager deploys an object. The server does not
// record that. The package is pure, and needs only an object's metadata.
package deployer

import (
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Names that the server and kubectl write under.
const (
	kubectlCreate = "kubectl-create"
	// AncientChanges is the entry into which the server merges all but the ten latest Updates.
	AncientChanges = "ancient-changes"
)

var (
	metadataPath = tree.Path("metadata")
	// LastAppliedPath is where client-side apply keeps a copy of its manifest.
	LastAppliedPath = tree.Path("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
)

// Hints are what the user has said about managers.
type Hints struct {
	// Deployers name the managers that deploy, the most current first.
	Deployers []string
	// Trust names managers that are never in the way.
	Trust []string
	// Person names more managers whose writes are edits by hand.
	Person []string
}

// A Subject is an object, with the part that each of its managers plays.
type Subject struct {
	*ownership.Object
	// Holders are the entries, apart from those of trusted managers.
	Holders []*Holder
	// Deployer is the name of the manager that deploys the object, or empty.
	Deployer string
	// Rivals are the entries of other managers that deploy it, or once did.
	Rivals []*Holder
	// Operated says that the deployer is the object's controller, not a tool.
	Operated bool

	marks []plan.Owner
	hints Hints
}

// A Holder is one entry of a Subject.
type Holder struct {
	ownership.Entry
	of *Subject
	// movable and body are worked out when they are first asked for.
	movable, body *fieldpath.Set
}

// Find decides who deploys an object.
func Find(object *ownership.Object, hints Hints) *Subject {
	s := &Subject{Object: object, marks: object.Marks(), hints: hints}
	for _, entry := range object.Entries {
		s.Holders = append(s.Holders, s.Holder(entry))
	}
	s.findDeployer(hints)
	s.Holders = slices.DeleteFunc(s.Holders, func(h *Holder) bool { return h.Manager != s.Deployer && h.IsOneOf(hints.Trust) })
	return s
}

// Holder returns an entry of the object as a Holder, even if its manager is trusted.
func (s *Subject) Holder(entry ownership.Entry) *Holder { return &Holder{Entry: entry, of: s} }

// Main returns the entries on the object itself that test accepts, and that
// have fields that a transfer would move.
func (s *Subject) Main(test func(*Holder) bool) (found []*Holder) {
	for _, h := range s.Holders {
		if h.Subresource == "" && test(h) && !h.MovableFields().Empty() {
			found = append(found, h)
		}
	}
	return found
}

// ApplyEntry returns a manager's Apply entry on the object itself, or nil.
func (s *Subject) ApplyEntry(manager string) *Holder {
	for _, h := range s.Holders {
		if h.Manager == manager && h.Applied() && h.Subresource == "" {
			return h
		}
	}
	return nil
}

// Controlled reports whether the object has a controller reference.
func (s *Subject) Controlled() bool {
	return slices.ContainsFunc(s.marks, func(mark plan.Owner) bool { return mark.Type == plan.ControllerOwner })
}

// Marked reports whether the object has any sign of whose it is.
func (s *Subject) Marked() bool { return len(s.marks) > 0 }

// DeployedByTool reports whether a deployer was found that is not the object's controller.
func (s *Subject) DeployedByTool() bool { return s.Deployer != "" && !s.Operated }

// LikelyDeployer is the deployer, or else the one that the marks point to.
func (s *Subject) LikelyDeployer() string {
	if s.Deployer != "" {
		return s.Deployer
	}
	var marked []string
	for _, mark := range s.marks {
		if mark.Type == plan.ToolOwner {
			marked = append(marked, mark.Name)
		}
	}
	if manager := tools.LikelyManager(marked); manager != "" {
		return manager
	}
	if tree.Has(s.Content, LastAppliedPath) {
		return ownership.ClientSideApply
	}
	return ""
}

// Kind is the kind of the entry's manager, given the people that the user has named.
func (h *Holder) Kind() plan.ManagerKind { return h.KindWith(h.of.hints.Person) }

// Describe is [ownership.ManagerOf] with that kind.
func (h *Holder) Describe() plan.Manager {
	manager := ownership.ManagerOf(h.Entry)
	manager.Kind = h.Kind()
	return manager
}

// MovableFields returns the values that the entry holds and that a transfer would move.
func (h *Holder) MovableFields() *fieldpath.Set {
	if h.movable == nil {
		h.movable = kinds.DeployedFields(h.Entry, h.of.Object)
	}
	return h.movable
}

// Auxiliary reports whether the entry is one that fieldwarden writes beside a
// manager's own.
func (h *Holder) Auxiliary() bool {
	_, ok := h.InterruptedRewriteOf()
	return ok || strings.HasSuffix(h.Manager, ownership.SharedSuffix)
}

// StandIn reports whether the server made the entry up for writers unknown.
func (h *Holder) StandIn() bool {
	return h.Manager == ownership.BeforeFirstApply || h.Manager == AncientChanges
}

// Former reports whether the entry is left from an earlier deploy of the whole object,
// as by kubectl create, and is not an edit on top of the current deployer's.
func (h *Holder) Former() bool {
	if h.Applied() {
		return false
	}
	created := h.Time.Format(time.RFC3339) == tree.Field[string](h.of.Content, "metadata", "creationTimestamp")
	return h.IsOneOf([]string{kubectlCreate}) || len(h.of.Main(func(current *Holder) bool {
		cameFirst := h.Time.Before(current.Time) && (created || h.MovableFields().Size() > current.MovableFields().Size())
		return current.Manager == h.of.Deployer && (cameFirst || h.doubles(current))
	})) > 0
}

// DeployerOf is LikelyDeployer for an object that is known to come from a manifest. Failing
// that, it is the manager that the user named first, or else the one that set most of the manifest.
func (s *Subject) DeployerOf(manifest tree.Map) string {
	if name := s.LikelyDeployer(); name != "" {
		return name
	}
	if len(s.hints.Deployers) > 0 {
		return s.hints.Deployers[0]
	}
	name, most := "", 0
	for _, h := range s.Main(func(h *Holder) bool {
		return h.Kind() != plan.Person && h.Kind() != plan.Controller && !h.Auxiliary() && !h.StandIn()
	}) {
		if n := tree.Present(h.MovableFields(), manifest).Size(); n > most {
			name, most = h.Manager, n
		}
	}
	return name
}
