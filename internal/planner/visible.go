package planner

import (
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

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
