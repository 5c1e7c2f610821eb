package inspect

import (
	"encoding/json"
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Basis is what an object was compared with.
type Basis string

// The bases, the best first.
const (
	// FromManifest is a manifest that the caller gave.
	FromManifest Basis = "manifest"
	// FromHelm is Helm's record of the release.
	FromHelm Basis = "helm-release"
	// FromLastApplied is the annotation that client-side apply keeps.
	FromLastApplied Basis = "last-applied"
	// FromManagedFields is the owners alone. They show no removal, and do not tell an added
	// field from a changed one.
	FromManagedFields Basis = "managed-fields"
	// NotDeployed means that no tool is known to deploy the object, so it was not compared.
	NotDeployed Basis = "none"
)

// A DriftReport is the result of [Client.Drift]. Its JSON is what the command line prints
// for -o json. Fields may be added to it, but none changes its meaning.
type DriftReport struct {
	// Objects counts what was scanned, and Bases what each was compared with.
	Objects int           `json:"objects"`
	Bases   map[Basis]int `json:"bases"`
	// Drift has the objects with something to list, in order.
	Drift    []*ObjectDrift `json:"drift"`
	Skipped  []Skipped      `json:"skipped,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	// Clusters is set by [MergeDrift].
	Clusters []ClusterSummary `json:"clusters,omitempty"`
}

// Count returns how many objects have drift that counts, and is not in a baseline.
func (r *DriftReport) Count() (n int) {
	for _, object := range r.Drift {
		if object.Drifted() {
			n++
		}
	}
	return n
}

// An ObjectDrift is how one object differs from what was deployed.
type ObjectDrift struct {
	// Cluster is set by [MergeDrift].
	Cluster  string      `json:"cluster,omitempty"`
	Object   plan.Ref    `json:"object"`
	Source   plan.Source `json:"source,omitzero"`
	Deployer string      `json:"deployer,omitempty"`
	Basis    Basis       `json:"basis"`
	// Missing says that the object of a manifest does not exist.
	Missing bool `json:"missing,omitempty"`
	// Known says that it was missing in the baseline too.
	Known bool `json:"known,omitempty"`
	// Fields leaves out those that are Held.
	Fields []DriftedField `json:"fields"`
	Held   []DriftedField `json:"held,omitempty"`
	// Patch is a strategic merge patch that makes the edits in the manifest. It is nil for
	// a Secret, and if there are none.
	Patch  map[string]any `json:"-"`
	Stored Stored         `json:"-"`
}

// Drifted reports whether the object has drift that counts, and is not in a baseline.
func (o *ObjectDrift) Drifted() bool {
	return o.Missing && !o.Known || slices.ContainsFunc(o.Fields, func(field DriftedField) bool { return field.Counts && !field.Known })
}

// A DriftedField is one difference.
type DriftedField struct {
	Path   string           `json:"path"`
	Change plan.DriftChange `json:"change"`
	Cause  plan.DriftCause  `json:"cause"`
	// Value is the live value, and Wanted the deployed one. Each is nil if there is none, or
	// it is not known. The values of a Secret are masked.
	Value  json.RawMessage `json:"value,omitempty"`
	Wanted json.RawMessage `json:"wanted,omitempty"`
	// Manager owns the field now. It is nil for a removal, of which the server keeps no record.
	Manager *plan.Manager `json:"manager,omitempty"`
	// Counts is false for a held field, and without Strict for a scale or an unknown manager.
	Counts bool `json:"counts"`
	// Known says that the baseline has it too.
	Known bool `json:"known,omitempty"`
	// Hold is the hold on the field. Its Paths name only this field.
	Hold *plan.Hold `json:"hold,omitempty"`
}

// describe masks what a comparison found.
func (c *comparison) describe() *ObjectDrift {
	object := &ObjectDrift{
		Object: c.key.Ref(), Source: c.source, Deployer: c.drift.Deployer, Basis: c.basis, Missing: c.live == nil,
		Fields: []DriftedField{},
	}
	if c.live == nil {
		return object
	}
	object.Stored = Stored{c.key.Resource.Plural, createdAt(c.live.Content)}
	live, wanted := c.live.Content, tree.Map(nil)
	if secret.Is(live) {
		wanted = tree.Map{"apiVersion": "v1", "kind": "Secret"}
		if c.wanted != nil {
			wanted = tree.Merge(c.wanted.Record, c.wanted.Content)
		}
		wanted, live = secret.MaskPair(wanted, live)
	} else {
		object.Patch = c.patch()
	}
	for _, found := range c.drift.Fields {
		field := describeField(found, live, wanted)
		if found.Hold != nil {
			object.Held = append(object.Held, field)
		} else {
			object.Fields = append(object.Fields, field)
		}
	}
	return object
}

// describeField takes the values from the two masked objects, if wanted is not nil.
func describeField(found planner.DriftField, live, wanted tree.Map) DriftedField {
	field := DriftedField{
		Path: ownership.PathOf(found.Path).String(), Change: found.Change, Cause: found.Cause, Counts: found.Counts,
	}
	if found.Hold != nil {
		field.Hold = new(*found.Hold)
		field.Hold.Paths = []string{field.Path}
	}
	shown := func(v any, masked tree.Map) json.RawMessage {
		if v == nil {
			return nil
		}
		if wanted != nil {
			v, _ = tree.Get(masked, found.Path)
		}
		return encodeValue(v)
	}
	field.Value, field.Wanted = shown(found.Live, live), shown(found.Wanted, wanted)
	if found.Owner != nil {
		field.Manager = new(found.Owner.Describe())
	}
	return field
}
