package repotest

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const (
	module = "github.com/fieldwarden/fieldwarden"
	root   = "../../.."
)

// listed is a package as "go list" describes it.
type listed struct {
	ImportPath, Name, Dir, Export string
	GoFiles, Imports, Deps        []string
}

// short is an import path within the module, with "." for the root package.
func short(importPath string) (path string, isOurs bool) {
	if importPath == module {
		return ".", true
	}
	return strings.CutPrefix(importPath, module+"/")
}

func goList(t *testing.T, args ...string) []listed {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list", "-json=ImportPath,Name,Dir,Export,GoFiles,Imports,Deps"}, args...)...)
	cmd.Dir, cmd.Stderr = root, os.Stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	var packages []listed
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}

// ourPackages lists the module. It also reads each folder, because "go test" would
// otherwise serve a cached result after the code changed.
func ourPackages(t *testing.T) []listed {
	t.Helper()
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return goList(t, "./...")
}
