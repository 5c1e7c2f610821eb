package planner

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/ownership"
)

// serverSet is the metadata that only a server sets.
var serverSet = []string{
	"uid", "resourceVersion", "generation", "selfLink", "managedFields",
	"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
}

const lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"

// Normalize returns a manifest in the form that Decide takes, without what a
// server or an earlier apply put into it. It leaves its argument as it is, but
// the result shares memory with it.
func Normalize(object tree.Map, statusIsSubresource bool) (manifest tree.Map, warnings []string, err error) {
	exported := tree.Field[string](object, "metadata", "uid") != ""
	if exported {
		manifest = tree.Copy(object)
		warnings = dropLocal(manifest)
	} else {
		manifest = maps.Clone(object)
	}
	if statusIsSubresource || tree.Empty(manifest["status"]) {
		delete(manifest, "status")
	}
	metadata := maps.Clone(tree.Field[tree.Map](manifest, "metadata"))
	manifest["metadata"] = metadata
	for _, name := range serverSet {
		delete(metadata, name)
	}
	problems := slices.Concat(
		normalizeStrings(metadata, ".metadata", "labels", ownership.SetLabel),
		normalizeStrings(metadata, ".metadata", "annotations", ownership.OwnerAnnotation, AppliedAnnotation, lastAppliedAnnotation),
	)
	if secret.Is(manifest) {
		problems = slices.Concat(problems, normalizeStrings(manifest, "", "data"), normalizeStrings(manifest, "", "stringData"))
		if problems == nil {
			problems = foldStringData(manifest)
		}
	}
	if problems != nil {
		return nil, nil, Invalid(strings.Join(problems, "\n"))
	}
	return manifest, warnings, nil
}

// dropLocal removes what is valid only for the object that was exported.
func dropLocal(manifest tree.Map) (warnings []string) {
	kind := kinds.Of((&unstructured.Unstructured{Object: manifest}).GroupVersionKind().GroupKind())
	var dropped []string
	for _, path := range kind.Local(manifest) {
		tree.Prune(manifest, path)
		if !tree.Within(path, tree.Path("metadata")) {
			dropped = append(dropped, pathString(path))
		}
	}
	if dropped == nil {
		return nil
	}
	return []string{"the manifest was exported from a cluster, so the server chooses " + strings.Join(dropped, ", ") +
		"; remove metadata.uid from it to set them yourself"}
}

// normalizeStrings checks a map of strings, and replaces it with one that lacks
// nulls and some keys. Its messages never hold a value.
func normalizeStrings(parent tree.Map, at, name string, without ...string) (problems []string) {
	values, isMap := parent[name].(tree.Map)
	if !isMap && parent[name] != nil {
		return []string{fmt.Sprintf("%s.%s is %s, not a map of strings", at, name, typeName(parent[name]))}
	}
	kept := make(tree.Map, len(values))
	for key, v := range values {
		if _, isString := v.(string); v != nil && !isString {
			problems = append(problems, fmt.Sprintf("%s%s is %s, not a string: put it in quotes", at, pathString(tree.Path(name, key)), typeName(v)))
		} else if v != nil && !slices.Contains(without, key) {
			kept[key] = v
		}
	}
	if parent[name] = kept; len(kept) == 0 {
		delete(parent, name)
	}
	slices.Sort(problems)
	return problems
}

func typeName(v any) string {
	switch v.(type) {
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case tree.Map:
		return "a map"
	case []any:
		return "a list"
	}
	return "a number"
}

// foldStringData moves stringData into data as the server would, so that the
// stored keys have an owner and go when the manifest drops them.
func foldStringData(manifest tree.Map) (problems []string) {
	data := tree.Field[tree.Map](manifest, "data")
	for _, key := range slices.Sorted(maps.Keys(data)) {
		decoded, err := base64.StdEncoding.DecodeString(tree.Field[string](data, key))
		if err != nil {
			problems = append(problems, pathString(tree.Path("data", key))+" is not base64: encode it, or move it to stringData")
		}
		data[key] = base64.StdEncoding.EncodeToString(decoded) // without line breaks, as it is stored
	}
	stringData := tree.Field[tree.Map](manifest, "stringData")
	for key := range stringData {
		tree.Set(manifest, tree.Path("data", key), base64.StdEncoding.EncodeToString([]byte(tree.Field[string](stringData, key))))
	}
	delete(manifest, "stringData")
	return problems
}

// sendable returns a copy of the manifest as it is applied: without nulls and
// absent paths, and with our bookkeeping.
func (d *decider) sendable() tree.Map {
	manifest := tree.Copy(d.manifest)
	if holdsNull(manifest) {
		if published, err := d.server.Model(); err == nil {
			published.DropNulls(manifest)
		} else {
			d.loadModel() // It tells a missing schema from a failed request.
		}
	}
	for _, path := range d.Absent {
		for _, place := range slices.Backward(path.Find(manifest)) {
			tree.Prune(manifest, place)
		}
	}
	d.addBookkeeping(manifest)
	return manifest
}

func (d *decider) addBookkeeping(manifest tree.Map) {
	if d.Share {
		return
	}
	tree.Set(manifest, ownerPath, d.Manager)
	tree.Set(manifest, appliedPath, noFingerprint)
	if d.Set != "" {
		tree.Set(manifest, setPath, d.Set)
	}
}

func holdsNull(v any) bool {
	switch v := v.(type) {
	case tree.Map:
		for _, child := range v {
			if holdsNull(child) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(v, holdsNull)
	}
	return v == nil
}

// The fields that we keep for ourselves.
var (
	ownerPath   = tree.Path("metadata", "annotations", ownership.OwnerAnnotation)
	appliedPath = tree.Path("metadata", "annotations", AppliedAnnotation)
	setPath     = tree.Path("metadata", "labels", ownership.SetLabel)
	statusPath  = tree.Path("status")
)

// unseen reports whether a field is left out of all comparisons: our
// annotations, for which we never write, and a status that is not the
// manifest's.
func (d *decider) unseen(field fieldpath.Path) bool {
	return field.Equals(ownerPath) || field.Equals(appliedPath) || d.manifest["status"] == nil && tree.Within(field, statusPath)
}

// visible returns content without the unseen fields and the server's metadata.
// The result shares memory with it.
func (d *decider) visible(content tree.Map) tree.Map {
	content = maps.Clone(content)
	if d.manifest["status"] == nil {
		delete(content, "status")
	}
	metadata := tree.Copy(tree.Field[tree.Map](content, "metadata"))
	content["metadata"] = metadata
	for _, name := range serverSet {
		delete(metadata, name)
	}
	tree.Prune(content, ownerPath)
	tree.Prune(content, appliedPath)
	return content
}

// preview is visible for an object that does not exist yet. It leaves out what
// a dry run only pretends to allocate.
func (d *decider) preview(content tree.Map) tree.Map {
	content = d.visible(content)
	if allocated := d.kind.Allocated(content); allocated != nil {
		content = tree.Copy(content)
		for _, path := range allocated {
			if !tree.Has(d.manifest, path) {
				tree.Prune(content, path)
			}
		}
	}
	return content
}

// Preview guesses the two sides of a step that the server cannot check yet: the
// manifest, beside the live object.
func Preview(manifest tree.Map, live *ownership.Object) (before, after *unstructured.Unstructured) {
	if live == nil {
		return nil, &unstructured.Unstructured{Object: secret.Mask(manifest)}
	}
	old, next := secret.MaskPair((&decider{manifest: manifest}).visible(live.Content), manifest)
	return &unstructured.Unstructured{Object: old}, &unstructured.Unstructured{Object: next}
}
