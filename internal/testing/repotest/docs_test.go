package repotest

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/testing/doctest"
)

// commonImports are the packages, beside our public ones, that a snippet may use without importing them.
var commonImports = map[string]string{
	"context": "context", "errors": "errors", "fmt": "fmt", "log": "log", "os": "os", "testing": "testing", "time": "time",

	"apierrors":    "k8s.io/apimachinery/pkg/api/errors",
	"appsv1":       "k8s.io/api/apps/v1",
	"client":       "sigs.k8s.io/controller-runtime/pkg/client",
	"corev1":       "k8s.io/api/core/v1",
	"metav1":       "k8s.io/apimachinery/pkg/apis/meta/v1",
	"rest":         "k8s.io/client-go/rest",
	"runtime":      "k8s.io/apimachinery/pkg/runtime",
	"schema":       "k8s.io/apimachinery/pkg/runtime/schema",
	"unstructured": "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured",
	"warning":      "k8s.io/apiserver/pkg/warning",
}

// commonVariables are declared for every snippet.
const commonVariables = "var (ctx context.Context; t *testing.T; config *rest.Config)"

// publicPackages gives the import path of each package that users can import, by its name.
func publicPackages(t *testing.T) map[string]string {
	t.Helper()
	public := map[string]string{}
	for _, p := range ourPackages(t) {
		if p.Name != "main" && !strings.Contains(p.ImportPath, "/internal/") && !within(p.ImportPath, module+"/examples") {
			public[p.Name] = p.ImportPath
		}
	}
	return public
}

// docsCompiler checks code as a reader of the docs would write it.
type docsCompiler struct {
	compiler
	public, imports map[string]string
}

var importedPath = regexp.MustCompile(`\bimport (?:\w+ )?"([^"]+)"`)

func newDocsCompiler(t *testing.T, snippets []doctest.Code) docsCompiler {
	t.Helper()
	c := docsCompiler{public: publicPackages(t), imports: maps.Clone(commonImports)}
	maps.Copy(c.imports, c.public)
	packages := slices.Collect(maps.Values(c.imports))
	for _, code := range snippets {
		for _, match := range importedPath.FindAllStringSubmatch(code.Setup+goText(code), -1) {
			packages = append(packages, match[1])
		}
	}
	c.compiler = newCompiler(t, packages...)
	return c
}

// goText is the Go in a block. Of a diff, that is the new side.
func goText(code doctest.Code) string {
	if code.Language != "diff" {
		return code.Text
	}
	return regexp.MustCompile(`(?m)^(-.*|\+)`).ReplaceAllString(code.Text, "")
}

// file makes a whole Go file of a snippet.
func (c docsCompiler) file(code doctest.Code) string {
	text := goText(code)
	ownImports := importedPath.FindAllString(code.Setup+text, -1)
	setup := strings.TrimLeft(importedPath.ReplaceAllString(code.Setup, ""), "; ")
	block := fmt.Sprintf("\n//line %s:1\n%s\n", code.Place(), importedPath.ReplaceAllString(text, ""))

	_, notDeclarations := parser.ParseFile(token.NewFileSet(), "", "package p"+block, 0)
	var body string
	switch {
	case strings.Contains(setup, "BLOCK"):
		body = strings.Replace(setup, "BLOCK", block, 1)
	case notDeclarations != nil:
		body = setup + "func _() {" + block + "}"
	default:
		body = setup + block
	}

	header := strings.Join(ownImports, "\n") + "\n"
	for name, importPath := range c.imports {
		used := regexp.MustCompile(`\b` + name + `\.`).MatchString(commonVariables + body)
		declared := regexp.MustCompile(`\b(var|func) `+name+`\b`).MatchString(setup) || strings.Contains(header, `"`+importPath+`"`)
		if used && !declared {
			header += fmt.Sprintf("import %s %q\n", name, importPath)
		}
	}
	return fmt.Sprintf("package snippet\n//line %s:1\n%s%s\n%s", code.Place(), header, commonVariables, body)
}

