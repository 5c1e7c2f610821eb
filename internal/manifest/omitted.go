package manifest

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

// Emptiness says how many of the named sources may give no object.
type Emptiness int

// The rules. A prune needs the strict one: a renderer that fails prints nothing.
const (
	SomeMayBeEmpty Emptiness = iota
	NoneMayBeEmpty
	AllMayBeEmpty
)

// emptySources returns a problem for each of the named sources that gave no object. A
// folder or a pattern is one source, so an empty file in it is none.
func (s Sources) emptySources(read []*file) (problems yamlfile.Errors) {
	fruitful := sets.New[string]()
	for _, f := range read {
		if len(f.objects)+len(f.problems) > 0 {
			fruitful.Insert(f.name)
		}
	}
	report := func(name string) {
		problems = append(problems, &yamlfile.Error{
			File: name, Message: "no objects found, so --prune would delete everything that came from here; to allow that, add --allow-empty",
		})
	}
	for _, path := range s.Paths {
		one := Sources{Paths: []string{path}, Recursive: s.Recursive, Stdin: s.Stdin, StdinName: s.StdinName}
		if slices.ContainsFunc(one.files(), func(f *file) bool { return fruitful.Has(f.name) }) {
			continue
		}
		if path == "-" {
			path = s.stdinName()
		}
		report(path)
	}
	if s.Kustomize != "" && !fruitful.Has(s.Kustomize) {
		report(s.Kustomize)
	}
	return problems
}

// InSubfolders returns the objects that only Recursive would read. It leaves out whatever
// is not a manifest.
func InSubfolders(sources Sources) (manifests []Manifest) {
	read := sets.New[string]()
	for _, f := range sources.files() {
		read.Insert(f.name)
	}
	sources.Recursive = true
	files := slices.DeleteFunc(sources.files(), func(f *file) bool { return read.Has(f.name) })
	yamlfile.Parallel(len(files), func(i int) { files[i].readManifests() })
	for _, f := range files {
		manifests = append(manifests, f.objects...)
	}
	return manifests
}
