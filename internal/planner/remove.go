package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/tree"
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
	// Around tells of the object's dependents. It may be nil.
	Around Surroundings
	// Created, if set, is the object as a run created it. One that has been changed since
	// is refused unless Force is set, and one that has been replaced is kept.
	Created tree.Map
	Force   bool
}

// Decide is part of [Goal].
func (r Remove) Decide(live *ownership.Object, server Server, _ time.Time) Decision {
	if live == nil {
		return unchanged()
	}
	policy, rules := r.Rules.For(ownership.RefOf(live.Content), live.Content)
	policy = policy.forMember(live)
	decision, spared := r.spare(live, policy)
	if !spared {
		decision = r.remove(live, policy, server)
	}
	decision.Notes.Rules, decision.Notes.Finalizers = rules, finalizers(live.Content)
	return decision
}

// Spares reports whether an object stays whatever its dependents are.
func (r Remove) Spares(live *ownership.Object) bool {
	policy, _ := r.Rules.For(ownership.RefOf(live.Content), live.Content)
	_, spared := r.spare(live, policy.forMember(live))
	return spared
}

// spare returns the decision about an object that may not be deleted.
func (r Remove) spare(live *ownership.Object, policy Policy) (decision Decision, spared bool) {
	label, deployed := live.SetMembership()
	// Whoever had the set before us labelled its members, and they are members still.
	inherited := r.Member && label.Name == policy.Set && !label.Is(policy.Manager) && (deployed || appliedAlone(live, label))
	if member, copiedByPerson := membership(live, policy); r.Member && !member && !inherited {
		decision = kept("guard", "it has the set's label but is not a member, because %q did not write that label", policy.Manager)
		decision.Notes = Notes{LeftSet: true, CopiedLabel: !copiedByPerson}
		return decision, true
	}
	owner, ours := deletionGuard(live, policy)
	terminating, objection := terminatingRefusal(live), deletion{live: live, policy: policy}.ownObjection()
	held, changed := FirstHeld(live, r.Staying), r.changesSinceCreated(live, policy)
	switch {
	case policy.Share:
		decision = kept("share", "it belongs to another owner, and you only share it")
	case r.Created != nil && uidOf(r.Created) != uidOf(live.Content):
		decision = kept("guard", "it is not the object that the run created, but a later one of that name")
	case inherited && !slices.ContainsFunc(slices.Concat(policy.AdoptFrom, policy.TakeOver), label.Is):
		remedy := plan.Remedy{Flag: "adopt", Value: label.Managers[0]}
		decision = kept("guard", "%q made it a member of the set; to delete it: %s", remedy.Value, remedy)
	case !ours && r.Member:
		var flags []string
		for _, remedy := range adoptAll(owner, live, policy) {
			flags = append(flags, remedy.String())
		}
		decision = kept("guard", "it now %s; to delete it: %s", foreignRefusal(owner).Message, strings.Join(flags, " "))
		decision.Notes.LeftSet = true
	case !ours:
		decision = refused(foreignRefusal(owner))
		decision.Step.Refusal.Remedies = adoptAll(owner, live, policy)
	case terminating != nil:
		decision = unchanged()
		decision.Step.Warnings = []string{"it " + strings.Replace(terminating.Message, "is being", "is already being", 1)}
	case objection != nil:
		decision = kept(objection.Rule, "%s", objection.Message)
		// What can never go must not keep the set's record for ever.
		decision.Notes.LeftSet = objection.Rule == permanentRule
	case held != nil:
		decision = kept("dependents", "deleting it would destroy %s, which stays", held)
	case changed != "":
		decision = refused(&plan.Refusal{
			Reason: plan.Changed, Message: "has changed since the run created it: " + changed, Remedies: []plan.Remedy{{Flag: "force"}},
		})
	default:
		return Decision{}, false
	}
	return decision, true
}

// appliedAlone reports whether a set's label was applied to an object that has no owner
// and no sign of being a copy, as kubectl does under a manager's name of the user's choice.
func appliedAlone(live *ownership.Object, label plan.Owner) bool {
	return annotatedOwner(live.Content) == "" && !tree.Has(live.Content, ownerReferencesPath) &&
		slices.ContainsFunc(live.Entries, func(entry ownership.Entry) bool { return entry.Applied() && label.Is(entry.Manager) })
}

// changesSinceCreated names the fields that people and deployers have changed in an
// object since a run created it. What controllers add to a new object is no change.
func (r Remove) changesSinceCreated(live *ownership.Object, policy Policy) string {
	const shown = 5
	if r.Created == nil || r.Force {
		return ""
	}
	chosen := fieldpath.NewSet()
	for _, entry := range live.Entries {
		if entry.Manager == policy.Manager || entry.Kind() == plan.Person || deploys(entry) && entry.Kind() != plan.UnknownManager {
			chosen = chosen.Union(kinds.DeployedFields(entry, live))
		}
	}
	changed := tree.Filter(chosen, func(field fieldpath.Path) bool { return !tree.Same(r.Created, live.Content, field) })
	return phrase.First(shown, ownership.PathStrings(tree.Paths(changed)))
}

// remove is the decision about an object that may go, as far as it alone is concerned.
func (r Remove) remove(live *ownership.Object, policy Policy, server Server) Decision {
	cleared, err := deletion{live: live, policy: policy, around: r.Around}.lookAround()
	switch {
	case err != nil:
		return Failed(err, live.Content)
	case cleared.objection != nil:
		return kept(cleared.objection.Rule, "%s", cleared.objection.Message)
	}
	decision := checkDelete(live, server)
	decision.Step.Dependents = cleared.dependents
	return decision
}

func kept(rule, format string, args ...any) Decision {
	return Decision{Step: plan.Step{Action: plan.Keep, Reasons: []plan.Reason{{Rule: rule, Message: fmt.Sprintf(format, args...)}}}}
}

// checkDelete is the decision to delete an object, if the server accepts that as a dry run.
func checkDelete(live *ownership.Object, server Server) Decision {
	write := Write{Verb: VerbDelete}
	decision := Decision{Step: plan.Step{Action: plan.Delete}, Write: &write}
	if _, err := server.DryRun(write); err != nil && !apierrors.IsNotFound(err) {
		decision = Failed(err, live.Content)
	}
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
