package fieldwarden

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// Options configure a [Client]. Only FieldManager is required. With the rest
// left out, a run refuses other owners' objects and stops at every conflict.
type Options struct {
	// FieldManager is the name under which the Client owns fields and objects.
	FieldManager string
	// Namespace is for namespaced objects that name none. The default is
	// "default".
	Namespace string
	// EnforceNamespace makes an object that names another namespace an error.
	EnforceNamespace bool

	// ForceConflicts overwrites conflicting fields of the objects that FieldManager
	// owns. Another owner's object is still refused.
	ForceConflicts bool
	// Adopt claims the objects of any other owner. Field conflicts still
	// stop the run.
	Adopt bool
	// AdoptFrom is Adopt for the objects of these owners only.
	AdoptFrom []string
	// Share applies a few fields to another's object without claiming it. It
	// writes as FieldManager + "/shared".
	Share bool
	// TakeOver takes the fields of these managers, and removes those that are not
	// in the manifest. It adopts an object only if it is one of theirs.
	// A name may also be a tool's, such as "flux", or "helm/RELEASE".
	TakeOver []string
	// Revert says which drift to undo.
	Revert Revert
	// Trust names managers whose fields are never drift.
	Trust []string
	// Person names more managers whose writes are edits by hand, such as a portal's.
	Person []string
	// Ignore lists paths, such as .spec.containers[name=app].image, that keep their
	// live value. A create uses the manifest's.
	Ignore []string
	// Recreate deletes an object and creates it again when only immutable
	// fields stand in the way and the new object is known to be valid.
	Recreate bool
	// RecreateDir is where Recreate first saves the old object. The default is
	// fieldwarden/recreated in $XDG_STATE_HOME, or else in ~/.local/state.
	RecreateDir string
	// Rules set the above for single objects. [ReadPolicy] reads them from a file.
	Rules []Rule

	// Selector, if set, leaves alone the manifests and the members of Set whose
	// labels do not match.
	Selector labels.Selector
	// Set makes the objects members of an ApplySet. It names the set's parent in
	// Namespace: a Secret, or with "configmap/NAME" a ConfigMap.
	Set string
	// Prune deletes the members of Set that are not among the objects, after all
	// else has succeeded.
	Prune bool
	// AllowEmpty lets a run with Prune have no objects, and so delete every member.
	AllowEmpty bool
	// Unread, if set, returns manifests that are next to those of the run and were not
	// read, as in a subfolder. A prune that would delete one of them fails. It is
	// called only if there is something to prune.
	Unread func() []Manifest
	// DeleteData lets a run delete namespaces, CRDs, volumes, claims and snapshots, and
	// the objects that own them. Those are otherwise kept.
	DeleteData bool
	// Backup names a new file in which a run saves each object before it changes
	// or deletes it, and notes those that it creates, for [Client.Restore]. A run that
	// writes nothing leaves no file.
	Backup string
	// RollbackOnFailure has [Client.Apply] undo its writes if one of them fails, or Wait
	// does. The plan's Rollback says how that went. It needs no Backup.
	RollbackOnFailure bool
	// Wait has a run wait until its objects are ready, and those that it deleted
	// are gone.
	Wait bool
	// Timeout limits the time spent on Wait, and on waiting for the finalizers of deleted
	// objects. The default is five minutes.
	Timeout time.Duration

	// KeepGoing writes the objects that can be written even if others are
	// refused or fail.
	KeepGoing bool
	// KeepOwnUpdates is for a caller that also creates, updates or patches
	// under the name FieldManager. Without it, what that name wrote in those
	// ways is reclaimed, and removed if the manifest lacks it.
	KeepOwnUpdates bool
	// Verify asks the server about every object, even one that is known to be
	// unchanged.
	Verify bool
	// Concurrency caps the requests in flight. The default is 32. A Client uses
	// fewer while the server answers 429.
	Concurrency int
	// CacheDir, if set, is a folder to keep the server's schemas in.
	CacheDir string
	// Scheme gives the kinds of typed objects that leave theirs empty. The
	// default knows the built-in kinds.
	Scheme *runtime.Scheme
	// Progress, if set, is told how far a run has come. The calls of one run do
	// not overlap.
	Progress func(Progress)
}

// A Phase is one part of a run.
type Phase string

// The phases, in their order.
const (
	// Reading gets the live objects.
	Reading Phase = "reading"
	// Checking decides each step, and dry-runs those that write.
	Checking Phase = "checking"
	// Writing carries the steps out.
	Writing Phase = "writing"
	// Waiting lasts until the objects are ready or, after Deleting, gone.
	Waiting Phase = "waiting"
	// Deleting removes objects.
	Deleting Phase = "deleting"
)

// Progress says that Done of a phase's Total objects are through.
type Progress struct {
	Phase       Phase
	Done, Total int
	// Pending says, while Waiting, what each remaining object is waiting for.
	Pending []string
}
