package histories

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/plan"
)

// A violation is a broken promise. The name of its rule starts its text.
type violation struct{ rule, detail string }

func (v *violation) Error() string { return v.rule + ": " + v.detail }

func broken(rule, format string, args ...any) error {
	return &violation{rule, fmt.Sprintf(format, args...)}
}

// An outcome is one run with all that the oracle knows about it.
type outcome struct {
	*kind
	flags         flags
	ignored       *regexp.Regexp
	wanted        nodes
	before, after *state
	// shown is the step of the diff, and done that of the apply.
	shown, done reply
}

func (o *outcome) check() error {
	checks := []func() error{o.guardHolds, o.stoppedMeansUntouched, o.applyDoesWhatDiffShowed}
	if o.done.err == nil {
		checks = append(checks, o.othersKeepTheirFields, o.ownerlessFieldsStay, o.diffIsComplete,
			o.manifestIsLive, o.ignoredPathsStay, o.releasedFieldsGo, o.driftIsRevertedOrReported)
	}
	for _, check := range checks {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (o *outcome) isOurs(e entry) bool {
	if o.flags.has("share") {
		return e.String() == us+"/shared Apply"
	}
	return e.String() == us+" Apply"
}

func (o *outcome) repaired(name string) bool {
	return slices.ContainsFunc(o.shown.Reasons, func(r plan.Reason) bool { return strings.HasPrefix(r.Rule, "repair/"+name) })
}

// claims reports whether the flags, or a repair that the diff showed, make an
// entry's fields ours.
func (o *outcome) claims(e entry) bool {
	return e.subresource != "status" && (o.flags.has("take-over="+e.manager) ||
		o.flags.reverts("manual") && e.isPerson() && !o.flags.has("trust="+e.manager) ||
		e.manager == us && e.operation == "Update" && o.repaired("own-update"))
}

// caughtUp reports whether a person may lose a value that stays, because the manifest now has it
// too. The server's defaults beside it go with it.
func (o *outcome) caughtUp(e entry, n *node) bool {
	shown := slices.ContainsFunc(o.shown.Reasons, func(r plan.Reason) bool { return r.Rule == "catch-up" })
	return shown && e.isPerson() && !o.flags.has("trust="+e.manager) && !o.ignored.MatchString(n.path) &&
		(o.wanted[n.path] != nil || n.isDefault())
}

// spared reports whether a claim leaves a field where it is.
func (o *outcome) spared(path string) bool {
	return o.ignored.MatchString(path) || kept(path) && o.wanted[path] == nil
}

// wentWithItem reports whether a list item or map around a node has gone
// because those who held it let go of it.
func (o *outcome) wentWithItem(n *node) bool {
	for p := n.parent; p != nil; p = p.parent {
		if o.after.nodes.text(p.path) == "" && (p.isItem || len(o.before.owners(p.path)) > 0 || o.flags.reverts("unowned")) {
			return true
		}
	}
	return false
}

// wentWithRequired reports whether a record around a node has gone, whose owners
// let go of a field that it requires.
func (o *outcome) wentWithRequired(n *node) bool {
	for p := n.parent; p.path != "" && o.after.nodes[p.path] == nil; p = p.parent {
		for name, field := range p.shape.fields {
			if field.required && len(o.before.owners(p.path+fieldStep(name))) > 0 {
				return true
			}
		}
	}
	return false
}

// inDroppedItem reports whether a path is ignored, and the list item around what
// is ignored has gone.
func (o *outcome) inDroppedItem(path string) bool {
	match := o.ignored.FindStringSubmatch(path)
	if match == nil {
		return false
	}
	item := o.before.nodes[match[1]].item()
	return item != nil && o.after.nodes[item.path] == nil
}

// givenBack reports whether a path is a node port of a Service whose type no longer
// has any. The server removes those, and rejects a Service that keeps them.
func (o *outcome) givenBack(path string) bool {
	return strings.HasSuffix(path, ".nodePort") && o.after.nodes[path] == nil && section(o.after.content, "spec")["type"] == "ClusterIP"
}

func (o *outcome) guardHolds() error {
	if o.before.raw == nil || o.flags.has("share") || section(o.before.content, "metadata")["deletionTimestamp"] != nil {
		return nil
	}
	owner := o.before.annotation(ownerAnnotation)
	ours := owner == us || owner == nil && slices.ContainsFunc(o.before.entries, func(e entry) bool { return e.manager == us })
	refused := o.done.Refusal != nil && o.done.Refusal.Reason == plan.Foreign
	named := func(name any) bool {
		return o.flags.has(fmt.Sprint("adopt=", name)) || o.flags.has(fmt.Sprint("take-over=", name))
	}
	consent := o.flags.has("adopt") || named(owner) || named(noRecord) || slices.ContainsFunc(o.before.entries, func(e entry) bool { return named(e.manager) })
	switch {
	case refused && (ours || o.flags.has("adopt")):
		return broken("guard", "an object that is ours or adopted was refused")
	case !refused && !ours && !consent:
		return broken("promise 1, guard", "another's object was not refused: %s", o.done.Action)
	}
	return nil
}

func (o *outcome) stoppedMeansUntouched() error {
	switch {
	case o.shown.writes > 0:
		return broken("promise 4, diff writes", "the diff sent %d writes", o.shown.writes)
	case (o.done.err != nil || o.done.Action == plan.Unchanged) && !bytes.Equal(o.before.raw, o.after.raw):
		return broken("promise 2", "the step is %q with the error %v, but the object changed", o.done.Action, o.done.err)
	case o.done.Failure != nil && o.done.Failure.Reason != plan.Invalid:
		return broken("unexplained failure", "%v", o.done.err)
	}
	return nil
}

func (o *outcome) othersKeepTheirFields() error {
	recreated := o.done.Action == plan.Recreate
	if o.before.raw != nil && (section(o.before.content, "metadata")["uid"] != section(o.after.content, "metadata")["uid"]) != recreated ||
		recreated && !o.flags.has("recreate") {
		return broken("promise 1, recreate", "the uid, the step %q and the flags disagree", o.done.Action)
	}
	for _, e := range o.before.entries {
		for _, path := range o.before.nodes.paths(func(n *node) bool { return n.leaf && e.paths[n.path] && !o.isOurs(e) }) {
			n := o.before.nodes[path]
			changed := o.before.nodes.text(path) != o.after.nodes.text(path)
			// A field that the server ties to another follows it, as an alias does.
			forced := o.flags.has("force-conflicts") && (o.wanted[path] != nil || o.wentWithItem(n) || recreated || n.shape == nil)
			switch {
			case forced || o.claims(e) && (!o.spared(path) || o.wentWithItem(n) || recreated):
			case o.claims(e) && !changed && n.isDefault():
				// A kept value that is only the default does not keep its old owner.
			case !changed && o.caughtUp(e, n):
			case o.givenBack(path):
			case o.inDroppedItem(path):
				// An ignored path never conflicts, so it does not hold its list item back.
			case recreated && (!changed || o.wanted[path] == nil):
			case changed:
				return broken("promise 1, value", "%s of %s was %s and is %q", path, e, o.before.nodes.text(path), o.after.nodes.text(path))
			case !o.after.stillOwns(e, path) && (e.manager != noRecord || !n.isDefault()):
				return broken("promise 1, owner", "%s no longer owns %s", e, path)
			}
		}
	}
	return nil
}

// No history changes a schema, so the repair changed-schema excuses no path here.
func (o *outcome) ownerlessFieldsStay() error {
	if o.flags.reverts("unowned") || o.done.Action == plan.Recreate {
		return nil
	}
	for _, path := range differences(o.before.nodes, o.after.nodes) {
		n := o.before.nodes[path]
		if n != nil && n.leaf && !n.isDefault() && len(o.before.owners(path)) == 0 && o.wanted[path] == nil && !o.wentWithItem(n) && !o.wentWithRequired(n) {
			return broken("promise 1, ownerless", "%s was %s and is %q", path, o.before.nodes.text(path), o.after.nodes.text(path))
		}
	}
	return nil
}

// unshown is true of what a diff does not show, or cannot know.
func (o *outcome) unshown(path string) bool {
	return within(path, ".status") || allocated(path) && (o.before.nodes[path] == nil || o.done.Action == plan.Recreate)
}

func (o *outcome) applyDoesWhatDiffShowed() error {
	summary := func(r reply) string {
		var changes []string
		for _, change := range r.Changes {
			changes = append(changes, change.Path)
		}
		return text([]any{r.Action, r.Reasons, changes, r.Transfers, r.Drift, r.err == nil})
	}
	if summary(o.shown) != summary(o.done) {
		return broken("promise 4, step", "the diff showed\n%s\nbut the apply did\n%s", summary(o.shown), summary(o.done))
	}
	if wrote := o.done.err == nil && o.done.Action.Writes(); !wrote {
		return nil
	}
	shown := o.nodes(plain(o.shown.After.Object))
	for _, path := range differences(shown, o.after.nodes) {
		masked := strings.HasPrefix(shown.text(path), `"***`) && o.after.nodes[path] != nil
		if !o.unshown(path) && !masked {
			return broken("promise 4, content", "the diff showed %s as %q, but it is %q", path, shown.text(path), o.after.nodes.text(path))
		}
	}
	return nil
}

func (o *outcome) diffIsComplete() error {
	if o.before.raw == nil {
		return nil
	}
	for _, path := range differences(o.before.nodes, o.after.nodes) {
		if !o.unshown(path) && !slices.ContainsFunc(o.shown.Changes, func(c plan.Change) bool { return within(path, c.Path) }) {
			return broken("promise 4, changes", "%s changed, but the diff did not list it", path)
		}
	}
	for _, e := range o.before.entries {
		if o.isOurs(e) || e.manager == noRecord || o.done.Action == plan.Recreate {
			continue
		}
		for _, path := range o.before.nodes.paths(func(n *node) bool { return n.leaf && e.paths[n.path] && !o.after.stillOwns(e, n.path) }) {
			if !slices.ContainsFunc(o.shown.Transfers, func(t plan.Transfer) bool {
				return t.From != nil && t.From.Name == e.manager && slices.Contains(t.Paths, path)
			}) {
				return broken("promise 4, transfers", "%s lost %s, but the diff did not list it", e, path)
			}
		}
	}
	return nil
}
