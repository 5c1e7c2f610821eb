package render

import (
	"fmt"
	"io"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
	"github.com/fieldwarden/fieldwarden/plan"
)

// bases says, the best first, what each basis is and what it cannot show.
var bases = []struct {
	basis       inspect.Basis
	name, blind string
}{
	{inspect.FromManifest, "the manifests", ""},
	{inspect.FromHelm, "Helm's release record", "To find deleted objects too, give the manifests with -f."},
	{inspect.FromLastApplied, "the last-applied annotation", "To find deleted objects too, give the manifests with -f."},
	{inspect.FromManagedFields, "managedFields alone", "To find removed fields, and to tell added fields from changed ones, give -f."},
}

// Drift writes a block for each object, then the held fields, and what was compared with what.
func Drift(w io.Writer, style Style, report *inspect.DriftReport) {
	p := page{style, w}
	p.driftedObjects(report)
	p.heldFields(report)
	p.clusters(report.Clusters, driftedCount)
	for _, line := range append(driftBases(report), driftSummary(report)) {
		fmt.Fprintln(w, line)
	}
}

// inCluster names an object of a report, with its cluster if that is of a fleet.
func (p page) inCluster(cluster string, object plan.Ref, source plan.Source) string {
	name := p.object(plan.Step{Object: object, Source: source})
	if cluster == "" {
		return name
	}
	return p.Cyan(Safe(cluster)) + "  " + name
}

func (p page) driftedObjects(report *inspect.DriftReport) {
	for _, object := range report.Drift {
		if len(object.Fields) == 0 && !object.Missing {
			continue
		}
		paint, label := p.Dim, "note"
		if object.Drifted() {
			paint, label = p.Yellow, "drift"
		}
		p.heading(paint, label, p.inCluster(object.Cluster, object.Object, object.Source)+"  "+p.Dim("["+origin(object)+"]"))
		if object.Missing {
			p.detail("it does not exist" + p.known(object.Known))
		}
		for _, field := range object.Fields {
			p.driftedField(field)
		}
		p.blank()
	}
}

func origin(object *inspect.ObjectDrift) string {
	if object.Deployer == "" {
		return string(object.Basis)
	}
	return fmt.Sprintf("%s, deployed by %s", object.Basis, managerName(object.Deployer))
}

func (p page) known(known bool) string {
	if !known {
		return ""
	}
	return "  " + p.Dim("(in the baseline)")
}

// causeNotes explain why a field is listed, if it is not simply an edit by hand.
var causeNotes = map[plan.DriftCause]string{
	plan.ByScale:    "scaling",
	plan.ByUnknown:  "an unknown manager",
	plan.ByDeployer: "the deployer itself, so it deployed a different manifest",
}

func (p page) driftedField(field inspect.DriftedField) {
	wanted, live := contrast(field.Wanted, field.Value)
	values := p.Green(live)
	switch {
	case field.Change == plan.FieldRemoved:
		values = "was " + p.Red(wanted)
	case field.Wanted != nil:
		values = p.Red(wanted) + " -> " + values
	}
	p.detail(fmt.Sprintf("%-7s %s: %s%s", field.Change, Safe(field.Path), values, p.known(field.Known)))
	by := "the server keeps no record of who did it"
	if field.Manager != nil {
		by = "by " + p.manager(*field.Manager)
	}
	if note := causeNotes[field.Cause]; note != "" {
		by += ": " + note
	}
	if !field.Counts && field.Hold == nil {
		by += "; counts only with --strict"
	}
	p.detail("        " + p.Dim(by))
}

func (p page) heldFields(report *inspect.DriftReport) {
	for _, object := range report.Drift {
		if len(object.Held) == 0 {
			continue
		}
		p.heading(p.Cyan, "held", p.inCluster(object.Cluster, object.Object, object.Source))
		for _, field := range object.Held {
			p.driftedField(field)
			by := ""
			if field.Hold.By != "" {
				by = " by " + Safe(field.Hold.By)
			}
			p.detail(fmt.Sprintf("        held%s until %s: %s", by, field.Hold.Until.UTC().Format(time.RFC3339), Safe(field.Hold.Reason)))
		}
		p.blank()
	}
}

// clusters writes a line for each cluster of a fleet.
func (p page) clusters(clusters []inspect.ClusterSummary, findings func(int) string) {
	for _, cluster := range clusters {
		state := phrase.Count(cluster.Objects, "object") + ", " + findings(cluster.Findings)
		switch {
		case cluster.Error != "" && cluster.Objects == 0:
			state = p.Red("not scanned")
		case cluster.Error != "":
			state += ", " + p.Red("partly scanned")
		}
		p.heading(p.Dim, "cluster", Safe(cluster.Name)+": "+state)
	}
	if len(clusters) > 0 {
		p.blank()
	}
}

func driftedCount(n int) string { return fmt.Sprintf("%d with drift", n) }

