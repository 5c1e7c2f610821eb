package render

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/plan"
)

// severities are in the order that reports list them.
var severities = []inspect.Severity{inspect.SeverityError, inspect.SeverityWarning, inspect.SeverityInfo}

// Audit writes a block for each finding, and a closing line.
func Audit(w io.Writer, style Style, report *inspect.Report) {
	p := page{style, w}
	paints := map[inspect.Severity]func(string) string{
		inspect.SeverityError: p.Red, inspect.SeverityWarning: p.Yellow, inspect.SeverityInfo: p.Cyan,
	}
	for _, finding := range report.Findings {
		object := p.inCluster(finding.Cluster, finding.Object, finding.Source)
		p.heading(paints[finding.Severity], string(finding.Severity), object+"  "+p.Dim("["+finding.Rule+"]")+p.known(finding.Known))
		p.detail(Safe(finding.Message))
		for _, path := range finding.Paths {
			p.detail("  " + Safe(path))
		}
		p.detail("fix: " + p.Bold(Safe(finding.Fix)))
		if len(finding.AlsoMoves) > 0 {
			p.detail("the fix also transfers these fields, which the next apply removes unless the manifest has them:")
		}
		for _, path := range finding.AlsoMoves {
			p.detail("  " + Safe(path))
		}
		p.blank()
	}
	p.clusters(report.Clusters, func(n int) string { return phrase.Count(n, "finding") })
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
	if known := len(report.Findings) - report.Count(inspect.SeverityInfo); known > 0 {
		summary += fmt.Sprintf(" Not counted: %d in the baseline.", known)
	}
	return summary + unread(report.Skipped, report.Clusters)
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
	cluster string
	plan.Ref
	plan.Source
}

func troubledObjects(report *inspect.Report, needingAction bool) int {
	objects := map[objectID]bool{}
	for _, finding := range report.Findings {
		if !needingAction || finding.Severity != inspect.SeverityInfo {
			objects[objectID{finding.Cluster, finding.Object, finding.Source}] = true
		}
	}
	return len(objects)
}

// AuditWarnings returns what a reader must know about the reach of an audit.
func AuditWarnings(report *inspect.Report) []string {
	return append(skippedWarnings(report.Skipped), report.Warnings...)
}

// skippedWarnings names the forbidden kinds of each cluster in one line.
func skippedWarnings(skipped []inspect.Skipped) (warnings []string) {
	forbidden := map[string][]string{}
	for _, kind := range skipped {
		cluster := ""
		if kind.Cluster != "" {
			cluster = kind.Cluster + ": "
		}
		if kind.Forbidden {
			forbidden[cluster] = append(forbidden[cluster], kind.Resource)
		} else {
			warnings = append(warnings, cluster+kind.Resource+" could not be read: "+kind.Message)
		}
	}
	for _, cluster := range slices.Sorted(maps.Keys(forbidden)) {
		warnings = append(warnings, cluster+"not scanned, because you may not list them: "+strings.Join(forbidden[cluster], ", "))
	}
	return warnings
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
