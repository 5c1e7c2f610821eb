package fakeserver

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// serverManager is the manager of what the server writes itself.
const serverManager = "kube-apiserver"

// serverUser is who the server's own requests are from.
var serverUser user.Info = &user.DefaultInfo{Name: user.APIServerUser, Groups: []string{user.SystemPrivilegedGroup}}

// loopback hands requests to a handler as one user, with no connection and no authorization. It cannot watch.
type loopback struct {
	handler http.Handler
	user    user.Info
}

func (l loopback) RoundTrip(r *http.Request) (*http.Response, error) {
	return l.serve(r).Result(), nil
}

func (l loopback) serve(r *http.Request) *httptest.ResponseRecorder {
	r = r.Clone(request.WithUser(r.Context(), l.user))
	if r.Body == nil {
		r.Body = http.NoBody
	}
	answer := httptest.NewRecorder()
	l.handler.ServeHTTP(answer, r)
	return answer
}

func (l loopback) config(manager string) *rest.Config {
	return &rest.Config{Host: "http://127.0.0.1", Transport: l, UserAgent: manager, QPS: -1, WarningHandler: rest.NoWarnings{}}
}

// do is a request of the server's own. The body and the result may be nil.
func (s *Server) do(ctx context.Context, method, path string, body, result any) error {
	var text io.Reader = http.NoBody
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		text = bytes.NewReader(data)
	}
	r, err := http.NewRequestWithContext(ctx, method, "/", text)
	if err != nil {
		return err
	}
	r.URL.Path = path
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("User-Agent", serverManager)
	answer := s.internal.serve(r)
	if answer.Code >= http.StatusBadRequest {
		failure := &apierrors.StatusError{ErrStatus: metav1.Status{Code: int32(answer.Code)}}
		if err := json.Unmarshal(answer.Body.Bytes(), &failure.ErrStatus); err != nil {
			failure.ErrStatus.Message = answer.Body.String()
		}
		return failure
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(answer.Body.Bytes(), result)
}

// forClients keeps the server's own writes from admission. It makes them while it holds the lock
// on its CRDs, which a webhook that calls back would wait for. A client that takes the server's
// name is not exempt, because users are compared by address.
type forClients struct {
	chain interface {
		admission.MutationInterface
		admission.ValidationInterface
	}
}

func (forClients) Handles(admission.Operation) bool { return true }

func (f forClients) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if a.GetUserInfo() == serverUser {
		return nil
	}
	return f.chain.Admit(ctx, a, o)
}

func (f forClients) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if a.GetUserInfo() == serverUser {
		return nil
	}
	return f.chain.Validate(ctx, a, o)
}