func driftBases(report *inspect.DriftReport) (lines []string) {
	for _, row := range bases {
		if n := report.Bases[row.basis]; n > 0 {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("Compared %s with %s. %s", phrase.Count(n, "object"), row.name, row.blind)))
		}
	}
	if n := report.Bases[inspect.NotDeployed]; n > 0 {
		lines = append(lines, "Did not compare "+phrase.Count(n, "object")+" that no tool is known to deploy.")
	}
	return lines
}

func driftSummary(report *inspect.DriftReport) string {
	var held, known, uncounted int
	for _, object := range report.Drift {
		held += len(object.Held)
		if object.Known {
			known++
		}
		for _, field := range object.Fields {
			if !field.Counts {
				uncounted++
			} else if field.Known {
				known++
			}
		}
	}
	summary := "No drift in " + phrase.Count(report.Objects, "object") + "."
	if n := report.Count(); n > 0 {
		summary = fmt.Sprintf("Drift in %d of %s.", n, phrase.Count(report.Objects, "object"))
	}
	var besides []string
	for _, part := range []struct {
		n    int
		what string
	}{{held, "held"}, {known, "in the baseline"}, {uncounted, "only with --strict"}} {
		if part.n > 0 {
			besides = append(besides, fmt.Sprintf("%d %s", part.n, part.what))
		}
	}
	if besides != nil {
		summary += " Not counted: " + strings.Join(besides, ", ") + "."
	}
	return summary + unread(report.Skipped, report.Clusters)
}

// unread is the end of a summary, which says how much is missing from it.
func unread(skipped []inspect.Skipped, clusters []inspect.ClusterSummary) (text string) {
	if len(skipped) > 0 {
		text += " " + phrase.Count(len(skipped), "kind") + " could not be read."
	}
	failed := 0
	for _, cluster := range clusters {
		if cluster.Error != "" {
			failed++
		}
	}
	if failed > 0 {
		text += " " + phrase.Count(failed, "cluster") + " could not be scanned."
	}
	return text
}

// DriftWarnings returns what a reader must know about the reach of a scan for drift.
func DriftWarnings(report *inspect.DriftReport) []string {
	return append(skippedWarnings(report.Skipped), report.Warnings...)
}

// DriftMarkdown writes a report for a comment or an issue, and cuts it to fit in one. All text of
// users and servers is inside code, where nothing is markup.
func DriftMarkdown(w io.Writer, style Style, report *inspect.DriftReport) {
	style.Color = false
	fmt.Fprintf(w, "### fieldwarden drift\n\n%s\n", driftSummary(report))
	add := func(title string, write func(page)) { fmt.Fprint(w, section(title, blockSize, written(style, write))) }
	add("Drift", func(p page) { p.driftedObjects(report) })
	add("Held", func(p page) { p.heldFields(report) })
	add("Clusters", func(p page) { p.clusters(report.Clusters, driftedCount) })
	add("Warnings", func(p page) {
		for _, warning := range append(clusterErrors(report.Clusters), DriftWarnings(report)...) {
			fmt.Fprintln(p.out, Safe(warning))
		}
	})
	fmt.Fprintln(w)
	for _, line := range driftBases(report) {
		fmt.Fprintln(w, "- "+line)
	}
}

func clusterErrors(clusters []inspect.ClusterSummary) (texts []string) {
	for _, cluster := range clusters {
		if cluster.Error != "" {
			cause, _, _ := strings.Cut(cluster.Error, "\n")
			texts = append(texts, "the cluster "+cluster.Name+" could not be scanned: "+cause)
		}
	}
	return texts
}

// DriftPatch writes the strategic merge patches that make the edits in the manifests. It returns
// a warning for each object that has drift and no patch, which it also writes as a comment.
func DriftPatch(w io.Writer, report *inspect.DriftReport) (leftOut []string, err error) {
	var documents []string
	for _, object := range report.Drift {
		name := strings.TrimSpace(Safe(object.Cluster + " " + object.Object.String()))
		switch {
		case object.Patch != nil:
			text, err := yaml.Marshal(object.Patch)
			if err != nil {
				return nil, err
			}
			documents = append(documents, "# "+name+"\n"+string(text))
		case object.Missing:
			leftOut = append(leftOut, name+" is left out, because it does not exist")
		case object.Object.APIVersion == "v1" && object.Object.Kind == "Secret":
			leftOut = append(leftOut, name+" is left out, because it is a Secret")
		}
	}
	for _, text := range leftOut {
		fmt.Fprintln(w, "# "+text)
	}
	_, err = io.WriteString(w, strings.Join(documents, "---\n"))
	return leftOut, err
}

// writer says who is behind a manager, as far as an audit log shows.
func writer(who *plan.Writer) string {
	const shown = 5
	others := Safe(phrase.First(shown, who.Others))
	switch {
	case who.Only:
		return "user " + Safe(who.User)
	case who.User != "" && len(who.Others) > 0:
		return "last writer " + Safe(who.User) + ", earlier " + others
	case who.User != "":
		return "last writer " + Safe(who.User)
	case len(who.Others) > 0:
		return "user unknown; this manager was used by " + others
	}
	return "user unknown"
}
