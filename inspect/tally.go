package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/shell"
	"github.com/fieldwarden/fieldwarden/plan"
)

// program is the command line's name, and the manager that it applies as by default.
const program = "fieldwarden"

// A tally adds objects up to a Report. It is safe for concurrent use.
type tally struct {
	options AuditOptions

	mu       sync.Mutex
	objects  int
	findings []Finding
	managers map[string]Presence
	overlaps map[Overlap]Overlap // by kind and managers
}

func newTally(options AuditOptions) *tally {
	return &tally{options: options, findings: []Finding{}, managers: map[string]Presence{}, overlaps: map[Overlap]Overlap{}}
}

// add audits one object, and reports whether it has findings.
func (t *tally) add(object *ownership.Object, source plan.Source, known facts) bool {
	findings := t.runRules(rules, newSubject(object, known, t.options), source)
	overlaps := overlapsOf(object)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.objects++
	t.findings = append(t.findings, findings...)
	var counted []string
	for _, entry := range object.Entries {
		if entry.Subresource == "status" || slices.Contains(counted, entry.Manager) {
			continue
		}
		counted = append(counted, entry.Manager)
		presence := t.managers[entry.Manager]
		// One name may be of two kinds, as kubectl is. The choice must not depend
		// on the order of objects.
		kind := min(cmp.Or(presence.Kind, entry.KindWith(t.options.Person)), entry.KindWith(t.options.Person))
		t.managers[entry.Manager] = Presence{Name: entry.Manager, Kind: kind, Objects: presence.Objects + 1}
	}
	for pair, coOwned := range overlaps {
		overlap := cmp.Or(t.overlaps[pair], pair)
		if overlap.Objects++; coOwned {
			overlap.CoOwned++
		}
		t.overlaps[pair] = overlap
	}
	return len(findings) > 0
}

func (t *tally) runRules(rules []rule, s *subject, source plan.Source) (findings []Finding) {
	for _, rule := range rules {
		for _, p := range rule.find(s) {
			finding := Finding{
				Rule: rule.name, Severity: rule.severity, Object: ownership.RefOf(s.Content), Source: source,
				Message: p.message, Deployer: s.Deployer, Paths: ownership.PathStrings(p.fields),
			}
			finding.AlsoMoves = ownership.PathStrings(s.alsoMoved(p))
			if p.harmless {
				finding.Severity = SeverityInfo
			}
			for _, h := range p.culprit {
				finding.Managers = append(finding.Managers, h.Describe())
			}
			if i := slices.Index(p.fix, unknownDeployer); i >= 0 && len(t.options.Deployers) > 0 {
				p.fix[i] = t.options.Deployers[0]
			} else if i >= 0 {
				p.fix[i] = program
				finding.Message += ". Its deployer is unknown: if that is not " + program + ", change --to in the fix"
			}
			finding.Fix = command(finding.Object, p.fix)
			findings = append(findings, finding)
		}
	}
	return findings
}

// command spells a fix for one object. The group keeps the kind unambiguous.
func command(object plan.Ref, fix []string) string {
	words := []string{fix[0], strings.ToLower(object.GroupVersionKind().GroupKind().String()) + "/" + object.Name}
	if strings.HasPrefix(words[1], "-") {
		words[1] = "./" + words[1] // No server has such a kind, but a file may, and it must not pass for a flag.
	}
	if object.Namespace != "" {
		words = append(words, "-n", object.Namespace)
	}
	return program + " " + shell.Join(append(words, fix[1:]...)...)
}

// mostPaired bounds the entries of one object that are paired, since n of them make n²/2 pairs.
const mostPaired = 50

// overlapsOf returns the pairs of managers on an object, and for each whether
// the two own one same field.
func overlapsOf(object *ownership.Object) map[Overlap]bool {
	var pairs map[Overlap]bool
	entries := object.Entries[:min(len(object.Entries), mostPaired)]
	for _, a := range entries {
		for _, b := range entries {
			if a.Manager >= b.Manager || a.Subresource == "status" || b.Subresource == "status" {
				continue
			}
			if pairs == nil {
				pairs = map[Overlap]bool{}
			}
			pair := Overlap{Kind: object.GroupKind().String(), Managers: [2]string{a.Manager, b.Manager}}
			pairs[pair] = pairs[pair] || !a.Fields.Intersection(b.Fields).Empty()
		}
	}
	return pairs
}

func (t *tally) report() *Report {
	slices.SortStableFunc(t.findings, func(a, b Finding) int {
		return cmp.Or(b.Severity.rank()-a.Severity.rank(), cmp.Compare(a.Cluster, b.Cluster), compareRefs(a.Object, b.Object))
	})
	r := &Report{
		Objects: t.objects, Findings: t.findings,
		Managers: slices.AppendSeq([]Presence{}, maps.Values(t.managers)),
		Overlaps: slices.AppendSeq([]Overlap{}, maps.Values(t.overlaps)),
	}
	slices.SortFunc(r.Managers, func(a, b Presence) int { return cmp.Or(b.Objects-a.Objects, cmp.Compare(a.Name, b.Name)) })
	slices.SortFunc(r.Overlaps, func(a, b Overlap) int {
		return cmp.Or(slices.Compare(a.Managers[:], b.Managers[:]), cmp.Compare(a.Kind, b.Kind))
	})
	return r
}
