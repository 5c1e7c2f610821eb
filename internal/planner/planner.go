// Package planner decides what to do with one object: from its manifest, its
// live state, its schema and a policy it makes a Step and the write for it.
//
// It is pure. What only the server knows, it asks through [Server], so the same
// input and the same answers give the same decision.
//
// A decision about an existing object goes like this:
//
//	guard.go        is the object ours, or may it become ours?
//	fingerprint.go  is it known to be unchanged, without asking?
//	consent.go      edit its entries in memory: take over, revert
//	repairs.go      mend the records that nobody chose
//	versions.go     find what entries of other API versions own
//	ignore.go       put live values into the manifest
//	trial.go        merge locally, and dry-run the write
//	mend.go         mend what the dry run shows to be in the way
//	conflicts.go    would others' fields change?
//	invalid.go      if it is invalid, whose leftovers are the cause?
//	irreversible.go or is it another's change, which cannot be undone?
//	step.go         describe the result
package planner

import (
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Policy is what the user has consented to for one object.
type Policy struct {
	Manager string
	// Set is the id of the ApplySet that the object is to be a member of.
	Set string

	ForceConflicts bool
	Adopt          bool
	AdoptFrom      []string
	// Share overrides Set, Adopt, TakeOver, the reverts and Recreate.
	Share         bool
	TakeOver      []string
	RevertManual  bool
	RevertUnowned bool
	Trust         []string
	Ignore        []ownership.Path
	// Absent paths are removed, whoever owns them, also from the manifest.
	Absent   []ownership.Path
	Recreate bool
	// CreateOnly leaves an object that exists alone, whosever it is.
	CreateOnly bool

	KeepOwnUpdates bool
	Verify         bool
}

// Input is all that a decision starts from. Decide changes none of it.
type Input struct {
	// Manifest has been through [Normalize].
	Manifest tree.Map
	// Live is nil for an object that does not exist.
	Live   *ownership.Object
	Policy Policy
	// Now is the time to put on our entry in a rewrite.
	Now time.Time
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
	// DryRun returns what a write would store, or the server's error. For a
	// Delete it returns no object.
	DryRun(Write) (*ownership.Object, error)
}

// A Verb is a way of writing.
type Verb int

// The verbs.
const (
	// Apply is a server-side apply of Content.
	Apply Verb = iota
	// Rewrite patches the live object to be Content, with Entries as its owners.
	Rewrite
	// Create is a plain create of Content, which is only ever dry-run.
	Create
	// Delete removes the live object.
	Delete
)

// A Write is one request that changes an object.
type Write struct {
	Verb    Verb
	Manager string
	Content tree.Map
	Force   bool
	Entries []ownership.Entry
}

// A Decision is a Step and the means to carry it out.
type Decision struct {
	// Step lacks its Source, which the planner does not know.
	Step plan.Step
	// Write is set for a step that writes. For a Recreate it is the apply that
	// follows the delete. After a Rewrite the caller has to [Settle].
	Write *Write
	// Cause is the error behind Step.Failure.
	Cause error
	// Ignored holds those of Policy.Ignore that name something in this object.
	Ignored []ownership.Path
	// LeansOnModel says that the decision would be wrong if the schema of this
	// custom kind had changed since it was fetched, and may be so.
	LeansOnModel bool
	// ModelDisproved says more: the server has merged by another schema.
	ModelDisproved bool
}
