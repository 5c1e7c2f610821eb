// Package render shows plans and reports as text, JSON, Markdown and HTML.
// Whatever came from a user or a server goes through [Safe] on its way to a
// terminal.
package render

import (
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/fieldwarden/fieldwarden/internal/phrase"
)

// Safe returns text as one line that a terminal shows and does not obey.
// Control characters, invisible ones and invalid bytes become Go's escapes.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, hidden) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if hidden(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

func hidden(r rune) bool { return !unicode.IsGraphic(r) }

// SafeLines is [Safe] for a message that may have several lines, and tabs.
func SafeLines(text string) []string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j, cell := range cells {
			cells[j] = Safe(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return lines
}

// Age returns how long before now then was, such as "3 days ago". It is empty
// for the zero time.
func Age(now, then time.Time) string {
	const day = 24 * time.Hour
	switch age := now.Sub(then); {
	case then.IsZero():
		return ""
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return phrase.Count(int(age/time.Minute), "minute") + " ago"
	case age < 2*day:
		return phrase.Count(int(age/time.Hour), "hour") + " ago"
	case age < 2*365*day:
		return phrase.Count(int(age/day), "day") + " ago"
	default:
		return phrase.Count(int(age/(365*day)), "year") + " ago"
	}
}
