package planner

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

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
	if statusIsSubresource && !exported {
		warnings = droppedStatusWarning(manifest)
	}
	if statusIsSubresource || tree.Empty(manifest["status"]) {
		delete(manifest, "status")
	}
	warnings = append(warnings, dropOverwritten(manifest)...)
	metadata := maps.Clone(tree.Field[tree.Map](manifest, "metadata"))
	manifest["metadata"] = metadata
	ownership.DropServerSet(metadata)
	problems := slices.Concat(
		normalizeStrings(metadata, ".metadata", "labels", ownership.SetLabel),
		normalizeStrings(metadata, ".metadata", "annotations", ownership.OwnerAnnotation, ownership.AppliedAnnotation,
			ownership.UserAnnotation, ownership.HoldAnnotation, lastAppliedAnnotation),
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

// dropOverwritten removes the top-level fields that a controller would overwrite anyway.
func dropOverwritten(manifest tree.Map) (warnings []string) {
	for _, place := range kindOf(manifest).Overwritten(manifest) {
		if !tree.Empty(valueAt(manifest, place)) {
			warnings = append(warnings, pathString(place)+" is not applied, because the control plane overwrites it")
		}
		tree.Delete(manifest, place)
	}
	return warnings
}

// normalizeStrings checks a map of strings, and replaces it with one that lacks
// nulls and some keys. Its messages never hold a value.
func normalizeStrings(parent tree.Map, at, name string, without ...string) (problems []string) {
	values, isMap := parent[name].(tree.Map)
	if !isMap && parent[name] != nil {
		return []string{fmt.Sprintf("%s.%s is %s, not a map of strings", at, name, typeName(parent[name]))}
	}
	var dropped []string
	for key, v := range values {
		if _, isString := v.(string); v != nil && !isString {
			problems = append(problems, fmt.Sprintf("%s%s is %s, not a string: put it in quotes",
				at, pathString(tree.Path(name, key)), typeName(v)))
		} else if v == nil || slices.Contains(without, key) {
			dropped = append(dropped, key)
		}
	}
	if dropped != nil {
		values = maps.Clone(values)
		parent[name] = values
	}
	for _, key := range dropped {
		delete(values, key)
	}
	if len(values) == 0 {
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
	data := maps.Clone(tree.Field[tree.Map](manifest, "data"))
	if data != nil {
		manifest["data"] = data
	}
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
