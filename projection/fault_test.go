package projection_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

func answer(code int, reason metav1.StatusReason) *http.Response {
	body := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":"injected"}`, code, reason)
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
}

func TestAnErrorOfTheBackingServerKeepsItsCodeAndNamesTheView(t *testing.T) {
	w := newWorld(t)
	before := w.apply("a", "spec: {replicas: 1}")
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		for given, want := range map[int]int32{401: 503, 403: 403, 409: 409, 429: 429, 500: 500, 503: 503} {
			w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				if r.Method == method {
					return answer(given, ""), nil
				}
				return next.RoundTrip(r)
			})
			_, err := w.tryApply("a", "spec: {replicas: 2}", metav1.ApplyOptions{})
			wantStatus(t, err, want, `redises.apps.cozystack.io "db"`)
		}
	}
	wantEqual(t, "resourceVersion", w.release().GetResourceVersion(), before.GetResourceVersion())
}

func TestALostReplyIsReportedAndTheWriteIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "spec: {users: [{name: first}]}")
	w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err != nil || r.Method != http.MethodPut {
			return response, err
		}
		return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
	})
	patch := []byte(`[{"op":"add","path":"/spec/users/-","value":{"name":"second"}}]`)
	_, err := w.view.Patch(t.Context(), "db", types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: "b"})
	wantStatus(t, err, http.StatusServiceUnavailable, "may or may not have been stored")
	if strings.Contains(err.Error(), "helmreleases") {
		t.Errorf("the error shows the backing request: %v", err)
	}
	wantAt(t, w.get(), "spec.users", "[{name: first}, {name: second}]")
	wantEqual(t, "owners", ownersOf(t, w.get(), `.spec.users[name="second"]`), "b")
}

func TestAReadOfTheBackingServerHasADeadline(t *testing.T) {
	w := newWorld(t)
	w.setIntercept(func(r *http.Request, _ http.RoundTripper) (*http.Response, error) {
		if _, bounded := r.Context().Deadline(); !bounded {
			t.Error("a backing request has no deadline")
			return nil, errors.New("no deadline")
		}
		return answer(http.StatusGatewayTimeout, metav1.StatusReasonTimeout), nil
	})
	_, err := w.view.Get(t.Context(), "db", metav1.GetOptions{})
	wantStatus(t, err, http.StatusGatewayTimeout)
	_, err = w.view.List(t.Context(), metav1.ListOptions{})
	wantStatus(t, err, http.StatusGatewayTimeout)
}

func TestAMissingNamespaceOrBackingResourceIsNamedAsSuch(t *testing.T) {
	w := newWorld(t)
	w.namespace = "nowhere"
	_, w.view = w.startProjector()
	_, err := w.tryApply("a", "{}", metav1.ApplyOptions{})
	wantStatus(t, err, http.StatusNotFound, `namespaces "nowhere" not found`)

	w = newWorld(t, lab.Must(variant(t, "plural: helmreleases", "plural: absentees"))(t)...)
	_, err = w.tryApply("a", "{}", metav1.ApplyOptions{})
	wantStatus(t, err, http.StatusNotFound, `redises.apps.cozystack.io "db": the backing resource is not served`)
}
