package cluster

import (
	"crypto/sha512"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

func document(field string) string {
	return fmt.Sprintf(`{"components":{"schemas":{"Thing":{"type":"object","properties":{%q:{"type":"string"}},
		"x-kubernetes-group-version-kind":[{"group":"test","version":"v1","kind":"Thing"}]}}}}`, field)
}

// A publisher serves a Thing that has one field. Its index may lag behind.
type publisher struct {
	field, indexed string
	downloads      int
}

func (p *publisher) serve(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == "/openapi/v3" {
		const index = `{"paths":{"apis/test/v1":{"serverRelativeURL":"/openapi/v3/apis/test/v1?hash=%X"}}}`
		return answer(200, fmt.Sprintf(index, sha512.Sum512([]byte(document(p.indexed)))))(w, r)
	}
	p.downloads++
	return answer(200, document(p.field))(w, r)
}

// expect checks the schema that a new Cluster gets, and how often it downloads.
func (p *publisher) expect(t *testing.T, dir string, downloads int) {
	t.Helper()
	p.downloads = 0
	found, err := stub(p.serve).cluster(t, Options{CacheDir: dir}).Model(t.Context(), things.GroupVersionKind)
	if err == nil {
		err = found.Validate(tree.Map{p.field: "x"})
	}
	if err != nil || p.downloads != downloads {
		t.Errorf("%d downloads, want %d; the schema's field should be %q: %v", p.downloads, downloads, p.field, err)
	}
}

func TestAStaleCacheNeverChangesASchema(t *testing.T) {
	dir, p := t.TempDir(), &publisher{field: "old", indexed: "old"}
	p.expect(t, dir, 1)
	p.expect(t, dir, 0)
	p.field, p.indexed = "new", "new"
	p.expect(t, dir, 1)

	// The schema changes between the index and the document, and later back.
	p.field, p.indexed = "newer", "passing"
	p.expect(t, dir, 1)
	p.field = "passing"
	p.expect(t, dir, 1)
}

func TestADamagedCacheNeverChangesASchema(t *testing.T) {
	cached := func(p *publisher) (dir, file string, data []byte) {
		dir = t.TempDir()
		p.expect(t, dir, 1)
		files, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
		if len(files) != 1 {
			t.Fatalf("the cache holds %v", files)
		}
		data, err := os.ReadFile(files[0])
		if err != nil {
			t.Fatal(err)
		}
		return dir, files[0], data
	}
	p := &publisher{field: "size", indexed: "size"}
	dir, file, good := cached(p)
	_, _, anothers := cached(&publisher{field: "other", indexed: "other"})
	damaged := [][]byte{anothers, append(good[:len(good):len(good)], ' ')}
	for i := range good {
		flipped := append([]byte(nil), good...)
		flipped[i] ^= 1
		damaged = append(damaged, flipped, good[:i])
	}
	for _, data := range damaged {
		if err := os.WriteFile(file, data, 0o600); err != nil {
			t.Fatal(err)
		}
		p.expect(t, dir, 1)
	}
	p.expect(t, dir, 0)
	p.expect(t, file, 1) // A cache folder that cannot be made is no error.
}
