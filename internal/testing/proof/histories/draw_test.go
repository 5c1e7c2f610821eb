package histories

import (
	"maps"
	"regexp"
	"slices"

	"pgregory.net/rapid"
)

// A history is what happens to one object.
type history struct {
	Kind   string  `json:"kind"`
	Events []event `json:"events"`
}

type verb string

const (
	run       verb = "run"     // fieldwarden applies Object with Flags
	apply     verb = "apply"   // a manager applies Object, with force
	update    verb = "update"  // a manager lays Object over the live one, or creates it
	remove    verb = "remove"  // a manager removes Path
	reorder   verb = "reorder" // a manager reverses the list at Path
	scale     verb = "scale"   // a manager writes Object to /scale
	setStatus verb = "status"  // a manager writes to /status
	dropEntry verb = "drop"    // a manager's entries are deleted
	wipe      verb = "wipe"    // all entries are deleted
	destroy   verb = "delete"  // the object is deleted
)

type event struct {
	Do     verb   `json:"do"`
	By     string `json:"by,omitempty"`
	Path   string `json:"path,omitempty"`
	Object object `json:"object,omitempty"`
	Flags  flags  `json:"flags,omitempty"`
	// Follow runs again with the remedies that a stopped run suggests.
	Follow bool `json:"follow,omitempty"`
	// Verify checks the second run as any other, and not only that it stores nothing.
	Verify bool `json:"verify,omitempty"`
}

const us = "shop"

var (
	appliers = []string{"helm", "other-team", "kubectl"}
	updaters = []string{"kubectl-edit", "kubectl-edit", "kubectl-client-side-apply", "kube-controller-manager", "legacy", "legacy", "helm", us}
	scalers  = []string{"kube-controller-manager", "kubectl"}
)

// dice draws evenly. The integers of rapid lean to the ends of their range,
// which would skew every chance.
type dice struct{ t *rapid.T }

func (d dice) below(n int) int {
	v := 0
	for span := 1; span < 8*n; span *= 2 {
		if rapid.Bool().Draw(d.t, "bit") {
			v += span
		}
	}
	return v % n
}

func (d dice) chance(percent int) bool { return d.below(100) < percent }

func pick[T any](d dice, choices ...T) (choice T) {
	if len(choices) == 0 {
		return choice
	}
	return choices[d.below(len(choices))]
}

func (s *shape) draw(d dice) any {
	if s.nullable && d.chance(20) {
		return nil
	}
	switch s.form {
	case scalar:
		return pick(d, s.values...)
	case record:
		names, drawn := slices.Sorted(maps.Keys(s.fields)), object{}
		if s.union {
			names = []string{pick(d, names...)}
		}
		for _, name := range names {
			if f := s.fields[name]; f.required || s.union || d.chance(60) && (!f.rare || d.chance(30)) {
				drawn[name] = f.draw(d)
			}
		}
		return drawn
	case table:
		drawn := object{}
		for _, key := range s.keys {
			if d.chance(60) {
				drawn[key] = s.item.draw(d)
			}
		}
		return drawn
	}
	items := []any{}
	if !s.required && d.chance(8) {
		return items
	}
	for range 1 + d.below(3) {
		item := s.item.draw(d)
		if s.form == list || !slices.ContainsFunc(items, func(old any) bool { return s.itemStep(old) == s.itemStep(item) }) {
			items = append(items, item)
		}
	}
	return items
}

// A mix says what a test's histories are mostly made of.
type mix struct {
	// rounds is the most runs after the first, and writes the most that others
	// write before each.
	rounds, writes int
	// The chances, in percent, that a run has another manifest or other flags
	// than the one before, and that its second run is checked in full.
	newManifest, newFlags, verify int
}

// An author draws the events of a history. It never sees the object, so it aims
// at the places and managers that earlier events have named.
type author struct {
	dice
	*kind
	manifest object
	// guess is roughly what the object holds, and latest what was last written.
	guess, latest object
	managers      []string
	events        []event
}

func (m mix) histories(kinds []*kind) *rapid.Generator[history] {
	return rapid.Custom(func(t *rapid.T) history {
		a := &author{dice: dice{t}}
		if a.kind = pick(a.dice, kinds...); a.chance(40) {
			a.kind = pick(a.dice, kinds[:5]...)
		}
		a.manifest = a.whole()
		var chosen flags
		if a.chance(20) {
			a.add(a.byOther(pick(a.dice, a.manifest, a.varied(), a.whole())))
		} else {
			a.add(event{Do: run, Object: a.manifest})
		}
		for range 1 + a.below(m.rounds) {
			for range 1 + a.below(m.writes) {
				a.add(a.otherWrite())
			}
			if a.chance(m.newManifest) {
				a.manifest = a.varied()
			}
			if a.chance(m.newFlags) {
				chosen = a.flags()
			}
			e := event{Do: run, Object: a.manifest, Flags: chosen, Follow: a.chance(70), Verify: a.chance(m.verify)}
			if chosen.has("share") {
				e.Object = a.part()
			}
			a.add(e)
		}
		return history{Kind: a.name, Events: a.events}
	})
}

