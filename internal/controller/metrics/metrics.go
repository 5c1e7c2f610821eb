// Package metrics defines what fieldwarden-controller exports to Prometheus. It imports nothing of
// Kubernetes, so that the test of the alerts and the dashboard can use it from another module.
package metrics

import (
	"cmp"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// MostPlaces bounds the series of one metric. Further places are added up under Other.
	MostPlaces = 2000
	// Other is a value that no namespace or kind can have.
	Other = "_other"
)

// A Place is the objects of one kind in one namespace.
type Place struct{ Namespace, Kind string }

// State is what the controller knows at one moment.
type State struct {
	Leader  bool
	Objects int
	// Kinds counts the kinds by the state of their watch.
	Kinds                 map[string]int
	Drifted, Held, Wedged map[Place]int
}

// Metrics is a [prometheus.Collector].
type Metrics struct {
	// Events counts by reason, and Reverts by result.
	Events, Reverts *prometheus.CounterVec

	state                                         func() State
	leader, objects, kinds, drifted, held, wedged *prometheus.Desc
}

// New returns the metrics. state is called for each scrape.
func New(state func() State) *Metrics {
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	counter := func(name, help, label string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	return &Metrics{
		state:   state,
		Events:  counter("fieldwarden_events_total", "Events that were recorded.", "reason"),
		Reverts: counter("fieldwarden_reverts_total", "Reverts that were written, failed or waited for the cap.", "result"),
		leader:  gauge("fieldwarden_leader", "1 on the replica that reports and reverts, 0 on a standby."),
		objects: gauge("fieldwarden_watched_objects", "Objects whose metadata is watched."),
		kinds:   gauge("fieldwarden_watched_kinds", "Kinds, by the state of their watch.", "state"),
		drifted: gauge("fieldwarden_drifted_objects", "Objects with drift that is not held.", "namespace", "kind"),
		held:    gauge("fieldwarden_held_objects", "Objects with drift that is held.", "namespace", "kind"),
		wedged:  gauge("fieldwarden_wedged_objects", "Objects whose managedFields can make an apply fail.", "namespace", "kind"),
	}
}

// Describe is part of [prometheus.Collector].
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	m.Events.Describe(out)
	m.Reverts.Describe(out)
	for _, gauge := range []*prometheus.Desc{m.leader, m.objects, m.kinds, m.drifted, m.held, m.wedged} {
		out <- gauge
	}
}

// Collect is part of [prometheus.Collector].
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.Events.Collect(out)
	m.Reverts.Collect(out)
	set := func(gauge *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, float64(value), labels...)
	}
	state, leader := m.state(), 0
	if state.Leader {
		leader = 1
	}
	set(m.leader, leader)
	set(m.objects, state.Objects)
	for name, n := range state.Kinds {
		set(m.kinds, n, name)
	}
	for gauge, counts := range map[*prometheus.Desc]map[Place]int{m.drifted: state.Drifted, m.held: state.Held, m.wedged: state.Wedged} {
		for place, n := range bounded(counts) {
			set(gauge, n, place.Namespace, place.Kind)
		}
	}
}

func bounded(counts map[Place]int) map[Place]int {
	kept := map[Place]int{}
	for i, place := range slices.SortedFunc(maps.Keys(counts), func(a, b Place) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind))
	}) {
		n := counts[place]
		if i >= MostPlaces {
			place = Place{Other, Other}
		}
		kept[place] += n
	}
	return kept
}
