package repotest

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// A compiler type-checks source against packages that the go command has already built.
type compiler struct {
	files    *token.FileSet
	importer types.Importer
}

// newCompiler can import the given packages and all that they depend on.
func newCompiler(t *testing.T, packages ...string) compiler {
	t.Helper()
	exports := map[string]string{}
	for _, p := range goList(t, slices.Concat(buildFlags(), []string{"-export", "-deps"}, packages)...) {
		exports[p.ImportPath] = p.Export
	}
	files := token.NewFileSet()
	return compiler{files, importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })}
}

// buildFlags asks for the packages as this test run has already built them.
func buildFlags() []string {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return []string{"-race"}
	}
	return nil
}

// source is a package's syntax trees, with what each name in them refers to.
type source struct {
	files *token.FileSet
	trees []*ast.File
	info  *types.Info
}

// place gives the file, from the root of the repository, and the line of a node.
func (s source) place(node ast.Node) token.Position { return s.files.Position(node.Pos()) }

// load type-checks one of our packages, without its tests.
func (c compiler) load(t *testing.T, p listed) source {
	t.Helper()
	folder, _ := short(p.ImportPath)
	texts := map[string]string{}
	for _, name := range p.GoFiles {
		text, err := os.ReadFile(filepath.Join(p.Dir, name))
		if err != nil {
			t.Fatal(err)
		}
		texts[filepath.ToSlash(filepath.Join(folder, name))] = string(text)
	}
	return c.compile(t, p.ImportPath, texts)
}

// compile type-checks a package, given the text of each file by its name.
func (c compiler) compile(t *testing.T, path string, texts map[string]string) source {
	t.Helper()
	s := source{files: c.files, info: &types.Info{Uses: map[*ast.Ident]types.Object{}, Defs: map[*ast.Ident]types.Object{}}}
	for name, text := range texts {
		tree, err := parser.ParseFile(c.files, name, text, 0)
		if err != nil {
			t.Fatal(err)
		}
		s.trees = append(s.trees, tree)
	}
	if _, err := (&types.Config{Importer: c.importer}).Check(path, c.files, s.trees, s.info); err != nil {
		t.Fatal(err)
	}
	return s
}

// eachUse visits the names under a node that refer to something in a package.
func (s source) eachUse(node ast.Node, visit func(*ast.Ident, types.Object)) {
	for inner := range ast.Preorder(node) {
		name, _ := inner.(*ast.Ident)
		if object := s.info.Uses[name]; object != nil && object.Pkg() != nil {
			visit(name, object)
		}
	}
}
