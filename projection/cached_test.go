package projection_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

// freezeCache answers each read that a watch cache may serve with the backing object as it is now. It counts those reads.
func (w *world) freezeCache() *int {
	frozen, reads := lab.Must(w.release().MarshalJSON())(w.t), new(0)
	w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method != http.MethodGet || !r.URL.Query().Has("resourceVersion") {
			return next.RoundTrip(r)
		}
		*reads++
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(bytes.NewReader(frozen))}, nil
	})
	return reads
}

func TestOnlyAChangedManifestStartsFromTheWatchCache(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "spec: {replicas: 1}")
	cachedReads := w.freezeCache()
	requests, _ := w.during(func() {
		w.apply("a", "spec: {replicas: 1}")
		w.apply("a", "spec: {replicas: 2}")
		w.apply("a", "spec: {replicas: 2}")
		w.get()
	})
	wantEqual(t, "requests", requests, "GET, GET, PUT, GET, GET")
	wantEqual(t, "cached reads", *cachedReads, 1)
}

func TestAWatchCacheThatIsBehindChangesNoAnswer(t *testing.T) {
	for name, then := range map[string]func(*world){
		"a write keeps what the cache lacks": func(w *world) {
			w.edit("spec: {values: {version: v8}}")
			wantAt(w.t, w.apply("a", "spec: {replicas: 2}"), "spec", "{replicas: 2, size: 1Gi, version: v8}")
		},
		"a no-op in the cache is a conflict": func(w *world) {
			w.edit("spec: {values: {replicas: 5}}")
			w.wantConflict("a", "{metadata: {namespace: "+w.namespace+"}, spec: {replicas: 1}}", "backing-edit", ".spec.replicas")
		},
		"a conflict in the cache is a write": func(w *world) {
			w.edit("spec: {values: {size: null}}")
			wantAt(w.t, w.apply("a", "spec: {size: 2Gi}"), "spec", "{size: 2Gi}")
		},
		"a refusal in the cache is a write": func(w *world) {
			w.edit("spec: {values: {external: null}}")
			wantAt(w.t, w.apply("a", "spec: {external: true}"), "spec.external", "true")
		},
		"a deleted object is created": func(w *world) {
			w.delete(metav1.DeleteOptions{})
			wantAt(w.t, w.apply("a", "{metadata: {namespace: "+w.namespace+"}, spec: {replicas: 1}}"), "spec", "{replicas: 1}")
			w.release()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.apply("b", "spec: {size: 1Gi}")
			w.edit("spec: {values: {external: not a boolean}}")
			w.apply("a", "spec: {replicas: 1}")
			cachedReads := w.freezeCache()
			then(w)
			wantEqual(t, "cached reads", *cachedReads, 1)
		})
	}
}