// check type-checks a snippet. Unused variables and imports are allowed.
func (c docsCompiler) check(code doctest.Code) error {
	tree, err := parser.ParseFile(c.files, "", c.file(code), 0)
	if err != nil {
		return err
	}
	var faults []error
	config := types.Config{Importer: c.importer, Error: func(err error) {
		if !strings.Contains(err.Error(), "and not used") {
			faults = append(faults, err)
		}
	}}
	_, _ = config.Check("snippet", c.files, []*ast.File{tree}, nil) // config.Error has received every error.
	return errors.Join(faults...)
}

var dottedName = regexp.MustCompile(`^\*?(\w+(?:\.[A-Z]\w*)+)(?:$|[({])`)

// checkName looks up a span such as plan.Plan or Options.Backup. It reports whether the span
// starts with one of our packages or a type of the root package, and if so whether the rest exists.
func (c docsCompiler) checkName(t *testing.T, span string) (ours, exists bool) {
	t.Helper()
	match := dottedName.FindStringSubmatch(span)
	if match == nil {
		return false, false
	}
	names := strings.Split(match[1], ".")
	importPath, qualified := c.public[names[0]]
	if qualified {
		names = names[1:]
	} else {
		importPath = module
	}
	pkg, err := c.importer.Import(importPath)
	if err != nil {
		t.Fatal(err)
	}
	object := pkg.Scope().Lookup(names[0])
	if !qualified && (object == nil || !object.Exported()) {
		return false, false
	}
	for _, name := range names[1:] {
		if object != nil {
			object, _, _ = types.LookupFieldOrMethod(object.Type(), true, pkg, name)
		}
	}
	return true, object != nil
}

func TestDocsShowOnlyGoThatCompiles(t *testing.T) {
	var snippets, spans []doctest.Code
	for _, page := range doctest.Pages(t, root) {
		for _, code := range page.Code() {
			if code.Language == "go" || code.Setup != "" {
				snippets = append(snippets, code)
			}
			if code.Language == doctest.Inline {
				spans = append(spans, code)
			}
		}
	}
	if len(snippets) == 0 {
		t.Fatal("the docs have no Go snippets")
	}
	c := newDocsCompiler(t, snippets)
	for _, code := range snippets {
		if err := c.check(code); err != nil {
			t.Errorf("%v\nCONTRIBUTING.md says how to declare what a snippet uses.", err)
		}
	}
	for _, code := range spans {
		if ours, exists := c.checkName(t, code.Text); ours && !exists {
			t.Errorf("%s: %s does not exist", code.Place(), code.Text)
		}
	}
}

func TestDocsWithWrongGoWouldFail(t *testing.T) {
	c := newDocsCompiler(t, nil)
	for text, want := range map[string]string{
		"_ = 1\nfieldwarden.Old(config)":               "p.md:8:13: undefined: fieldwarden.Old",
		"func f() { fieldwarden.New(config) }":         "not enough arguments",
		"o := fieldwarden.Options{FieldManager: true}": "cannot use true",
		"fieldwarden.New(":                             "p.md:",
	} {
		err := c.check(doctest.Code{Path: "p.md", Line: 7, Language: "go", Text: text})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
	for _, span := range []string{"Options.Old", "plan.Old", "*inspect.Client.Old()"} {
		if ours, exists := c.checkName(t, span); !ours || exists {
			t.Errorf("%s is not reported", span)
		}
	}
}

func TestDocsGiveTheGoCommandOnlyPackagesThatExist(t *testing.T) {
	for _, call := range doctest.Calls(t, root, "go") {
		dir := root
		if i := slices.Index(call.Args, "-C"); i >= 0 {
			dir = filepath.Join(root, call.Args[i+1])
		}
		for _, arg := range call.Args {
			target, _, _ := strings.Cut(arg, "@")
			folder, ours := short(target)
			if !ours && !strings.HasPrefix(target, "./") {
				continue
			}
			if _, err := os.Stat(filepath.Join(dir, strings.TrimSuffix(folder, "..."))); err != nil {
				t.Errorf("%s: there is no package %s", call.Place, arg)
			}
		}
	}
}
