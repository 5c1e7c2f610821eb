package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/plan"
)

// pathsShown is how many paths the text of a finding lists.
const pathsShown = 5

// severities are in the order that reports list them.
var severities = []inspect.Severity{inspect.SeverityError, inspect.SeverityWarning, inspect.SeverityInfo}

// Audit writes a block for each finding, and a closing line.
func Audit(w io.Writer, style Style, report *inspect.Report) {
	p := page{style, w}
	paints := map[inspect.Severity]func(string) string{
		inspect.SeverityError: p.Red, inspect.SeverityWarning: p.Yellow, inspect.SeverityInfo: p.Cyan,
	}
	for _, finding := range report.Findings {
		object := p.object(plan.Step{Object: finding.Object, Source: finding.Source})
		p.heading(paints[finding.Severity], string(finding.Severity), object+"  "+p.Dim("["+finding.Rule+"]"))
		p.detail(Safe(finding.Message))
		for i, path := range finding.Paths {
			if more := len(finding.Paths) - i; i == pathsShown && more > 1 {
				p.detail(p.Dim(fmt.Sprintf("  and %d more", more)))
				break
			}
			p.detail("  " + Safe(path))
		}
		p.detail("fix: " + p.Bold(Safe(finding.Fix)))
		p.blank()
	}
	fmt.Fprintln(w, auditSummary(report))
}

func auditSummary(report *inspect.Report) string {
	summary := "No findings in " + phrase.Count(report.Objects, "object") + "."
	if len(report.Findings) > 0 {
		var parts []string
		for _, severity := range severities {
			if n := countSeverity(report, severity); n > 0 && severity == inspect.SeverityInfo {
				parts = append(parts, fmt.Sprintf("%d info", n))
			} else if n > 0 {
				parts = append(parts, phrase.Count(n, string(severity)))
			}
		}
		summary = fmt.Sprintf("%s on %d of %s: %s.", phrase.Count(len(report.Findings), "finding"),
			troubledObjects(report, false), phrase.Count(report.Objects, "object"), strings.Join(parts, ", "))
	}
	if len(report.Skipped) > 0 {
		summary += " " + phrase.Count(len(report.Skipped), "kind") + " could not be read."
	}
	return summary
}

func countSeverity(report *inspect.Report, severity inspect.Severity) (n int) {
	for _, finding := range report.Findings {
		if finding.Severity == severity {
			n++
		}
	}
	return n
}

// An objectID tells apart objects of one name from the dumps of two clusters.
type objectID struct {
	plan.Ref
	plan.Source
}

func troubledObjects(report *inspect.Report, needingAction bool) int {
	objects := map[objectID]bool{}
	for _, finding := range report.Findings {
		if !needingAction || finding.Severity != inspect.SeverityInfo {
			objects[objectID{finding.Object, finding.Source}] = true
		}
	}
	return len(objects)
}

// AuditWarnings returns what a reader must know about the reach of an audit.
func AuditWarnings(report *inspect.Report) (warnings []string) {
	var forbidden []string
	for _, kind := range report.Skipped {
		if kind.Forbidden {
			forbidden = append(forbidden, kind.Resource)
		} else {
			warnings = append(warnings, kind.Resource+" could not be read: "+kind.Message)
		}
	}
	if len(forbidden) > 0 {
		warnings = append(warnings, "not scanned, because you may not list them: "+strings.Join(forbidden, ", "))
	}
	return append(warnings, report.Warnings...)
}

// Handovers is [Outcomes] for a run that changes only owners. It lists the
// fields, which the new owner's next apply may remove.
func Handovers(w io.Writer, style Style, run Run) {
	for _, step := range run.Steps {
		one := run
		one.Plan = &plan.Plan{Steps: []plan.Step{step}}
		Outcomes(w, style, one)
		if stopped(step) {
			continue
		}
		p := page{style, w}
		for _, transfer := range step.Transfers {
			from := "nobody"
			if transfer.From != nil {
				from = Safe(transfer.From.String())
			}
			p.detail("from " + from + ":")
			for _, path := range transfer.Paths {
				p.detail("  " + Safe(path))
			}
		}
	}
}
