package planner

import (
	"maps"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A PlainWrite is an update, a patch or a delete that the caller sends itself.
type PlainWrite struct {
	Policy Policy
	// Content is the object as the caller holds it.
	Content tree.Map
	Deletes bool
	// OurController says that the live object's controller is known to be the caller's. That
	// Content names it proves nothing, because Content is usually a copy of the live object.
	OurController bool
}

// Guard returns the refusal of the write if the object is another owner's, and otherwise nil.
func (w PlainWrite) Guard(live *ownership.Object) *plan.Refusal {
	if w.Policy.Share && !w.Deletes {
		return nil
	}
	manifest := w.Content
	switch {
	case w.OurController:
		manifest = live.Content
	case ownership.SameController(manifest, live.Content):
		manifest = maps.Clone(manifest)
		delete(manifest, "metadata")
	}
	owner, ours := live.Owner(ownership.Claim{Manager: w.Policy.Manager, User: w.Policy.User, Manifest: manifest})
	if ours && w.Deletes && !w.OurController {
		owner, ours = deletionGuard(live, w.Policy)
	}
	if ours || w.Policy.Adopts(owner) {
		return nil
	}
	return foreignRefusal(owner)
}
