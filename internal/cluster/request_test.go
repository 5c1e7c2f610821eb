package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

func failing(err error) stub { return func(http.ResponseWriter, *http.Request) error { return err } }

func silent(_ http.ResponseWriter, r *http.Request) error {
	<-r.Context().Done()
	return r.Context().Err()
}

func TestAWriteIsRetriedWhileThatCanHelpAndSaysWhetherItMayBeStored(t *testing.T) {
	for name, c := range map[string]struct {
		answer stub
		sends  int
		doubt  bool
		// It takes at least this long, and at most a quarter more.
		pauses time.Duration
	}{
		"invalid":                {status(422, "Invalid", "no"), 1, false, 0},
		"conflict":               {status(409, "Conflict", "moved"), 1, false, 0},
		"forbidden":              {status(403, "Forbidden", "no"), 1, false, 0},
		"a repeated list key":    {status(500, "", "failed to create typed patch object: duplicate entries"), 1, false, 0},
		"a denial with code 500": {status(500, "", `admission webhook "a" denied the request`), 1, false, 0},
		"a webhook that is down": {status(500, "InternalError", `Internal error occurred: failed calling webhook "a"`), 5, false, 1500 * time.Millisecond},
		"etcd timed out":         {status(500, "", "etcdserver: request timed out"), 5, true, 1500 * time.Millisecond},
		"a gateway's 502":        {answer(502, "<html>"), 5, true, 1500 * time.Millisecond},
		"the server's timeout":   {status(504, "Timeout", "request did not complete"), 2, true, 100 * time.Millisecond},
		"an expired token":       {status(401, "Unauthorized", ""), 2, false, 100 * time.Millisecond},
		"429 with advice":        {status(429, "TooManyRequests", "", "Retry-After", "2"), 10, false, 18 * time.Second},
		"429 in plain text":      {answer(429, "Too many requests", "Retry-After", "1"), 10, false, 9 * time.Second},
		"429 with no advice":     {status(429, "TooManyRequests", ""), 10, false, 32700 * time.Millisecond},
		"429 for a day":          {status(429, "TooManyRequests", "", "Retry-After", "86400"), 10, false, 90 * time.Second},
		"no connection":          {failing(&net.OpError{Op: "dial", Err: io.EOF}), 5, false, 1500 * time.Millisecond},
		"a broken connection":    {failing(io.ErrUnexpectedEOF), 5, true, 1500 * time.Millisecond},
		"silence":                {silent, 2, true, 2 * defaultTimeout},
		"a login page":           {answer(200, "<html>Sign in</html>"), 5, true, 1500 * time.Millisecond},
		"half an answer":         {answer(200, `{"kind":"Thi`), 5, true, 1500 * time.Millisecond},
		"a redirect to a GET":    {answer(302, "", "Location", "/elsewhere"), 1, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sends, began := 0, time.Now()
				cluster := stub(func(w http.ResponseWriter, r *http.Request) error {
					if r.Method == http.MethodGet {
						return answer(200, "{}")(w, r)
					}
					sends++
					return c.answer(w, r)
				}).cluster(t, Options{})
				reply, err := cluster.Apply(t.Context(), oneThing, tree.Map{}, false, WriteOptions{})
				if took := time.Since(began); err == nil || sends != c.sends || reply.Doubt != c.doubt || took < c.pauses || took > c.pauses*5/4 {
					t.Errorf("sent %d times in %s, doubt %t, error %v", sends, took, reply.Doubt, err)
				}
			})
		})
	}
}

func TestDoubtOutlastsALaterAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := []stub{failing(io.EOF), status(409, "Conflict", "moved")}
		cluster := stub(func(w http.ResponseWriter, r *http.Request) error {
			next := answers[0]
			answers = answers[1:]
			return next(w, r)
		}).cluster(t, Options{})
		if reply, err := cluster.Apply(t.Context(), oneThing, tree.Map{}, false, WriteOptions{}); err == nil || !reply.Doubt {
			t.Errorf("the conflict may be with our own first attempt, but doubt is %t and the error %v", reply.Doubt, err)
		}
	})
}

func TestACancelEndsEveryWait(t *testing.T) {
	for name, server := range map[string]stub{"for an answer": silent, "between tries": status(429, "TooManyRequests", "", "Retry-After", "9")} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cause, began := errors.New("enough"), time.Now()
				ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, cause)
				defer cancel()
				cluster := server.cluster(t, Options{Concurrency: 1})
				var callers sync.WaitGroup
				for range 2 { // The second waits for a slot.
					callers.Go(func() {
						if _, err := cluster.Get(ctx, oneThing); !errors.Is(err, cause) || time.Since(began) != time.Second {
							t.Errorf("after %s: %v", time.Since(began), err)
						}
					})
				}
				callers.Wait()
			})
		})
	}
}

func TestConcurrencyBacksOffOn429AndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ceiling, requests = 32, 2000
		var mu sync.Mutex
		seats, busy, most, refused := 4, 0, 0, 0
		cluster := stub(func(w http.ResponseWriter, r *http.Request) error {
			mu.Lock()
			defer mu.Unlock()
			if busy >= seats {
				refused++
				return status(429, "TooManyRequests", "", "Retry-After", "1")(w, r)
			}
			busy++
			most = max(most, busy)
			mu.Unlock()
			time.Sleep(100 * time.Millisecond)
			mu.Lock()
			busy--
			return answer(200, "{}")(w, r)
		}).cluster(t, Options{Concurrency: ceiling})
		load := func() {
			var workers sync.WaitGroup
			var sent atomic.Int32
			for range 2 * ceiling {
				workers.Go(func() {
					for sent.Add(1) <= requests {
						if _, err := cluster.Get(t.Context(), oneThing); err != nil {
							t.Error(err)
						}
					}
				})
			}
			workers.Wait()
		}
		load()
		if refused > requests/5 {
			t.Errorf("a server with %d seats had to refuse %d of %d requests", seats, refused, requests)
		}
		seats = 1000
		load()
		if most != ceiling {
			t.Errorf("once the server had room, %d requests were in flight, not %d", most, ceiling)
		}
	})
}
