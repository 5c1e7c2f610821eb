package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Remove is the goal that an object be gone.
type Remove struct {
	// Rules are matched against the live object, so a label that is added between
	// the plan and the delete still counts.
	Rules Rules
	// Member says that the object was found by the set's label, not named by a manifest.
	Member bool
	// Staying are objects that must outlast the run. A namespace or CRD that holds one is kept.
	Staying []plan.Ref
}

// Decide is part of [Goal].
func (r Remove) Decide(live *ownership.Object, server Server, _ time.Time) Decision {
	if live == nil {
		return unchanged()
	}
	policy, rules := r.Rules.For(ownership.RefOf(live.Content), live.Content)
	decision, spared := r.spare(live, policy)
	if !spared {
		decision = checkDelete(live, server)
	}
	decision.Notes.Rules = rules
	return decision
}

// spare returns the decision about an object that may not be deleted.
func (r Remove) spare(live *ownership.Object, policy Policy) (decision Decision, spared bool) {
	if r.Member {
		if member, copiedByPerson := membership(live, policy); !member {
			decision = kept("guard", "it is no member: its label of the set was not written by %q", policy.Manager)
			decision.Notes = Notes{LeftSet: true, CopiedLabel: !copiedByPerson}
			return decision, true
		}
	}
	owner, ours := deletionGuard(live, policy)
	terminating, keepMark := terminatingRefusal(live), tools.KeepMark(live.Content)
	data, held := kindOf(live.Content).Data(live.Content), FirstHeld(live, r.Staying)
	switch {
	case policy.Share:
		decision = kept("share", "it is shared, not ours")
	case !ours && r.Member:
		decision = kept("guard", "it now %s", foreignRefusal(owner).Message)
		decision.Notes.LeftSet = true
	case !ours:
		decision = refused(foreignRefusal(owner))
	case terminating != nil:
		decision = unchanged()
		decision.Step.Warnings = []string{"it " + strings.Replace(terminating.Message, "is being", "is already being", 1)}
	case policy.NeverPrune:
		decision = kept("never-prune", "a rule of the policy says never to delete it")
	case keepMark != "":
		decision = kept("never-prune", "it has the annotation %s", keepMark)
	case data != "" && !policy.DeleteData:
		decision = kept("delete-data", "deleting it would destroy %s; to delete it: --delete-data", data)
	case held != nil:
		decision = kept("delete-data", "deleting it would destroy %s, which stays", held)
	default:
		return Decision{}, false
	}
	return decision, true
}

func kept(rule, format string, args ...any) Decision {
	return Decision{Step: plan.Step{Action: plan.Keep, Reasons: []plan.Reason{{Rule: rule, Message: fmt.Sprintf(format, args...)}}}}
}

// checkDelete is the decision to delete an object, if the server accepts that as a dry run.
func checkDelete(live *ownership.Object, server Server) Decision {
	write := Write{Verb: VerbDelete}
	if _, err := server.DryRun(write); err != nil && !apierrors.IsNotFound(err) {
		return Failed(err, live.Content)
	}
	decision := Decision{Step: plan.Step{Action: plan.Delete}, Write: &write}
	decision.Step.Before, _ = Preview(nil, live)
	return decision
}

// FirstHeld returns the first of some objects that is in a namespace, or of a CRD's
// kind. It returns nil if the holder is neither.
func FirstHeld(holder *ownership.Object, objects []plan.Ref) *plan.Ref {
	i := -1
	switch holder.GroupKind() {
	case kinds.Namespace:
		name := ownership.RefOf(holder.Content).Name
		i = slices.IndexFunc(objects, func(object plan.Ref) bool { return object.Namespace == name })
	case kinds.CRD:
		kind := kinds.Defined(holder.Content)
		i = slices.IndexFunc(objects, func(object plan.Ref) bool { return object.GroupVersionKind().GroupKind() == kind })
	}
	if i < 0 {
		return nil
	}
	return &objects[i]
}

// membership tells a member of the set from an object that only has its label. A controller
// may have copied the label, or a person may have copied the whole object.
func membership(live *ownership.Object, policy Policy) (member, copiedByPerson bool) {
	marks := live.Marks()
	has := func(sort plan.OwnerType) bool {
		return slices.ContainsFunc(marks, func(mark plan.Owner) bool { return mark.Type == sort })
	}
	if !has(plan.SetOwner) || marks[0].Name != policy.Set {
		return false, false
	}
	label := marks[0]
	// A bare Adopt is not enough here: it would make every copy a member.
	named := slices.Concat([]string{policy.Manager}, policy.AdoptFrom, policy.TakeOver)
	copiedByPerson = has(plan.ManagerOwner) && !has(plan.ControllerOwner)
	return slices.ContainsFunc(named, label.Is) || len(live.Entries) == 0 && copiedByPerson, copiedByPerson
}

// deletionGuard is the guard, and stricter in one way: a tool or a controller
// that adopts an object leaves our annotation on it, so a mark counts that its
// writer has touched since our last write.
func deletionGuard(live *ownership.Object, policy Policy) (owner plan.Owner, ours bool) {
	owner, ours = live.Owner(ownership.Claim{Manager: policy.Manager, Set: policy.Set})
	if !ours {
		return owner, policy.Adopts(owner)
	}
	var written time.Time
	for _, entry := range live.Entries {
		if entry.Manager == policy.Manager && entry.Time.After(written) {
			written = entry.Time
		}
	}
	for _, mark := range live.Marks() {
		adopter := mark.Type == plan.ToolOwner || mark.Type == plan.ControllerOwner
		recent := !mark.Time.IsZero() && !mark.Time.Before(written)
		if adopter && recent && !slices.Contains(mark.Managers, policy.Manager) && !policy.Adopts(mark) {
			return mark, false
		}
	}
	return owner, true
}
