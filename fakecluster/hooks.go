package fakecluster

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// Always is the [Match.Times] that keeps a hook in force until it is removed.
const Always = -1

// Match chooses requests for a hook. An empty field matches anything, but discovery and OpenAPI requests never match.
type Match struct {
	// These are compared with the fields of [Request].
	Verb, Group, Resource, Namespace, Name, FieldManager string
	// If is a further condition. It may be called from several goroutines at once.
	If func(Request) bool
	// Skip is the number of matching requests to let by first.
	Skip int
	// Times is the number of requests that the hook then acts on. Zero means one.
	Times int
}

func (m Match) matches(r Request) bool {
	fits := func(want, got string) bool { return want == "" || want == got }
	return r.Resource != "" && fits(m.Verb, r.Verb) && fits(m.Group, r.Group) && fits(m.Resource, r.Resource) &&
		fits(m.Namespace, r.Namespace) && fits(m.Name, r.Name) && fits(m.FieldManager, r.FieldManager) &&
		(m.If == nil || m.If(r))
}

// A Hook acts on chosen requests. Hooks that match one request act in the order in which they were added, until one fails it.
type Hook struct {
	match   Match
	act     func(context.Context, Request) error
	matched atomic.Int64
	fired   atomic.Int64
	removed atomic.Bool
}

// Count returns the number of requests that the hook has acted on. A test should check that it is not zero.
func (h *Hook) Count() int { return int(h.fired.Load()) }

// Remove ends the hook.
func (h *Hook) Remove() { h.removed.Store(true) }

func (h *Hook) claims(r Request) bool {
	if h.removed.Load() || !h.match.matches(r) {
		return false
	}
	turn := int(h.matched.Add(1)) - h.match.Skip
	if turn < 1 || h.match.Times >= 0 && turn > max(h.match.Times, 1) {
		return false
	}
	h.fired.Add(1)
	return true
}

// Fail answers a chosen request with err, and stores nothing. An error from
// k8s.io/apimachinery/pkg/api/errors keeps its status, and any other is a 500.
func (c *Cluster) Fail(match Match, err error) *Hook {
	var status *apierrors.StatusError
	if err == nil {
		err = errors.New("failed by a hook")
	}
	if !errors.As(err, &status) {
		status = apierrors.NewInternalError(err)
	}
	return c.hooks.add(match, func(context.Context, Request) error {
		return &apierrors.StatusError{ErrStatus: *status.ErrStatus.DeepCopy()}
	})
}

// Delay holds a chosen request before it is handled. If its client gives up first, it is not handled.
func (c *Cluster) Delay(match Match, delay time.Duration) *Hook {
	return c.hooks.add(match, func(ctx context.Context, _ Request) error {
		select {
		case <-time.After(delay):
			return nil
		case <-ctx.Done():
			return apierrors.NewTimeoutError("the request ended during a hook's delay", 0)
		}
	})
}

// Before calls act just before a chosen request is handled, which is where a rival's write would land.
// Act runs in the server's goroutine, and may make requests of its own. Hooks see those too.
func (c *Cluster) Before(match Match, act func(Request)) *Hook {
	return c.hooks.add(match, func(_ context.Context, r Request) error {
		act(r)
		return nil
	})
}

// Requests returns the requests made so far, in the order in which they arrived.
func (c *Cluster) Requests() []Request {
	c.hooks.mu.Lock()
	defer c.hooks.mu.Unlock()
	requests := make([]Request, len(c.hooks.log))
	for i, r := range c.hooks.log {
		requests[i] = *r
	}
	return requests
}

// ClearRequests forgets the requests made so far. A long run calls it to free their bodies.
func (c *Cluster) ClearRequests() {
	c.hooks.mu.Lock()
	defer c.hooks.mu.Unlock()
	c.hooks.log = nil
}

type hooks struct {
	mu  sync.Mutex
	all []*Hook
	log []*Request
}

func (h *hooks) add(match Match, act func(context.Context, Request) error) *Hook {
	hook := &Hook{match: match, act: act}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.all = append(h.all, hook)
	return hook
}

// arrived logs a request, and returns the hooks in force.
func (h *hooks) arrived(r *Request) []*Hook {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.log = append(h.log, r)
	return slices.Clone(h.all)
}

func (h *hooks) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		described, err := describe(r)
		if err != nil {
			crdserver.WriteError(w, r, apierrors.NewBadRequest(err.Error()))
			return
		}
		logged := new(described)
		w = responsewriter.WrapForHTTP1Or2(&codeRecorder{ResponseWriter: w, hooks: h, request: logged})
		for _, hook := range h.arrived(logged) {
			if !hook.claims(described) {
				continue
			}
			if err := hook.act(r.Context(), described); err != nil {
				crdserver.WriteError(w, r, err)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// codeRecorder logs an answer's status before the client can see it.
type codeRecorder struct {
	http.ResponseWriter
	hooks   *hooks
	request *Request
	once    sync.Once
}

func (c *codeRecorder) record(code int) {
	c.once.Do(func() {
		c.hooks.mu.Lock()
		defer c.hooks.mu.Unlock()
		c.request.Code = code
	})
}

func (c *codeRecorder) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *codeRecorder) WriteHeader(code int) {
	c.record(code)
	c.ResponseWriter.WriteHeader(code)
}

func (c *codeRecorder) Write(data []byte) (int, error) {
	c.record(http.StatusOK)
	return c.ResponseWriter.Write(data)
}
