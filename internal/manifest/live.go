package manifest

import (
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

// Live is what a dump of a cluster held.
type Live struct {
	// Objects has one state of an object once, even if several files hold it.
	Objects []Manifest
	// Skipped says what may have been objects but could not be read, for a warning.
	Skipped yamlfile.Errors
}

// ReadLive reads objects as kubectl, the API server and support bundles save them. It
// passes over whatever is not an object. A file that is broken is an error if the user
// named it, and is listed in Skipped if a folder held it. To find no object is an error.
// Sources.Kustomize is not read.
func ReadLive(sources Sources) (Live, error) {
	files := sources.files()
	unnamed := make([]yamlfile.Errors, len(files))
	yamlfile.Parallel(len(files), func(i int) { unnamed[i] = files[i].readLive() })

	var live Live
	var problems yamlfile.Errors
	for i, f := range files {
		live.Objects, live.Skipped = append(live.Objects, f.objects...), append(live.Skipped, unnamed[i]...)
		if f.found {
			live.Skipped = append(live.Skipped, f.problems...)
		} else {
			problems = append(problems, f.problems...)
		}
	}
	live.Objects = withoutCopies(live.Objects)
	if len(live.Objects) == 0 && len(problems) == 0 {
		nothing := sources.nothingFound(nil)
		if slices.ContainsFunc(files, func(f *file) bool { return f.plainText }) {
			nothing.Message += ": it is plain text, which kubectl get prints unless it is given -o yaml --show-managed-fields"
		}
		return Live{}, append(live.Skipped, nothing)
	}
	return live, problems.Err()
}

// readLive returns the problems of what looks like an object but cannot be named.
func (f *file) readLive() yamlfile.Errors {
	read, kinds := &file{name: f.name}, map[string]string{}
	for _, document := range f.documents() {
		if _, isText := document.Value.(string); isText && !f.found {
			f.plainText = true
		}
		list, _ := document.Value.(map[string]any)
		_, isList := itemsOf(list)
		// What calls itself a List holds only objects. An array may hold anything.
		declared := isList && strings.HasSuffix(text(list, "kind"), "List")
		eachItem(document, func(value any, line int) {
			object, _ := value.(map[string]any)
			if inner, ok := object["object"].(map[string]any); ok && object["type"] != nil && object["kind"] == nil {
				object = inner // an event of a watch
			}
			if looksLikeObject(object) {
				inferType(object, f.name, kinds)
				read.addManifest(object, line)
			} else if declared || isBrokenList(object) {
				read.addManifest(value, line)
			}
		})
	}
	f.objects = read.objects
	return read.problems
}

// looksLikeObject tells an object, even a damaged one, from the other things that a
// dump holds, such as a Status, an empty list or a tool's own notes.
func looksLikeObject(value map[string]any) bool {
	metadata, isMapping := value["metadata"].(map[string]any)
	if !isMapping {
		return value["metadata"] != nil && value["kind"] != nil
	}
	return slices.ContainsFunc([]string{"name", "generateName", "namespace", "uid", "managedFields"}, func(key string) bool { return metadata[key] != nil })
}

// inferType serves a bare array that a typed client saved, whose items have no type.
// The owners' entries give the apiVersion, and a path such as "deployments/shop.json"
// gives the kind. kinds remembers the answer for each apiVersion.
func inferType(object map[string]any, path string, kinds map[string]string) {
	if object["apiVersion"] == nil {
		for _, entry := range entriesOf(object) {
			if entry, ok := entry.(map[string]any); ok && text(entry, "apiVersion") != "" && entry["subresource"] == nil {
				object["apiVersion"] = entry["apiVersion"]
			}
		}
	}
	if object["kind"] != nil {
		return
	}
	apiVersion := text(object, "apiVersion")
	if _, known := kinds[apiVersion]; !known {
		kinds[apiVersion] = kindInPath(apiVersion, path)
	}
	if kinds[apiVersion] != "" {
		object["kind"] = kinds[apiVersion]
	}
}

func kindInPath(apiVersion, path string) string {
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return ""
	}
	// The folder comes first, because a file in it is named after a namespace.
	names := []string{filepath.Base(filepath.Dir(path)), strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))}
	for _, name := range names {
		name = strings.ToLower(strings.ReplaceAll(name, "-", ""))
		for kind := range scheme.Scheme.KnownTypes(version) {
			if plural, _ := meta.UnsafeGuessKindToResource(version.WithKind(kind)); plural.Resource == name {
				return kind
			}
		}
	}
	return ""
}

// withoutCopies keeps one copy of each state of an object, and prefers one that was
// saved with its managedFields.
func withoutCopies(objects []Manifest) (kept []Manifest) {
	positions := map[[5]string]int{}
	for _, m := range objects {
		o := m.Object
		state := [5]string{string(o.GetUID()), o.GetResourceVersion(), o.GetKind(), o.GetNamespace(), o.GetName()}
		if i, seen := positions[state]; !seen || state[0] == "" || state[1] == "" {
			positions[state], kept = len(kept), append(kept, m)
		} else if len(entriesOf(kept[i].Object.Object)) == 0 && len(entriesOf(o.Object)) > 0 {
			kept[i] = m
		}
	}
	return kept
}

func entriesOf(object map[string]any) []any {
	return tree.Field[[]any](object, "metadata", "managedFields")
}
