package controller

import (
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// sameDeploy is how long after an entry's time a second deploy could still leave that time as it
// is. The server counts whole seconds, and the watch takes a moment.
const sameDeploy = 1500 * time.Millisecond

// A witness is what was seen to happen to an object's fields. One state cannot show whether a
// person's field was added or was the deployer's before, nor that a field has been removed.
// A witness never changes, and nil is one that has seen nothing.
type witness struct {
	// appeared are people's fields that were seen to come while the deployer's entry stayed whole.
	appeared *fieldpath.Set
	// overwritten are people's fields that were seen to be there before, as another manager's or
	// nobody's. No manifest has them, so they would pass for added.
	overwritten *fieldpath.Set
	// lost are fields that were, or may have been, the deployer's since its last deploy. One that
	// is removed and then typed in again has not appeared.
	lost *fieldpath.Set
	// vanished are those of the deployer's that nobody took over. While there are any, a new
	// field may be one of them under another name.
	vanished *fieldpath.Set
	// removed are those of vanished that the deployer cannot have dropped itself.
	removed *fieldpath.Set
}

func (w *witness) orEmpty() *witness {
	if w == nil {
		none := fieldpath.NewSet()
		return &witness{none, none, none, none, none}
	}
	return w
}

// shares divides an object's fields by who holds them.
type shares struct {
	deployed, people, others, all *fieldpath.Set
	// deployedAt is the time of the last deploy, and applied says that it was a server-side apply.
	deployedAt time.Time
	applied    bool
}

func sharesOf(subject *deployer.Subject, name string) shares {
	none := fieldpath.NewSet()
	s := shares{deployed: none, people: none, others: none}
	for _, entry := range subject.Entries {
		switch kind := subject.Holder(entry).Kind(); {
		case entry.Subresource == "status":
		case entry.Manager == name && entry.Subresource == "":
			s.deployed = s.deployed.Union(entry.Fields)
			if entry.Applied() || !s.applied && entry.Time.After(s.deployedAt) {
				s.deployedAt, s.applied = entry.Time, entry.Applied()
			}
		case kind == plan.Person || kind == plan.KubectlApply:
			s.people = s.people.Union(entry.Fields)
		default:
			s.others = s.others.Union(entry.Fields)
		}
	}
	s.all = s.deployed.Union(s.people).Union(s.others)
	return s
}

// A state is an object's metadata at one moment.
type state struct {
	*deployer.Subject
	snapshot *snapshot
}

// A sighting says how a state came to be seen.
type sighting struct {
	// afterGap says that it comes from a list, so that states before it may have been missed.
	afterGap bool
	// watchedUntil is the time up to which none was missed.
	watchedUntil time.Time
}

// after returns the witness that has also seen an object go from one state to the next.
func (w *witness) after(before, after state, seen sighting) *witness {
	name := before.LikelyDeployer()
	if name == "" || name != after.LikelyDeployer() {
		return nil
	}
	w = w.orEmpty()
	was, is := sharesOf(before.Subject, name), sharesOf(after.Subject, name)
	next := (*witness)(nil).orEmpty()
	onlyPeople := is.people.Difference(is.deployed).Difference(is.others)
	next.appeared = w.appeared.Intersection(onlyPeople)
	next.overwritten = tree.Filter(onlyPeople, func(field fieldpath.Path) bool {
		ownerless := before.snapshot.hasKey(field) && !tree.Touches(was.all, field)
		return w.overwritten.Has(field) || was.others.Has(field) || ownerless
	})
	redeployed, settled := is.deployedAt.After(was.deployedAt), seen.watchedUntil.Sub(was.deployedAt) > sameDeploy
	if !redeployed {
		unowned := func(field fieldpath.Path) bool { return !tree.Touches(is.all, field) }
		left := was.deployed.Difference(is.deployed)
		// An apply that drops a value which was never stored, such as a null, changes no time either.
		sameSpec := after.snapshot.generation != 0 && after.snapshot.generation == before.snapshot.generation
		gone := tree.Filter(left, func(field fieldpath.Path) bool {
			return unowned(field) && (!sameSpec || tree.Within(field, tree.Path("metadata")))
		})
		unexplained := was.people.Leaves().Difference(w.appeared).Difference(is.people)
		next.lost = w.lost.Union(left).Union(unexplained).Difference(is.deployed)
		next.vanished = w.vanished.Union(gone).Difference(is.deployed)
		next.removed = tree.Filter(w.removed, unowned)
		// An Update that only removes fields leaves its entry's time as it is.
		if was.applied && settled {
			next.removed = next.removed.Union(gone)
		}
		switch {
		case !next.vanished.Empty():
			next.appeared = fieldpath.NewSet()
		case left.Empty() && !was.deployed.Empty():
			next.appeared = next.appeared.Union(tree.Filter(onlyPeople, func(field fieldpath.Path) bool {
				return !tree.Touches(was.all, field) && !tree.Touches(next.lost, field) && !before.snapshot.hasKey(field) &&
					!inOwnerlessParent(field, was, is)
			}))
		}
	}
	// A deploy that was missed may have set any of the fields, before a person changed it.
	if seen.afterGap && (redeployed || !settled) {
		next.appeared = fieldpath.NewSet()
	}
	if next.appeared.Empty() && next.overwritten.Empty() && next.lost.Empty() {
		return nil
	}
	return next
}

// inOwnerlessParent reports whether a value lies in an object or list item that was there with no
// owner, as defaults and what admission injects are. The edit may then have changed the value.
func inOwnerlessParent(field fieldpath.Path, was, is shares) bool {
	last := len(field) - 1
	if last == 0 || field[last].FieldName == nil || tree.Within(field, tree.Path("metadata")) {
		return false
	}
	return !tree.Touches(was.all, field[:last]) && !is.people.Has(field[:last])
}
