package planner

import (
	"slices"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
)

// An edit changes a draft of the live object before the manifest is merged into it.
type edit struct {
	name string
	// wanted reports, with no dry run, that the live object needs the edit even
	// though its fingerprint matches. Nil means that it never does.
	wanted func(*decider) bool
	// edit does nothing to a draft that does not need it.
	edit func(*decider, *draft, Claims)
}

// edits are made in this order. Repairs come first, so that the others see correct entries.
var edits = append(repairEdits(),
	edit{name: "other-version", edit: func(d *decider, f *draft, _ Claims) { d.translateOurs(f) }},
	edit{
		name:   "take-over",
		wanted: anyMovableEntry(func(d *decider, entry ownership.Entry) bool { return d.takesOver(entry, d.Claims) }),
		edit:   (*decider).takeOver,
	},
	edit{
		name: "revert",
		// The fingerprint itself covers the fields that nobody owns.
		wanted: anyMovableEntry(func(d *decider, entry ownership.Entry) bool { return d.RevertManual && d.byHand(entry) }),
		edit:   (*decider).revert,
	},
	edit{name: "absent", wanted: (*decider).hasAbsentPath, edit: func(d *decider, f *draft, _ Claims) { d.removeAbsent(f) }},
)

// wantsEdits reports whether a consent or a repair would edit the object,
// whatever the manifest is.
func (d *decider) wantsEdits() bool {
	return slices.ContainsFunc(edits, func(row edit) bool { return row.wanted != nil && row.wanted(d) })
}

// anyEntry wants an edit if some live entry passes a test.
func anyEntry(test func(*decider, ownership.Entry) bool) func(*decider) bool {
	return func(d *decider) bool {
		return slices.ContainsFunc(d.live.Entries, func(entry ownership.Entry) bool { return test(d, entry) })
	}
}

// anyMovableEntry is [anyEntry] for entries with fields that could become ours.
func anyMovableEntry(test func(*decider, ownership.Entry) bool) func(*decider) bool {
	return anyEntry(func(d *decider, entry ownership.Entry) bool { return test(d, entry) && d.movable(entry) != nil })
}

func (d *decider) hasAbsentPath() bool {
	return slices.ContainsFunc(d.Absent, func(path ownership.Path) bool { return path.Find(d.live.Content) != nil })
}
