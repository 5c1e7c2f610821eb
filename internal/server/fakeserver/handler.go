package fakeserver

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/klog/v2"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin/recorded"
	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// withRequestContext has those of upstream's filters that its handlers depend on.
func withRequestContext(next http.Handler) http.Handler {
	handler := filters.WithWarningRecorder(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := klog.NewContext(r.Context(), klog.Logger{}) // a server's log is noise in a test's
		next.ServeHTTP(w, r.WithContext(ctx))
	}))
	handler = filters.WithCacheControl(handler)
	handler = filters.WithRequestInfo(handler, &request.RequestInfoFactory{
		APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api"),
	})
	return filters.WithAuditInit(filters.WithRequestReceivedTimestamp(handler))
}

func (s *Server) publicHandler(wrap func(http.Handler) http.Handler) http.Handler {
	handler := s.users.Restrict(http.HandlerFunc(s.routeAndSettle))
	if wrap != nil {
		handler = wrap(handler)
	}
	handler = withRequestContext(s.users.Authenticate(handler))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.enter() {
			crdserver.WriteError(w, r, apierrors.NewServiceUnavailable("the server is shutting down"))
			return
		}
		defer s.requests.Done()
		defer reportPanic(w, r)
		handler.ServeHTTP(w, r)
	})
}

// reportPanic puts the cause where the test will see it: in the client's error.
func reportPanic(w http.ResponseWriter, r *http.Request) {
	switch cause := recover(); cause {
	case nil:
	case http.ErrAbortHandler:
		panic(cause)
	default:
		crdserver.WriteError(w, r, apierrors.NewInternalError(fmt.Errorf("panic: %v", cause)))
	}
}

// routeAndSettle holds back the answer to a write that bears on a CRD until the
// CRD has been acted on, so that clients need not wait for it to be established.
func (s *Server) routeAndSettle(w http.ResponseWriter, r *http.Request) {
	info, _ := request.RequestInfoFrom(r.Context())
	if r.Method == http.MethodGet {
		s.route(w, r)
		return
	}
	answer := httptest.NewRecorder()
	s.route(answer, r)
	if s.crds.concernedWith(info) {
		if err := s.crds.settle(context.Background()); err != nil {
			crdserver.WriteError(w, r, apierrors.NewInternalError(err))
			return
		}
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // fails only if the client has gone
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	info, _ := request.RequestInfoFrom(r.Context())
	if handler := s.builtin.Handler(info); handler != nil {
		handler.ServeHTTP(w, r)
		return
	}
	switch root, below, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/"); {
	case root == "version" && below == "":
		version := recorded.Load().Version
		version.GitVersion += "+fakecluster"
		version.GoVersion, version.Compiler, version.Platform = runtime.Version(), runtime.Compiler, runtime.GOOS+"/"+runtime.GOARCH
		responsewriters.WriteRawJSON(http.StatusOK, version, w)
	case root == "healthz", root == "livez", root == "readyz": // and each single check below them
		fmt.Fprint(w, "ok")
	default:
		s.custom.ServeHTTP(w, r)
	}
}
