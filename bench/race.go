package main

import (
	"context"
	"log"
	"slices"
	"strconv"
	"time"
)

// race has the tools take turns.
type race struct {
	*lab
	flags   speedFlags
	distant string
	bundle  []byte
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

// takesPart reports whether a tool can do what a scenario asks.
func (s scenario) takesPart(t *tool) bool {
	if s.diff && t.diff == nil || s.prune && t.prune == nil {
		return false
	}
	if s.bundle && t.name == helm {
		return false // Its record of the release would be larger than a Secret may be.
	}
	return !s.alone || t.name == us || t.name == baseline
}

func (s scenario) floors() []*tool {
	switch {
	case s.prune:
		return []*tool{bareDeletes}
	case s.fresh, s.revised:
		return []*tool{bareApplies}
	case s.objects == 1:
		return nil
	}
	return []*tool{bareLists}
}

func (r *race) run(ctx context.Context, s scenario) (result, error) {
	var rows []row
	for _, t := range r.tools {
		if s.takesPart(t) {
			rows = append(rows, row{tool: t})
		}
	}
	tools := len(rows)
	for _, t := range s.floors() {
		rows = append(rows, row{tool: t})
	}
	for round := range r.flags.rounds {
		// Each round starts with another tool, so that none always follows the same one.
		for i := range rows {
			row := &rows[(i+round)%len(rows)]
			if row.spent() >= r.flags.patience && (round >= 2 || row.spent() >= 2*r.flags.patience) || s.bundle && round >= bundleRounds {
				continue
			}
			sample, err := r.turn(ctx, row.tool, s)
			if err != nil {
				return result{}, err
			}
			log.Printf("%-15s %-11s %s  %d requests  %s", s.name, row.tool.name, seconds(sample.Time), sample.Requests, mebibytes(sample.Memory))
			row.samples = append(row.samples, sample)
		}
	}
	return result{scenario: s, rows: rows[:tools], floors: rows[tools:]}, nil
}

const bareManager = "fieldManager=bare"

// bundleRounds is low because each turn with the bundle has to remove and install it.
const bundleRounds = 3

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
	if t.name == flux {
		if err := r.tuneFlux(ctx, t, s); err != nil {
			return sample{}, err
		}
	}
	d, err := r.stage(ctx, t, s)
	if err != nil {
		return sample{}, err
	}
	measured, err := r.play(ctx, t, s, d)
	if err == nil && (s.fresh || s.revised) {
		err = d.verify(ctx)
	}
	return measured, err
}

// play times the one command, or the floor's requests, that a scenario is about.
func (r *race) play(ctx context.Context, t *tool, s scenario, d *deployment) (sample, error) {
	j, args := r.route(d.job, s), t.apply
	switch {
	case t == bareLists:
		return r.floor(ctx, j, listsOf(d.objects))
	case t == bareApplies:
		return r.floor(ctx, j, appliesOf(d.changed(), bareManager))
	case t == bareDeletes:
		return r.floor(ctx, j, deletesOf(d.dropped()))
	case s.diff:
		args = t.diff
	case s.prune:
		args = t.prune
	}
	if best := r.concurrency[s.distant]; t.name == flux && best > 0 {
		args = append(slices.Clone(args), "-concurrency", strconv.Itoa(best))
	}
	return r.measure(ctx, t, j, args)
}

// stage brings the cluster and the manifests to the state from which a turn starts.
func (r *race) stage(ctx context.Context, t *tool, s scenario) (d *deployment, err error) {
	at := place{tool: t.name, objects: s.objects}
	switch {
	case s.bundle:
		at.tool = "" // A cluster has room for one copy of it.
	case t == bareLists:
		at.tool = r.tools[0].name
		if d := r.deployed[at]; d != nil {
			return d, nil
		}
	}
	if d = r.deployed[at]; d == nil || s.fresh || s.bundle {
		if d, err = r.replace(ctx, at, s); err != nil {
			return nil, err
		}
		if !s.fresh || s.prune {
			if err := r.install(ctx, t, s, d); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case s.revised:
		d.revision++
		return d, d.change(workload(s.objects, d.revision))
	case s.prune:
		return d, d.change(workload(1, 0))
	}
	return d, nil
}

// replace gives a place new manifests in a new namespace, and removes what it held. Each
// Service that exists makes the server slower at creating the next.
func (r *race) replace(ctx context.Context, at place, s scenario) (*deployment, error) {
	if old := r.deployed[at]; old != nil {
		if err := remove(ctx, old.job, old.objects); err != nil {
			return nil, err
		}
	}
	j, err := r.newJob(ctx, nil)
	if err != nil {
		return nil, err
	}
	d := &deployment{job: j}
	r.deployed[at] = d
	if s.bundle {
		return d, d.change(r.bundle)
	}
	return d, d.change(workload(s.objects, 0))
}

// install makes the first deploy of a scenario that times a later one.
func (r *race) install(ctx context.Context, t *tool, s scenario, d *deployment) (err error) {
	if t.path == "" {
		err = sendAll(ctx, d.job, appliesOf(d.objects, bareManager))
	} else {
		_, err = r.play(ctx, t, scenario{prune: s.prune}, d)
	}
	if err == nil && s.bundle {
		time.Sleep(publishing)
	}
	return err
}

// publishing is how long the server may stay busy with the schemas of the bundle's CRDs.
const publishing = 4 * time.Second

// warmUp fills a tool's caches on disk, which are kept by the server's address.
func (r *race) warmUp(ctx context.Context, t *tool, s scenario) error {
	at := place{tool: t.name, distant: s.distant}
	if r.warm[at] || t.path == "" {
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
func (r *race) tuneFlux(ctx context.Context, t *tool, s scenario) error {
	if r.flags.fluxConcurrency > 0 {
		r.concurrency[s.distant] = r.flags.fluxConcurrency
	}
	if r.concurrency[s.distant] > 0 {
		return nil
	}
	d, err := r.stage(ctx, t, scenario{objects: r.flags.distantObjects})
	if err != nil {
		return err
	}
	var fastest time.Duration
	for _, concurrency := range []int{2, 4, 8, 16, 32, 64, 128} {
		if s.distant && concurrency < 8 {
			continue
		}
		tried, err := r.measure(ctx, t, r.route(d.job, s), []string{"-concurrency", strconv.Itoa(concurrency)})
		if err != nil {
			return err
		}
		log.Printf("flux at concurrency %d: %s", concurrency, seconds(tried.Time))
		if fastest == 0 || tried.Time < fastest {
			fastest, r.concurrency[s.distant] = tried.Time, concurrency
		}
	}
	return nil
}
