package faults

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testproxy"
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
	{name: "lost reply", hit: loseReply, writes: true},
	{name: "stored but 500", writes: true, hit: func(x *testproxy.Exchange, _ *injector) { x.Send(); x.Fail(http.StatusInternalServerError) }},
	{name: "429", hit: answering(http.StatusTooManyRequests)},
	{name: "500", hit: answering(http.StatusInternalServerError)},
	{name: "503", hit: answering(http.StatusServiceUnavailable)},
	{name: "hang", hit: hang},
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

// An injector makes a fault happen at one request.
type injector struct {
	counter
	fault
	at string

	fired atomic.Bool
	first sync.Once
	late  atomic.Pointer[testproxy.Exchange]
}

func (in *injector) handle(x *testproxy.Exchange) {
	if in.counter.name(x) == in.at {
		in.fired.Store(true)
		in.hit(x, in)
	} else if in.lasting && in.fired.Load() {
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
	patience = 8 * time.Second
	forEver  = 5 * time.Minute
)

func TestEveryFaultAtEveryRequest(t *testing.T) {
	t.Parallel()
	want := undisturbed(newWorld(t))
	var cases, succeeded, missed atomic.Int32
	g := atOnce(t, 16)
	for n, f := range faults {
		for _, request := range sample(want.requests, n, f.writes) {
			g.run(f.name+"/"+strings.ReplaceAll(request, "/", "."), func(t *testing.T) {
				b := newBatch(newWorld(t))
				in := &injector{counter: counter{ns: b.ns}, fault: f, at: request}
				config, cache := testproxy.Start(t, b.server.Config(), in.handle).Config(), schemaCache
				if strings.HasPrefix(request, "GET /openapi/v3/") {
					cache = ""
				}
				if strings.Contains(f.name, "hang") {
					config.Timeout = patience
				}
				ctx, cancel := context.WithTimeout(t.Context(), forEver)
				defer cancel()
				result, err := b.with(b.connect(config, cache), batchOptions).Apply(ctx, fieldwarden.Objects(b.manifests)...)
				if ctx.Err() != nil {
					t.Error("the run did not end by itself")
				}
				if x := in.late.Load(); x != nil {
					x.Send()
				}
				if err == nil {
					succeeded.Add(1)
				} else if !f.lasting {
					t.Errorf("a passing fault stopped the run: %v", err)
				}
				if cases.Add(1); !in.fired.Load() {
					if missed.Add(1); stores(request) {
						t.Errorf("the run never sent %s", request)
					}
				}
				b.checkReport(want, result, err != nil)
				b.checkConverges(want)
			})
		}
	}
	g.Wait()
	t.Log(fmt.Sprint(len(faults), " faults, ", len(want.requests), " requests: ", cases.Load(), " runs, of which ",
		succeeded.Load(), " succeeded and ", missed.Load(), " did not make the request"))
}
