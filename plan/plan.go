package plan

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Plan is the steps of one run, in the order of its manifests.
type Plan struct {
	Steps []Step `json:"steps"`
	// Warnings are those that belong to no single step.
	Warnings []string `json:"warnings,omitempty"`
	// Rollback holds the steps that undid a run which had failed.
	Rollback *Plan `json:"rollback,omitempty"`
}

// Writes reports whether any step changes the cluster.
func (p *Plan) Writes() bool {
	return slices.ContainsFunc(p.Steps, func(step Step) bool { return step.Action.Writes() })
}

// An Action is what was decided for one object.
type Action string

// The actions.
const (
	// Create makes an object that does not exist.
	Create Action = "create"
	// Unchanged leaves an object alone that needs no write.
	Unchanged Action = "unchanged"
	// Apply is a server-side apply to an existing object.
	Apply Action = "apply"
	// Rewrite stores content and owners together, for a take-over, a revert or
	// a repair.
	Rewrite Action = "rewrite"
	// Recreate deletes an object and creates it again.
	Recreate Action = "recreate"
	// Delete removes an object.
	Delete Action = "delete"
	// Keep spares an object that a prune or a delete would have removed. Its
	// Reasons say why.
	Keep Action = "keep"
	// Refuse leaves an object alone because of who owns it. See Step.Refusal.
	Refuse Action = "refuse"
	// Fail leaves an object alone because of an error. See Step.Failure.
	Fail Action = "fail"
)

// Writes reports whether the action changes the cluster.
func (a Action) Writes() bool {
	return a == Create || a == Apply || a == Rewrite || a == Recreate || a == Delete
}

// An Outcome says what became of a step.
type Outcome string

// The outcomes.
const (
	// NotWritten means that the run did not change the object: there was
	// nothing to do, it only planned, or it stopped first.
	NotWritten Outcome = "not-written"
	// Written means that the server stored the change.
	Written Outcome = "written"
	// Unknown means that a write was sent and no answer came back. Running
	// again settles it.
	Unknown Outcome = "unknown"
)

// A Step is the decision about one object.
type Step struct {
	Object  Ref     `json:"object"`
	Source  Source  `json:"source,omitzero"`
	Action  Action  `json:"action"`
	Outcome Outcome `json:"outcome"`
	// Reasons name the consents and repairs that shaped the step.
	Reasons []Reason `json:"reasons,omitempty"`
	// Changes are the values that change in an existing object.
	Changes []Change `json:"changes,omitempty"`
	// Transfers are the fields whose owners change.
	Transfers []Transfer `json:"transfers,omitempty"`
	// Dependents are deleted along with the object, by a Delete or a Recreate.
	Dependents *Dependents `json:"dependents,omitempty"`
	// Drift is what stays although the manifest does not ask for it.
	Drift   []Drift  `json:"drift,omitempty"`
	Refusal *Refusal `json:"refusal,omitempty"`
	// Failure is set when Action is Fail, and when a write went wrong.
	Failure  *Failure `json:"failure,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// WaitsFor is set while the server cannot check the step, because that
	// object of the same run has to be written first.
	WaitsFor *Ref `json:"waitsFor,omitempty"`
	// SavedTo is the file that holds the object as it was before a Recreate.
	SavedTo string `json:"savedTo,omitempty"`
	// Ready says that a run that waited saw the object become ready or, after a
	// Delete, go away.
	Ready bool `json:"ready,omitempty"`

	// Before and After are the object on either side of a step that writes,
	// for showing a diff; nil means that it does not exist. They lack status
	// and the metadata that the server and fieldwarden keep for themselves.
	Before *unstructured.Unstructured `json:"-"`
	After  *unstructured.Unstructured `json:"-"`
}

// A Ref names an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// GroupVersionKind returns the object's type.
func (r Ref) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
}

// String returns Kind/namespace/name, or Kind/name.
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + "/" + r.Name
	}
	return r.Kind + "/" + r.Namespace + "/" + r.Name
}

// A Source is where a manifest was read from.
type Source struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

// String returns file:line.
func (s Source) String() string {
	if s.Line == 0 {
		return s.File
	}
	return s.File + ":" + strconv.Itoa(s.Line)
}

// A Reason is one consent or repair that was used.
type Reason struct {
	// Rule is a flag's name, such as "take-over", or "repair/" and the name of
	// a repair.
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

// A Change is one value that is added, replaced or removed. Before or After is
// nil on the side that lacks it.
type Change struct {
	Path   string          `json:"path"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// A Manager is one owner of fields: an entry of managedFields.
type Manager struct {
	Name string `json:"name"`
	// Operation is Apply or Update.
	Operation   string      `json:"operation"`
	Subresource string      `json:"subresource,omitempty"`
	Kind        ManagerKind `json:"kind"`
	// Time is its last write, or zero.
	Time time.Time `json:"time,omitzero"`
	// Writer is set only where an audit log was read.
	Writer *Writer `json:"writer,omitempty"`
}

// String returns the quoted name, the operation and any subresource.
func (m Manager) String() string {
	if m.Subresource == "" {
		return strconv.Quote(m.Name) + " (" + m.Operation + ")"
	}
	return strconv.Quote(m.Name) + " (" + m.Operation + ", " + m.Subresource + ")"
}

// A Transfer is some fields that change owners.
type Transfer struct {
	// From stops owning them. It is nil when nobody does.
	From *Manager `json:"from,omitempty"`
	// To is the manager that owns them afterwards. It is empty when From only
	// lets go of them, as when they are removed.
	To    string   `json:"to,omitempty"`
	Paths []string `json:"paths"`
}

// Drift is a field that the manifest lacks, and that a person or another deploy
// tool set, or that nobody owns.
type Drift struct {
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
	// Manager is nil for a field that nobody owns.
	Manager *Manager `json:"manager,omitempty"`
	// Remedy would remove the field.
	Remedy Remedy `json:"remedy"`
}
