// Package manifest finds the objects in files, folders, standard input and kustomize
// folders, and remembers where each came from.
//
// [Read] is for manifests, where anything that is not an object is an error.
// [ReadLive] is for dumps of a cluster, which have other things among the objects.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

// Manifest is an object that has an apiVersion, a kind and a name.
type Manifest struct {
	Object *unstructured.Unstructured
	File   string
	// Line is where the object starts, or 0 for one that kustomize generated.
	Line int
}

// Sources says what to read.
type Sources struct {
	// Paths are files, folders or patterns, and "-" for Stdin.
	Paths []string
	// Recursive also reads the folders within a folder.
	Recursive bool
	// Kustomize is a folder to build, whose objects follow those of Paths.
	Kustomize string
	Stdin     io.Reader
	// StdinName is the file name of what Stdin holds. The default is "stdin".
	StdinName string
	// Empty says what it means if a source gives no object.
	Empty Emptiness
	// ReadOnly says that the caller changes no object, so that equal parts may share memory.
	ReadOnly bool
}

// Read returns the objects in the order of the input. Its error is a [yamlfile.Errors]
// with every problem, and comes with the objects that had none, so that the caller can
// add its own findings to one report. To find no object is an error.
func Read(sources Sources) ([]Manifest, error) {
	files := sources.files()
	if sources.Kustomize != "" {
		files = append(files, &file{name: sources.Kustomize, build: true})
	}
	yamlfile.Parallel(len(files), func(i int) {
		files[i].readOnly = sources.ReadOnly
		files[i].readManifests()
	})

	var manifests []Manifest
	var problems yamlfile.Errors
	for _, f := range files {
		manifests, problems = append(manifests, f.objects...), append(problems, f.problems...)
	}
	if len(manifests) == 0 && len(problems) == 0 && sources.Empty != AllMayBeEmpty {
		problems = append(problems, sources.nothingFound(files))
	} else if sources.Empty == NoneMayBeEmpty {
		problems = append(problems, sources.emptySources(files)...)
	}
	return manifests, problems.Err()
}

// WithoutProblemsOf drops the problems of one file from an error of [Read].
func WithoutProblemsOf(path string, err error) error {
	problems, ok := errors.AsType[yamlfile.Errors](err)
	unwanted, statErr := os.Stat(path)
	if !ok || statErr != nil {
		return err
	}
	return slices.DeleteFunc(problems, func(problem *yamlfile.Error) bool {
		info, err := os.Stat(problem.File)
		return err == nil && os.SameFile(info, unwanted)
	}).Err()
}

func (f *file) readManifests() {
	if f.build {
		f.kustomize()
		return
	}
	if isKustomization(f.name) {
		f.report(0, "this is a kustomization, not a manifest: pass its folder to -k")
		return
	}
	for _, document := range f.documents() {
		if !isHelmPullNotice(document.Value) {
			eachItem(document, f.addManifest)
		}
	}
	f.sortProblems()
}

// isHelmPullNotice matches what "helm template oci://..." prints before the objects.
func isHelmPullNotice(value any) bool {
	notice, _ := value.(map[string]any)
	return len(notice) == 2 && notice["Pulled"] != nil && notice["Digest"] != nil
}

func (f *file) addManifest(value any, line int) {
	object, ok := value.(map[string]any)
	if !ok {
		f.report(line, "expected a Kubernetes object, but found %s", yamlfile.Describe(value))
		return
	}
	if isLocalConfig(object) {
		f.hasLocalConfig = true
		return
	}
	if isBrokenList(object) {
		f.report(line, "%s: items %s", label(object), yamlfile.Mismatch("a list", object["items"]))
		return
	}
	if problems := identityProblems(object); problems != nil {
		f.report(line, "%s: %s", label(object), strings.Join(problems, "; "))
		return
	}
	f.objects = append(f.objects, Manifest{Object: &unstructured.Unstructured{Object: object}, File: f.name, Line: line})
}

// localConfig marks an object that is for tools such as kpt and kustomize, not for a cluster.
const localConfig = "config.kubernetes.io/local-config"

// isLocalConfig reads the mark as kustomize does: any value but "false" counts.
func isLocalConfig(object map[string]any) bool {
	mark, marked := tree.Field[tree.Map](object, "metadata", "annotations")[localConfig]
	return marked && mark != "false" && mark != false
}

// placeholder matches what a template leaves inside a string, where it is valid YAML.
var placeholder = regexp.MustCompile(`\{\{.*\}\}|\$\{.*\}`)

// identityProblems says what keeps an object from being named.
func identityProblems(object map[string]any) []string {
	var problems []string
	check := func(field string, value any, required bool) {
		switch text, isString := value.(string); {
		case value == nil || value == "":
			if required {
				problems = append(problems, field+" is missing")
			}
		case !isString:
			problems = append(problems, field+" "+yamlfile.Mismatch("a string", value))
		case strings.Contains(text, "{") && placeholder.MatchString(text):
			problems = append(problems, field+" holds a template that was not rendered")
		}
	}
	check("apiVersion", object["apiVersion"], true)
	check("kind", object["kind"], true)
	switch metadata, ok := object["metadata"].(map[string]any); {
	case !ok && object["metadata"] != nil:
		problems = append(problems, "metadata "+yamlfile.Mismatch("a mapping", object["metadata"]))
	case metadata["name"] == nil && metadata["generateName"] != nil:
		problems = append(problems, "metadata.name is missing, and generateName does not work here: an apply needs a fixed name")
	default:
		check("metadata.name", metadata["name"], true)
		check("metadata.namespace", metadata["namespace"], false)
	}
	return problems
}

var plainLabel = regexp.MustCompile(`^[\w.:/-]+$`)

// label names an object as well as it can be named.
func label(object map[string]any) string {
	kind, name := text(object, "kind"), text(object, "metadata", "name")
	switch both := strings.Trim(kind+"/"+name, "/"); {
	case both == "":
		return "not a Kubernetes object"
	case len(both) <= 300 && plainLabel.MatchString(both):
		return both
	default:
		return fmt.Sprintf("%.80q", both)
	}
}

// text returns the string at a path, or "".
func text(object map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(object, path...)
	return value
}
