package planner

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// Visible returns content without its status, our annotations and the server's
// metadata. It is not masked, and shares memory with content.
func Visible(content tree.Map) tree.Map { return (&decider{}).visible(content) }

// ServerSet returns the paths of the metadata that only a server sets.
func ServerSet() []fieldpath.Path {
	paths := make([]fieldpath.Path, len(serverSet))
	for i, name := range serverSet {
		paths[i] = tree.Path("metadata", name)
	}
	return paths
}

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
