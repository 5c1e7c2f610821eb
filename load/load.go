package load

import (
	"errors"
	"io"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/manifest"
	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
	"github.com/fieldwarden/fieldwarden/plan"
)

// Files reads files, and of each folder the files that end in .yaml, .yml or .json.
func Files(paths ...string) ([]fieldwarden.Manifest, error) {
	return read(manifest.Sources{Paths: paths})
}

// Tree is [Files], but also reads the folders within a folder.
func Tree(paths ...string) ([]fieldwarden.Manifest, error) {
	return read(manifest.Sources{Paths: paths, Recursive: true})
}

// Stream reads r to its end. The name stands for the file in sources and errors.
func Stream(name string, r io.Reader) ([]fieldwarden.Manifest, error) {
	return read(manifest.Sources{Paths: []string{"-"}, Stdin: r, StdinName: name})
}

// Kustomize builds the kustomization in a folder, as "kubectl apply -k" does. Like
// kubectl, it fetches the remote bases that the kustomization names, and runs no plugins.
func Kustomize(folder string) ([]fieldwarden.Manifest, error) {
	return read(manifest.Sources{Kustomize: folder})
}

// An Error is one problem in the input. The functions of this package join one for
// each problem with [errors.Join].
type Error struct {
	// Source has no line if the problem is with a file as a whole.
	Source  plan.Source
	Message string

	cause error
}

// Error reads "file:line: message".
func (e *Error) Error() string {
	return (&yamlfile.Error{File: e.Source.File, Line: e.Source.Line, Message: e.Message}).Error()
}

// Unwrap returns the reason why a file could not be read, such as [io/fs.ErrNotExist].
func (e *Error) Unwrap() error { return e.cause }

func read(sources manifest.Sources) ([]fieldwarden.Manifest, error) {
	found, err := manifest.Read(sources)
	if err != nil {
		return nil, joinProblems(err)
	}
	return withSources(found), nil
}

func newError(problem *yamlfile.Error) *Error {
	return &Error{Source: plan.Source{File: problem.File, Line: problem.Line}, Message: problem.Message, cause: problem.Err}
}

// joinProblems turns an error of the reader's into one [Error] for each problem.
func joinProblems(err error) error {
	var problems []error
	for _, problem := range yamlfile.Problems("", err) {
		problems = append(problems, newError(problem))
	}
	return errors.Join(problems...)
}

func withSources(found []manifest.Manifest) []fieldwarden.Manifest {
	manifests := make([]fieldwarden.Manifest, len(found))
	for i, m := range found {
		manifests[i] = fieldwarden.Manifest{Unstructured: m.Object, Source: plan.Source{File: m.File, Line: m.Line}}
	}
	return manifests
}
