package ownership

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Claim describes the deployer that asks whether an object is its own.
type Claim struct {
	Manager string
	// User is what the claimant writes into the [UserAnnotation], if anything.
	User string
	// Set is the id of the deployer's ApplySet, if it has one.
	Set string
	// Manifest is the content that it means to apply, if any.
	Manifest map[string]any
}

// Owner is the guard. It says whose object this is, and whether that is the
// claimant. The first of these that holds decides:
//
//  1. The manifest names a different controller than the object has.
//  2. The object is a member of another ApplySet.
//  3. The manifest names the controller that the object has. Then it is the claimant's.
//  4. The owner annotation names a manager.
//  5. It has a controller or a tool's mark that the claimant did not write.
//  6. The claimant has a managedFields entry on it, other than on a subresource or on finalizers alone.
//  7. Some manager owns most of the manifest's fields, or else most of the
//     object's. With no entries, that is [BeforeFirstApply].
//
// A claimant named [KubebuilderManager] may be any operator. No entry counts as its own, and
// an object that has a controller is its own only if its manifest names that controller.
func (o *Object) Owner(claim Claim) (owner plan.Owner, ours bool) {
	marks := o.Marks()
	first := func(test func(plan.Owner) bool) bool {
		i := slices.IndexFunc(marks, test)
		if i >= 0 {
			owner = marks[i]
		}
		return i >= 0
	}
	isClaimant := func(manager string) bool { return manager == claim.Manager && manager != KubebuilderManager }
	wanted, actual := controllerOf(claim.Manifest), controllerOf(o.Content)
	switch {
	case first(func(m plan.Owner) bool {
		return m.Type == plan.ControllerOwner && wanted != nil && !tree.Equal(wanted["uid"], actual["uid"])
	}):
		return owner, false
	case first(func(m plan.Owner) bool { return m.Type == plan.SetOwner && m.Name != claim.Set }):
		return owner, false
	case first(func(m plan.Owner) bool { return m.Type == plan.ControllerOwner && wanted != nil }):
		return owner, true
	case claim.Manager == KubebuilderManager && claim.Manifest != nil &&
		first(func(m plan.Owner) bool { return m.Type == plan.ControllerOwner }):
		return owner, false
	case first(func(m plan.Owner) bool { return m.Type == plan.ManagerOwner }):
		return o.managerMark(owner, claim)
	case first(func(m plan.Owner) bool {
		return m.Type != plan.SetOwner && !slices.ContainsFunc(m.Managers, isClaimant)
	}):
		return owner, false
	}
	for _, entry := range o.Entries {
		if isClaimant(entry.Manager) && entry.Subresource == "" && !OnlyFinalizers(entry.Fields) {
			return managerOwner(entry, "has a managedFields entry on it"), true
		}
	}
	return o.mainManager(claim.Manifest), false
}

// mainManager returns the manager that owns most of the manifest's fields, or
// else most of the object's.
func (o *Object) mainManager(manifest tree.Map) plan.Owner {
	owner := plan.Owner{
		Type: plan.ManagerOwner, Name: BeforeFirstApply, Evidence: "is the server's name for writes that have no managedFields entry",
	}
	var best [2]int
	for _, entry := range o.Entries {
		if entry.Subresource != "" || strings.HasSuffix(entry.Manager, SharedSuffix) || OnlyFinalizers(entry.Fields) {
			continue
		}
		fields := entry.Fields.Leaves()
		score := [2]int{tree.Present(fields, manifest).Size(), fields.Size()}
		if slices.Compare(score[:], best[:]) <= 0 {
			continue
		}
		verb := "wrote"
		if entry.Applied() {
			verb = "applied"
		}
		best, owner = score, managerOwner(entry, fmt.Sprintf("%s %d of its fields", verb, fields.Size()))
	}
	return owner
}

func managerOwner(entry Entry, evidence string) plan.Owner {
	return plan.Owner{Type: plan.ManagerOwner, Name: entry.Manager, Managers: []string{entry.Manager}, Evidence: evidence, Time: entry.Time}
}
