package projection

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// requestState is what the storage knows of one request, beyond what the registry tells it.
type requestState struct {
	namesInitialEvents bool
	deletesCollection  bool
	// manifest is the body of an apply to the main resource, once the handler has read it. It is nil for other requests.
	manifest *bytes.Buffer
	// manager is the field manager of that apply.
	manager string
	// dryRunAnswer is the object that the registry will answer a dry run with.
	dryRunAnswer atomic.Pointer[unstructured.Unstructured]

	// reads has the last read of each view, which the delete or dry run that follows it need not repeat.
	reads snapshots
	// listed has the views of a collection that is being deleted, which spares a read of each.
	listed snapshots
}

type requestKey struct{}

func withRequestState(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context()) // The server has routed the request by it.
		state := &requestState{
			namesInitialEvents: r.URL.Query().Has("sendInitialEvents"),
			deletesCollection:  info.Verb == "deletecollection",
		}
		ctx := context.WithValue(r.Context(), requestKey{}, state)
		if _, bounded := ctx.Deadline(); info.Verb != "watch" && !bounded {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, crdserver.RequestTimeout)
			defer cancel()
		}
		r = r.WithContext(ctx)
		if info.Verb == "patch" && info.Subresource == "" && strings.HasPrefix(r.Header.Get("Content-Type"), string(types.ApplyYAMLPatchType)) {
			state.manifest, state.manager = &bytes.Buffer{}, r.URL.Query().Get("fieldManager")
			r.Body = io.NopCloser(io.TeeReader(r.Body, state.manifest))
		}
		next.ServeHTTP(w, r)
	})
}

func requestFrom(ctx context.Context) *requestState {
	if state, ok := ctx.Value(requestKey{}).(*requestState); ok {
		return state
	}
	return &requestState{}
}

type snapshots struct{ byID sync.Map }

func (s *snapshots) put(id objectID, live snapshot) { s.byID.Store(id, live) }

// take hands out a read once: whoever takes it is about to write.
func (s *snapshots) take(id objectID) (snapshot, bool) {
	value, found := s.byID.LoadAndDelete(id)
	live, _ := value.(snapshot)
	return live, found
}
