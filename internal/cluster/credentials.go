package cluster

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// failureLasts is how long the failure of a credential plugin stands for further requests.
const failureLasts = 10 * time.Second

// A credentialError says that a request was not sent, because the kubeconfig's plugin gave no credentials.
type credentialError struct{ err error }

func (e *credentialError) Error() string {
	return "the credential plugin of the kubeconfig failed: " + strings.TrimPrefix(e.err.Error(), "getting credentials: ")
}

func (e *credentialError) Unwrap() error { return e.err }

func lacksCredentials(err error) bool {
	_, lacks := errors.AsType[*credentialError](err)
	return lacks
}

// transportFor is rest.TransportFor, but does not run a failing credential plugin again
// for each request, as client-go would. Each run may open a browser or count as a failed login.
func transportFor(config *rest.Config) (http.RoundTripper, error) {
	if config.ExecProvider == nil && config.AuthProvider == nil {
		return rest.TransportFor(config)
	}
	// client-go adds the credentials outside of this wrapper.
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return gateExit{next} })
	transport, err := rest.TransportFor(config)
	return &credentialGate{next: transport}, err
}

// A credentialGate lets one request at a time get its credentials. The request holds the
// lock until it reaches the gateExit, so an error before that is the plugin's.
type credentialGate struct {
	next http.RoundTripper

	mu       sync.Mutex
	failure  error
	failedAt time.Time
}

// leaveKey is the context's key for the function that unlocks the gate.
type leaveKey struct{}

func (g *credentialGate) RoundTrip(request *http.Request) (*http.Response, error) {
	g.mu.Lock()
	var left sync.Once
	leave := func() { left.Do(g.mu.Unlock) }
	defer leave()
	if g.failure != nil && time.Since(g.failedAt) < failureLasts {
		return nil, g.failure
	}
	response, err := g.next.RoundTrip(request.WithContext(context.WithValue(request.Context(), leaveKey{}, leave)))
	left.Do(func() {
		defer g.mu.Unlock()
		if err != nil {
			err = &credentialError{err}
			g.failure, g.failedAt = err, time.Now()
		}
	})
	return response, err
}

type gateExit struct{ next http.RoundTripper }

func (e gateExit) RoundTrip(request *http.Request) (*http.Response, error) {
	if leave, ok := request.Context().Value(leaveKey{}).(func()); ok {
		leave()
	}
	return e.next.RoundTrip(request)
}
