package projection

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

func TestAComparisonTellsEmptyAndNullFromAbsent(t *testing.T) {
	for _, c := range []struct{ now, then, want string }{
		{"spec: {source: {upload: {}}}", "spec: {source: {}}", ".spec.source.upload would be gone"},
		{"spec: {}", "spec: {resources: {}}", ".spec.resources would appear"},
		{"spec: {a: {b: {}, c: 1}}", "spec: {}", ".spec.a.b would be gone, .spec.a.c would be gone"},
		{"spec: {a: null}", "spec: {}", ".spec.a would be gone"},
		{"spec: {a: null}", "spec: {a: {}}", ".spec.a would change"},
		{"spec: {a: []}", "spec: {}", ".spec.a would be gone"},
		{"status: {}, spec: {}", "spec: {}", ""},
	} {
		var result Comparison
		result.compareViews(Ref{},
			lab.Parse(t, "{metadata: {name: a, labels: {}, creationTimestamp: null}, "+c.now+"}"),
			lab.Parse(t, "{metadata: {name: a}, "+c.then+"}"))
		var got []string
		for _, d := range result.Differences {
			got = append(got, fmt.Sprint(d.Path, " ", d.Change))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("from %s to %s: %q, want %q", c.now, c.then, got, c.want)
		}
	}
}
