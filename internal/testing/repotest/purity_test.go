package repotest

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// impurePackages reach files, the network, the process or a source of randomness.
// Each stands for its whole folder.
var impurePackages = []string{
	"context", "crypto/rand", "io/fs", "io/ioutil", "log", "math/rand", "net", "os", "path/filepath", "syscall",
	"golang.org/x/sys", "k8s.io/client-go", "k8s.io/klog", "sigs.k8s.io/controller-runtime",
}

// impureFunctions are in packages that are otherwise pure.
var impureFunctions = []string{
	"time.Now", "time.Since", "time.Until", "time.Sleep", "time.After", "time.AfterFunc", "time.Tick", "time.NewTimer",
	"time.NewTicker", "time.LoadLocation", "fmt.Print", "fmt.Printf", "fmt.Println",
	"k8s.io/apimachinery/pkg/apis/meta/v1.Now", "k8s.io/apimachinery/pkg/apis/meta/v1.NowMicro",
}

func isImpure(object types.Object) bool {
	switch object := object.(type) {
	case *types.Const:
		return false // Such as http.StatusConflict.
	case *types.Func:
		if slices.Contains(impureFunctions, object.FullName()) {
			return true
		}
	}
	path := object.Pkg().Path()
	// netip only parses and compares addresses.
	return path != "net/netip" && slices.ContainsFunc(impurePackages, func(folder string) bool { return within(path, folder) })
}

// impureUses lists each place where a package uses the clock or the outside world.
func impureUses(s source) []string {
	var found []string
	for _, tree := range s.trees {
		s.eachUse(tree, func(name *ast.Ident, object types.Object) {
			if isImpure(object) {
				found = append(found, fmt.Sprintf("%s uses %s.%s", s.place(name), object.Pkg().Path(), object.Name()))
			}
		})
	}
	return found
}

func TestThePlannerAndAllThatItMayImportArePure(t *testing.T) {
	pure := []string{"internal/planner"}
	for i := 0; i < len(pure); i++ {
		for _, imported := range mayImport[pure[i]] {
			if !slices.Contains(pure, imported) {
				pure = append(pure, imported)
			}
		}
	}
	c := newCompiler(t, module)
	for _, p := range ourPackages(t) {
		path, _ := short(p.ImportPath)
		if !slices.Contains(pure, path) {
			continue
		}
		for _, use := range impureUses(c.load(t, p)) {
			t.Errorf("%s, but %s is pure: take the value as an argument", use, path)
		}
	}
}

func TestThePurityCheckCatchesTheClockAndTheOutsideWorld(t *testing.T) {
	c := newCompiler(t, "context", "net/http", "os", "time")
	for code, want := range map[string]string{
		`import "time"; var _ = time.Now()`:                           "time.Now",
		`import clock "time"; var _ = clock.Since`:                    "time.Since",
		`import . "os"; var _ = Getenv("HOME")`:                       "os.Getenv",
		`import "context"; func f(context.Context) {}`:                "context.Context",
		`import "net/http"; var _ = http.Get`:                         "net/http.Get",
		`import "net/http"; var _ = http.StatusConflict`:              "",
		`import "time"; func f(t time.Time) bool {return t.After(t)}`: "",
	} {
		got := strings.Join(impureUses(c.compile(t, "sample", map[string]string{"sample.go": "package sample; " + code})), "\n")
		if (got == "") != (want == "") || !strings.HasSuffix(got, want) {
			t.Errorf("%s gives %q, want %q", code, got, want)
		}
	}
}
