// Package planner decides what to do with one object. A [Goal] says what is wanted of
// it, and turns its live state into a [Decision]: a step to show, and the write for it.
//
// The package is pure. What only the server knows, it asks through [Server], so the same
// input and the same answers give the same decision.
//
//	Apply     decide.go    the object is as its manifest says
//	Remove    remove.go    the object is gone
//	Restore   restore.go   the object is as a backup has it
//	Record    record.go    a set's parent lists the kinds and namespaces of its members
//	Transfer  transfer.go  some fields have another owner
//	Relabel   transfer.go  no entry names a removed API version
//	Revert    revert.go    the edits that [FindDrift] finds are undone
//	Hold      hold.go      some fields are left alone for a while
//
// Whichever goal deletes an object passes deletion.go, and taken.go says who has adopted one.
//
// An Apply to an existing object goes like this:
//
//	call.go         an operator's preconditions and finalizers
//	guard.go        is the object ours, or may it become ours?
//	fingerprint.go  is it known to be unchanged, without asking?
//	edits.go        the table of edits that come before the merge
//	consent.go      edit its entries in memory: take over, revert
//	takeover.go     which entries does a name such as helm/web mean? helm.go guards generated Secrets
//	repairs.go      fix the records that nobody chose
//	versions.go     find what entries of other API versions own
//	ignore.go       put live values into the manifest
//	trial.go        merge locally, and dry-run the write
//	foresee.go      or, for an operator's plain change of values, trust the merge
//	admitted.go     keep what admission made of our values on create
//	outcomes.go     fix what the dry run shows to be in the way
//	catchup.go      make a hand edit ours once the manifest has it
//	conflicts.go    would others' fields change?
//	invalid.go      if it is invalid, whose leftovers are the cause?
//	immutable.go    or can a field not change, and would the object be valid as a new one?
//	irreversible.go or is it another's change, which cannot be undone?
//	effects.go      what else would a suggested flag change?
//	step.go         describe the result
package planner

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Goal is what is wanted of one object.
type Goal interface {
	// Decide changes none of its arguments. live is nil if the object does not exist,
	// and now is the time to put on our entry in a rewrite.
	Decide(live *ownership.Object, server Server, now time.Time) Decision
}

// A Server answers questions about the object that is being decided.
type Server interface {
	// Model returns the kind's schema, or [model.ErrMissing].
	Model() (*model.Model, error)
	// Serves reports whether the kind is served in an API version.
	Serves(apiVersion string) (bool, error)
	// Replicas returns the field that a custom kind's scale subresource sets, or
	// nil if it has none, or its definition may not be read.
	Replicas() (fieldpath.Path, error)
	// View returns the object in another API version.
	View(apiVersion string) (*ownership.Object, error)
	// DryRun returns what a write would store, or the server's error. For a
	// delete it returns no object.
	DryRun(Write) (*ownership.Object, error)
}

// A Verb is a way of writing.
type Verb int

// The verbs.
const (
	// VerbApply is a server-side apply of Content.
	VerbApply Verb = iota
	// VerbRewrite patches the live object to be Content, with Entries as its owners.
	VerbRewrite
	// VerbCreate is a plain create of Content.
	VerbCreate
	// VerbDelete removes the live object.
	VerbDelete
)

// A Write is one request that changes an object.
type Write struct {
	Verb    Verb
	Manager string
	Content tree.Map
	Force   bool
	Entries []ownership.Entry
	// Orphan has a delete leave the object's dependents.
	Orphan bool
}

// A Decision is a Step and the means to carry it out.
type Decision struct {
	// Step is for people, so a Secret's values are masked in it. Its Source and
	// Outcome are not the planner's to know.
	Step plan.Step
	// Write is set for a step that writes. For a Recreate it is the delete.
	Write *Write
	// Expected is what the step will make of an existing object, for the backup. It is not masked.
	Expected tree.Map
	// Then, if set, follows the write.
	Then *FollowUp
	// Verify, if set, checks the server's answer to the write.
	Verify func(answer *ownership.Object) error
	// Cause is the error behind Step.Failure.
	Cause error
	Notes Notes
}

// A FollowUp is the second write of a step that needs two.
type FollowUp struct {
	// Goal is given the object as the first write left it, which is nil after a delete.
	Goal func(stored *ownership.Object) Goal
	// Failure starts the error if the goal is not reached.
	Failure string
}

// Notes are what a decision found out that its Step does not show.
type Notes struct {
	// Ignored holds those of Policy.Ignore that name something in this object, as text.
	Ignored sets.Set[string]
	// Managers are those of the live object, if the policy names any to take over or trust.
	Managers []string
	// Release is set if the object is taken from a Helm release.
	Release *Release
	// Rules are the positions of the rules that select an object that is to be removed.
	Rules []int
	// LeftSet says that an object with the set's label is not a member, or no longer.
	LeftSet bool
	// CopiedLabel says more: a controller copied the label, so the user need not hear of it.
	CopiedLabel bool
	// Finalizers are those of an object that is to be removed.
	Finalizers []string
	// LeansOnModel says that the decision would be wrong if the schema of this
	// custom kind had changed since it was fetched, and may be so.
	LeansOnModel bool
	// ModelDisproved says more: the server has merged by another schema.
	ModelDisproved bool
	// Foreseen says that the write had no dry run, so the server may still reject it.
	Foreseen bool
}

func unchanged() Decision { return Decision{Step: plan.Step{Action: plan.Unchanged}} }

func refused(refusal *plan.Refusal) Decision {
	return Decision{Step: plan.Step{Action: plan.Refuse, Refusal: refusal}}
}
