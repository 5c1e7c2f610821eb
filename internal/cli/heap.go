package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// headroom is how much garbage may pile up between two collections.
	headroom = 24 << 20
	// leastPercent bounds the collector's work on a heap that is far larger than that.
	leastPercent = 25
	// smallestHeap is the live heap that Go assumes while there is less.
	smallestHeap = 4 << 20
)

// paceCollector lets the heap grow by a fixed amount between collections. Go's default lets it
// double, so a small run collects all the time, and a large one takes twice the memory it needs.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		paceNextCollection(struct{}{})
	}
}

func paceNextCollection(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(leastPercent, int(100*headroom/max(live[0].Value.Uint64(), smallestHeap))))
	runtime.AddCleanup(new(*int), paceNextCollection, struct{}{}) // It runs after the next collection.
}
