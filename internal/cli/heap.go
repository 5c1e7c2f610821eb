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
	runtime.AddCleanup(new(*int), func(live []metrics.Sample) {
		metrics.Read(live)
		pace(max(leastPercent, int(100*headroom/(1+live[0].Value.Uint64()))))
	}, []metrics.Sample{{Name: "/gc/heap/live:bytes"}})
}
