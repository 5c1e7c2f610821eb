package render

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// searchTime limits the search for the shortest diff of one object. After it, the diff is right but longer.
const searchTime = 5 * time.Second

// lineEdits returns the fewest changes of whole lines that turn one text into another.
// udiff's own search gives up after 100 edits, and then shows most of a large CRD as replaced.
func lineEdits(before, after string) (edits []udiff.Edit) {
	var table lineTable
	old, next := table.encode(before), table.encode(after)
	if firstSymbol+len(table.lines) > utf8.MaxRune {
		return udiff.Lines(before, after)
	}
	search := diffmatchpatch.New()
	search.DiffTimeout = searchTime
	at := 0
	for _, diff := range search.DiffMainRunes(old, next, false) {
		switch text := table.decode(diff.Text); diff.Type {
		case diffmatchpatch.DiffInsert:
			edits = append(edits, udiff.Edit{Start: at, End: at, New: text})
		case diffmatchpatch.DiffDelete:
			edits = append(edits, udiff.Edit{Start: at, End: at + len(text)})
			at += len(text)
		case diffmatchpatch.DiffEqual:
			at += len(text)
		}
	}
	return edits
}

// A lineTable gives each distinct line a rune, because diffmatchpatch compares runes.
type lineTable struct {
	lines   []string
	symbols map[string]rune
}

// firstSymbol is past the runes that do not survive in a string.
const firstSymbol = 0x10000

func (t *lineTable) encode(text string) (symbols []rune) {
	if t.symbols == nil {
		t.symbols = map[string]rune{}
	}
	for line := range strings.Lines(text) {
		if _, known := t.symbols[line]; !known {
			t.symbols[line], t.lines = rune(firstSymbol+len(t.lines)), append(t.lines, line)
		}
		symbols = append(symbols, t.symbols[line])
	}
	return symbols
}

func (t *lineTable) decode(symbols string) string {
	var text strings.Builder
	for _, symbol := range symbols {
		text.WriteString(t.lines[symbol-firstSymbol])
	}
	return text.String()
}
