package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"strconv"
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
	// prune deploys a set, and times the run that deletes all of it but one object. Only fieldwarden takes part.
	prune bool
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
		{name: "prune", title: "all pruned", objects: 3 * f.objects, prune: true, fresh: true},
		{name: "large-new", title: "all new", objects: 10 * f.objects, alone: true, fresh: true},
		{name: "large", title: "no change", objects: 10 * f.objects, alone: true},
	}
}

func speed(ctx context.Context, args []string) error {
	var f speedFlags
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	f.register(flags)
	flags.StringVar(&f.scenarios, "scenarios", "new,same,diff,changed,one,distant,large-new,large", "the scenarios to run; also distant-changed, distant-new and prune")
	flags.IntVar(&f.objects, "objects", 1000, "the number of objects; prune has three times as many, and the large scenarios ten times")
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
	return inLab(ctx, f.toolFlags, func(l *lab) error {
		distant, stop, err := l.distant(f.delay)
		if err != nil {
			return err
		}
		defer stop()
		r := &race{lab: l, flags: f, distant: distant, deployed: map[place]*deployment{}, warm: map[place]bool{}, concurrency: map[bool]int{}}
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

// race has the tools take turns.
type race struct {
	*lab
	flags   speedFlags
	distant string
	// deployed lets the scenarios of one size share what a tool has deployed.
	deployed map[place]*deployment
	warm     map[place]bool
	// concurrency is Flux's best, near and distant.
	concurrency map[bool]int
}

type place struct {
	tool    string
	objects int
	distant bool
}

type deployment struct {
	job
	revision int
}

func (r *race) run(ctx context.Context, s scenario) (result, error) {
	res := result{scenario: s}
	for _, t := range r.tools {
		if (!s.diff || t.diff != nil) && (!s.alone || t.name == us) && (!s.prune || t.name == us || t.name == baseline) {
			res.rows = append(res.rows, row{tool: t})
		}
	}
	for round := range r.flags.rounds {
		// Each round starts with another tool, so that none always follows the same one.
		for i := range res.rows {
			row := &res.rows[(i+round)%len(res.rows)]
			if row.spent() >= r.flags.patience && (round >= 2 || row.spent() >= 2*r.flags.patience) {
				continue
			}
			sample, err := r.turn(ctx, row.tool, s)
			if err != nil {
				return res, err
			}
			log.Printf("%-15s %-11s %s  %d requests  %s", s.name, row.tool.name, seconds(sample.Time), sample.Requests, mebibytes(sample.Memory))
			row.samples = append(row.samples, sample)
		}
		if len(res.rows) > 0 && !s.fresh && s.objects > 1 {
			sample, err := r.floor(ctx, r.route(r.deployed[place{tool: res.rows[0].tool.name, objects: s.objects}].job, s))
			if err != nil {
				return res, err
			}
			res.floor.samples = append(res.floor.samples, sample)
		}
	}
	return res, nil
}

func (r *race) route(j job, s scenario) job {
	if s.distant {
		j.kubeconfig = r.distant
	}
	return j
}

func (r *race) turn(ctx context.Context, t *tool, s scenario) (sample, error) {
	if err := r.warmUp(ctx, t, s); err != nil {
		return sample{}, err
	}
	if s.prune {
		return r.prune(ctx, t, s)
	}
	args := t.apply
	if s.diff {
		args = t.diff
	}
	if t.name == flux {
		best, err := r.tuneFlux(ctx, t, s)
		if err != nil {
			return sample{}, err
		}
		args = append(slices.Clone(args), "-concurrency", strconv.Itoa(best))
	}
	d, err := r.stage(ctx, t, s)
	if err != nil {
		return sample{}, err
	}
	measured, err := r.measure(ctx, t, r.route(d.job, s), args)
	if err == nil && (s.fresh || s.revised) {
		err = verify(ctx, d.job, s.objects, d.revision)
	}
	return measured, err
}

// stage brings the cluster and the manifests to the state from which a turn starts.
func (r *race) stage(ctx context.Context, t *tool, s scenario) (*deployment, error) {
	at := place{tool: t.name, objects: s.objects}
	if s.fresh || r.deployed[at] == nil {
		j, err := r.newJob(ctx, workload(s.objects, 0))
		if err != nil {
			return nil, err
		}
		r.deployed[at] = &deployment{job: j}
		if !s.fresh {
			if _, err := r.measure(ctx, t, j, t.apply); err != nil {
				return nil, err
			}
		}
	}
	d := r.deployed[at]
	if s.revised {
		d.revision++
		return d, d.write(workload(s.objects, d.revision))
	}
	return d, nil
}

// warmUp fills a tool's caches on disk, which are kept by the server's address.
func (r *race) warmUp(ctx context.Context, t *tool, s scenario) error {
	at := place{tool: t.name, distant: s.distant}
	if r.warm[at] {
		return nil
	}
	r.warm[at] = true
	j, err := r.newJob(ctx, workload(objectsPerApp, 0))
	if err != nil {
		return err
	}
	_, err = r.measure(ctx, t, r.route(j, s), t.apply)
	return err
}

// tuneFlux finds the concurrency at which Flux is fastest with no change. Only its
// reads and dry runs are concurrent, so that is its best for the other scenarios too.
func (r *race) tuneFlux(ctx context.Context, t *tool, s scenario) (int, error) {
	if r.flags.fluxConcurrency > 0 {
		r.concurrency[s.distant] = r.flags.fluxConcurrency
	}
	if best := r.concurrency[s.distant]; best > 0 {
		return best, nil
	}
	d, err := r.stage(ctx, t, scenario{objects: r.flags.distantObjects})
	if err != nil {
		return 0, err
	}
	var fastest time.Duration
	for _, concurrency := range []int{2, 4, 8, 16, 32, 64, 128} {
		if s.distant && concurrency < 8 {
			continue
		}
		tried, err := r.measure(ctx, t, r.route(d.job, s), []string{"-concurrency", strconv.Itoa(concurrency)})
		if err != nil {
			return 0, err
		}
		log.Printf("flux at concurrency %d: %s", concurrency, seconds(tried.Time))
		if fastest == 0 || tried.Time < fastest {
			fastest, r.concurrency[s.distant] = tried.Time, concurrency
		}
	}
	return r.concurrency[s.distant], nil
}
