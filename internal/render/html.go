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
	"unicode"
	"unicode/utf8"

	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/phrase"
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

// pageHues is how many colours the style sheet has for managers.
const pageHues = 10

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
	Findings          int
	Groups            []groupView
	Clusters          []clusterView
	ShowValues        bool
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

// A groupView is the findings of one cause on the objects of one deployer.
type groupView struct {
	Rule     string
	Severity inspect.Severity
	// Deployer has no Name if nothing says who deploys the objects.
	Deployer managerView
	Findings []findingView
}

type clusterView struct {
	Name, Error                     string
	Objects, Errors, Warnings, Info int
}

type findingView struct {
	Known              bool
	Rule, Message, Fix string
	Severity           inspect.Severity
	refView
	Paths     []string
	AlsoMoves []string
	// Blame is a position among the objects, or -1.
	Blame int
}

type refView struct {
	Cluster   string `json:"cluster,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Source    string `json:"source,omitempty"`
}

// PageOptions shape the audit's page.
type PageOptions struct {
	// Scope says in a few phrases what was scanned.
	Scope []string
	Now   time.Time
	// ShowValues adds the objects' values, apart from those of Secrets, to their paths and owners.
	ShowValues bool
}

// AuditPage writes a report as one HTML file that fetches nothing.
func AuditPage(w io.Writer, report *inspect.Report, options PageOptions) error {
	parsed, err := template.New("audit").Parse(pageTemplate)
	if err != nil {
		return err
	}
	// A checkout may have changed the line ends, which browsers change back
	// before they take the hash.
	style, script := strings.ReplaceAll(pageStyle, "\r", ""), strings.ReplaceAll(pageScript, "\r", "")
	v := &auditView{
		Policy: fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s",
			sourceHash(style), sourceHash(script)),
		Style: template.CSS(style), Script: template.JS(script),
		Scope: allSafe(options.Scope), Time: options.Now.UTC(), ShowValues: options.ShowValues,
		Warnings: allSafe(append(clusterErrors(report.Clusters), AuditWarnings(report)...)),
		Scanned:  report.Objects, Findings: len(report.Findings), Clusters: newClusterViews(report),
	}
	hues := map[string]int{}
	for i, manager := range report.Managers {
		hues[manager.Name] = i % pageHues
		v.Managers = append(v.Managers, managerView{Safe(manager.Name), i % pageHues, string(manager.Kind), manager.Objects})
	}
	v.summarize(report)
	v.Matrix = newMatrix(report.Overlaps, hues)
	v.addObjects(report, hues)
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
	v.Headline, v.Verdict = "Nothing needs attention in "+phrase.Count(report.Objects, "object"), "healthy"
	if troubled := troubledObjects(report, true); troubled > 0 {
		v.Headline = fmt.Sprintf("%d of %s need attention", troubled, phrase.Count(report.Objects, "object"))
		v.Verdict = string(report.Findings[0].Severity)
		if troubled == 1 {
			v.Headline = strings.Replace(v.Headline, " need ", " needs ", 1)
		}
	}
	if down := len(clusterErrors(report.Clusters)); down > 0 {
		v.Headline, v.Verdict = v.Headline+", and "+phrase.Count(down, "cluster")+" could not be scanned", string(inspect.SeverityError)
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

func (v *auditView) addObjects(report *inspect.Report, hues map[string]int) {
	positions := map[objectID]int{}
	for i, blame := range report.Blames {
		positions[objectID{blame.Cluster, blame.Object, blame.Source}] = i
	}
	namespaces := map[string]bool{}
	findingsOf := make([][]inspect.Finding, len(report.Blames))
	for _, finding := range report.Findings {
		position, blamed := positions[objectID{finding.Cluster, finding.Object, finding.Source}]
		if blamed {
			findingsOf[position] = append(findingsOf[position], finding)
		} else {
			position = -1
		}
		namespaces[Safe(finding.Object.Namespace)] = true
		group := v.groupOf(finding, hues)
		group.Findings = append(group.Findings, findingView{
			Rule: finding.Rule, Severity: finding.Severity, Message: sentence(Safe(finding.Message)), Fix: Safe(finding.Fix),
			Known: finding.Known, refView: newRefView(finding.Cluster, finding.Object, finding.Source), Paths: allSafe(finding.Paths), Blame: position,
			AlsoMoves: allSafe(finding.AlsoMoves),
		})
	}
	slices.SortStableFunc(v.Groups, func(a, b groupView) int {
		return cmp.Or(slices.Index(severities, a.Severity)-slices.Index(severities, b.Severity), len(b.Findings)-len(a.Findings))
	})
	delete(namespaces, "")
	v.Namespaces, v.Objects = slices.Sorted(maps.Keys(namespaces)), []objectView{}
	for i, blame := range report.Blames {
		v.Objects = append(v.Objects, v.newObjectView(blame, findingsOf[i], hues))
	}
}

// groupOf returns the group of a finding, which it makes if there is none.
func (v *auditView) groupOf(finding inspect.Finding, hues map[string]int) *groupView {
	deployer := managerView{Name: Safe(finding.Deployer), Hue: hues[finding.Deployer]}
	i := slices.IndexFunc(v.Groups, func(group groupView) bool { return group.Rule == finding.Rule && group.Deployer == deployer })
	if i < 0 {
		i, v.Groups = len(v.Groups), append(v.Groups, groupView{Rule: finding.Rule, Severity: finding.Severity, Deployer: deployer})
	}
	return &v.Groups[i]
}

func newClusterViews(report *inspect.Report) (views []clusterView) {
	counts := map[string]map[inspect.Severity]int{}
	for _, finding := range report.Findings {
		if counts[finding.Cluster] == nil {
			counts[finding.Cluster] = map[inspect.Severity]int{}
		}
		counts[finding.Cluster][finding.Severity]++
	}
	for _, cluster := range report.Clusters {
		count := counts[cluster.Name]
		views = append(views, clusterView{
			Name: Safe(cluster.Name), Error: Safe(cluster.Error), Objects: cluster.Objects,
			Errors: count[inspect.SeverityError], Warnings: count[inspect.SeverityWarning], Info: count[inspect.SeverityInfo],
		})
	}
	return views
}

// sentence leaves a manager's name as it is, since that starts with a quote.
func sentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	return string(unicode.ToUpper(first)) + message[size:] + "."
}

func newRefView(cluster string, object plan.Ref, source plan.Source) refView {
	return refView{Safe(cluster), Safe(object.Kind), Safe(object.Namespace), Safe(object.Name), Safe(source.String())}
}
