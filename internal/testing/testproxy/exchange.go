package testproxy

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Exchange is one request, and the means to answer it.
type Exchange struct {
	*http.Request
	// Body is the request's. A handler may replace it.
	Body []byte

	proxy    *Proxy
	client   http.ResponseWriter
	answered bool
}

// DryRun reports whether the request is a write that is only tried.
func (x *Exchange) DryRun() bool {
	var options metav1.DeleteOptions
	return x.URL.Query().Has("dryRun") ||
		x.Method == http.MethodDelete && json.Unmarshal(x.Body, &options) == nil && len(options.DryRun) > 0
}

// Stores reports whether the request is a write that is meant.
func (x *Exchange) Stores() bool { return x.Method != http.MethodGet && !x.DryRun() }

func (x *Exchange) outgoing(ctx context.Context) *http.Request {
	r := x.Clone(ctx)
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(x.Body)), int64(len(x.Body))
	r.Header.Del("Accept-Encoding") // so that a handler can read the answer
	return r
}

// Pass lets the server answer.
func (x *Exchange) Pass() {
	x.answered = true
	x.proxy.forward.ServeHTTP(x.client, x.outgoing(x.Context()))
}

// Send returns the server's answer, and tells the client nothing. It goes on
// although the client has left, and may be called after the handler has returned.
// It does not suit a watch.
func (x *Exchange) Send() *httptest.ResponseRecorder {
	answer, forward := httptest.NewRecorder(), *x.proxy.forward
	forward.ErrorHandler = nil // The default answers 502.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	forward.ServeHTTP(answer, x.outgoing(ctx))
	return answer
}

// Reply gives the client an answer, such as one from Send.
func (x *Exchange) Reply(answer *httptest.ResponseRecorder) {
	x.answered = true
	maps.Copy(x.client.Header(), answer.Header())
	x.client.Header().Del("Content-Length")
	x.client.WriteHeader(answer.Code)
	_, _ = x.client.Write(answer.Body.Bytes()) // A client that has left needs none.
}

// Text answers as something in front of a server might.
func (x *Exchange) Text(code int, text string) {
	answer := httptest.NewRecorder()
	answer.WriteHeader(code)
	answer.Body.WriteString(text)
	x.Reply(answer)
}

// Fail answers with the Status that a server gives for a code. Like a server's,
// a 429 asks for a pause of one second, and a 410 says that a token has expired.
func (x *Exchange) Fail(code int) {
	status := apierrors.NewGenericServerResponse(code, x.Method, schema.GroupResource{}, "", "injected", 0, false).ErrStatus
	status.Kind, status.APIVersion, status.Details = "Status", "v1", nil
	answer := httptest.NewRecorder()
	answer.Header().Set("Content-Type", "application/json")
	switch code {
	case http.StatusTooManyRequests:
		answer.Header().Set("Retry-After", "1")
	case http.StatusGone:
		status.Reason = metav1.StatusReasonExpired
	}
	answer.WriteHeader(code)
	_ = json.NewEncoder(answer).Encode(status) // A Status always encodes.
	x.Reply(answer)
}

// Drop cuts the connection, and with it every request that is on it.
func (x *Exchange) Drop() {
	x.answered = true
	if conn, ok := x.Context().Value(connectionKey{}).(net.Conn); ok {
		_ = conn.Close()
	}
}

// Hang says nothing until the client gives up.
func (x *Exchange) Hang() {
	x.answered = true
	<-x.Context().Done()
}
