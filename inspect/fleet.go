package inspect

import (
	"cmp"
)

// A ClusterResult is what a call returned for one cluster of a fleet.
type ClusterResult[R any] struct {
	Name string
	// Report is nil if the cluster could not be scanned.
	Report *R
	Err    error
}

// A ClusterSummary is one cluster's row in the report of a fleet.
type ClusterSummary struct {
	Name    string `json:"name"`
	Objects int    `json:"objects"`
	// Findings counts an audit's findings, or the objects that have drifted.
	Findings int `json:"findings"`
	// Error says why the cluster was not scanned, or not wholly.
	Error string `json:"error,omitempty"`
}

func (r ClusterResult[R]) summary() ClusterSummary {
	summary := ClusterSummary{Name: r.Name}
	if r.Err != nil {
		summary.Error = r.Err.Error()
	}
	return summary
}

// gaps returns what one cluster's report could not see, with the cluster's name.
func gaps(name string, skipped []Skipped, warnings []string) (kinds []Skipped, texts []string) {
	for _, kind := range skipped {
		kind.Cluster = name
		kinds = append(kinds, kind)
	}
	for _, warning := range warnings {
		texts = append(texts, name+": "+warning)
	}
	return kinds, texts
}

// MergeDrift makes one report of those of several clusters, with the cluster on each row.
// It shares memory with them.
func MergeDrift(results []ClusterResult[DriftReport]) *DriftReport {
	merged := &DriftReport{Bases: map[Basis]int{}, Drift: []*ObjectDrift{}}
	for _, result := range results {
		summary, report := result.summary(), cmp.Or(result.Report, &DriftReport{})
		summary.Objects, summary.Findings = report.Objects, report.Count()
		merged.Clusters, merged.Objects = append(merged.Clusters, summary), merged.Objects+report.Objects
		for basis, n := range report.Bases {
			merged.Bases[basis] += n
		}
		for _, object := range report.Drift {
			object.Cluster = result.Name
		}
		skipped, warnings := gaps(result.Name, report.Skipped, report.Warnings)
		merged.Drift, merged.Skipped = append(merged.Drift, report.Drift...), append(merged.Skipped, skipped...)
		merged.Warnings = append(merged.Warnings, warnings...)
	}
	return merged
}

// MergeAudits is [MergeDrift] for audits.
func MergeAudits(results []ClusterResult[Report]) *Report {
	t := newTally(AuditOptions{})
	var rest Report
	for _, result := range results {
		summary, report := result.summary(), cmp.Or(result.Report, &Report{})
		summary.Objects, summary.Findings = report.Objects, len(report.Findings)
		t.merge(result.Name, report)
		for _, blame := range report.Blames {
			blame.Cluster = result.Name
		}
		skipped, warnings := gaps(result.Name, report.Skipped, report.Warnings)
		rest.Clusters, rest.Blames = append(rest.Clusters, summary), append(rest.Blames, report.Blames...)
		rest.Skipped, rest.Warnings = append(rest.Skipped, skipped...), append(rest.Warnings, warnings...)
	}
	merged := t.report()
	merged.Clusters, merged.Blames, merged.Skipped, merged.Warnings = rest.Clusters, rest.Blames, rest.Skipped, rest.Warnings
	return merged
}

func (t *tally) merge(cluster string, report *Report) {
	t.objects += report.Objects
	for _, finding := range report.Findings {
		finding.Cluster = cluster
		t.findings = append(t.findings, finding)
	}
	for _, presence := range report.Managers {
		sum := t.managers[presence.Name]
		presence.Kind, presence.Objects = min(cmp.Or(sum.Kind, presence.Kind), presence.Kind), presence.Objects+sum.Objects
		t.managers[presence.Name] = presence
	}
	for _, overlap := range report.Overlaps {
		pair := Overlap{Kind: overlap.Kind, Managers: overlap.Managers}
		overlap.Objects, overlap.CoOwned = overlap.Objects+t.overlaps[pair].Objects, overlap.CoOwned+t.overlaps[pair].CoOwned
		t.overlaps[pair] = overlap
	}
}
