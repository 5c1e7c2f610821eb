package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

// file is one thing to read, and what came of reading it.
type file struct {
	name   string
	stream io.Reader
	// build marks a kustomize folder.
	build bool
	// found marks a file that the user did not name, but a folder held.
	found    bool
	readOnly bool

	objects  []Manifest
	problems yamlfile.Errors
	// plainText says that a document was one string, as a table of kubectl's is.
	plainText bool
	// hasLocalConfig says that an object was skipped because it is not for a cluster.
	hasLocalConfig bool
}

func (f *file) report(line int, format string, args ...any) {
	f.problems = append(f.problems, &yamlfile.Error{File: f.name, Line: line, Message: fmt.Sprintf(format, args...)})
}

func (f *file) sortProblems() {
	slices.SortStableFunc(f.problems, func(a, b *yamlfile.Error) int { return cmp.Compare(a.Line, b.Line) })
}

func (f *file) documents() []yamlfile.Document {
	if f.problems != nil {
		return nil
	}
	parse := yamlfile.Parse
	if f.readOnly {
		parse = yamlfile.ParseShared
	}
	data, err := f.content()
	var documents []yamlfile.Document
	if err == nil {
		documents, err = parse(f.name, data)
	}
	f.problems = yamlfile.Problems(f.name, err)
	return documents
}

func (f *file) content() ([]byte, error) {
	if f.stream != nil {
		return yamlfile.ReadAll(f.name, f.stream)
	}
	return yamlfile.ReadFile(f.name)
}

func unreadable(name string, err error) *file {
	return &file{name: name, problems: yamlfile.Problems(name, err)}
}

func (s Sources) stdinName() string { return cmp.Or(s.StdinName, "stdin") }

func (s Sources) files() []*file {
	var files []*file
	for i, path := range s.Paths {
		switch {
		case path == "":
			files = append(files, unreadable("", errors.New("a file name is empty")))
		case path != "-":
			files = append(files, s.filesAt(path)...)
		case s.Stdin == nil:
			files = append(files, unreadable(s.stdinName(), errors.New("there is no stream to read")))
		case slices.Contains(s.Paths[:i], "-"):
			files = append(files, unreadable(s.stdinName(), errors.New(`"-" is given twice, but can be read only once`)))
		default:
			files = append(files, &file{name: s.stdinName(), stream: s.Stdin})
		}
	}
	return files
}

func (s Sources) filesAt(path string) []*file {
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return s.filesIn(path)
	case err == nil:
		return []*file{{name: path}}
	case strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://"):
		address, _, _ := strings.Cut(path, "?")
		if strings.Contains(address, "@") {
			address = "the URL"
		}
		return []*file{unreadable(address, errors.New("URLs are not fetched: download the file, or pipe it to -f -"))}
	}
	// Windows' shells leave patterns to the program.
	matches, _ := filepath.Glob(path)
	if len(matches) == 0 || slices.Contains(matches, path) {
		return []*file{unreadable(path, err)}
	}
	var files []*file
	for _, match := range matches {
		files = append(files, s.filesAt(match)...)
	}
	return files
}

// filesIn follows a link to a file but, like kubectl, not one to a folder.
func (s Sources) filesIn(folder string) []*file {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return []*file{unreadable(folder, err)}
	}
	var files []*file
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case isLitter(entry.Name()):
		case entry.IsDir():
			if s.Recursive {
				files = append(files, s.filesIn(path)...)
			}
		case hasManifestExtension(path):
			files = append(files, foundFile(path, entry))
		}
	}
	return files
}

func foundFile(path string, entry fs.DirEntry) *file {
	f := &file{name: path, found: true}
	if !entry.Type().IsRegular() {
		// Opening a pipe would wait for ever.
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			f.report(0, "not a regular file")
		}
	}
	return f
}

func hasManifestExtension(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// isLitter matches what git, macOS, Emacs and a mounted ConfigMap leave in a folder.
func isLitter(name string) bool {
	return name == ".git" || name == "__MACOSX" ||
		strings.HasPrefix(name, "._") || strings.HasPrefix(name, ".#") || strings.HasPrefix(name, "..")
}

// nothingFound says why there is no object.
func (s Sources) nothingFound(read []*file) *yamlfile.Error {
	names := slices.Clone(s.Paths)
	if i := slices.Index(names, "-"); i >= 0 {
		names[i] = s.stdinName()
	}
	if s.Kustomize != "" {
		names = append(names, s.Kustomize)
	}
	problem := &yamlfile.Error{File: strings.Join(names, ", "), Message: "no objects found"}
	switch {
	case !s.Recursive && len(Sources{Paths: s.Paths, Recursive: true}.files()) > len(s.files()):
		problem.Message += ": add -R to read subfolders"
	case slices.ContainsFunc(read, func(f *file) bool { return f.hasLocalConfig }):
		problem.Message += ": those with the annotation " + localConfig + " are skipped"
	case len(s.Paths) > 0 && len(s.files()) == 0:
		problem.Message += ": only files that end in .yaml, .yml or .json are read from a folder"
	}
	return problem
}
