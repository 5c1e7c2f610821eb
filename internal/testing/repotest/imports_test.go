package repotest

import (
	"slices"
	"strings"
	"testing"
)

// order places every package. A package may import only those below it. A line that
// ends in "/..." places a whole folder, within which any import is allowed.
var order = []string{
	"internal/testing/proof/...",
	"internal/testing/released",
	"examples/...",
	"cmd/...",
	"internal/cli",
	"internal/render/...",
	"load",
	"conformance/...",
	"fakecluster/...",
	"projection/...",
	"internal/server/fakeserver",
	"internal/server/builtin/...",
	"internal/server/memstore",
	"internal/server/crdserver",
	"inspect",
	".",
	"internal/backup",
	"internal/applyset",
	"internal/ready",
	"internal/cluster",
	"internal/planner",
	"internal/model",
	"internal/kinds",
	"internal/secret",
	"internal/ownership",
	"plan",

	"internal/manifest",
	"internal/tree",
	"internal/phrase",
	"internal/shell",
	"internal/yamlfile",
	"internal/testing/doctest",
	"internal/testing/repotest",
	"internal/testing/lab",
	"internal/testing/testproxy",
	"internal/testing/testserver",
}

func rank(path string) int {
	if i := slices.Index(order, path); i >= 0 {
		return i
	}
	return slices.IndexFunc(order, func(place string) bool {
		folder, whole := strings.CutSuffix(place, "/...")
		return whole && within(path, folder)
	})
}

func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func TestImportsPointDown(t *testing.T) {
	for _, p := range ourPackages(t) {
		path, _ := short(p.ImportPath)
		if rank(path) < 0 && len(p.GoFiles) > 0 {
			t.Errorf("%s has no place: add the line %q to order in internal/testing/repotest/imports_test.go, above all that it imports and below all that import it", path, path)
			continue
		}
		for _, imported := range p.Imports {
			if imported, isOurs := short(imported); isOurs && rank(imported) >= 0 && rank(imported) < rank(path) {
				t.Errorf("%s imports %s, which is above it in the order of internal/testing/repotest/imports_test.go: move the shared code down", path, imported)
			}
		}
	}
}

func TestClientsLinkNoServer(t *testing.T) {
	servers := []string{"k8s.io/apiserver", "go.etcd.io", module + "/internal/testing/testserver", module + "/internal/testing/testproxy"}
	forbidden := map[string][]string{
		"cmd/fieldwarden": servers,
		"load":            servers,
		"inspect":         servers,
		".":               append([]string{"sigs.k8s.io/kustomize"}, servers...),
	}
	for _, p := range ourPackages(t) {
		path, _ := short(p.ImportPath)
		for _, folder := range forbidden[path] {
			if i := slices.IndexFunc(p.Deps, func(dep string) bool { return within(dep, folder) }); i >= 0 {
				t.Errorf("%s links %s", path, p.Deps[i])
			}
		}
		delete(forbidden, path)
	}
	for path := range forbidden {
		t.Errorf("%s was not checked, because there is no such package", path)
	}
}

func TestPurePackagesCannotReachTheWorld(t *testing.T) {
	pure := []string{"internal/ownership", "plan", "internal/planner"}
	for _, p := range ourPackages(t) {
		path, _ := short(p.ImportPath)
		for _, imported := range p.Imports {
			reaches := slices.Contains([]string{"context", "os", "os/exec", "net", "k8s.io/client-go/rest"}, imported)
			if reaches && slices.Contains(pure, path) {
				t.Errorf("%s is pure, but imports %s", path, imported)
			}
		}
	}
}
