package histories

import (
	"slices"

	"github.com/fieldwarden/fieldwarden/plan"
)

// The checks in this file are of what a successful run and its flags achieve.

func (o *outcome) manifestIsLive() error {
	for _, path := range o.wanted.paths(func(n *node) bool { return o.before.raw == nil || !o.ignored.MatchString(n.path) }) {
		n, live := o.wanted[path], o.after.nodes[path]
		if n.leaf && (live == nil || !n.shape.means(n.value, live.value)) && !o.inIgnoredItem(n) {
			return broken("manifest, value", "%s should be %s and is %q", path, text(n.value), o.after.nodes.text(path))
		}
		if !sameOrder(n, live) && !slices.ContainsFunc(n.order(), func(step string) bool { return o.ignored.MatchString(path + step) }) {
			return broken("manifest, order", "%s should be in the order %v and is in %v", path, n.order(), live.order())
		}
	}
	return nil
}

func (o *outcome) inIgnoredItem(n *node) bool {
	return n.item() != nil && o.ignored.MatchString(n.item().path)
}

func (o *outcome) ignoredPathsStay() error {
	if o.before.raw == nil {
		return nil
	}
	for _, path := range differences(o.before.nodes, o.after.nodes) {
		match := o.ignored.FindStringSubmatch(path)
		if match == nil || o.givenBack(path) {
			continue
		}
		// A list item around an ignored path still comes and goes with the manifest.
		root := o.before.nodes[match[1]]
		if root == nil {
			root = o.after.nodes[match[1]]
		}
		if item := root.item(); item != nil && (o.before.nodes[item.path] == nil || o.after.nodes[item.path] == nil) {
			continue
		}
		if n := o.after.nodes[path]; o.before.nodes[path] == nil && n.isDefault() {
			continue
		}
		return broken("ignore", "%s was %q and is %q", path, o.before.nodes.text(path), o.after.nodes.text(path))
	}
	return nil
}

// removable reports whether a leaf is there only because somebody put it there.
func (o *outcome) removable(n *node) bool {
	return n.leaf && !n.isKey && !n.isDefault() && o.wanted[n.path] == nil && !o.ignored.MatchString(n.path)
}

// releasedFieldsGo checks that a field which the manifest lacks goes if only we,
// and those whom we take over or revert, held it.
func (o *outcome) releasedFieldsGo() error {
	for _, path := range o.after.nodes.paths(o.removable) {
		owners := o.before.owners(path)
		holds := func(e entry) bool { return !o.isOurs(e) && (!o.claims(e) || kept(path)) }
		if len(owners) > 0 && !slices.ContainsFunc(owners, holds) {
			return broken("released", "%s stays, although only %v held it", path, owners)
		}
	}
	for _, e := range o.after.entries {
		for _, path := range o.after.nodes.paths(func(n *node) bool { return n.leaf && !n.isKey && e.paths[n.path] && !o.spared(n.path) }) {
			if o.claims(e) && !o.isOurs(e) && o.after.annotation(ownerAnnotation) != nil && section(o.after.content, "metadata")["managedFields"] != nil {
				return broken("claimed", "%s still owns %s", e, path)
			}
		}
	}
	return nil
}

// needed reports whether the object would be invalid without a node.
func (o *outcome) needed(n *node) bool {
	frozen := o.after.content["immutable"] == true && !within(n.path, ".metadata") || o.name == "Secret" && n.path == ".type"
	if item := n.item(); item != nil && item.parent.shape.required && len(item.parent.order()) == 1 && !o.hasOwnedPart(item.parent) {
		return true // A list that may not be empty needs one of its items, which stays whole.
	}
	return frozen || n.shape.required && slices.ContainsFunc(o.after.nodes.paths(func(other *node) bool {
		return within(other.path, n.parent.path)
	}), func(path string) bool { return len(o.after.owners(path)) > 0 || o.spared(path) })
}

func (o *outcome) hasOwnedPart(n *node) bool {
	return len(o.after.nodes.paths(func(part *node) bool {
		return part.path != n.path && within(part.path, n.path) && len(o.after.owners(part.path)) > 0
	})) > 0
}

// mayOnceHaveBeenAtomic reports whether a node of a custom kind lies in a value that
// the manifest lacks, and that is recorded only as a whole, by another manager.
func (o *outcome) mayOnceHaveBeenAtomic(n *node) bool {
	for p := n.parent; o.custom && within(p.path, ".spec") && p.path != ".spec"; p = p.parent {
		owners := o.after.owners(p.path)
		if len(owners) > 0 && !slices.ContainsFunc(owners, o.isOurs) && o.wanted[p.path] == nil && !o.hasOwnedPart(p) {
			return true
		}
	}
	return false
}

func (o *outcome) driftIsRevertedOrReported() error {
	if o.flags.has("share") {
		return nil
	}
	for _, path := range o.after.nodes.paths(func(n *node) bool { return o.removable(n) && !kept(n.path) }) {
		owners := o.after.owners(path)
		if len(owners) == 0 && (o.needed(o.after.nodes[path]) || o.mayOnceHaveBeenAtomic(o.after.nodes[path])) ||
			slices.ContainsFunc(owners, func(e entry) bool { return !e.isPerson() || o.flags.has("trust="+e.manager) }) {
			continue
		}
		if len(owners) == 0 && o.flags.reverts("unowned") {
			return broken("revert", "%s stays, and nobody owns it", path)
		}
		if !slices.ContainsFunc(o.done.Drift, func(d plan.Drift) bool { return within(path, d.Path) }) {
			return broken("drift, missed", "%s, which %v own, is not reported", path, owners)
		}
	}
	for _, drift := range o.done.Drift {
		if n := o.after.nodes[drift.Path]; n == nil || o.wanted[drift.Path] != nil && n.leaf {
			return broken("drift, false", "%s is reported, but is the manifest's or not there", drift.Path)
		}
	}
	return nil
}

// remedies returns what a stopped run suggests.
func (r reply) remedies() []plan.Remedy {
	switch {
	case r.Refusal != nil:
		return r.Refusal.Remedies
	case r.Failure != nil:
		return r.Failure.Remedies
	}
	return nil
}

// remedied checks that a run with the suggested flags got past the obstacle.
func remedied(first, next reply) error {
	same := first.Failure != nil && next.Failure != nil
	if a, b := first.Refusal, next.Refusal; a != nil && b != nil && a.Reason == b.Reason {
		same = a.Reason != plan.Conflicting || slices.ContainsFunc(a.Conflicts, func(c plan.Conflict) bool {
			return slices.ContainsFunc(b.Conflicts, func(d plan.Conflict) bool { return c.Path == d.Path && c.Manager.String() == d.Manager.String() })
		})
	}
	if same {
		return broken("remedy", "after %v\nthe remedy led to %v", first.err, next.err)
	}
	return nil
}
