package repotest

import (
	"fmt"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Groups of packages that several rows of mayImport share.
var (
	// belowPlanner is what the planner may import. These packages and the planner are pure.
	belowPlanner = []string{
		"plan", "internal/apierr", "internal/applyset", "internal/kinds", "internal/model", "internal/ownership",
		"internal/phrase", "internal/secret", "internal/tools", "internal/tree", "internal/helmrecord", "internal/deployer",
		"internal/shell",
	}
	belowCommit = append(without(belowPlanner, "internal/applyset"), "internal/planner", "internal/cluster")
	belowBatch  = slices.Concat(belowCommit, []string{"internal/commit", "internal/applyset", "internal/backup", "internal/cascade", "internal/ready", "internal/helmstore", "internal/parallel"})
	// forServers never holds the root package, batch, commit, planner or cluster.
	forServers = []string{"internal/server/...", "internal/manifest", "internal/tree", "internal/yamlfile"}
)

// mayImport lists, for each package, which of our packages its code may import. Tests may
// import anything. "." is the root package, and "folder/..." is a folder with all that is in it.
var mayImport = map[string][]string{
	"cmd/fieldwarden":           {"internal/cli"},
	"cmd/fieldwarden-projector": {"projection"},
	"cmd/fieldwarden-sandbox":   {"projection", "internal/server/..."},
	"examples/...":              {".", "fakecluster", "guarded", "inspect", "load", "plan"},

	// The command line can do only what the public packages can.
	"internal/cli":    {".", "inspect", "load", "plan", "protect", "internal/manifest", "internal/phrase", "internal/render", "internal/shell"},
	"internal/render": {"inspect", "plan", "internal/phrase"},

	"load":    {".", "plan", "internal/manifest", "internal/yamlfile"},
	"guarded": slices.Concat(belowBatch, []string{".", "internal/batch"}),
	"inspect": slices.Concat(belowBatch, []string{".", "internal/batch", "internal/judge", "internal/shell", "internal/textlines"}),
	".":       slices.Concat(belowBatch, []string{"internal/batch", "internal/yamlfile"}),

	"cmd/fieldwarden-controller":  {".", "internal/controller"},
	"internal/controller":         slices.Concat(belowBatch, []string{".", "inspect", "internal/batch", "internal/controller/metrics", "internal/judge"}),
	"internal/judge":              belowCommit,
	"internal/controller/metrics": nil,

	"protect":            {".", "plan", "internal/admission", "internal/ownership", "internal/tools"},
	"internal/admission": {"plan", "internal/ownership", "internal/tools"},

	"internal/batch":   belowBatch,
	"internal/commit":  belowCommit,
	"internal/planner": belowPlanner,

	"internal/cascade": {"plan", "internal/kinds", "internal/ownership"},
	"internal/backup":  {"plan", "internal/ownership", "internal/textlines", "internal/tree"},
	"internal/ready":   {"internal/cluster", "internal/tree"},
	"internal/cluster": {"plan", "internal/apierr", "internal/model", "internal/ownership", "internal/tree"},

	"internal/helmstore":  {"internal/cluster", "internal/helmrecord", "internal/tree"},
	"internal/helmrecord": {"internal/tree"},

	"internal/applyset":  {"plan", "internal/ownership", "internal/tools", "internal/tree"},
	"internal/deployer":  {"plan", "internal/kinds", "internal/ownership", "internal/tools", "internal/tree"},
	"internal/model":     {"internal/ownership", "internal/tree"},
	"internal/kinds":     {"internal/apierr", "internal/ownership", "internal/tree"},
	"internal/secret":    {"internal/apierr", "internal/tree"},
	"internal/ownership": {"plan", "internal/tools", "internal/tree"},
	"internal/tools":     {"internal/tree"},
	"plan":               {"internal/shell"},
	"internal/manifest":  {"internal/tree", "internal/yamlfile"},
	"internal/apierr":    nil,
	"internal/phrase":    nil,
	"internal/shell":     nil,
	"internal/textlines": nil,
	"internal/tree":      nil,
	"internal/parallel":  nil,
	"internal/yamlfile":  {"internal/parallel"},

	"conformance":                      {"internal/tree"},
	"fakecluster":                      forServers,
	"projection":                       slices.Concat(forServers, []string{"projection/..."}),
	"projection/internal/file":         {"internal/ownership", "internal/tree", "internal/yamlfile"},
	"projection/owners":                nil,
	"internal/server/...":              forServers,
	"internal/server/builtin/generate": {"internal/server/builtin/recorded", "internal/testing/testserver"},

	"internal/testing/...": {"internal/testing/..."},

	"internal/testing/platform": {"projection/owners"},
}

// fileMayImport lists what one file may import beyond its package's row.
var fileMayImport = map[string][]string{
	// Completion lists kinds and names, which no public package offers.
	"internal/cli/complete.go": {"internal/cluster"},
}

func without(list []string, item string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(other string) bool { return other == item })
}

