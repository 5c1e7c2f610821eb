package fieldwarden

import (
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// removal is what an item that is up for deletion adds to one that is applied.
type removal struct {
	// leaving says that the item is up for deletion, and member that it was found
	// by the set's label, not named by a manifest.
	leaving, member bool
	// lost says that it has another owner now, and stranger that it never was ours.
	lost, stranger bool
	// holds is an object that stays, and would go with this one.
	holds *plan.Ref
}

// keepAnnotations are how other deploy tools are told never to delete an object.
// A manifest that moves to us still means it.
var keepAnnotations = []struct{ key, value string }{
	{"helm.sh/resource-policy", "keep"},
	{"kustomize.toolkit.fluxcd.io/prune", "disabled"},
	{"argocd.argoproj.io/sync-options", "Prune=false"},
	{"argocd.argoproj.io/sync-options", "Delete=false"},
	{"cli-utils.sigs.k8s.io/on-remove", "keep"},
	{"kapp.k14s.io/delete-strategy", "orphan"},
}

// planRemovals decides on items that are up for deletion, and dry-runs the
// deletes. It keeps a namespace or CRD that holds an object which stays.
func (r *run) planRemovals(items []*item, staying []plan.Ref) {
	for _, definitions := range []bool{false, true} {
		batch := filter(items, func(it *item) bool {
			return !it.stopped() && definitions == (it.kind().Stage == kinds.Definitions)
		})
		r.each(batch, func(it *item) {
			it.leaving, it.apart, it.judge = true, true, func() { r.decideRemoval(it) }
			if definitions {
				it.holds = heldBy(it, staying)
			}
			if it.judge(); it.Write != nil {
				if _, err := r.send(r.ctx, it, nil, *it.Write, cluster.WriteOptions{DryRun: true}); err != nil && !apierrors.IsNotFound(err) {
					r.fail(it, err)
				}
			}
		})
		for _, it := range items {
			if it.Step.Action == plan.Keep || it.stopped() {
				staying = append(staying, it.ref)
			}
		}
	}
}

// heldBy returns one of some objects that is in a namespace, or of a CRD's kind.
func heldBy(definition *item, objects []plan.Ref) *plan.Ref {
	holds := func(object plan.Ref) bool { return object.Namespace == definition.ref.Name }
	if crd, err := definition.seen.Object(definition.key.Resource); err == nil && definition.id().kind == kinds.CRD {
		kind := kinds.Defined(crd.Content)
		holds = func(object plan.Ref) bool { return object.GroupVersionKind().GroupKind() == kind }
	}
	if i := slices.IndexFunc(objects, holds); i >= 0 {
		return &objects[i]
	}
	return nil
}

// decideRemoval decides whether the object that an item has seen may go.
func (r *run) decideRemoval(it *item) {
	it.Decision = planner.Decision{Step: plan.Step{Action: plan.Unchanged, Outcome: plan.NotWritten}}
	if it.seen == nil {
		return
	}
	live, err := it.seen.Object(it.key.Resource)
	if err != nil {
		r.fail(it, err)
		return
	}
	neverPrune := r.applyRules(it, live.Content)
	keep := func(rule, format string, args ...any) {
		it.Step.Action, it.Step.Reasons = plan.Keep, []plan.Reason{{Rule: rule, Message: fmt.Sprintf(format, args...)}}
	}
	if it.member {
		if member, lookalike := r.membership(it, live); !member {
			it.lost, it.stranger = true, !lookalike
			keep("guard", "it is no member: its label of the set was not written by %q", it.policy.Manager)
			return
		}
	}
	owner, ours := deletionGuard(live, it.policy)
	switch annotation := keepAnnotation(live.Content); {
	case it.policy.Share:
		keep("share", "it is shared, not ours")
	case !ours && it.member:
		it.lost = true
		keep("guard", "it now %s", planner.Foreign(owner).Message)
	case !ours:
		it.refuse(planner.Foreign(owner))
	case planner.Terminating(live) != nil:
		it.Step.Warnings = []string{"it " + strings.Replace(planner.Terminating(live).Message, "is being", "is already being", 1)}
	case neverPrune:
		keep("never-prune", "a rule of the policy says never to delete it")
	case annotation != "":
		keep("never-prune", "it has the annotation %s", annotation)
	case it.kind().Data(live.Content) != "" && !r.options.DeleteData:
		keep("delete-data", "deleting it would destroy %s; to delete it: --delete-data", it.kind().Data(live.Content))
	case it.holds != nil:
		keep("delete-data", "deleting it would destroy %s, which stays", it.holds)
	default:
		it.Step.Action, it.Write = plan.Delete, &planner.Write{Verb: planner.Delete, Manager: it.policy.Manager}
		it.Step.Before, _ = planner.Preview(nil, live)
	}
}

// deletionGuard is the guard, and stricter in one way: a tool or a controller
// that adopts an object leaves our annotation on it, so a mark counts that its
// writer has touched since our last write.
func deletionGuard(live *ownership.Object, policy planner.Policy) (owner plan.Owner, ours bool) {
	owner, ours = live.Owner(ownership.Claim{Manager: policy.Manager, Set: policy.Set})
	if !ours {
		return owner, consents(policy, owner)
	}
	var written time.Time
	for _, entry := range live.Entries {
		if entry.Manager == policy.Manager && entry.Time.After(written) {
			written = entry.Time
		}
	}
	for _, mark := range live.Marks() {
		adopter := mark.Type == plan.ToolOwner || mark.Type == plan.ControllerOwner
		if adopter && !mark.Time.IsZero() && !mark.Time.Before(written) && !slices.Contains(mark.Managers, policy.Manager) && !consents(policy, mark) {
			return mark, false
		}
	}
	return owner, true
}

func keepAnnotation(content tree.Map) string {
	for _, mark := range keepAnnotations {
		for word := range strings.SplitSeq(tree.Field[string](content, "metadata", "annotations", mark.key), ",") {
			if strings.EqualFold(strings.TrimSpace(word), mark.value) {
				return mark.key + ": " + mark.value
			}
		}
	}
	return ""
}

// removeStages carries the deletes out, in the reverse order of writing. The
// namespace of the set's parent goes last, since the parent goes with it.
func (r *run) removeStages() {
	due := r.where(func(it *item) bool { return it.leaving && it.Step.Action == plan.Delete })
	if len(due) == 0 {
		return
	}
	const home = kinds.Definitions - 1
	stageOf := func(it *item) kinds.Stage {
		if r.set != nil && it.id() == (objectID{kind: kinds.Namespace, name: r.set.Parent.Namespace}) {
			return home
		}
		return it.kind().Stage
	}
	r.begin(Deleting, len(due))
	for stage := kinds.Webhooks; stage >= home && !r.halted(); stage-- {
		batch := filter(due, func(it *item) bool { return stageOf(it) == stage })
		if stage <= kinds.Definitions {
			spareHolders(batch, r.spared()...)
		}
		r.carryOutAll(batch)
	}
}

// spared returns what was up for deletion and has not gone. While a member is
// among that, the set's parent is too.
func (r *run) spared() []plan.Ref {
	spared := refsOf(r.where(func(it *item) bool { return it.leaving && (it.Step.Action == plan.Keep || it.stopped()) }))
	if slices.ContainsFunc(r.items, (*item).remainsMember) {
		spared = append(spared, r.set.Parent)
	}
	return spared
}

// spareHolders keeps those namespaces and CRDs among some items that hold an
// object which has turned out to stay.
func spareHolders(items []*item, staying ...plan.Ref) {
	for _, it := range items {
		if it.Step.Action != plan.Delete || it.kind().Stage != kinds.Definitions {
			continue
		}
		if it.holds = heldBy(it, staying); it.holds != nil {
			it.judge()
		}
	}
}
