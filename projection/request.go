package projection

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// requestState is what the storage knows of one request, beyond what the registry tells it.
type requestState struct {
	namesInitialEvents bool
	// dryRunAnswer is the object that the registry will answer a dry run with.
	dryRunAnswer atomic.Pointer[unstructured.Unstructured]

	// The last read, which the delete or dry run that follows it need not repeat.
	mu   sync.Mutex
	id   objectID
	last *snapshot
}

type requestKey struct{}

func withRequestState(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		state := &requestState{namesInitialEvents: r.URL.Query().Has("sendInitialEvents")}
		ctx := context.WithValue(r.Context(), requestKey{}, state)
		_, bounded := ctx.Deadline()
		if info, ok := request.RequestInfoFrom(ctx); ok && info.Verb != "watch" && !bounded {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, crdserver.RequestTimeout)
			defer cancel()
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func requestFrom(ctx context.Context) *requestState {
	if state, ok := ctx.Value(requestKey{}).(*requestState); ok {
		return state
	}
	return &requestState{}
}

func (r *requestState) remember(id objectID, live snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.id, r.last = id, &live
}

// recall hands out a read once: whoever takes it is about to write.
func (r *requestState) recall(id objectID) (snapshot, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.last
	if last == nil || r.id != id {
		return snapshot{}, false
	}
	r.last = nil
	return *last, true
}
