package ownership

import (
	"maps"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// serverSet is the metadata that only a server sets.
var serverSet = []string{
	"uid", "resourceVersion", "generation", "selfLink", "managedFields",
	"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
}

// ServerSet returns the paths of the metadata that only a server sets.
func ServerSet() []fieldpath.Path {
	paths := make([]fieldpath.Path, len(serverSet))
	for i, name := range serverSet {
		paths[i] = tree.Path("metadata", name)
	}
	return paths
}

// DropServerSet deletes from an object's metadata what only a server sets.
func DropServerSet(metadata tree.Map) {
	for _, name := range serverSet {
		delete(metadata, name)
	}
}

// Visible returns content without its status, our annotations and the server's
// metadata. It is not masked, and shares memory with content.
func Visible(content tree.Map) tree.Map {
	content = maps.Clone(content)
	delete(content, "status")
	metadata := tree.Copy(tree.Field[tree.Map](content, "metadata"))
	content["metadata"] = metadata
	DropServerSet(metadata)
	tree.Prune(content, tree.Path("metadata", "annotations", OwnerAnnotation))
	tree.Prune(content, tree.Path("metadata", "annotations", AppliedAnnotation))
	tree.Prune(content, tree.Path("metadata", "annotations", UserAnnotation))
	return content
}
