package render

import (
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/plan"
)

// What the page shows of one value, which may be a whole file or schema.
const (
	longestLine  = 300
	linesOfValue = 30
)

// An objectView is also read, as JSON, by the page's script.
type objectView struct {
	refView
	Severity inspect.Severity `json:"-"`
	// Writers names each manager once, and Entries each of its entries.
	Writers []managerView `json:"-"`
	Entries []managerView `json:"entries"`
	Lines   []lineView    `json:"lines"`
}

type lineView struct {
	Text string `json:"t"`
	// Owners are positions among the entries. They are nil for mere context.
	Owners []int `json:"o,omitzero"`
	// Flagged says that a finding is about this field.
	Flagged bool `json:"f,omitempty"`
}

func (v *auditView) newObjectView(blame *inspect.Blame, findings []inspect.Finding, hues map[string]int) objectView {
	object := objectView{refView: newRefView(blame.Cluster, blame.Object, blame.Source), Entries: []managerView{}}
	if len(findings) > 0 {
		object.Severity = findings[0].Severity
	}
	for _, manager := range blame.Managers {
		if _, known := hues[manager.Name]; !known { // It writes only status.
			hues[manager.Name] = len(hues) % pageHues
		}
		details := slices.DeleteFunc([]string{manager.Operation, manager.Subresource, Age(v.Time, manager.Time)},
			func(s string) bool { return s == "" })
		entry := managerView{Name: Safe(manager.Name), Hue: hues[manager.Name], Detail: Safe(strings.Join(details, ", "))}
		object.Entries = append(object.Entries, entry)
		if !slices.ContainsFunc(object.Writers, func(other managerView) bool { return other.Name == entry.Name }) {
			object.Writers = append(object.Writers, entry)
		}
	}
	lines := blame.Lines
	if !v.ShowValues {
		lines = pathLines(blame)
	}
	for _, line := range clip(lines) {
		view := lineView{Text: line.Text}
		if line.Field != nil {
			view.Owners = []int{}
			for _, owner := range line.Field.Owners {
				view.Owners = append(view.Owners, slices.Index(blame.Managers, owner))
			}
			view.Flagged = slices.ContainsFunc(findings, func(finding inspect.Finding) bool { return isAbout(finding, line.Field) })
		}
		object.Lines = append(object.Lines, view)
	}
	return object
}

// pathLines returns a line for each field, with its path and not its value.
func pathLines(blame *inspect.Blame) []inspect.Line {
	lines := make([]inspect.Line, len(blame.Fields))
	for i, field := range blame.Fields {
		lines[i] = inspect.Line{Text: Safe(field.Path), Field: &blame.Fields[i]}
	}
	return lines
}

// isAbout reports whether a field lies at a finding's paths and is held by one of
// the managers that are in the way.
func isAbout(finding inspect.Finding, field *inspect.Field) bool {
	return slices.ContainsFunc(field.Owners, func(owner plan.Manager) bool {
		return slices.ContainsFunc(finding.Managers, func(culprit plan.Manager) bool { return culprit.String() == owner.String() })
	}) &&
		slices.ContainsFunc(finding.Paths, func(path string) bool {
			rest, below := strings.CutPrefix(field.Path, path)
			return below && (rest == "" || rest[0] == '.' || rest[0] == '[')
		})
}

// clip cuts long lines, and long runs of lines of one value.
func clip(lines []inspect.Line) (clipped []inspect.Line) {
	for start, end := 0, 0; start < len(lines); start = end {
		for end = start; end < len(lines) && lines[end].Field == lines[start].Field; end++ {
			line := lines[end]
			if runes := []rune(line.Text); len(runes) > longestLine {
				line.Text = string(runes[:longestLine]) + "…"
			}
			if end-start < linesOfValue {
				clipped = append(clipped, line)
			}
		}
		if more := end - start - linesOfValue; more > 0 {
			text := lines[start+linesOfValue].Text
			indent := text[:len(text)-len(strings.TrimLeft(text, " "))]
			clipped = append(clipped, inspect.Line{Text: indent + "… " + phrase.Count(more, "more line")})
		}
	}
	return clipped
}
