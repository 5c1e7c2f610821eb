package projection

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// The counters are global because upstream's server serves one global registry at /metrics.
var (
	retries = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "fieldwarden_projection_retries_total",
		Help: "Writes that started again because the backing object had changed.",
	}, []string{"resource"})
	faultyReads = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "fieldwarden_projection_faulty_reads_total",
		Help: "Views that were served with a warning about their backing object.",
	}, []string{"resource"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(retries, faultyReads) })
)
