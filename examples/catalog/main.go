// Command catalog turns a platform's catalog into a projection file. It reads Cozystack's
// ApplicationDefinitions from files and folders, and prints one projected kind for each:
//
//	go run ./examples/catalog definitions/ > projection.yaml
//
// Each schema is copied as it is published.
package main

import (
	"errors"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/load"
)

func main() {
	text, err := convert(os.Args[1:])
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "catalog:", err)
		os.Exit(2)
	}
}

func convert(paths []string) ([]byte, error) {
	if len(paths) == 0 {
		return nil, errors.New("name the files or folders that hold the definitions")
	}
	manifests, err := load.Files(paths...)
	if err != nil {
		return nil, err
	}
	var kinds []object
	var faults []error
	for _, manifest := range manifests {
		var d definition
		var kind object
		if err = runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, &d); err == nil {
			kind, err = d.projectedKind()
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %q: %w", manifest.Source, manifest.GetName(), err))
		}
		kinds = append(kinds, kind)
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return yaml.Marshal(object{"apiVersion": "fieldwarden.io/v1", "kind": "Projection", "kinds": kinds})
}
