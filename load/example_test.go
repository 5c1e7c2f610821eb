package load_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"path/filepath"
	"strings"

	"github.com/fieldwarden/fieldwarden/load"
)

func ExampleFiles() {
	manifests, err := load.Files("testdata/deploy")
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range manifests {
		fmt.Println(m.GetKind(), m.GetName(), filepath.Base(m.Source.File), m.Source.Line)
	}
	// Output:
	// ServiceAccount web web.yaml 1
	// ConfigMap web web.yaml 6
}

func ExampleTree() {
	manifests, err := load.Tree("testdata/deploy")
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range manifests {
		fmt.Println(m.GetKind(), m.GetName())
	}
	// Output:
	// ServiceAccount backup
	// ServiceAccount web
	// ConfigMap web
}

func ExampleKustomize() {
	manifests, err := load.Kustomize("testdata/production")
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range manifests {
		fmt.Println(m.GetName(), filepath.Base(m.Source.File), m.Source.Line)
	}
	// Output: prod-web account.yaml 2
}

// One error reports every problem.
func ExampleStream() {
	_, err := load.Stream("rendered.yaml", strings.NewReader(`apiVersion: v1
kind: ConfigMap
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
`))
	fmt.Println(err)
	// Output:
	// rendered.yaml:1: ConfigMap: metadata.name is missing
	// rendered.yaml:7: this is a template that was not rendered: render it first, or put a literal {{ in quotes
}

// A support bundle has lists with no kind, files that hold no object, and broken files.
func ExampleDump() {
	saved, err := load.Dump(load.DumpOptions{}, "testdata/bundle")
	if err != nil {
		log.Fatal(err)
	}
	for _, object := range saved.Objects {
		fmt.Println(object.GetAPIVersion(), object.GetKind(), object.GetName())
	}
	for _, skipped := range saved.Skipped {
		fmt.Println("skipped", filepath.Base(skipped.Source.File))
	}
	// Output:
	// apps/v1 Deployment web
	// skipped cut.json
}

func ExampleError() {
	_, err := load.Files("missing.yaml")
	if problem, ok := errors.AsType[*load.Error](err); ok {
		fmt.Println(problem.Source.File, errors.Is(problem, fs.ErrNotExist))
	}
	// Output: missing.yaml true
}
