package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

// job is what a tool is asked to deploy.
type job struct {
	kubeconfig, namespace string
	// chart is a Helm chart whose one template is the manifests.
	chart string
}

func (j job) file() string { return filepath.Join(j.chart, "templates", "all.yaml") }

func (j job) write(manifests []byte) error {
	return errors.Join(
		os.MkdirAll(filepath.Dir(j.file()), 0o750),
		os.WriteFile(filepath.Join(j.chart, "Chart.yaml"), []byte("apiVersion: v2\nname: shop\nversion: 1.0.0\n"), 0o600),
		os.WriteFile(j.file(), manifests, 0o600),
	)
}

// tool is a program that deploys.
type tool struct {
	name, title string
	// source is the folder of a program that is built here. Others are found.
	source string
	path   string
	// apply and diff are the arguments of each. A tool with no diff has none.
	apply, diff []string
	// prune are those of an apply that deletes what has left the manifests. kubectl has none:
	// its --applyset deletes five objects a second, and no flag lifts that limit.
	prune []string
}

const (
	us      = "fieldwarden"
	kubectl = "kubectl"
	flux    = "flux"
	helm    = "helm"
	// baseline is another build of fieldwarden, such as the last release.
	baseline = "baseline"
)

// Every tool runs with no client-side rate limit where it has a way to lift one.
func allTools() []*tool {
	ourPrune := []string{"apply", "--prune", "--set", "shop"}
	upgrade := []string{"upgrade", "--install", "--qps=100000", "--burst-limit=100000"}
	return []*tool{
		{name: us, title: "fieldwarden", source: "../cmd/fieldwarden", apply: []string{"apply"}, diff: []string{"diff"}, prune: ourPrune},
		{name: kubectl, title: "kubectl", apply: []string{"apply", "--server-side"}, diff: []string{"diff", "--server-side"}},
		{name: flux, title: "Flux ssa", source: "flux", diff: []string{"-diff"}},
		{name: helm, title: "Helm", apply: upgrade, prune: upgrade},
		{name: baseline, title: "baseline", apply: []string{"apply"}, diff: []string{"diff"}, prune: ourPrune},
	}
}

// arguments completes the arguments of a command for a job.
func (t *tool) arguments(j job, args []string) []string {
	input := []string{"-f", j.file()}
	if t.name == helm {
		input = []string{"shop", j.chart}
	}
	return slices.Concat(args, input, []string{"-n", j.namespace, "--kubeconfig", j.kubeconfig})
}

// toolFlags choose the tools of a run.
type toolFlags struct{ names, fieldwarden, baseline, flux string }

func (f *toolFlags) register(flags *flag.FlagSet) {
	flags.StringVar(&f.names, "tools", "fieldwarden,kubectl,flux,helm", "the tools to run")
	flags.StringVar(&f.fieldwarden, "fieldwarden", "", "a fieldwarden program to use in place of building one")
	flags.StringVar(&f.baseline, "baseline", "", "another fieldwarden program, to run as the tool \"baseline\"")
	flags.StringVar(&f.flux, "flux", "", "a build of ./flux to use in place of building one")
}

// prepare finds the chosen tools, or builds them into dir.
func (f *toolFlags) prepare(dir string) ([]*tool, error) {
	tools, err := choose(allTools(), f.names, func(t *tool) string { return t.name })
	if err != nil {
		return nil, err
	}
	for _, t := range tools {
		switch given := map[string]string{us: f.fieldwarden, baseline: f.baseline, flux: f.flux}[t.name]; {
		case given != "":
			t.path, err = exec.LookPath(given)
		case t.name == baseline:
			err = errors.New("the tool baseline needs the flag -baseline")
		case t.source == "":
			t.path, err = testserver.Find(t.name)
		default:
			t.path, err = build(t, dir)
		}
		if err != nil {
			return nil, err
		}
	}
	return tools, nil
}

func build(t *tool, dir string) (string, error) {
	log.Printf("building %s", t.name)
	out := filepath.Join(dir, "bin", t.name) + string(filepath.Separator)
	if output, err := exec.Command("go", "build", "-C", t.source, "-o", out, ".").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s (run this from the bench folder): %w\n%s", t.name, err, output)
	}
	return exec.LookPath(filepath.Join(out, t.name))
}

// choose picks from all by a list of names with commas between, and keeps their order.
func choose[T any](all []T, list string, name func(T) string) ([]T, error) {
	var known []string
	for _, item := range all {
		known = append(known, name(item))
	}
	wanted := strings.Split(list, ",")
	for _, want := range wanted {
		if !slices.Contains(known, want) {
			return nil, fmt.Errorf("%q is not one of %s", want, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !slices.Contains(wanted, name(item)) }), nil
}
