package lab

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
)

// Proxy starts a proxy in front of the server, which calls handle for each request.
// Its Config and Kubeconfig are the admin's.
func (l *Lab) Proxy(handle func(*testproxy.Exchange)) *testproxy.Proxy {
	l.Helper()
	return testproxy.Start(l, l.Server.Config(), handle)
}

// An Interceptor answers a request, usually by passing it to next.
type Interceptor func(request *http.Request, next http.RoundTripper) (*http.Response, error)

// Intercept returns a copy of config whose requests go through intercept. Unlike a
// proxy, it runs in the caller's goroutine and sees the caller's context.
func Intercept(config *rest.Config, intercept Interceptor) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return intercepted{intercept, next} })
	return config
}

type intercepted struct {
	intercept Interceptor
	next      http.RoundTripper
}

func (i intercepted) RoundTrip(request *http.Request) (*http.Response, error) {
	return i.intercept(request, i.next)
}

// Requests is a log of requests, each as "METHOD /path?query". The zero value is an
// empty log, and any goroutine may use it.
type Requests struct {
	mu    sync.Mutex
	lines []string
}

// Record returns a copy of config whose requests are logged.
func (r *Requests) Record(config *rest.Config) *rest.Config {
	return Intercept(config, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		r.Add(request)
		return next.RoundTrip(request)
	})
}

// Add logs one request. Call it from a proxy's handler to count a program's requests.
func (r *Requests) Add(request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, request.Method+" "+request.URL.RequestURI())
}

// Take empties the log, and returns the requests in it that contain all of parts.
func (r *Requests) Take(parts ...string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	lines := r.lines
	r.lines = nil
	return slices.DeleteFunc(lines, func(line string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}
