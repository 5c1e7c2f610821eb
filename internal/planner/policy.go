package planner

import (
	"reflect"
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Policy is what the user has consented to for one object.
type Policy struct {
	Manager string
	// User tells apart the operators whose Manager is kubebuilder's default. Only a guarded client sets it.
	User string
	// Set is the id of the ApplySet that the object is to be a member of.
	Set string

	Claims
	// Share applies to the object without claiming it: with no Claims and in no Set.
	Share          bool
	ForceConflicts bool
	Trust          []string
	Person         []string
	Ignore         []ownership.Path
	// Absent paths are removed, whoever owns them, also from the manifest.
	Absent []ownership.Path
	// CreateOnly leaves an object that exists alone, whosever it is.
	CreateOnly bool
	NeverPrune bool
	DeleteData bool
	// Ready, if set, is what a wait takes for ready, in the words of "kubectl wait --for".
	Ready string

	KeepOwnUpdates bool
	Verify         bool
}

// Claims are the consents that only an object's owner can use.
type Claims struct {
	Adopt         bool
	AdoptFrom     []string
	TakeOver      []string
	RevertManual  bool
	RevertUnowned bool
	Recreate      bool
}

// Any reports whether anything is claimed.
func (c Claims) Any() bool {
	return !reflect.ValueOf(c).IsZero()
}

// Adopts reports whether the objects of an owner may become ours.
func (c Claims) Adopts(owner plan.Owner) bool {
	return c.Adopt || slices.ContainsFunc(c.AdoptFrom, owner.Is) || slices.ContainsFunc(c.TakeOver, owner.Is)
}

// Rules give each object its Policy.
type Rules struct {
	// Base is the policy of an object that no rule selects.
	Base Policy
	List []Rule
}

// A Rule changes the policy of the objects that it selects.
type Rule struct {
	Selects func(object plan.Ref, content tree.Map) bool
	Amend   func(*Policy)
	// Source is where the rule was read from. It may be empty.
	Source plan.Source
}

// For returns an object's policy, and the positions of the rules that select it.
func (r Rules) For(object plan.Ref, content tree.Map) (policy Policy, selecting []int) {
	policy = r.Base
	for i, rule := range r.List {
		if rule.Selects(object, content) {
			rule.Amend(&policy)
			selecting = append(selecting, i)
		}
	}
	return policy, selecting
}

// forMember widens a take-over of "kubectl" for a member of the set. In a set's parent, that is
// the name of the tool, but its client-side apply writes the members under another name.
func (p Policy) forMember(live *ownership.Object) Policy {
	if live == nil || p.Set == "" || !slices.Contains(p.TakeOver, "kubectl") {
		return p
	}
	if label, _ := live.SetMembership(); label.Name == p.Set && label.Is(ownership.ClientSideApply) {
		p.TakeOver = append(slices.Clip(p.TakeOver), ownership.ClientSideApply)
	}
	return p
}