func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func matches(pattern, path string) bool {
	folder, whole := strings.CutSuffix(pattern, "/...")
	return path == pattern || whole && within(path, folder)
}

// rowOf finds a package's own row, or else that of the nearest folder around it.
func rowOf(pkg string) (name string, found bool) {
	if _, found := mayImport[pkg]; found {
		return pkg, true
	}
	for folder := pkg; folder != "."; folder = path.Dir(folder) {
		if _, found := mayImport[folder+"/..."]; found {
			return folder + "/...", true
		}
	}
	return "", false
}

// checkImports judges the imports of one file, all named from the root of the repository.
func checkImports(file string, imports []string) error {
	const table = "mayImport in internal/testing/repotest/imports_test.go"
	pkg := path.Dir(file)
	row, found := rowOf(pkg)
	if !found {
		return fmt.Errorf(`%s has no row. Add one to %s, with the packages of ours that it may import: %q: {"plan", ...}`, pkg, table, pkg)
	}
	allowed := slices.Concat(mayImport[row], fileMayImport[file])
	forbidden := slices.DeleteFunc(slices.Clone(imports), func(imported string) bool {
		return slices.ContainsFunc(allowed, func(pattern string) bool { return matches(pattern, imported) })
	})
	if len(forbidden) > 0 {
		return fmt.Errorf("%s may not import %q. Move the shared code to a package that both may import. "+
			"If the import fits docs/architecture.md, add it to the row %q of %s", file, forbidden, row, table)
	}
	return nil
}

// ourImports lists the packages of ours that a file imports.
func ourImports(t *testing.T, file string) []string {
	t.Helper()
	tree, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, file), nil, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	var imports []string
	for _, spec := range tree.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value) // The parser has checked the literal.
		if imported, isOurs := short(importPath); isOurs {
			imports = append(imports, imported)
		}
	}
	return imports
}

func TestEachPackageImportsOnlyWhatItsRowAllows(t *testing.T) {
	for _, p := range ourPackages(t) {
		pkg, _ := short(p.ImportPath)
		for _, name := range p.GoFiles {
			file := path.Join(pkg, name)
			if err := checkImports(file, ourImports(t, file)); err != nil {
				t.Error(err)
			}
		}
	}
}

// These imports would undo the design, so a change to the table must not allow them.
func TestTheRowsForbidImportsThatCrossTheLayers(t *testing.T) {
	client := []string{".", "internal/batch", "internal/commit", "internal/planner", "internal/cluster"}
	for file, imports := range map[string][]string{
		"internal/planner/a.go":         {"internal/cluster", "internal/commit"},
		"internal/commit/a.go":          {"internal/batch", "internal/backup", "internal/applyset", "internal/ready"},
		"internal/cli/a.go":             client[1:],
		"internal/server/memstore/a.go": client,
		"fakecluster/a.go":              client,
		"projection/a.go":               client,
		"internal/has-no-row/a.go":      {"plan"},
	} {
		for _, imported := range imports {
			if checkImports(file, []string{imported}) == nil {
				t.Errorf("%s may import %s", path.Dir(file), imported)
			}
		}
	}
}

func TestClientsLinkNoServer(t *testing.T) {
	servers := []string{"k8s.io/apiserver", "go.etcd.io", module + "/internal/testing"}
	forbidden := map[string][]string{
		"cmd/fieldwarden": servers,
		"load":            servers,
		"guarded":         servers,
		"inspect":         servers,
		".":               append([]string{"sigs.k8s.io/kustomize", "sigs.k8s.io/controller-runtime"}, servers...),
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
