package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/fakecluster"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

// entrant is a server with its results.
type entrant struct {
	name    string
	start   func(context.Context) (config *rest.Config, stop func(), err error)
	options []conformance.Option
	results []conformance.Result
}

func score(ctx context.Context, report func([]entrant)) error {
	inProcess := []conformance.Option{conformance.Preinstalled(), conformance.InNamespace("default")}
	entrants := []entrant{
		{name: "kube-apiserver", start: startReal},
		{name: "fakecluster", start: startOurs},
		{name: "controller-runtime's fake", start: behindHTTP(newControllerRuntime), options: inProcess},
		{name: "client-go's fake", start: behindHTTP(newClientGo), options: inProcess},
	}
	for i := range entrants {
		e := &entrants[i]
		config, stop, err := e.start(ctx)
		if err != nil {
			return fmt.Errorf("starting %s: %w", e.name, err)
		}
		e.results, err = conformance.Check(ctx, config, e.options...)
		stop()
		if err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
	}
	report(entrants)
	return nil
}

func startReal(ctx context.Context) (*rest.Config, func(), error) {
	server, err := testserver.Launch(ctx, testserver.Options{})
	if err != nil {
		return nil, nil, err
	}
	return server.Config(), server.Stop, nil
}

func startOurs(context.Context) (*rest.Config, func(), error) {
	cluster, err := fakecluster.New()
	if err != nil {
		return nil, nil, err
	}
	return cluster.Config(), cluster.Close, nil
}

func behindHTTP(build func(types) peer) func(context.Context) (*rest.Config, func(), error) {
	return func(context.Context) (*rest.Config, func(), error) {
		t, err := newTypes()
		if err != nil {
			return nil, nil, err
		}
		server := httptest.NewServer(adapter{types: t, peer: build(t)})
		return &rest.Config{Host: server.URL}, server.Close, nil
	}
}

func printTable(entrants []entrant) {
	header, rule := "| Area | Runs |", "|---|---:|"
	for _, e := range entrants {
		header, rule = header+" "+e.name+" |", rule+"---:|"
	}
	fmt.Println(header + "\n" + rule)
	var areas []string
	for _, result := range entrants[0].results {
		if !slices.Contains(areas, result.Area) {
			areas = append(areas, result.Area)
		}
	}
	for _, area := range areas {
		printRow(area, entrants, func(r conformance.Result) bool { return r.Area == area })
	}
	printRow("**all**", entrants, func(conformance.Result) bool { return true })
}

func printRow(name string, entrants []entrant, counts func(conformance.Result) bool) {
	cells, runs := "", 0
	for _, e := range entrants {
		passed := 0
		runs = 0
		for _, result := range e.results {
			if !counts(result) {
				continue
			}
			runs++
			if result.Err == nil {
				passed++
			}
		}
		cells += fmt.Sprintf(" %d |", passed)
	}
	fmt.Printf("| %s | %d |%s\n", name, runs, cells)
}

func printFailures(entrants []entrant) {
	for _, e := range entrants {
		for _, r := range e.results {
			if r.Err != nil {
				fmt.Printf("%s: %s/%s/%s\n\t%s\n", e.name, r.Kind, r.Area, r.Scenario, strings.ReplaceAll(r.Err.Error(), "\n", "\n\t"))
			}
		}
	}
	printTable(entrants)
}
