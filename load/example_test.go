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

func ExampleError() {
	_, err := load.Files("missing.yaml")
	if problem, ok := errors.AsType[*load.Error](err); ok {
		fmt.Println(problem.Source.File, errors.Is(problem, fs.ErrNotExist))
	}
	// Output: missing.yaml true
}
