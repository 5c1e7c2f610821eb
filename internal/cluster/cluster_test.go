package cluster

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// A stub is a server in memory, so that tests can run on synctest's clock. If it
// returns an error, the connection broke.
type stub func(w http.ResponseWriter, r *http.Request) error

func (s stub) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	if err := s(recorder, r); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func (s stub) cluster(t *testing.T, options Options) *Cluster {
	t.Helper()
	c, err := New(&rest.Config{Host: "http://127.0.0.1:1", Transport: s}, options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func answer(code int, body string, header ...string) stub {
	return func(w http.ResponseWriter, _ *http.Request) error {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(code)
		_, err := fmt.Fprint(w, body)
		return err
	}
}

func status(code int, reason, message string, header ...string) stub {
	return answer(code, fmt.Sprintf(`{"kind":"Status","code":%d,"reason":%q,"message":%q,"details":{}}`, code, reason, message), header...)
}

var (
	things   = Resource{GroupVersionKind: schema.GroupVersionKind{Group: "test", Version: "v1", Kind: "Thing"}, Plural: "things", Namespaced: true}
	oneThing = Key{things, "ns", "one"}
)
