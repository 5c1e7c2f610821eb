package inspect

import (
	"slices"

	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// patch returns the strategic merge patch that makes the edits, held ones too, in the manifest.
func (c *comparison) patch() tree.Map {
	patch := tree.Map{}
	for _, field := range c.drift.Fields {
		if field.Cause == plan.ByDeployer || !field.Counts && field.Hold == nil {
			continue
		}
		path, v := field.Path, withNulls(field.Live, field.Wanted)
		if list := c.unmergedList(path); list != nil {
			path = list
			v, _ = tree.Get(c.live.Content, list)
		}
		setInPatch(patch, path, tree.Copy(v))
	}
	if len(patch) == 0 {
		return nil
	}
	ref := c.key.Ref()
	metadata := tree.Map{"name": ref.Name}
	if ref.Namespace != "" && !c.namespaceOmitted {
		metadata["namespace"] = ref.Namespace
	}
	return tree.Merge(patch, tree.Map{"apiVersion": ref.APIVersion, "kind": ref.Kind, "metadata": metadata})
}

// unmergedList returns the outermost list around a field that kustomize would replace whole:
// a set, or any list of a kind whose schema it does not have.
func (c *comparison) unmergedList(field fieldpath.Path) fieldpath.Path {
	builtin := scheme.Scheme.Recognizes(c.key.Resource.GroupVersionKind)
	i := slices.IndexFunc(field, func(element fieldpath.PathElement) bool {
		return element.FieldName == nil && (element.Key == nil || !builtin)
	})
	if i < 0 {
		return nil
	}
	return field[:i]
}

// withNulls adds to a live object a null for each key that only the wanted one has. A patch
// merges objects, even those that the server takes to be atomic.
func withNulls(live, wanted any) any {
	fields, isObject := live.(tree.Map)
	before, _ := wanted.(tree.Map)
	if !isObject {
		return live
	}
	merged := tree.Map{}
	for _, name := range tree.Names(fields, before) {
		merged[name] = withNulls(fields[name], before[name])
	}
	return merged
}

// setInPatch makes the list items on the way, from their keys. A nil value deletes.
func setInPatch(patch tree.Map, path fieldpath.Path, v any) {
	for i, element := range path {
		if element.Key == nil || tree.Has(patch, path[:i+1]) {
			continue
		}
		item := tree.Map{}
		for _, key := range *element.Key {
			item[key.Name] = key.Value.Unstructured()
		}
		tree.Set(patch, path[:i+1], item)
	}
	if v == nil && path[len(path)-1].Key != nil {
		path, v = tree.Join(path, fieldpath.FieldNameElement("$patch")), "delete"
	}
	tree.Set(patch, path, v)
}
