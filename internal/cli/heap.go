package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// headroom is how much garbage may pile up between two collections.
	headroom = 12 << 20
	// leastPercent bounds the collector's work on a heap that is far larger than that.
	leastPercent = 15
	// A run that is still going after so many collections makes many requests. It gets
	// longRunPercent, because collecting that often would double its CPU time.
	longRun, longRunPercent = 30, 75
	// firstPercent puts the first collection off until the heap has 32 MiB, which most runs never reach.
	firstPercent = 800
)

// paceCollector lets the heap grow by a fixed amount between collections. Go's default lets it
// double, so a small run collects all the time, and a large one takes twice the memory it needs.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		pace(firstPercent)
	}
}

// pace sets the growth that starts the next collection, and sets it anew after each.
func pace(percent int) {
	debug.SetGCPercent(percent)
	runtime.AddCleanup(new(*int), func(samples []metrics.Sample) {
		metrics.Read(samples)
		live, least := samples[0].Value.Uint64(), leastPercent
		if samples[1].Value.Uint64() > longRun {
			least = longRunPercent
		}
		pace(max(least, int(100*headroom/(1+live))))
	}, []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/cycles/total:gc-cycles"}})
}
