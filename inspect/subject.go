package inspect

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Names that the server and kubectl write under.
const (
	kubectlCreate  = "kubectl-create"
	ancientChanges = "ancient-changes"
)

var (
	metadataPath    = tree.Path("metadata")
	statusPath      = tree.Path("status")
	lastAppliedPath = tree.Path("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	ownerPath       = tree.Path("metadata", "annotations", ownership.OwnerAnnotation)
	appliedPath     = tree.Path("metadata", "annotations", ownership.AppliedAnnotation)
)

// A subject is one object under audit. Rules check it by its metadata and its
// entries, which is all that a scan fetches.
type subject struct {
	*ownership.Object
	facts
	marks []plan.Owner
	// holders are the entries, apart from those of trusted managers.
	holders []*holder

	// deployer is the name of the manager that deploys the object, or empty.
	deployer string
	// rivals are the entries of other managers that deploy it, or once did.
	rivals []*holder
	// operated says that the deployer is the object's controller, not a tool.
	operated bool
}

// facts are what rules need to know beyond the object.
type facts struct {
	// removal says in a clause that the kind is not served in an API version, or
	// is empty.
	removal func(apiVersion string) string
	// isArm reports whether a custom resource's schema makes a field an arm of a
	// union.
	isArm func(fieldpath.Path) bool
	// wiped says that the object has fields and no entries, although its server
	// keeps entries.
	wiped bool
}

// A holder is one entry of a subject.
type holder struct {
	ownership.Entry
	of      *subject
	movable *fieldpath.Set
}

func newSubject(object *ownership.Object, known facts, options AuditOptions) *subject {
	s := &subject{Object: object, facts: known, marks: object.Marks()}
	for _, entry := range object.Entries {
		s.holders = append(s.holders, &holder{Entry: entry, of: s})
	}
	s.findDeployer(options)
	s.holders = slices.DeleteFunc(s.holders, func(h *holder) bool {
		return h.Manager != s.deployer && slices.Contains(options.Trust, h.Manager)
	})
	return s
}

// movableFields returns the values that the entry holds and that a transfer would move.
func (h *holder) movableFields() *fieldpath.Set {
	if h.movable == nil {
		h.movable = kinds.DeployedFields(h.Entry, h.of.Object)
	}
	return h.movable
}

// main returns the entries on the object itself that test accepts, and that
// have fields that a transfer would move.
func (s *subject) main(test func(*holder) bool) (found []*holder) {
	for _, h := range s.holders {
		if h.Subresource == "" && test(h) && !h.movableFields().Empty() {
			found = append(found, h)
		}
	}
	return found
}

// applyEntry returns a manager's Apply entry on the object itself, or nil.
func (s *subject) applyEntry(manager string) *holder {
	for _, h := range s.holders {
		if h.Manager == manager && h.Applied() && h.Subresource == "" {
			return h
		}
	}
	return nil
}

func (s *subject) controlled() bool {
	return slices.ContainsFunc(s.marks, func(mark plan.Owner) bool { return mark.Type == plan.ControllerOwner })
}

// auxiliary reports whether the entry is one that fieldwarden writes beside a
// manager's own.
func (h *holder) auxiliary() bool {
	_, ok := h.InterruptedRewriteOf()
	return ok || strings.HasSuffix(h.Manager, ownership.SharedSuffix)
}

// standIn reports whether the server made the entry up for writers unknown.
func (h *holder) standIn() bool {
	return h.Manager == ownership.BeforeFirstApply || h.Manager == ancientChanges
}
