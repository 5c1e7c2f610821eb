package render

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed" // The page's parts are embedded.
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/plan"
)

var (
	//go:embed page/audit.html
	pageTemplate string
	//go:embed page/audit.css
	pageStyle string
	//go:embed page/audit.js
	pageScript string
)

const (
	// pageHues is how many colours the style sheet has for managers.
	pageHues = 10
	// What the page shows of one value, which may be a whole file or schema.
	longestLine  = 300
	linesOfValue = 30
)

// An auditView is what the page's template reads. Every text in it is [Safe].
type auditView struct {
	Policy string
	Style  template.CSS
	Script template.JS

	Headline, Verdict string
	Scope             []string
	Time              time.Time
	Warnings          []string
	Scanned           int
	Severities        []countView
	Rules             []countView
	Namespaces        []string
	Managers          []managerView
	Matrix            matrixView
	Findings          []findingView
	Objects           []objectView
}

type countView struct {
	Name     string
	Severity inspect.Severity
	Count    int
	// Percent is of the largest count.
	Percent int
}

type managerView struct {
	Name    string `json:"name"`
	Hue     int    `json:"hue"`
	Detail  string `json:"detail,omitempty"`
	Objects int    `json:"-"`
}

type findingView struct {
	Rule, Message, Fix string
	Severity           inspect.Severity
	refView
	Paths []string
	// Blame is a position among the objects, or -1.
	Blame int
}

type refView struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Source    string `json:"source,omitempty"`
}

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

// AuditPage writes a report as one HTML file that fetches nothing. The phrases
// of scope say what was scanned.
func AuditPage(w io.Writer, report *inspect.Report, scope []string, now time.Time) error {
	parsed, err := template.New("audit").Parse(pageTemplate)
	if err != nil {
		return err
	}
	// A checkout may have changed the line ends, which browsers change back
	// before they take the hash.
	style, script := strings.ReplaceAll(pageStyle, "\r", ""), strings.ReplaceAll(pageScript, "\r", "")
	v := &auditView{
		Policy: fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s", sourceHash(style), sourceHash(script)),
		Style:  template.CSS(style), Script: template.JS(script),
		Scope: allSafe(scope), Time: now.UTC(), Warnings: allSafe(AuditWarnings(report)), Scanned: report.Objects,
	}
	hues := map[string]int{}
	for i, manager := range report.Managers {
		hues[manager.Name] = i % pageHues
		v.Managers = append(v.Managers, managerView{Safe(manager.Name), i % pageHues, string(manager.Kind), manager.Objects})
	}
	v.summarize(report)
	v.Matrix = newMatrix(report.Overlaps, hues)
	v.addObjects(report, hues, now)
	out := bufio.NewWriter(w)
	return errors.Join(parsed.Execute(out, v), out.Flush())
}

func sourceHash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func allSafe(texts []string) []string {
	safe := make([]string, len(texts))
	for i, text := range texts {
		safe[i] = Safe(text)
	}
	return safe
}

func (v *auditView) summarize(report *inspect.Report) {
	v.Headline, v.Verdict = "Nothing needs attention in "+Count(report.Objects, "object"), "healthy"
	if troubled := troubledObjects(report, true); troubled > 0 {
		v.Headline, v.Verdict = fmt.Sprintf("%d of %s need attention", troubled, Count(report.Objects, "object")), string(report.Findings[0].Severity)
		if troubled == 1 {
			v.Headline = strings.Replace(v.Headline, " need ", " needs ", 1)
		}
	}
	for _, severity := range severities {
		v.Severities = append(v.Severities, countView{Name: string(severity), Severity: severity, Count: countSeverity(report, severity)})
	}
	most := 0
	for _, finding := range report.Findings { // The worst come first, and give a rule its colour.
		i := slices.IndexFunc(v.Rules, func(rule countView) bool { return rule.Name == finding.Rule })
		if i < 0 {
			i, v.Rules = len(v.Rules), append(v.Rules, countView{Name: finding.Rule, Severity: finding.Severity})
		}
		v.Rules[i].Count++
		most = max(most, v.Rules[i].Count)
	}
	for i := range v.Rules {
		v.Rules[i].Percent = max(100*v.Rules[i].Count/most, 1)
	}
}

func (v *auditView) addObjects(report *inspect.Report, hues map[string]int, now time.Time) {
	positions := map[objectID]int{}
	for i, blame := range report.Blames {
		positions[objectID{blame.Object, blame.Source}] = i
	}
	namespaces := map[string]bool{}
	findingsOf := make([][]inspect.Finding, len(report.Blames))
	for _, finding := range report.Findings {
		position, blamed := positions[objectID{finding.Object, finding.Source}]
		if blamed {
			findingsOf[position] = append(findingsOf[position], finding)
		} else {
			position = -1
		}
		namespaces[Safe(finding.Object.Namespace)] = true
		v.Findings = append(v.Findings, findingView{
			Rule: finding.Rule, Severity: finding.Severity, Message: Safe(finding.Message), Fix: Safe(finding.Fix),
			refView: newRefView(finding.Object, finding.Source), Paths: allSafe(finding.Paths), Blame: position,
		})
	}
	delete(namespaces, "")
	v.Namespaces, v.Objects = slices.Sorted(maps.Keys(namespaces)), []objectView{}
	for i, blame := range report.Blames {
		v.Objects = append(v.Objects, newObjectView(blame, findingsOf[i], hues, now))
	}
}

func newRefView(object plan.Ref, source plan.Source) refView {
	return refView{Safe(object.Kind), Safe(object.Namespace), Safe(object.Name), Safe(source.String())}
}

func newObjectView(blame *inspect.Blame, findings []inspect.Finding, hues map[string]int, now time.Time) objectView {
	object := objectView{refView: newRefView(blame.Object, blame.Source), Entries: []managerView{}}
	var flagged []string
	for _, finding := range findings {
		object.Severity, flagged = cmp.Or(object.Severity, finding.Severity), append(flagged, finding.Paths...)
	}
	for _, manager := range blame.Managers {
		if _, known := hues[manager.Name]; !known { // It writes only status.
			hues[manager.Name] = len(hues) % pageHues
		}
		details := slices.DeleteFunc([]string{manager.Operation, manager.Subresource, Age(now, manager.Time)}, func(s string) bool { return s == "" })
		entry := managerView{Name: Safe(manager.Name), Hue: hues[manager.Name], Detail: Safe(strings.Join(details, ", "))}
		object.Entries = append(object.Entries, entry)
		if !slices.ContainsFunc(object.Writers, func(other managerView) bool { return other.Name == entry.Name }) {
			object.Writers = append(object.Writers, entry)
		}
	}
	for _, line := range clip(blame.Lines) {
		view := lineView{Text: line.Text}
		if line.Field != nil {
			view.Owners = []int{}
			for _, owner := range line.Field.Owners {
				view.Owners = append(view.Owners, slices.Index(blame.Managers, owner))
			}
			view.Flagged = slices.ContainsFunc(flagged, func(path string) bool {
				rest, below := strings.CutPrefix(line.Field.Path, path)
				return below && (rest == "" || rest[0] == '.' || rest[0] == '[')
			})
		}
		object.Lines = append(object.Lines, view)
	}
	return object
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
			clipped = append(clipped, inspect.Line{Text: indent + "… " + Count(more, "more line")})
		}
	}
	return clipped
}
