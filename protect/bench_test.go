package protect_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/protecttest"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

// BenchmarkWrite makes each write in turn on a server with the policy and on one without,
// so that both meet the same load. It reports the median times and their ratio.
func BenchmarkWrite(b *testing.B) {
	plain := lab.On(b, testserver.Start(b, testserver.Options{}))
	protecttest.Prepare(b, plain.Config())
	var servers []*lab.Lab
	for _, l := range []*lab.Lab{plain, protected(b, deny)} {
		servers = append(servers, as(l, protecttest.As(l.Config(), protecttest.Robot)))
	}
	const flux = `kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux`
	for _, kind := range []struct{ name, text string }{
		{"ConfigMap", `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {%s}}, data: {a: v%d, b: c}}`},
		{"Widget", `{apiVersion: protect.test/v1, kind: Widget, metadata: {name: %s, labels: {%s}}, data: {a: v%d, b: c}}`},
		{"Deployment", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, labels: {%s}}, spec: {selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: "web:%d", ports: [{containerPort: 80}],
			env: [{name: A, value: b}, {name: C, value: d}], resources: {requests: {cpu: 100m, memory: 1Gi}}}]}}}}`},
	} {
		for _, write := range []struct{ name, labels string }{{"unprotected", "a: b"}, {"owner", flux}, {"controller", flux}} {
			b.Run(kind.name+"/"+write.name, func(b *testing.B) {
				object := lab.Parse(b, fmt.Sprintf(kind.text, write.name, write.labels, 0))
				for _, l := range servers {
					l.In(b).Apply("kustomize-controller", object)
				}
				var times [2][]time.Duration
				for n := 1; b.Loop(); n++ {
					object = lab.Parse(b, fmt.Sprintf(kind.text, write.name, write.labels, n))
					for _, side := range []int{n % 2, 1 - n%2} {
						l, start := servers[side].In(b), time.Now()
						if write.name == "controller" {
							l.Patch("operator", object, fmt.Sprintf(`{metadata: {labels: {seen: v%d}}}`, n))
						} else {
							l.Apply("kustomize-controller", object)
						}
						times[side] = append(times[side], time.Since(start))
					}
				}
				without, with := median(times[0]), median(times[1])
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(without, "ms-without")
				b.ReportMetric(with, "ms-with")
				b.ReportMetric(with/without, "ratio")
			})
		}
	}
}

func median(times []time.Duration) (milliseconds float64) {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
