package render

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/plan"
)

// widestMargin is the column that the owners stand in, unless all lines are
// shorter. A longer line pushes out only its own.
const widestMargin = 56

// A Blamer writes blames and watch events. Each manager keeps one colour
// throughout.
type Blamer struct {
	Style
	hues map[string]int
}

// NewBlamer returns a Blamer.
func NewBlamer(style Style) *Blamer { return &Blamer{style, map[string]int{}} }

func (b *Blamer) hue(manager, text string) string {
	if _, known := b.hues[manager]; !known {
		b.hues[manager] = len(b.hues)
	}
	return b.Hue(b.hues[manager], text)
}

// Blame writes an object as YAML, with the owners as comments.
func (b *Blamer) Blame(w io.Writer, blame *inspect.Blame) {
	heading := "# " + Safe(blame.Object.String())
	if blame.Source.File != "" {
		heading += "  (" + Safe(blame.Source.String()) + ")"
	}
	fmt.Fprintln(w, b.Bold(heading))
	margin := 0
	for _, line := range blame.Lines {
		if width := runewidth.StringWidth(line.Text); line.Field != nil && width <= widestMargin {
			margin = max(margin, width)
		}
	}
	for _, line := range blame.Lines {
		if line.Field == nil {
			fmt.Fprintln(w, line.Text)
			continue
		}
		gap := strings.Repeat(" ", max(margin-runewidth.StringWidth(line.Text), 0))
		fmt.Fprintf(w, "%s%s  %s %s\n", line.Text, gap, b.Dim("#"), b.owners(line.Field.Owners, true))
	}
}

func (b *Blamer) owners(owners []plan.Manager, withAge bool) string {
	if len(owners) == 0 {
		return b.Dim("nobody")
	}
	parts := make([]string, len(owners))
	for i, owner := range owners {
		details := []string{owner.Operation, owner.Subresource}
		if withAge {
			details = append(details, Age(b.Now, owner.Time))
		}
		if owner.Writer != nil {
			details = append(details, writer(owner.Writer))
		}
		details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
		parts[i] = b.hue(owner.Name, managerName(owner.Name)) + " " + b.Dim("("+Safe(strings.Join(details, ", "))+")")
	}
	return strings.Join(parts, " + ")
}

// managerName quotes a name that could pass for something else in the margin.
func managerName(name string) string {
	if name == "" || name == "nobody" || strings.ContainsAny(name, ` +()"`) || Safe(name) != name {
		return strconv.Quote(name)
	}
	return name
}

// Event writes what happened to a watched object at b.Now.
func (b *Blamer) Event(w io.Writer, event inspect.Event) {
	if event.Type == inspect.Existing {
		fmt.Fprintln(w, "---")
		b.Blame(w, event.Blame)
		return
	}
	fmt.Fprintf(w, "\n%s %s %s\n", b.Dim(b.Now.Format("15:04:05")), event.Type, b.Bold(Safe(event.Object.String())))
	if event.Blame != nil {
		b.Blame(w, event.Blame)
	}
	p := page{b.Style, w}
	for _, change := range event.Changes {
		before, after := contrast(change.Before, change.After)
		values, owners := "", b.owners(change.OwnersAfter, false)
		if string(change.Before) != string(change.After) {
			values = ": " + b.Red(before) + " -> " + b.Green(after)
		}
		switch was := b.owners(change.OwnersBefore, false); {
		case change.Before == nil && change.After != nil:
			owners = "added by " + owners
		case change.Before != nil && change.After == nil:
			owners = "was owned by " + was
		case was == owners:
			owners = "owned by " + owners
		default:
			owners = "owner: " + was + " -> " + owners
		}
		p.detail(Safe(change.Path) + values)
		p.detail("  " + owners)
		if fight := change.Fight; fight != nil {
			p.detail("  " + b.Yellow("fight:") + fmt.Sprintf(" %q and %q keep taking this field from each other, %d times so far",
				fight.Managers[0], fight.Managers[1], fight.Takings))
		}
	}
}
