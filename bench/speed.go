package main

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"
)

// scenario is one row group of the results.
type scenario struct {
	name, title string
	objects     int
	// fresh deploys into a new namespace each time; revised changes 5% each time.
	fresh, revised, diff bool
	distant              bool
	// prune deploys a set, and times the run that deletes all of it but one object.
	prune bool
	// bundle deploys a real bundle in place of the workload.
	bundle bool
	// alone leaves the peers out, which would take minutes.
	alone bool
}

type speedFlags struct {
	toolFlags
	scenarios, chart, table         string
	objects, distantObjects, rounds int
	fluxConcurrency                 int
	patience, delay                 time.Duration
}

func (f speedFlags) allScenarios() []scenario {
	away := fmt.Sprintf(", %d ms away", f.delay.Milliseconds())
	return []scenario{
		{name: "new", title: "all new", objects: f.objects, fresh: true},
		{name: "same", title: "no change", objects: f.objects},
		{name: "diff", title: "diff, no change", objects: f.objects, diff: true},
		{name: "changed", title: "5% changed", objects: f.objects, revised: true},
		{name: "one", title: "no change", objects: 1},
		{name: "distant", title: "no change" + away, objects: f.distantObjects, distant: true},
		{name: "distant-changed", title: "5% changed" + away, objects: f.distantObjects, distant: true, revised: true},
		{name: "distant-new", title: "all new" + away, objects: f.distantObjects, distant: true, fresh: true},
		{name: "prune", title: "all pruned", objects: f.objects, prune: true, fresh: true},
		{name: "large-new", title: "all new", objects: 10 * f.objects, alone: true, fresh: true},
		{name: "large", title: "no change", objects: 10 * f.objects, alone: true},
		{name: "bundle-new", title: "all new", bundle: true, fresh: true},
		{name: "bundle", title: "no change", bundle: true},
	}
}

func speed(ctx context.Context, args []string) error {
	var f speedFlags
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	f.register(flags)
	flags.StringVar(&f.scenarios, "scenarios", "new,same,diff,changed,one,distant,prune,large-new,large,bundle-new,bundle",
		"the scenarios to run; also distant-changed and distant-new")
	flags.IntVar(&f.objects, "objects", 1000, "the number of objects; the large scenarios have ten times as many")
	flags.IntVar(&f.distantObjects, "distant-objects", 200, "the number of objects in the distant scenarios")
	flags.IntVar(&f.rounds, "rounds", 9, "the most turns that a tool takes in a scenario")
	flags.DurationVar(&f.patience, "patience", 10*time.Second, "a tool takes no further turn in a scenario once it has used this much time")
	flags.DurationVar(&f.delay, "delay", 30*time.Millisecond, "the round trip that the distant scenarios add")
	flags.IntVar(&f.fluxConcurrency, "flux-concurrency", 0, "Flux's concurrency; 0 tries several and keeps the best")
	flags.StringVar(&f.chart, "chart", "", "write an SVG chart to this file")
	flags.StringVar(&f.table, "table", "", "write the table into this Markdown file, between its bench markers")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 || f.rounds < 1 || f.objects < 1 || f.distantObjects < 1 {
		return fmt.Errorf("cannot run %q: see -h", strings.Join(args, " "))
	}
	scenarios, err := choose(f.allScenarios(), f.scenarios, func(s scenario) string { return s.name })
	if err != nil {
		return err
	}
	var bundle []byte
	if slices.ContainsFunc(scenarios, func(s scenario) bool { return s.bundle }) {
		if bundle, err = readBundle(ctx); err != nil {
			return err
		}
	}
	return inLab(ctx, f.toolFlags, func(l *lab) error {
		distant, stop, err := l.distant(f.delay)
		if err != nil {
			return err
		}
		defer stop()
		r := &race{
			lab: l, flags: f, distant: distant, bundle: bundle,
			deployed: map[place]*deployment{}, warm: map[place]bool{}, concurrency: map[bool]int{},
		}
		var results []result
		for _, s := range scenarios {
			result, err := r.run(ctx, s)
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			results = append(results, result)
		}
		return publish(results, r.method(), f)
	})
}
