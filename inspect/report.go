package inspect

import (
	"slices"

	"github.com/fieldwarden/fieldwarden/plan"
)

// A Report is the result of an audit. Its JSON is what the command line prints
// for -o json. Fields may be added to it, but none changes its meaning.
type Report struct {
	// Objects counts what was scanned.
	Objects int `json:"objects"`
	// Findings are ordered by severity, the worst first, and then by object.
	Findings []Finding `json:"findings"`
	// Managers are ordered by how many objects they write to.
	Managers []Presence `json:"managers"`
	Overlaps []Overlap  `json:"overlaps"`
	Skipped  []Skipped  `json:"skipped,omitempty"`
	Warnings []string   `json:"warnings,omitempty"`
	// Blames is set on request. See [AuditOptions].
	Blames []*Blame `json:"blames,omitempty"`
	// Clusters is set by [MergeAudits].
	Clusters []ClusterSummary `json:"clusters,omitempty"`
}

// Count returns how many findings are at least as severe as least, and are not in a baseline.
func (r *Report) Count(least Severity) (n int) {
	for _, finding := range r.Findings {
		if finding.Severity.rank() >= least.rank() && !finding.Known {
			n++
		}
	}
	return n
}

// A Severity says how urgent a finding is.
type Severity string

// The severities, the mildest first.
const (
	// SeverityInfo needs no action.
	SeverityInfo Severity = "info"
	// SeverityWarning means that deploys succeed and do not do what they say.
	SeverityWarning Severity = "warning"
	// SeverityError means that a deploy fails, or will once it removes something.
	SeverityError Severity = "error"
)

func (s Severity) rank() int {
	return slices.Index([]Severity{SeverityInfo, SeverityWarning, SeverityError}, s)
}

// A Finding is one problem of one object.
type Finding struct {
	// Cluster is set by [MergeAudits].
	Cluster string `json:"cluster,omitempty"`
	// Rule is the name of what found it, such as "wedge".
	Rule     string      `json:"rule"`
	Severity Severity    `json:"severity"`
	Object   plan.Ref    `json:"object"`
	Source   plan.Source `json:"source,omitzero"`
	// Message says why, in one sentence.
	Message string `json:"message"`
	// Deployer is the manager that was taken to deploy the object, if any.
	Deployer string `json:"deployer,omitempty"`
	// Managers are those that are in the way.
	Managers []plan.Manager `json:"managers,omitempty"`
	Paths    []string       `json:"paths,omitempty"`
	// AlsoMoves lists the fields, beside Paths, that Fix gives to the deployer. Its next
	// apply removes those of either list that its manifest lacks.
	AlsoMoves []string `json:"alsoMoves,omitempty"`
	// Fix is a fieldwarden command that makes the finding go, quoted for a POSIX
	// shell. The fix of a hand edit is a revert. Every other changes owners only.
	Fix string `json:"fix"`
	// Known says that the baseline has it too.
	Known bool `json:"known,omitempty"`
}

// A Presence is one manager across a scan. Writes to status are left out.
type Presence struct {
	Name    string           `json:"name"`
	Kind    plan.ManagerKind `json:"kind"`
	Objects int              `json:"objects"`
}

// An Overlap is two managers that write to the same objects of one kind. Writes to status
// are left out, and so is whatever follows an object's first 50 entries.
type Overlap struct {
	// Kind is a name such as "Deployment.apps".
	Kind     string    `json:"kind"`
	Managers [2]string `json:"managers"`
	// Objects counts those that both have an entry on.
	Objects int `json:"objects"`
	// CoOwned counts those of them on which both own one same field.
	CoOwned int `json:"coOwned"`
}
