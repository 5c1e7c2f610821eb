package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A tally counts objects by a word that says what became of them.
type tally map[string]int

// tallyOrder is the order of the words in a summary.
var tallyOrder = []string{
	"created", "changed", "recreated", "deleted", "written", "to create", "to change", "to recreate", "to delete",
	"refused", "invalid", "denied", "failed", "ready", "not checked", "kept", "unchanged",
}

func (t tally) String() string {
	var parts []string
	for _, word := range tallyOrder {
		if t[word] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", t[word], word))
		}
	}
	return strings.Join(parts, ", ")
}

// totals sorts every object of a run into exactly one of written, unwritten and
// unknown. The other counts cut across those.
type totals struct {
	written, unwritten      tally
	unknown                 int
	drifted, unready, ready int
	unfinished              int
}

func count(run Run) totals {
	t := totals{written: tally{}, unwritten: tally{"not checked": run.Unchecked}}
	for _, step := range run.Steps {
		unready := step.Failure != nil && step.Failure.Reason == plan.NotReady
		switch {
		case step.Outcome == plan.Written:
			t.written[cmp.Or(verbs[step.Action].past, "written")]++
			if step.Failure != nil && !unready {
				t.unfinished++
			}
		case step.Outcome == plan.Unknown:
			t.unknown++
		case step.Refusal != nil:
			t.unwritten["refused"]++
		case step.Failure != nil && !unready:
			t.unwritten[failureLabel(step.Failure)]++
		case step.Action == plan.Keep:
			t.unwritten["kept"]++
		case !step.Action.Writes():
			t.unwritten["unchanged"]++
		case run.Preview:
			t.unwritten["to "+verbs[step.Action].future]++
		default:
			t.unwritten["ready"]++
		}
		t.drifted += min(len(step.Drift), 1)
		if unready {
			t.unready++
		} else if step.Ready {
			t.ready++
		}
	}
	return t
}

// Summary is the line that closes a report: what was written, and what was not.
func Summary(run Run) string {
	t := count(run)
	written, unwritten := t.written.String(), t.unwritten.String()
	var sentences []string
	say := func(when bool, format string, args ...any) {
		if when {
			sentences = append(sentences, fmt.Sprintf(format, args...))
		}
	}
	switch nothing := written == "" && t.unknown == 0; {
	case nothing && unwritten == "" && run.Troubled():
		say(true, "Nothing was changed.")
	case nothing && unwritten == "":
		say(true, "Nothing to change.")
	case nothing && (run.Troubled() || run.Writes()):
		say(true, "Nothing was changed: %s.", unwritten)
	case nothing:
		say(true, "Nothing to change: %s.", unwritten)
	case !run.Troubled():
		say(true, "Done: %s.", strings.TrimSuffix(written+", "+unwritten, ", "))
	default:
		say(written != "", "Written: %s.", written)
		say(t.unfinished > 0, "Of those, %d then failed.", t.unfinished)
		say(unwritten != "", "Not written: %s.", unwritten)
		say(t.unknown > 0, "Unknown: %d sent with no answer.", t.unknown)
	}
	say(t.unready > 0, "%s did not become ready.", phrase.Count(t.unready, "object"))
	waited := t.ready > 0 && !run.Troubled()
	onlyDeletes := !slices.ContainsFunc(run.Steps, func(step plan.Step) bool { return step.Ready && step.Action != plan.Delete })
	say(waited && !onlyDeletes, "All are ready.")
	say(t.drifted > 0, "Drift stays on %s.", phrase.Count(t.drifted, "object"))
	return strings.Join(sentences, " ")
}
