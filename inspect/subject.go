package inspect

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Names that the server and kubectl write under.
const (
	clientSideApply = "kubectl-client-side-apply"
	kubectlCreate   = "kubectl-create"
	ancientChanges  = "ancient-changes"
)

var (
	metadataPath    = tree.Path("metadata")
	statusPath      = tree.Path("status")
	lastAppliedPath = tree.Path("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	ownerPath       = tree.Path("metadata", "annotations", ownership.OwnerAnnotation)
	appliedPath     = tree.Path("metadata", "annotations", planner.AppliedAnnotation)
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
		h.movable = stakeOf(h.Entry, h.of.Object)
	}
	return h.movable
}

func stakeOf(entry ownership.Entry, object *ownership.Object) *fieldpath.Set {
	kind := kinds.Of(object.GroupKind())
	return tree.Filter(entry.Fields.Leaves(), func(field fieldpath.Path) bool {
		return !kind.Keeps(field, object.Content) && !field.Equals(ownerPath) && !field.Equals(appliedPath) && !isShell(field, object)
	})
}

// isShell reports whether a field is a mere parent, left to an entry when all
// that it put inside went to others or was removed.
func isShell(field fieldpath.Path, object *ownership.Object) bool {
	if n := len(field); n >= 2 && (field[n-2:].Equals(tree.Path("metadata", "labels")) ||
		field[n-2:].Equals(tree.Path("metadata", "annotations"))) {
		return true
	}
	return field[len(field)-1].FieldName != nil &&
		slices.ContainsFunc(object.Entries, func(entry ownership.Entry) bool { return tree.Below(entry.Fields, field...) != nil })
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

// interrupted returns the manager whose rewrite left this entry behind.
func interrupted(entry ownership.Entry) (manager string, ok bool) {
	manager, ok = strings.CutSuffix(entry.Manager, planner.RewriteManager(""))
	return manager, ok && manager != "" && !entry.Applied()
}

// auxiliary reports whether the entry is one that fieldwarden writes beside a
// manager's own.
func (h *holder) auxiliary() bool {
	_, ok := interrupted(h.Entry)
	return ok || strings.HasSuffix(h.Manager, ownership.SharedSuffix)
}

// standIn reports whether the server made the entry up for writers unknown.
func (h *holder) standIn() bool {
	return h.Manager == ownership.BeforeFirstApply || h.Manager == ancientChanges
}
