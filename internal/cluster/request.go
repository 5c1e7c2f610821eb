package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fieldwarden/fieldwarden/internal/apierr"
)

// How often one request is sent, by what went wrong with it.
const (
	triesWhenThrottled = 10
	triesWhenBroken    = 5
	triesWhenSilent    = 2
	firstPause         = 100 * time.Millisecond
	longestPause       = 10 * time.Second
)

const mostRedirects = 10

// A request is one call to the server. Every write is conditional, so any
// request is safe to send again.
type request struct {
	method      string
	path        string
	query       url.Values
	accept      string
	contentType string
	body        []byte
}

// A Reply is the server's answer to a request.
type Reply struct {
	Body Raw
	// Warnings are the server's. They may quote the request.
	Warnings []string
	// Doubt says that some attempt got no answer that tells whether the server
	// stored it. It is set beside an error too.
	Doubt bool
}

// An UnreachableError says that the server gave no answer, or could not be asked for lack of credentials.
type UnreachableError struct {
	Host string
	Err  error
}

func (e *UnreachableError) Error() string {
	if lacksCredentials(e.Err) {
		return e.Err.Error()
	}
	return fmt.Sprintf("no answer from the server at %s: %v", e.Host, e.Err)
}

func (e *UnreachableError) Unwrap() error { return e.Err }

func (c *Cluster) do(ctx context.Context, r request) (reply Reply, err error) {
	doubt := false
	err = retry(ctx, func() (err error) {
		reply, err = c.send(ctx, r)
		doubt = doubt || reply.Doubt
		return err
	})
	reply.Doubt = doubt
	return reply, err
}

// retry calls attempt until it succeeds, or its error is not worth another try.
func retry(ctx context.Context, attempt func() error) error {
	for try := 1; ; try++ {
		err := attempt()
		if err == nil || ctx.Err() != nil || try >= tries(err) {
			return err
		}
		pause := firstPause << (try - 1)
		if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
			pause = time.Duration(seconds) * time.Second
		}
		select {
		case <-time.After(wait.Jitter(min(pause, longestPause), 0.25)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// tries says how often a request that ends in err is worth sending.
func tries(err error) int {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		if _, badCertificate := errors.AsType[*tls.CertificateVerificationError](err); badCertificate || lacksCredentials(err) {
			return 1
		}
		if errors.Is(err, context.DeadlineExceeded) {
			return triesWhenSilent
		}
		return triesWhenBroken
	}
	switch code := status.ErrStatus.Code; {
	case code == http.StatusTooManyRequests:
		return triesWhenThrottled
	case code == http.StatusUnauthorized:
		return triesWhenSilent // A credential plugin fetches a new token after a 401.
	case code == http.StatusGatewayTimeout:
		return triesWhenSilent
	case code >= http.StatusInternalServerError && !apierr.IsMergeError(err) && !apierr.IsDenial(err):
		return triesWhenBroken
	}
	return 1
}

func (c *Cluster) send(ctx context.Context, r request) (reply Reply, err error) {
	if c.rate != nil {
		if err := c.rate.Wait(ctx); err != nil {
			return Reply{}, fmt.Errorf("waiting for the client's rate limit: %w", err)
		}
	}
	leave, err := c.window.enter(ctx)
	if err != nil {
		return Reply{}, err
	}
	defer func() { leave(apierrors.IsTooManyRequests(err)) }()

	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var body []byte
	response, err := c.open(limited, r)
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		dial, _ := errors.AsType[*net.OpError](err)
		unsent := dial != nil && dial.Op == "dial" || lacksCredentials(err)
		return Reply{Doubt: !unsent}, c.unreachable(ctx, err)
	}
	warnings, _ := utilnet.ParseWarningHeaders(response.Header["Warning"]) // A bad header is no reason to fail.
	for _, warning := range warnings {
		reply.Warnings = append(reply.Warnings, warning.Text)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		err = statusError(r, response, body)
		reply.Doubt = response.StatusCode >= http.StatusInternalServerError && !precedesStorage(err)
		return reply, err
	}
	if !looksLikeObject(body) && (r.method != http.MethodDelete || len(body) > 0) {
		return Reply{Doubt: true}, c.unreachable(ctx, errNotAnAPIServer)
	}
	reply.Body = body
	return reply, nil
}

// errNotAnAPIServer keeps the 200 of a gateway's login page from counting as a write.
var errNotAnAPIServer = errors.New("the answer is not from an API server; you may have to sign in to a proxy")

func looksLikeObject(body []byte) bool {
	body = bytes.TrimSpace(body)
	return bytes.HasPrefix(body, []byte("{")) && bytes.HasSuffix(body, []byte("}"))
}

// precedesStorage tells the errors of the 500s after which a write is known not
// to be stored. After any other, the server may even be at work on it still.
func precedesStorage(err error) bool {
	message := err.Error()
	return apierr.IsMergeError(err) || apierr.IsDenial(err) ||
		apierr.WebhookUnreachable.In(message) || apierr.TooLarge.In(message)
}

// keepMethod follows redirects as a Client does by default, but for those that
// would turn a write into a GET, whose answer would pass for the write's.
func keepMethod(next *http.Request, via []*http.Request) error {
	if next.Method != via[0].Method || len(via) >= mostRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// open sends a request and leaves the response's body to the caller.
func (c *Cluster) open(ctx context.Context, r request) (*http.Response, error) {
	target := *c.base
	target.Path = strings.TrimSuffix(target.Path, "/") + r.path
	target.RawQuery = r.query.Encode()
	var body io.Reader
	if r.body != nil {
		body = bytes.NewReader(r.body)
	}
	request, err := http.NewRequestWithContext(ctx, r.method, target.String(), body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", cmp.Or(r.accept, "application/json"))
	if r.body != nil {
		request.Header.Set("Content-Type", cmp.Or(r.contentType, "application/json"))
	}
	return c.client.Do(request)
}

func (c *Cluster) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("waited %s: %w", c.timeout, context.DeadlineExceeded)
	}
	return &UnreachableError{Host: c.base.Host, Err: err}
}

func statusError(r request, response *http.Response, body []byte) error {
	retryAfter, _ := strconv.Atoi(response.Header.Get("Retry-After")) // Zero means no advice.
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Kind != "Status" {
		// Something in front of the server answered.
		text := strings.TrimSpace(string(body[:min(len(body), 200)]))
		return apierrors.NewGenericServerResponse(response.StatusCode, r.method, schema.GroupResource{}, "", text, retryAfter, true)
	}
	status.Code = cmp.Or(status.Code, int32(response.StatusCode))
	if retryAfter > 0 {
		status.Details = cmp.Or(status.Details, &metav1.StatusDetails{})
		status.Details.RetryAfterSeconds = int32(min(retryAfter, 60))
	}
	return &apierrors.StatusError{ErrStatus: status}
}