func (a *author) add(e event) {
	if e.By != "" && e.By != us {
		a.managers = append(a.managers, e.By)
	}
	if e.Object != nil {
		a.guess, a.latest = a.overlaid(a.guess, e.Object), e.Object
	}
	a.events = append(a.events, e)
}

func (a *author) whole() object {
	content, _ := a.draw(a.dice).(object)
	return a.tidied(content)
}

func (a *author) tidied(content object) object {
	if a.tidy != nil {
		a.tidy(content)
	}
	return content
}

// part draws a few fields: of the manifest, to co-own them, or of another object.
func (a *author) part() object {
	source := a.manifest
	if a.chance(75) {
		source = a.whole()
	}
	leaves, known := a.nodes(source).paths(func(n *node) bool { return n.leaf }), a.nodes(a.manifest)
	var chosen []string
	for range 1 + a.below(3) {
		chosen = append(chosen, pick(a.dice, leaves...))
	}
	return a.filter(source, func(n *node) bool {
		needed := n.isKey || known[n.parent.path] == nil && n.parent.path != "" && (n.shape.required || n.isItem && n.parent.shape.required)
		return needed || slices.ContainsFunc(chosen, func(path string) bool { return within(path, n.path) })
	})
}

func (a *author) place(content object, accept func(*node) bool) string {
	return pick(a.dice, a.nodes(content).paths(accept)...)
}

func optional(n *node) bool { return !n.isKey && !n.shape.required }

func orderly(n *node) bool {
	items, _ := n.value.([]any)
	return len(items) > 1
}

func (a *author) varied() object {
	content := a.manifest
	for range 1 + a.below(2) {
		switch n := a.below(20); {
		case n < 8:
			content = a.tidied(a.overlaid(content, a.part()))
		case n < 16:
			// Dropping what another has just touched is what wedges an object.
			content = a.without(content, a.place(pick(a.dice, content, a.latest), optional))
		case n < 18:
			content = a.reversed(content, a.place(content, orderly))
		default:
			content = a.whole()
		}
	}
	return content
}

func (a *author) byOther(content object) event {
	if a.chance(35) {
		return event{Do: apply, By: pick(a.dice, appliers...), Object: content}
	}
	return event{Do: update, By: pick(a.dice, updaters...), Object: content}
}

func (a *author) otherWrite() event {
	by := pick(a.dice, updaters...)
	switch n := a.below(100); {
	case n < 10:
		return event{Do: remove, By: by, Path: a.place(a.guess, optional)}
	case n < 18:
		return event{Do: reorder, By: by, Path: a.place(a.guess, orderly)}
	case n < 24 && a.scales:
		return event{Do: scale, By: pick(a.dice, scalers...), Object: object{"spec": object{"replicas": 1 + a.below(4)}}}
	case n < 28 && a.status != nil:
		return event{Do: setStatus, By: pick(a.dice, "legacy", "kube-controller-manager")}
	case n < 40 && a.managers != nil:
		return event{Do: dropEntry, By: a.managers[len(a.managers)-1]}
	case n >= 98:
		return event{Do: dropEntry, By: us}
	case n >= 95:
		return event{Do: wipe}
	case n >= 94:
		return event{Do: destroy}
	case n >= 90:
		return a.byOther(a.manifest)
	case n >= 89:
		return event{Do: apply, By: "other-team", Object: object{"metadata": object{"annotations": object{ownerAnnotation: "other-team"}}}}
	}
	return a.byOther(a.part())
}

var itemSelector = regexp.MustCompile(`\[\w+=[^]]*]`)

func (a *author) flags() (chosen flags) {
	maybe := func(percent int, flag string) {
		if a.chance(percent) {
			chosen = append(chosen, flag)
		}
	}
	maybe(25, "force-conflicts")
	path := a.place(pick(a.dice, a.guess, a.latest), func(n *node) bool { return !n.isKey && n.parent.path != "" })
	if a.chance(25) {
		path = itemSelector.ReplaceAllString(path, "[*]")
	}
	if path != "" {
		maybe(35, "ignore="+path)
	}
	if a.chance(7) {
		return append(chosen, "share")
	}
	manager := func() string { return pick(a.dice, append(slices.Clone(a.managers), noRecord)...) }
	maybe(15, pick(a.dice, "adopt", "adopt="+manager()))
	maybe(30, "take-over="+manager())
	maybe(40, pick(a.dice, "revert", "revert", "revert=manual", "revert=unowned"))
	maybe(10, "trust="+manager())
	maybe(20, "recreate")
	return chosen
}
