package plan

import (
	"encoding/json"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/shell"
)

// A RefusalReason says which rule of ownership stopped a step.
type RefusalReason string

// The reasons for a refusal.
const (
	// Foreign means that the guard found the object to be somebody else's.
	Foreign RefusalReason = "foreign"
	// Conflicting means that the step would change other managers' fields.
	Conflicting RefusalReason = "conflicting"
	// Terminating means that the object is being deleted.
	Terminating RefusalReason = "terminating"
	// Changed means that a restore would undo what happened after the backup.
	Changed RefusalReason = "changed"
	// NoSource means that a revert does not know what was deployed.
	NoSource RefusalReason = "no-source"
	// OtherCluster means that a backup is not known to be of this cluster.
	OtherCluster RefusalReason = "other-cluster"
)

// A Refusal says why ownership stops a step.
type Refusal struct {
	Reason RefusalReason `json:"reason"`
	// Message says it in one line.
	Message string `json:"message"`
	// Owner is set for Foreign.
	Owner *Owner `json:"owner,omitempty"`
	// Conflicts is set for Conflicting.
	Conflicts []Conflict `json:"conflicts,omitempty"`
	// Finalizers is set for Terminating.
	Finalizers []string `json:"finalizers,omitempty"`
	// Remedies, given together, would let the step go ahead.
	Remedies []Remedy `json:"remedies,omitempty"`
	// Removes lists the fields that the Remedies would remove.
	Removes []string `json:"removes,omitempty"`
	// Changes lists the values that they would add or replace, beside the Conflicts.
	Changes []Change `json:"changes,omitempty"`
}

// A Conflict is a field of another manager that the manifest would change.
type Conflict struct {
	Path    string  `json:"path"`
	Manager Manager `json:"manager"`
	// Live and Wanted are nil on the side that lacks the field.
	Live   json.RawMessage `json:"live,omitempty"`
	Wanted json.RawMessage `json:"wanted,omitempty"`
}

// A FailureReason says what sort of error stopped a step.
type FailureReason string

// The reasons for a failure.
const (
	// Invalid means that the manifest, or the object it would make, is wrong.
	Invalid FailureReason = "invalid"
	// Denied means that authorization or admission said no.
	Denied FailureReason = "denied"
	// NotReady means that the object is as the manifest asks, but its rollout
	// failed or the wait for it timed out.
	NotReady FailureReason = "not-ready"
	// Errored is all else, such as a server that does not answer.
	Errored FailureReason = "error"
)

// A Failure is an error that stopped a step.
type Failure struct {
	Reason FailureReason `json:"reason"`
	// Message is the error. It may hold several lines, one for each cause.
	Message string `json:"message"`
	// Paths are the fields that the server objected to.
	Paths []string `json:"paths,omitempty"`
	// Hints explain the cause, one sentence each.
	Hints []string `json:"hints,omitempty"`
	// Managers are those whose leftovers make the object invalid.
	Managers []Manager `json:"managers,omitempty"`
	// Remedies, given together, make the step valid. A dry run has shown it.
	Remedies []Remedy `json:"remedies,omitempty"`
	// Removes and Changes are what the Remedies would do, as in a [Refusal].
	Removes []string `json:"removes,omitempty"`
	Changes []Change `json:"changes,omitempty"`
}

// A Remedy is a consent that the user could give, named as its flag is.
type Remedy struct {
	// Flag is the flag's name without dashes, such as "take-over".
	Flag  string `json:"flag"`
	Value string `json:"value,omitempty"`
}

// String returns the flag as it is typed, quoted for a shell.
func (r Remedy) String() string {
	switch {
	case r.Value == "":
		return "--" + r.Flag
	case r.Flag == "adopt" && strings.ContainsAny(r.Value, `,"`):
		// The flag takes a list, in which such a name is quoted as in CSV.
		return "--adopt=" + shell.Quote(`"`+strings.ReplaceAll(r.Value, `"`, `""`)+`"`)
	case r.Flag == "adopt" || r.Flag == "revert":
		// A flag whose value is optional needs the equals sign.
		return "--" + r.Flag + "=" + shell.Quote(r.Value)
	}
	return "--" + r.Flag + " " + shell.Quote(r.Value)
}
