package guarded_test

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const children = 100

// A fleet is some Deployments that one client reconciles in turn.
type fleet struct {
	*world
	client    client.Client
	prefix    string
	revisions [children]int
	spent     time.Duration
}

// round reconciles each child once. If changing is 0 to 9, that tenth of them has a new image.
func (f *fleet) round(changing int) {
	began := time.Now()
	for i := range children {
		if i%10 == changing {
			f.revisions[i]++
		}
		object := f.deployment(f.prefix+strconv.Itoa(i), "app:"+strconv.Itoa(f.revisions[i]))
		f.Must(f.client.Patch(f.ctx, object, applyPatch, client.FieldOwner(us), client.ForceOwnership))
	}
	f.spent += time.Since(began)
}

// BenchmarkReconciles times 1,000 reconciles of which a tenth change the object. The two clients
// take turns every 100, so that both meet the same load.
func BenchmarkReconciles(b *testing.B) {
	w := newWorld(b)
	w.config = w.Config()
	wrapped := w.cached(cache.Options{})
	plain, ours := &fleet{world: w, client: wrapped, prefix: "plain-"}, &fleet{world: w, client: w.guard(wrapped), prefix: "guarded-"}
	for _, f := range []*fleet{plain, ours} {
		f.round(-1)
		f.round(0)
		f.spent = 0
	}
	for b.Loop() {
		for tenth := range 10 {
			plain.round(tenth)
			ours.round(tenth)
		}
	}
	b.ReportMetric(plain.spent.Seconds()/float64(b.N), "plain-s/1000")
	b.ReportMetric(ours.spent.Seconds()/float64(b.N), "guarded-s/1000")
	b.ReportMetric(ours.spent.Seconds()/plain.spent.Seconds(), "ratio")
}

// BenchmarkMemory gives the live heap after 10,000 and after 100,000 reconciles, of which one in 200 is a change.
func BenchmarkMemory(b *testing.B) {
	w := newWorld(b)
	w.config = w.Config()
	f := &fleet{world: w, client: w.guard(w.cached(cache.Options{})), prefix: "child-"}
	heapAfter := func(reconciles int) float64 {
		for round := range reconciles / children {
			f.round(round % 200)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for b.Loop() {
		b.ReportMetric(heapAfter(10_000), "MiB-at-10k")
		b.ReportMetric(heapAfter(90_000), "MiB-at-100k")
	}
}
