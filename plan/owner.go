package plan

import (
	"slices"
	"strings"
	"time"
)

// An OwnerType says what sort of thing owns an object.
type OwnerType string

// The types of owner.
const (
	// ManagerOwner is a field manager. Its name is the manager's.
	ManagerOwner OwnerType = "manager"
	// ControllerOwner is the target of a controller reference, as Kind/name.
	ControllerOwner OwnerType = "controller"
	// ToolOwner is a deploy tool that left its mark: helm, flux, argocd, kapp
	// or kpt.
	ToolOwner OwnerType = "tool"
	// SetOwner is an ApplySet. Its name is the set's id.
	SetOwner OwnerType = "set"
)

// An Owner is the one whose object it is, as a whole.
type Owner struct {
	Type OwnerType `json:"type"`
	Name string    `json:"name"`
	// Unit is the part of a tool that the object is in, such as a Helm release:
	// namespace/name, or only a name. For an operator named "manager", it is its user.
	Unit string `json:"unit,omitempty"`
	// Managers wrote the evidence. The object counts as theirs too.
	Managers []string `json:"managers,omitempty"`
	// Evidence is a clause to follow the name: "applied 7 of its fields".
	Evidence string `json:"evidence"`
	// Time is the last write of Managers, or zero.
	Time time.Time `json:"time,omitzero"`
}

// Is reports whether name is the owner's, or that of one of its managers. A tool's
// name may be followed by its Unit, as in helm/web and helm/shop/web.
func (o Owner) Is(name string) bool {
	unit, ofTool := strings.CutPrefix(name, o.Name+"/")
	return o.Name == name || slices.Contains(o.Managers, name) || ofTool && unit != "" && (unit == o.Unit || unit == o.UnitName())
}

// UnitName returns Unit without its namespace.
func (o Owner) UnitName() string { return o.Unit[strings.LastIndex(o.Unit, "/")+1:] }

// A ManagerKind says what stands behind a manager's name.
type ManagerKind string

// The kinds of manager.
const (
	// Person is an edit by hand. Its fields are drift.
	Person ManagerKind = "person"
	// KubectlApply is a deploy tool on its own objects, and a person on those
	// of another deployer.
	KubectlApply ManagerKind = "kubectl-apply"
	// DeployTool is Helm, Flux, Argo CD or the like.
	DeployTool ManagerKind = "deploy-tool"
	// Controller is a well-known controller, or any writer of status.
	Controller ManagerKind = "controller"
	// UnknownManager is every other name. It is treated as a controller is.
	UnknownManager ManagerKind = "unknown"
)
