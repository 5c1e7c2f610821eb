package repotest

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write the listing of the exported API")

const listing = "testdata/api.txt"

func TestTheExportedAPIIsTheListedOne(t *testing.T) {
	now := exportedAPI(t)
	if *update {
		if err := os.WriteFile(listing, []byte(strings.Join(now, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(listing)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(now, line) {
			t.Errorf("gone or changed, which breaks users: %s", line)
		}
	}
	for _, line := range now {
		if !slices.Contains(promised, line) {
			t.Errorf(`new; if it is meant to stay for good, run "make api": %s`, line)
		}
	}
}

// exportedAPI has one line for each thing that a user's code can name. It reads the
// compiler's export data, so it sees promoted methods and through aliases.
func exportedAPI(t *testing.T) []string {
	t.Helper()
	var public []string
	for _, p := range ourPackages(t) {
		if p.Name != "main" && len(p.GoFiles) > 0 && !isInternal(p.ImportPath) && !within(p.ImportPath, module+"/examples") {
			public = append(public, p.ImportPath)
		}
	}
	exports := map[string]string{}
	for _, p := range goList(t, slices.Concat(buildFlags(), []string{"-export"}, public)...) {
		exports[p.ImportPath] = p.Export
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	var lines []string
	for _, path := range public {
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, describePackage(pkg)...)
	}
	slices.Sort(lines)
	return lines
}

// buildFlags asks for the packages as this test run has already built them.
func buildFlags() []string {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return []string{"-race"}
	}
	return nil
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

type describer struct {
	pkg   *types.Package
	lines []string
}

func describePackage(pkg *types.Package) []string {
	d := &describer{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			d.add(name, "const %s = %s", d.spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			d.add(name, "var %s", d.spell(object.Type()))
		case *types.Func:
			d.add(name, "%s", d.spell(object.Type()))
		case *types.TypeName:
			d.describeType(name, object.Type())
		}
	}
	return d.lines
}

func (d *describer) add(name, format string, args ...any) {
	d.lines = append(d.lines, importName(d.pkg)+"."+name+" "+strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func importName(pkg *types.Package) string {
	if path, _ := short(pkg.Path()); path != "." {
		return path
	}
	return pkg.Name()
}

func (d *describer) describeType(name string, t types.Type) {
	if named, ok := t.(*types.Named); !ok {
		d.add(name, "alias of %s", d.spell(types.Unalias(t)))
	} else if named.TypeParams().Len() > 0 {
		d.add(name, "generic %s", d.spell(t))
	}
	receiver := types.Type(types.NewPointer(t))
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		d.add(name, "struct")
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				kind := map[bool]string{false: "field", true: "embedded"}[field.Embedded()]
				d.add(name+"."+field.Name(), "%s %s %s", kind, d.spell(field.Type()), underlying.Tag(i))
			}
		}
	case *types.Interface:
		// The count makes a new method a change, for it breaks every implementation.
		d.add(name, "interface of %d methods", underlying.NumMethods())
		receiver = t
	default:
		d.add(name, "type %s", d.spell(underlying))
	}
	onValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(receiver).Methods() {
		// The methods that a type gets from another module's are that module's promise.
		method := selection.Obj()
		if !method.Exported() || len(selection.Index()) > 1 && method.Pkg() != nil && !within(method.Pkg().Path(), module) {
			continue
		}
		kind := "method"
		if onValue.Lookup(method.Pkg(), method.Name()) == nil {
			kind = "pointer method"
		}
		d.add(name+"."+method.Name(), "%s %s", kind, d.spell(method.Type()))
	}
}

// spell leaves out the names of parameters, which callers never see.
func (d *describer) spell(t types.Type) string {
	qualify := func(other *types.Package) string {
		if other.Path() == d.pkg.Path() {
			return ""
		}
		return importName(other)
	}
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, qualify)
	}
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var variables []*types.Var
		for v := range tuple.Variables() {
			variables = append(variables, types.NewParam(token.NoPos, nil, "", v.Type()))
		}
		return types.NewTuple(variables...)
	}
	text := types.TypeString(types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic()), qualify)
	for parameter := range signature.TypeParams().TypeParams() {
		text += fmt.Sprintf(" where %s is %s", parameter, types.TypeString(parameter.Constraint(), qualify))
	}
	return text
}
