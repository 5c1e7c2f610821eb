package histories

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	counter "sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

// A world is the server with the kinds installed, and the ways to reach it.
type world struct {
	host   string
	http   *http.Client
	client *fieldwarden.Client
	kinds  []*kind

	namespace, recreateDir string
	names                  counter.Int64
	tally                  tally
}

const (
	applyPatch = "application/apply-patch+yaml"
	mergePatch = "application/merge-patch+json"
)

func newWorld(t *testing.T) *world {
	t.Helper()
	l := lab.New(t)
	config := l.Server.Config()
	w := &world{host: config.Host, kinds: allKinds(), namespace: l.Namespace, recreateDir: t.TempDir()}
	var crds []*lab.Object
	for _, k := range w.kinds {
		if k.custom {
			crds = append(crds, l.Parse(text(k.definition())))
		}
	}
	l.InstallCRD(crds...)
	w.http = lab.Must(rest.HTTPClientFor(config))(t)
	w.client = lab.Must(fieldwarden.New(lab.Intercept(config, countWrites), flags{}.options()))(t)
	return w
}

func (w *world) send(ctx context.Context, method, path, contentType string, content object) (code int, body []byte, err error) {
	if content != nil {
		body = []byte(text(content))
	}
	request, err := http.NewRequestWithContext(ctx, method, w.host+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := w.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

func (w *world) collection(k *kind) string {
	root := "/apis/"
	if k.apiVersion == "v1" {
		root = "/api/"
	}
	return root + k.apiVersion + "/namespaces/" + w.namespace + "/" + k.plural()
}

func as(manager string) string { return "?fieldManager=" + url.QueryEscape(manager) }

// requests counts what one call of the library sends, apart from reads and Events.
type requests struct{ dryRuns, writes counter.Int64 }

type requestsKey struct{}

// countWrites adds a request to the counts in its context.
func countWrites(request *http.Request, next http.RoundTripper) (*http.Response, error) {
	if request.Method == http.MethodGet || strings.HasSuffix(request.URL.Path, "/events") {
		return next.RoundTrip(request)
	}
	counts, ok := request.Context().Value(requestsKey{}).(*requests)
	if !ok {
		return nil, fmt.Errorf("%s %s does not carry the caller's context", request.Method, request.URL)
	}
	dry := request.URL.Query().Has("dryRun")
	if request.Method == http.MethodDelete {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		request = request.Clone(request.Context())
		request.Body, dry = io.NopCloser(bytes.NewReader(body)), dry || bytes.Contains(body, []byte(`"dryRun"`))
	}
	if dry {
		counts.dryRuns.Add(1)
	} else {
		counts.writes.Add(1)
	}
	return next.RoundTrip(request)
}

// A tally counts what the histories came across, to show that they are not idle.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what]++
}
