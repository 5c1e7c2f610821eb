package faults

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
)

// A fault is what happens to a request.
type fault struct {
	name string
	hit  func(*testproxy.Exchange, *injector)
	// lasting says that it also hits every later request. Otherwise the run has
	// to ride it out and succeed.
	lasting bool
	// writes limits it to the requests that store, where it differs from another.
	writes bool
	// slow says that each hit costs seconds, too many to hit everywhere.
	slow bool
}

func answering(code int) func(*testproxy.Exchange, *injector) {
	return func(x *testproxy.Exchange, _ *injector) { x.Fail(code) }
}

func drop(x *testproxy.Exchange, _ *injector) { x.Drop() }
func hang(x *testproxy.Exchange, _ *injector) { x.Hang() }

// loseReply stores the first request that it hits, and answers none.
func loseReply(x *testproxy.Exchange, in *injector) {
	in.first.Do(func() { x.Send() })
	x.Drop()
}

// storeLate is a gateway that gives up on a write which the server carries out
// after the run has ended.
func storeLate(x *testproxy.Exchange, in *injector) {
	if x.Stores() {
		in.first.Do(func() { in.late.Store(x) })
		x.Fail(http.StatusGatewayTimeout)
	}
}

var faults = []fault{
	{name: "dropped connection", hit: drop},
	{name: "lost reply", writes: true, hit: func(x *testproxy.Exchange, _ *injector) { x.Send(); x.Drop() }},
	{name: "stored but 500", writes: true, hit: func(x *testproxy.Exchange, _ *injector) { x.Send(); x.Fail(http.StatusInternalServerError) }},
	{name: "429", hit: answering(http.StatusTooManyRequests), slow: true},
	{name: "500", hit: answering(http.StatusInternalServerError)},
	{name: "503", hit: answering(http.StatusServiceUnavailable)},
	{name: "hang", hit: hang, slow: true},
	{name: "token renewed", hit: answering(http.StatusUnauthorized)},
	{name: "login page", hit: func(x *testproxy.Exchange, _ *injector) { x.Text(http.StatusOK, "<html>Please sign in</html>") }},
	{name: "server gone", hit: drop, lasting: true},
	{name: "server gone after storing", hit: loseReply, lasting: true, writes: true},
	{name: "stored after the run", hit: storeLate, lasting: true, writes: true},
	{name: "lasting 429", hit: answering(http.StatusTooManyRequests), lasting: true},
	{name: "lasting 503", hit: answering(http.StatusServiceUnavailable), lasting: true},
	{name: "lasting hang", hit: hang, lasting: true},
	{name: "token expired", hit: answering(http.StatusUnauthorized), lasting: true},
}

// everywhere stands for all requests: the first attempt of each.
const everywhere = "everywhere"

// An injector makes a fault happen at one request, or everywhere.
type injector struct {
	counter
	fault
	at string

	fired atomic.Bool
	first sync.Once
	late  atomic.Pointer[testproxy.Exchange]
}

func (in *injector) handle(x *testproxy.Exchange) {
	name := in.counter.name(x)
	attempt, _ := strconv.Atoi(name[strings.LastIndex(name, "#")+1:])
	if name == in.at || in.at == everywhere && attempt%2 == 1 && (!in.writes || x.Stores()) || in.lasting && in.fired.Load() {
		in.fired.Store(true)
		in.hit(x, in)
	}
}

func stores(request string) bool {
	return !strings.HasPrefix(request, "GET") && !strings.Contains(request, " dry ")
}

// sample returns every request in the long mode, and otherwise one that stores.
func sample(requests []string, n int, onlyWrites bool) (chosen []string) {
	for _, request := range requests {
		if stores(request) || *long && !onlyWrites {
			chosen = append(chosen, request)
		}
	}
	if *long {
		return chosen
	}
	return chosen[n%len(chosen):][:1]
}

// patience is the timeout of a request that will hang, and forEver is longer than
// any run may take.
const (
	patience = 10 * time.Second
	forEver  = 5 * time.Minute
)

// By default a lasting fault hits one write, and a passing one hits everywhere.
func TestEveryFaultAtEveryRequest(t *testing.T) {
	t.Parallel()
	want := undisturbed(newWorld(t))
	var runs, succeeded, missed atomic.Int32
	g := atOnce(t, 24)
	try := func(f fault, requests ...string) {
		for _, request := range requests {
			g.run(f.name+"/"+strings.ReplaceAll(request, "/", "."), func(t *testing.T) {
				fired, err := newBatch(newWorld(t)).suffer(f, request, want)
				if runs.Add(1); err == nil {
					succeeded.Add(1)
				}
				// How often a run polls, and what it finds cached, varies.
				if !fired {
					if missed.Add(1); stores(request) && err == nil {
						t.Errorf("the run never sent %s", request)
					}
				}
				t.Logf("hit: %t; the run's error: %.200v", fired, err)
			})
		}
	}
	for n, f := range faults {
		switch {
		case f.lasting:
			try(f, sample(want.requests, n, f.writes)...)
		case f.slow:
			try(f, sample(want.requests, n, true)[0])
		default:
			try(f, everywhere)
		}
	}
	for _, f := range faults {
		if *long && !f.lasting {
			try(f, sample(want.requests, 0, f.writes)...)
		}
	}
	g.Wait()
	t.Logf("%d faults, %d requests: %d runs, of which %d succeeded and %d did not make the request",
		len(faults), len(want.requests), runs.Load(), succeeded.Load(), missed.Load())
}

// suffer runs the batch through a fault, and checks what comes of it.
func (b *batch) suffer(f fault, request string, want reference) (fired bool, err error) {
	in := &injector{counter: counter{ns: b.Namespace}, fault: f, at: request}
	config := testproxy.Start(b, b.Server.Config(), in.handle).Config()
	options := fieldwarden.Options{FieldManager: us, CacheDir: schemaCache}
	if strings.HasPrefix(request, "GET /openapi/v3/") {
		options.CacheDir = ""
	}
	if request == everywhere {
		options.Concurrency = 1 // so that one request's fault does not hit its neighbours again
	}
	if strings.Contains(f.name, "hang") {
		config.Timeout = patience
	}
	client, err := fieldwarden.New(config, options)
	b.Must(err)
	ctx, cancel := context.WithTimeout(b.Context(), forEver)
	defer cancel()
	result, err := b.with(client, batchOptions).Apply(ctx, fieldwarden.Objects(b.manifests)...)
	if ctx.Err() != nil {
		b.Error("the run did not end by itself")
	}
	if x := in.late.Load(); x != nil {
		x.Send()
	}
	// On a busy machine, requests that do not hang may run out of patience too.
	if err != nil && !f.lasting && !errors.Is(err, context.DeadlineExceeded) {
		b.Errorf("a passing fault stopped the run: %v", err)
	}
	if b.checkReport(want, result, err != nil); !b.untouched() {
		b.checkConverges(want)
	}
	return in.fired.Load(), err
}
