package owners_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// listedPackage is what "go list" says of a package.
type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	DepOnly         bool
	Module          struct{ Path, Version string }
}

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// A server on older libraries copies this folder. Compiling those would take minutes, so only their declarations are read.
func TestThisFolderCompilesAloneAgainstKubernetes034(t *testing.T) {
	command := exec.CommandContext(t.Context(), "go", "list", "-modfile=testdata/kubernetes-0.34.mod", "-deps",
		"-json=ImportPath,Dir,GoFiles,ImportMap,DepOnly,Module", ".")
	command.Env, command.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	out, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	files, checked, versions := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}, map[string]string{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		if p.DepOnly && strings.Contains(p.ImportPath, "fieldwarden") {
			t.Errorf("it imports %s, which a copy would lack", p.ImportPath)
		}
		versions[p.Module.Path] = p.Module.Version
		if checked[p.ImportPath] == nil {
			checked[p.ImportPath] = typeCheck(t, files, p, checked)
		}
	}
	if version := versions["k8s.io/apimachinery"]; !strings.HasPrefix(version, "v0.34.") {
		t.Errorf("it was checked against k8s.io/apimachinery %q", version)
	}
}

func typeCheck(t *testing.T, files *token.FileSet, p listedPackage, checked map[string]*types.Package) *types.Package {
	var trees []*ast.File
	for _, name := range p.GoFiles {
		tree, err := parser.ParseFile(files, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		trees = append(trees, tree)
	}
	config := types.Config{
		IgnoreFuncBodies: p.DepOnly,
		Error:            func(err error) { t.Error(err) },
		Importer: importerFunc(func(path string) (*types.Package, error) {
			return checked[cmp.Or(p.ImportMap[path], path)], nil
		}),
	}
	if !p.DepOnly {
		config.GoVersion = "go1.24" // That of Kubernetes 1.34.
	}
	result, _ := config.Check(p.ImportPath, files, trees, nil) // config.Error has received every error.
	return result
}
