package repotest

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"testing"
)

const clusterPackage = module + "/internal/cluster"

// writeMethods are the methods of cluster.Cluster that change the cluster.
var writeMethods = []string{"Apply", "Create", "Rewrite", "Delete"}

// mayWrite lists the folders and files that may use writeMethods.
var mayWrite = []string{"internal/commit", "internal/batch/events.go"}

// writesIn lists each place outside mayWrite that uses a write method, directly or through an interface.
func writesIn(t *testing.T, c compiler, s source) []string {
	t.Helper()
	pkg, err := c.importer.Import(clusterPackage)
	if err != nil {
		t.Fatal(err)
	}
	signatures := map[string]types.Type{}
	for _, name := range writeMethods {
		method, _, _ := types.LookupFieldOrMethod(pkg.Scope().Lookup("Cluster").Type(), true, pkg, name)
		if method == nil {
			t.Fatalf("cluster.Cluster has no method %s: update writeMethods", name)
		}
		signatures[name] = method.Type()
	}
	var found []string
	for _, tree := range s.trees {
		if slices.ContainsFunc(mayWrite, func(place string) bool { return within(s.place(tree).Filename, place) }) {
			continue
		}
		s.eachUse(tree, func(name *ast.Ident, object types.Object) {
			if signature, named := signatures[object.Name()]; named && types.Identical(object.Type(), signature) {
				found = append(found, fmt.Sprintf("%s uses Cluster.%s", s.place(name), object.Name()))
			}
		})
	}
	return found
}

func TestOnlyCommitWritesObjects(t *testing.T) {
	var users []listed
	var paths []string
	for _, p := range ourPackages(t) {
		if slices.Contains(p.Deps, clusterPackage) {
			users, paths = append(users, p), append(paths, p.Imports...)
		}
	}
	c := newCompiler(t, paths...)
	for _, p := range users {
		for _, write := range writesIn(t, c, c.load(t, p)) {
			t.Errorf("%s. Only internal/commit writes objects: give it a goal", write)
		}
	}
}

func TestTheCheckOfWritesCatchesAWriteInTheWrongFile(t *testing.T) {
	c := newCompiler(t, clusterPackage)
	const code = `package sample; import "` + clusterPackage + `"
		func f(c *cluster.Cluster) { _, _, _, _, _ = c.Apply, c.Create, c.Rewrite, c.Delete, c.Get }`
	for file, want := range map[string]int{"internal/batch/prune.go": 4, "internal/batch/events.go": 0, "internal/commit/a.go": 0} {
		if got := writesIn(t, c, c.compile(t, "sample", map[string]string{file: code})); len(got) != want {
			t.Errorf("%s gives %q, want %d writes", file, got, want)
		}
	}
}

// hiddenIO lists the methods of unexported structs that use the outside world, or call a package of ours that does.
func hiddenIO(s source) []string {
	doesIO := []string{"internal/backup", "internal/batch", "internal/cluster", "internal/commit", "internal/ready"}
	var found []string
	for _, tree := range s.trees {
		for _, declaration := range tree.Decls {
			method, ok := declaration.(*ast.FuncDecl)
			if !ok || !isOnUnexportedStruct(s.info.Defs[method.Name]) {
				continue
			}
			var uses []string
			s.eachUse(method, func(_ *ast.Ident, object types.Object) {
				path, _ := short(object.Pkg().Path())
				_, isFunction := object.(*types.Func)
				if isImpure(object) || isFunction && slices.Contains(doesIO, path) {
					uses = append(uses, object.Pkg().Name()+"."+object.Name())
				}
			})
			if len(uses) > 0 {
				found = append(found, fmt.Sprintf("%s: the method %s uses %s", s.place(method), method.Name, uses[0]))
			}
		}
	}
	return found
}

func isOnUnexportedStruct(function types.Object) bool {
	receiver := function.(*types.Func).Signature().Recv()
	if receiver == nil {
		return false
	}
	receiverType := receiver.Type()
	if pointer, ok := receiverType.(*types.Pointer); ok {
		receiverType = pointer.Elem()
	}
	named := types.Unalias(receiverType).(*types.Named)
	_, isStruct := named.Underlying().(*types.Struct)
	return isStruct && !named.Obj().Exported()
}

func TestTheRootPackageHasNoUnexportedStructThatDoesIO(t *testing.T) {
	ourPackages(t) // It makes the test depend on the files.
	for _, method := range hiddenIO(newCompiler(t, module).load(t, goList(t, module)[0])) {
		t.Errorf("%s. The root package holds only the public API: move that work to internal/batch", method)
	}
}

func TestTheCheckOfTheRootPackageCatchesAStructThatDoesIO(t *testing.T) {
	c := newCompiler(t, clusterPackage)
	const code = `package sample; import ("context"; "` + clusterPackage + `")
		type run struct{ cluster *cluster.Cluster }
		func (r *run) wait(context.Context) {}
		func (r run) refresh() { _ = r.cluster.Get }
		func (r run) pure() int { return 1 }
		type Client struct{}
		func (c *Client) Apply(context.Context) {}`
	if got := hiddenIO(c.compile(t, "sample", map[string]string{"sample.go": code})); len(got) != 2 {
		t.Errorf("got %q, want wait and refresh", got)
	}
}
