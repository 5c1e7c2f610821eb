package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// deletionGuard is the guard, and stricter in one way: whoever adopts an object leaves
// our annotation on it, so that does not settle whose it is.
func deletionGuard(live *ownership.Object, policy Policy) (owner plan.Owner, ours bool) {
	owner, ours = live.Owner(ownership.Claim{Manager: policy.Manager, User: policy.User, Set: policy.Set})
	if !ours {
		return owner, policy.Adopts(owner)
	}
	if taker, taken := takenBy(live, policy); taken {
		return taker, false
	}
	return owner, true
}

// takenBy returns who has adopted an object of ours, unless the policy adopts it back.
func takenBy(live *ownership.Object, policy Policy) (taker plan.Owner, taken bool) {
	// The managers that left a mark which the policy adopts are adopted with it.
	var adopted []string
	for _, mark := range live.Marks() {
		byOthers := slices.ContainsFunc(mark.Managers, func(manager string) bool { return manager != policy.Manager })
		byUs := slices.Contains(mark.Managers, policy.Manager)
		if !byOthers || mark.Type != plan.ToolOwner && (mark.Type != plan.ControllerOwner || byUs) {
			continue
		}
		if !policy.Adopts(mark) {
			return mark, true
		}
		adopted = append(adopted, mark.Managers...)
	}
	for _, entry := range live.Entries {
		if entry.Manager == policy.Manager || slices.Contains(adopted, entry.Manager) || !deploys(entry) {
			continue
		}
		owner := plan.Owner{Type: plan.ManagerOwner, Name: entry.Manager, Managers: []string{entry.Manager}, Time: entry.Time}
		if held := contentTakenBy(entry, live, policy); held > 0 && !policy.Adopts(owner) {
			owner.Evidence = fmt.Sprintf("applied %d of its fields", held)
			return owner, true
		}
	}
	return plan.Owner{}, false
}

// adoptAll returns the consents that let us delete an object: that for its first owner, and
// one for each other deployer that has taken it.
func adoptAll(first plan.Owner, live *ownership.Object, policy Policy) (remedies []plan.Remedy) {
	for owner, more := first, true; more; owner, more = takenBy(live, policy) {
		remedies = append(remedies, plan.Remedy{Flag: "adopt", Value: owner.Name})
		policy.AdoptFrom = append(slices.Clip(policy.AdoptFrom), owner.Name)
	}
	return remedies
}

// deploys reports whether an entry may be that of somebody who deploys the object. An
// unknown manager that applies may be another pipeline. One that updates is a controller.
func deploys(entry ownership.Entry) bool {
	kind := entry.Kind()
	return entry.Subresource == "" && !strings.HasSuffix(entry.Manager, ownership.SharedSuffix) &&
		(kind == plan.DeployTool || kind == plan.KubectlApply || kind == plan.UnknownManager && entry.Applied())
}

// contentTakenBy returns how many fields a deployer holds if that makes the object theirs,
// and else 0. It is theirs if we hold nothing that they do not, and a deploy tool's
// also if that holds more than we hold without it.
func contentTakenBy(entry ownership.Entry, live *ownership.Object, policy Policy) int {
	ours := fieldpath.NewSet()
	var written time.Time
	for _, own := range live.Entries {
		if own.Manager == policy.Manager && own.Subresource == "" {
			ours = ours.Union(kinds.DeployedFields(own, live))
			if own.Time.After(written) {
				written = own.Time
			}
		}
	}
	theirs := kinds.DeployedFields(entry, live)
	// Labels and annotations count only on an object that has nothing else.
	body := func(field fieldpath.Path) bool { return !tree.Within(field, tree.Path("metadata")) }
	counts := func(field fieldpath.Path) bool { return !field.Equals(setPath) }
	if !tree.Filter(ours.Union(theirs), body).Empty() {
		counts = body
	}
	ours, theirs = tree.Filter(ours, counts), tree.Filter(theirs, counts)
	alone := ours.Difference(theirs).Size()

	var taken bool
	switch {
	case theirs.Empty():
	case ours.Empty():
		// Our manifest may be bare, as that of a ServiceAccount is, and a controller have filled it.
		taken = entry.Kind() != plan.UnknownManager || !asWeLeftIt(live, policy)
	case alone == 0:
		// A former deployer still shares the fields that we adopted. An apply that changes no value has no time.
		taken = entry.Time.IsZero() || entry.Time.After(written)
	default:
		taken = entry.Kind() == plan.DeployTool && theirs.Size() > alone
	}
	if !taken {
		return 0
	}
	return theirs.Size()
}

// asWeLeftIt reports whether our entry, which holds next to nothing, has lost no field:
// without what others have added, the object has the digest of our last write.
func asWeLeftIt(live *ownership.Object, policy Policy) bool {
	bare := tree.Map{"apiVersion": live.Content["apiVersion"], "kind": live.Content["kind"]}
	alone := &ownership.Object{Content: tree.Copy(live.Content)}
	d := newDecider(Apply{Manifest: bare, Policy: policy}, alone, nil, time.Time{})
	for _, entry := range live.Entries {
		if d.isOurs(entry) {
			alone.Entries = append(alone.Entries, entry)
		} else {
			tree.PruneAll(alone.Content, tree.Paths(entry.Fields.Leaves().Difference(d.ours(live))))
		}
	}
	return d.stateIntact()
}
