package monitoring_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/prometheus/promql/parser"
	"go.yaml.in/yaml/v3"

	"github.com/fieldwarden/fieldwarden/internal/controller/metrics"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func registryOf(places map[metrics.Place]int) *prometheus.Registry {
	collector := metrics.New(func() metrics.State {
		return metrics.State{Kinds: map[string]int{"watching": 1}, Drifted: places, Held: places, Wedged: places}
	})
	collector.Events.WithLabelValues("any").Inc()
	collector.Reverts.WithLabelValues("any").Inc()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector)
	return registry
}

// exported returns the labels of each metric that the controller's collector gives.
func exported(t *testing.T) map[string][]string {
	families, err := registryOf(map[metrics.Place]int{{Namespace: "shop", Kind: "ConfigMap"}: 1}).Gather()
	must(t, err)
	labels := map[string][]string{}
	for _, family := range families {
		names := []string{"__name__", "job"} // Prometheus adds these.
		for _, label := range family.GetMetric()[0].GetLabel() {
			names = append(names, label.GetName())
		}
		labels[family.GetName()] = names
	}
	return labels
}

// check fails for a query that does not parse, or names a metric or label that does not exist.
func check(query string, exported map[string][]string) error {
	expression, err := parser.NewParser(parser.Options{}).ParseExpr(query)
	if err != nil {
		return err
	}
	var problems []error
	parser.Inspect(expression, func(node parser.Node, around []parser.Node) error {
		selector, ok := node.(*parser.VectorSelector)
		if !ok {
			return nil
		}
		var used []string
		for _, matcher := range selector.LabelMatchers {
			used = append(used, matcher.Name)
		}
		for _, outer := range around {
			if sum, ok := outer.(*parser.AggregateExpr); ok {
				used = append(used, sum.Grouping...)
			}
		}
		for _, label := range used {
			if !slices.Contains(exported[selector.Name], label) {
				problems = append(problems, fmt.Errorf("no metric %s has the label %s", selector.Name, label))
			}
		}
		return nil
	})
	return errors.Join(problems...)
}

func checkAll(t *testing.T, queries []string) {
	if len(queries) == 0 {
		t.Error("the file has no queries")
	}
	known := exported(t)
	for _, query := range queries {
		if err := check(query, known); err != nil {
			t.Errorf("%s: %v", query, err)
		}
	}
}

func TestTheAlertsAskForRealMetrics(t *testing.T) {
	text, err := os.ReadFile("alerts.yaml")
	must(t, err)
	var file struct {
		Groups []struct{ Rules []struct{ Expr string } }
	}
	must(t, yaml.Unmarshal(text, &file))
	var queries []string
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, rule.Expr)
		}
	}
	checkAll(t, queries)
}

func TestTheDashboardAsksForRealMetrics(t *testing.T) {
	text, err := os.ReadFile("dashboard.json")
	must(t, err)
	var file struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal(text, &file))
	var queries []string
	for _, panel := range file.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	checkAll(t, queries)
}

func TestTheCheckCatchesAWrongQuery(t *testing.T) {
	for _, query := range []string{
		"sum(fieldwarden_leader", "fieldwarden_drift", `fieldwarden_events_total{kind="x"}`, "sum by (name) (fieldwarden_drifted_objects)",
	} {
		if check(query, exported(t)) == nil {
			t.Errorf("%s passes", query)
		}
	}
}

func TestTheSeriesAreBoundedAndStillAddUp(t *testing.T) {
	places := map[metrics.Place]int{}
	for i := range 2 * metrics.MostPlaces {
		places[metrics.Place{Namespace: strconv.Itoa(i), Kind: "ConfigMap"}] = 1
	}
	families, err := registryOf(places).Gather()
	must(t, err)
	var series, total int
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "fieldwarden_drifted_objects" {
				series, total = series+1, total+int(metric.GetGauge().GetValue())
			}
		}
	}
	if series != metrics.MostPlaces+1 || total != len(places) {
		t.Errorf("%d series add up to %d", series, total)
	}
}
