package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const noEntriesWarning = "the server keeps no managedFields for this kind, so conflicts are not detected, " +
	"and only labels, annotations and owner references show who owns the object"

// guard refuses an object that we may not write to. Otherwise it returns the
// draft that every attempt starts from.
func (d *decider) guard() (start draft, proceed bool) {
	start = draft{base: d.live}
	if refusal := terminatingRefusal(d.live); refusal != nil && !d.dropsOwnFinalizer() {
		d.refuse(refusal)
		return start, false
	}
	if d.Share {
		start.because("share", "applies as %q, without claiming the object", d.Manager)
		return start, true
	}
	owner, ours := d.live.Owner(ownership.Claim{Manager: d.Manager, User: d.User, Set: d.Set, Manifest: d.manifest})
	if ours || owner.Type == plan.ManagerOwner && owner.Name == ownership.BeforeFirstApply && d.keepsNoEntries() {
		return start, true
	}
	if !d.Adopts(owner) && !d.takesOverOwner(owner) {
		d.refuseForeign(start, owner)
		return start, false
	}
	start = start.clone()
	start.mustWrite = true
	start.because("adopt", "becomes yours; it belonged to %s", describeOwner(owner))
	if d.Set == "" && tree.Has(d.live.Content, setPath) {
		// While it has the label, it would still be that set's.
		d.remove(&start, setPath)
	}
	if tree.Field[string](d.live.Content, "metadata", "annotations", ownership.AdoptFromAnnotation) == d.Manager {
		// It tells the admission policy that the object has moved away from us.
		d.remove(&start, tree.Path("metadata", "annotations", ownership.AdoptFromAnnotation))
	}
	d.warnOfDeletion(owner)
	return start, true
}

// terminatingRefusal returns the refusal of an object that is being deleted, or nil.
func terminatingRefusal(live *ownership.Object) *plan.Refusal {
	if tree.Field[string](live.Content, "metadata", "deletionTimestamp") == "" {
		return nil
	}
	refusal := &plan.Refusal{Reason: plan.Terminating, Message: "is being deleted", Finalizers: finalizers(live.Content)}
	if len(refusal.Finalizers) > 0 {
		refusal.Message += ", and waits for " + strings.Join(refusal.Finalizers, ", ")
	}
	return refusal
}

func finalizers(content tree.Map) (names []string) {
	// A Namespace has finalizers in its spec too.
	for _, item := range slices.Concat(tree.Field[[]any](content, "metadata", "finalizers"), tree.Field[[]any](content, "spec", "finalizers")) {
		if name, ok := item.(string); ok {
			names = append(names, name)
		}
	}
	return names
}

// foreignRefusal returns the refusal of an object that is another owner's.
func foreignRefusal(owner plan.Owner) *plan.Refusal {
	name := owner.Name
	if owner.Type == plan.ManagerOwner && owner.Unit != "" {
		name += "/" + owner.Unit // The name alone would adopt the objects of every operator that has it.
	}
	return &plan.Refusal{
		Reason:   plan.Foreign,
		Message:  "belongs to " + describeOwner(owner) + ", which " + owner.Evidence,
		Owner:    &owner,
		Remedies: []plan.Remedy{{Flag: "adopt", Value: name}},
	}
}

func (d *decider) refuseForeign(start draft, owner plan.Owner) {
	refusal := foreignRefusal(owner)
	// Adopting a deploy tool's object would leave the tool behind as a co-owner,
	// whose fields can make later applies invalid.
	if tool, ok := d.deployerOf(owner); ok {
		if owner.Type == plan.ToolOwner && owner.Name == tools.Helm {
			tool = tools.Helm + "/" + owner.UnitName()
		}
		refusal.Remedies = []plan.Remedy{{Flag: "take-over", Value: tool}}
	}
	d.warnOfDeletion(owner)
	d.refuse(refusal)
	d.showEffects(start, nil)
}

// deployerOf returns the manager of an owner that is kubectl or a deploy tool.
func (d *decider) deployerOf(owner plan.Owner) (manager string, ok bool) {
	for _, entry := range d.live.Entries {
		if entry.Manager == d.Manager || !slices.Contains(owner.Managers, entry.Manager) {
			continue
		}
		if owner.Type == plan.ToolOwner || entry.Kind() == plan.DeployTool || entry.Kind() == plan.KubectlApply ||
			strings.HasPrefix(tools.Program(entry.Manager)+"-", "kubectl-") {
			return entry.Manager, true
		}
	}
	return "", false
}

func (d *decider) warnOfDeletion(owner plan.Owner) {
	switch tool, deployer := d.deployerOf(owner); {
	case deployer && strings.HasPrefix(tool, "kubectl"):
		d.warn("kubectl delete and kubectl apply --prune may still delete this object after it becomes yours: stop the jobs that run them")
	case tool == tools.Helm && owner.Name == tools.Helm && owner.Unit != "":
		d.warn(helmUninstallWarning(owner))
	case deployer || owner.Type != plan.ManagerOwner:
		d.warn(describeOwner(owner) + " may still delete this object after it becomes yours: make it stop managing the object first")
	}
}

func describeOwner(owner plan.Owner) string {
	if owner.Type == plan.SetOwner {
		return fmt.Sprintf("the set %q", owner.Name)
	}
	return fmt.Sprintf("%q", owner.Name)
}

func (d *decider) refuse(refusal *plan.Refusal) {
	d.Step.Action, d.Step.Refusal = plan.Refuse, refusal
}

// keepsNoEntries tells a server that records no owners for a kind from an
// object whose entries were wiped: there, an apply would bring them back.
func (d *decider) keepsNoEntries() bool {
	if len(d.live.Entries) > 0 {
		return false
	}
	if d.entriesOff == nil {
		probe := tree.Map{"apiVersion": d.manifest["apiVersion"], "kind": d.manifest["kind"], "metadata": tree.Map{
			"name": d.Step.Object.Name, "annotations": tree.Map{ownership.AppliedAnnotation: noFingerprint},
		}}
		result, err := d.dryRun(Write{Verb: VerbApply, Manager: d.Manager, Content: probe, Force: true})
		d.entriesOff = new(err == nil && len(result.Entries) == 0)
		if *d.entriesOff {
			d.warn(noEntriesWarning)
		}
	}
	return *d.entriesOff
}
