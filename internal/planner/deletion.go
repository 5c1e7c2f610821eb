package planner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Surroundings answer what a delete would do to other objects. A goal asks only once it
// has come to a delete. A goal that is given none looks at its own object alone.
type Surroundings interface {
	// Fallout returns what Kubernetes would delete along with an object.
	Fallout(live *ownership.Object) (Fallout, error)
	// LocksOut reports whether the caller may lack the rights to create the replacement
	// of an object once that is gone.
	LocksOut(live *ownership.Object, replacement tree.Map) (bool, error)
}

// Fallout is what goes with an object.
type Fallout struct {
	Dependents []Dependent
	// Unlisted names the resources that could not be listed, and UnlistedData those of
	// them that hold data.
	Unlisted, UnlistedData []string
}

// A Dependent is an object that goes with another.
type Dependent struct {
	Ref plan.Ref
	// Protected, if set, is why it must not be lost, as a clause: "stays".
	Protected string
}

// A deletion is the one check that every delete passes, be it for a prune, a delete, a
// recreate or a restore.
type deletion struct {
	live   *ownership.Object
	policy Policy
	around Surroundings
	// replacement is what is created in the object's place, if anything is.
	replacement tree.Map
}

// An objection is why an object is not deleted.
type objection struct {
	plan.Reason
	// remedy, if set, would lift it.
	remedy plan.Remedy
}

const permanentRule = "permanent"

func objectTo(rule, format string, args ...any) *objection {
	return &objection{Reason: plan.Reason{Rule: rule, Message: fmt.Sprintf(format, args...)}}
}

func needsDeleteData(format string, args ...any) *objection {
	o := objectTo("delete-data", format+"; to delete it: --delete-data", args...)
	o.remedy = plan.Remedy{Flag: "delete-data"}
	return o
}

// ownObjection returns what in the object itself forbids its delete, or nil.
func (d deletion) ownObjection() *objection {
	content := d.live.Content
	keepMark, data, replaced := tools.KeepMark(content), kindOf(content).Data(content), d.replacement != nil
	switch {
	case kinds.Permanent(d.live.GroupKind(), ownership.RefOf(content).Name):
		return objectTo(permanentRule, "Kubernetes does not allow it to be deleted")
	case d.policy.NeverPrune:
		return objectTo("never-prune", "a policy rule sets neverPrune for it")
	case keepMark != nil:
		return objectTo("never-prune", "it is marked to be kept, with %s", keepMark)
	case data != "" && replaced:
		// --delete-data is for what has left the manifests. This object is still wanted.
		return objectTo("delete-data", "it holds data, and deleting it would destroy %s", data)
	case data != "" && !d.policy.DeleteData:
		return needsDeleteData("deleting it would destroy %s", data)
	case replaced && finalizers(content) != nil:
		return objectTo("recreate", "it has the finalizers %s, so its deletion might never finish", strings.Join(finalizers(content), ", "))
	}
	return nil
}

// A clearance is the outcome of looking around an object.
type clearance struct {
	write      Write
	dependents *plan.Dependents
	reasons    []plan.Reason
	// objection, if set, forbids the delete.
	objection *objection
}

// lookAround finds what the delete does to other objects and to the caller.
func (d deletion) lookAround() (c clearance, err error) {
	c.write = Write{Verb: VerbDelete}
	var fallout Fallout
	if d.around != nil {
		if fallout, err = d.around.Fallout(d.live); err != nil {
			return c, fmt.Errorf("finding what would be deleted with it: %w", err)
		}
	}
	if d.orphans(fallout) {
		c.write.Orphan = true
		c.reasons = []plan.Reason{{Rule: "recreate", Message: "its pods are orphaned and keep running, and the new object adopts them"}}
		return c, nil
	}
	c.dependents = fallout.summary()
	c.objection = d.objectionTo(fallout, c.dependents)
	if c.objection != nil || d.around == nil || d.replacement == nil {
		return c, nil
	}
	locksOut, err := d.around.LocksOut(d.live, d.replacement)
	if err != nil {
		return c, fmt.Errorf("finding out whether your own rights depend on it: %w", err)
	}
	if locksOut {
		c.objection = objectTo("recreate", "it gives you rights that you may need to create its replacement; "+
			"add a binding with another name, and remove this one in a later run")
	}
	return c, nil
}

// orphans reports whether the dependents are left for the replacement to adopt. An
// object with none is deleted as usual, since orphaning waits for the garbage collector.
func (d deletion) orphans(fallout Fallout) bool {
	if d.replacement == nil || !kinds.AdoptsDependents(d.live.GroupKind(), d.live.Content, d.replacement) {
		return false
	}
	unseen := d.around == nil || len(fallout.Unlisted) > 0
	return len(fallout.Dependents) > 0 || unseen && tree.Field[int64](d.live.Content, "status", "observedGeneration") > 0
}

func (d deletion) objectionTo(fallout Fallout, summary *plan.Dependents) *objection {
	const shown = 5
	for _, dependent := range fallout.Dependents {
		if dependent.Protected != "" {
			return objectTo("dependents", "deleting it would destroy %s, which %s", dependent.Ref, dependent.Protected)
		}
	}
	switch {
	case summary == nil || d.policy.DeleteData:
	case len(summary.Data) > 0:
		var names []string
		for _, ref := range summary.Data {
			names = append(names, ref.String())
		}
		return needsDeleteData("deleting it would destroy the data of %s", phrase.First(shown, names))
	case len(fallout.UnlistedData) > 0:
		return needsDeleteData("it may own objects that hold data, and you lack the right to list %s to check",
			strings.Join(fallout.UnlistedData, ", "))
	}
	return nil
}

// summary returns nil if there is nothing to tell.
func (f Fallout) summary() *plan.Dependents {
	if len(f.Dependents)+len(f.Unlisted) == 0 {
		return nil
	}
	summary := &plan.Dependents{Unlisted: f.Unlisted}
	for _, dependent := range f.Dependents {
		kind := dependent.Ref.GroupVersionKind().GroupKind()
		i := slices.IndexFunc(summary.Kinds, func(c plan.KindCount) bool { return c.Group == kind.Group && c.Kind == kind.Kind })
		if i < 0 {
			i, summary.Kinds = len(summary.Kinds), append(summary.Kinds, plan.KindCount{Group: kind.Group, Kind: kind.Kind})
		}
		summary.Kinds[i].Count++
		summary.Objects = append(summary.Objects, dependent.Ref)
		if kinds.Of(kind).HoldsData() {
			summary.Data = append(summary.Data, dependent.Ref)
		}
	}
	return summary
}

// decline adds the objection to the failure that called for a recreate.
func (o *objection) decline(failure *plan.Failure) {
	failure.Hints = append(failure.Hints, "it is not recreated: "+o.Message)
	if o.remedy.Flag != "" {
		failure.Remedies = append(failure.Remedies, o.remedy)
	}
}

const createFailed = "creating the new one failed"

var errNameTaken = errors.New("another object of that name has been created in the meantime")
