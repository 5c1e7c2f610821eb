package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/model"
)

// schemaCache holds what is known of the server's OpenAPI v3 documents. Each is
// known by the hash that the server's index gives for it, so nothing that is
// cached can be stale but that index, which is never stored on disk.
type schemaCache struct {
	dir       string
	index     memo[struct{}, map[string]string] // hashes by document path
	documents memo[documentID, *model.Document]
	models    memo[modelID, *model.Model]

	// unpublished holds the kinds whose schema was waited for in vain.
	unpublished sync.Map

	mu     sync.Mutex
	latest map[schema.GroupVersionKind]modelID
}

type documentID struct{ path, hash string }

type modelID struct {
	documentID
	kind string
}

// Model returns the schema of a kind, or an error that is [model.ErrMissing] if
// the server publishes none. It returns the same pointer until the schema has
// changed and RefreshModels was called.
func (c *Cluster) Model(ctx context.Context, kind schema.GroupVersionKind) (*model.Model, error) {
	for {
		hashes, fresh, err := c.schemas.index.get(ctx, struct{}{}, func() (map[string]string, error) { return c.schemaIndex(ctx) })
		if err != nil {
			return nil, fmt.Errorf("listing the server's schemas: %w", err)
		}
		path := strings.TrimPrefix(versionPath(kind.GroupVersion()), "/")
		found, err := (*model.Model)(nil), model.ErrMissing
		if hash, listed := hashes[path]; listed {
			id := modelID{documentID{path, hash}, kind.Kind}
			found, _, err = c.schemas.models.get(ctx, id, func() (*model.Model, error) { return c.loadModel(ctx, id, kind) })
			c.schemas.supersede(kind, id)
		}
		if fresh || !errors.Is(err, model.ErrMissing) {
			return found, err
		}
		c.RefreshModels()
	}
}

// RefreshModels makes the next call of Model ask whether schemas have changed.
func (c *Cluster) RefreshModels() { c.schemas.index.forget(struct{}{}) }

// supersede drops the older schema of a kind, so that a long-lived Cluster does
// not grow with every change to a CRD.
func (s *schemaCache) supersede(kind schema.GroupVersionKind, id modelID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old, ok := s.latest[kind]; ok && old != id {
		s.models.forget(old)
		s.documents.forget(old.documentID)
	}
	if s.latest == nil {
		s.latest = map[schema.GroupVersionKind]modelID{}
	}
	s.latest[kind] = id
}

func (c *Cluster) schemaIndex(ctx context.Context) (map[string]string, error) {
	var index struct {
		Paths map[string]struct {
			URL string `json:"serverRelativeURL"`
		} `json:"paths"`
	}
	if err := c.getJSON(ctx, "/openapi/v3", &index); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	hashes := make(map[string]string, len(index.Paths))
	for path, document := range index.Paths {
		_, hashes[path], _ = strings.Cut(document.URL, "hash=")
	}
	return hashes, nil
}

func (c *Cluster) loadModel(ctx context.Context, id modelID, kind schema.GroupVersionKind) (*model.Model, error) {
	file := c.schemas.file(id)
	if extract, ok := readChecked(file); ok {
		if loaded, err := model.Parse(extract, kind); err == nil {
			return loaded, nil
		}
	}
	document, _, err := c.schemas.documents.get(ctx, id.documentID, func() (*model.Document, error) {
		r := request{method: http.MethodGet, path: "/openapi/v3/" + id.path}
		if id.hash != "" {
			r.query = url.Values{"hash": {id.hash}}
		}
		reply, err := c.do(ctx, r)
		if apierrors.IsNotFound(err) {
			return nil, model.ErrMissing
		} else if err != nil {
			return nil, fmt.Errorf("reading the schema of %s: %w", kind.GroupVersion(), err)
		}
		return model.ReadDocument(reply.Body)
	})
	if err != nil {
		return nil, err
	}
	extract, err := document.Extract(kind)
	if err != nil {
		c.schemas.documents.forget(id.documentID)
		return nil, err
	}
	// The server redirects a request for an outdated hash to the current
	// document, which must not be stored under the old name.
	if strings.EqualFold(document.Hash, id.hash) {
		writeChecked(file, extract)
	}
	return model.Parse(extract, kind)
}

// file names the cache file of a schema, or is empty if it is not to be cached.
// The folder's name is the version of the files' format.
func (s *schemaCache) file(id modelID) string {
	if s.dir == "" || id.hash == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(id.path + "\x00" + id.hash + "\x00" + id.kind))
	return filepath.Join(s.dir, "schemas-v1", hex.EncodeToString(sum[:16]))
}

// readChecked reads a file that starts with the checksum of its name and rest.
func readChecked(file string) (data []byte, ok bool) {
	data, err := os.ReadFile(file)
	if err != nil || len(data) < sha256.Size {
		return nil, false
	}
	return data[sha256.Size:], bytes.Equal(data[:sha256.Size], checksum(file, data[sha256.Size:]))
}

// writeChecked ignores errors: a file that is missing or torn is fetched again.
func writeChecked(file string, data []byte) {
	if file != "" && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = os.WriteFile(file, append(checksum(file, data), data...), 0o600)
	}
}

func checksum(file string, data []byte) []byte {
	sum := sha256.Sum256(append([]byte(filepath.Base(file)), data...))
	return sum[:]
}

// publishesSchemas reports whether the server has OpenAPI v3 at all.
func (c *Cluster) publishesSchemas(ctx context.Context) bool {
	hashes, _, _ := c.schemas.index.get(ctx, struct{}{}, func() (map[string]string, error) { return c.schemaIndex(ctx) })
	return len(hashes) > 0
}
