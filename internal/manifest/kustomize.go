package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

// kustomizeLock is held for a build, because kustomize keeps its schema in a global.
var kustomizeLock sync.Mutex

func isKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// kustomize builds a folder as "kubectl apply -k" does.
func (f *file) kustomize() {
	disk := &watchedDisk{FileSystem: filesys.MakeFsOnDisk(), folder: f.name, files: map[string]*file{}}
	resources, err := disk.build()
	if err != nil {
		f.problems = disk.explain(err)
		return
	}
	for _, built := range resources {
		source := disk.sourceOf(built)
		text, err := built.AsYAML()
		if err != nil {
			f.problems = append(f.problems, disk.explain(err)...)
			continue
		}
		documents, err := yamlfile.Parse(source.File, text)
		one := &file{name: source.File}
		for _, problem := range yamlfile.Problems(source.File, err) {
			one.report(source.Line, "%s", problem.Message)
		}
		for _, document := range documents {
			one.addManifest(document.Value, source.Line)
		}
		f.objects, f.problems = append(f.objects, one.objects...), append(f.problems, one.problems...)
	}
}

// watchedDisk is the disk as kustomize sees it. Files pass unchanged, because a
// generator may embed them byte for byte, but our limits apply to them.
type watchedDisk struct {
	filesys.FileSystem
	folder string

	// root is the folder of the first kustomization that was read.
	root string
	// askedOrigins is set if the origin annotations are our doing, not the user's.
	askedOrigins bool
	// files holds the objects and problems of each YAML file, by its absolute path.
	files map[string]*file
	last  *file
}

func (d *watchedDisk) build() (resources []*resource.Resource, err error) {
	kustomizeLock.Lock()
	defer kustomizeLock.Unlock()
	defer func() {
		// kustomize panics on some malformed patches.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it crashed on this input: %v", cause)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	built, err := krusty.MakeKustomizer(options).Run(d, d.folder)
	if err != nil {
		return nil, err
	}
	return built.Resources(), nil
}

func (d *watchedDisk) ReadFile(path string) ([]byte, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil || !hasManifestExtension(path) && !isKustomization(path) {
		return data, err
	}
	isRoot := d.root == "" && isKustomization(path)
	if isRoot {
		d.root = filepath.Dir(path)
	}
	f := &file{name: d.shown(path)}
	documents, err := yamlfile.Parse(f.name, data)
	for _, document := range documents {
		eachItem(document, f.addManifest)
	}
	f.problems = yamlfile.Problems(f.name, err)
	d.files[path], d.last = f, f
	if errors.Is(err, yamlfile.ErrLimit) {
		return nil, err
	}
	if isRoot && err == nil && len(documents) == 1 {
		return d.askForOrigins(documents[0].Value, data), nil
	}
	return data, nil
}

// askForOrigins has kustomize note on each object which file it came from.
func (d *watchedDisk) askForOrigins(value any, original []byte) []byte {
	kustomization, _ := value.(map[string]any)
	asked, isList := kustomization["buildMetadata"].([]any)
	if len(kustomization) == 0 || slices.Contains(asked, any(types.OriginAnnotations)) || !isList && kustomization["buildMetadata"] != nil {
		return original
	}
	kustomization["buildMetadata"] = append(asked, types.OriginAnnotations)
	changed, err := json.Marshal(kustomization)
	if err != nil {
		return original
	}
	d.askedOrigins = true
	return changed
}

// shown is an absolute path as the user would write it, starting from their folder.
func (d *watchedDisk) shown(path string) string {
	relative, err := filepath.Rel(d.root, path)
	if err != nil {
		return path
	}
	return filepath.Join(d.folder, relative)
}

// sourceOf returns the place of a built object, and removes the note that told it.
func (d *watchedDisk) sourceOf(built *resource.Resource) Manifest {
	origin, err := built.GetOrigin()
	if d.askedOrigins {
		_ = built.SetOrigin(nil) // fails only on annotations that are no mapping, which are reported later
	}
	if err != nil || origin == nil || origin.Repo != "" {
		return Manifest{File: d.folder}
	}
	f := d.files[filepath.Join(d.root, origin.Path+origin.ConfiguredIn)]
	if f == nil {
		return Manifest{File: d.folder}
	}
	// The name may have gained a prefix and a suffix.
	source, longest := Manifest{File: f.name}, 0
	kind, builtName := built.GetKind(), built.GetName()
	for _, m := range f.objects {
		if name := m.Object.GetName(); len(name) > longest && strings.Contains(builtName, name) && m.Object.GetKind() == kind {
			source, longest = m, len(name)
		}
	}
	return source
}

var (
	// quotation matches where kustomize's errors start to quote a patch, an object or
	// a generator's data, any of which may hold a Secret's values.
	quotation = regexp.MustCompile("[\n{`]|map\\[|(^|[^.])\\[|literal source|invalid utf8|not a valid key|node contents|value[ :=]|unknown anchor")
	// wrapping matches what kustomize puts around a cause: its layers, a plugin's whole
	// configuration, and its second attempt to read a file as a folder.
	wrapping = regexp.MustCompile("(?s)accumulating resources: |accumulation err='| with config: `.*\n`|': must build at directory: .*")
)

// explain prefers our own words for a broken file, which have its line.
func (d *watchedDisk) explain(err error) yamlfile.Errors {
	if d.last != nil && d.last.problems != nil {
		return d.last.problems
	}
	message := wrapping.ReplaceAllString(err.Error(), "")
	if at := quotation.FindStringIndex(message); at != nil {
		message = strings.TrimSpace(message[:at[0]]) + ` ... (the rest may quote a Secret: "kubectl kustomize" prints it)`
	}
	message = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, message)
	return yamlfile.Errors{{File: d.folder, Message: "kustomize: " + message}}
}
