package plan

import "time"

// A DriftChange says how a field differs from what was deployed.
type DriftChange string

// The changes.
const (
	// FieldAdded is a field that the deployed manifest lacks.
	FieldAdded DriftChange = "added"
	// FieldChanged is a field that has another value in that manifest.
	FieldChanged DriftChange = "changed"
	// FieldRemoved is a field of that manifest that the object lacks.
	FieldRemoved DriftChange = "removed"
	// FieldEdited was added or changed. Without the manifest, the two look the same.
	FieldEdited DriftChange = "edited"
)

// A DriftCause says who is behind a difference.
type DriftCause string

// The causes.
const (
	// ByPerson is an edit by hand.
	ByPerson DriftCause = "person"
	// ByScale is a replica count that was not set by a known autoscaler.
	ByScale DriftCause = "scale"
	// ByUnknown is a manager that may be a person or a controller, such as curl.
	ByUnknown DriftCause = "unknown-manager"
	// ByDeployer means that the deployer's own value differs from the given manifest.
	ByDeployer DriftCause = "deployer"
	// ByUnrecorded means that the server has no record of who it was, as for every removal.
	ByUnrecorded DriftCause = "unrecorded"
)

// A Hold keeps fieldwarden from changing some fields of an object for a while.
type Hold struct {
	Paths  []string  `json:"paths"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
	// By is the user who made it, as that user's client wrote it down. It may be empty.
	By string `json:"by,omitempty"`
}

// A Writer is what an audit log says of the user behind a manager's entry.
type Writer struct {
	// User made the entry's last write. It is empty if the log does not single one out.
	User string `json:"user,omitempty"`
	// Only says that no other user has written to the object as this manager, so that all
	// of the entry's fields are User's. Otherwise User is only the last writer.
	Only bool `json:"only,omitempty"`
	// Others are the other users who wrote to the object as this manager.
	Others []string `json:"others,omitempty"`
}
