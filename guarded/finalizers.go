package guarded

import (
	"context"
	"encoding/json"
	"maps"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// differInFinalizersAtMost compares what an update would store with the live object.
func (c *guardedClient) differInFinalizersAtMost(ctx context.Context, call call, wanted, live tree.Map) bool {
	resource, err := c.cluster.Resource(ctx, call.object.GroupVersionKind())
	if err != nil || live == nil {
		return false
	}
	rest := func(content tree.Map) tree.Map {
		content, metadata := maps.Clone(content), maps.Clone(tree.Field[tree.Map](content, "metadata"))
		ownership.DropServerSet(metadata)
		delete(metadata, "finalizers")
		content["apiVersion"], content["kind"], content["metadata"] = "", "", metadata
		if resource.HasStatus {
			delete(content, "status")
		}
		return content
	}
	// The server keeps its own entries if an update has none.
	entries := tree.Field[[]any](wanted, "metadata", "managedFields")
	return tree.Equal(rest(wanted), rest(live)) &&
		(len(entries) == 0 || tree.Equal(entries, tree.Field[[]any](live, "metadata", "managedFields")))
}

// throughGoType returns an object as the Go type of the argument would hold it, or nil if it does not fit.
func (w plainWrite) throughGoType(obj client.Object) tree.Map {
	typed := w.newObject(w.argument)
	encoded, err := json.Marshal(obj)
	if err != nil || (argument{typed}).fill(w.call, encoded) != nil {
		return nil
	}
	content, _ := contentOf(typed) // It is nil after an error.
	return content
}

// finalizersPatch is what a merge patch of a whole object says about its finalizers.
func finalizersPatch(obj client.Object) mergePatch {
	metadata := tree.Map{}
	var finalizers []any
	for _, name := range obj.GetFinalizers() {
		finalizers = append(finalizers, name)
	}
	if finalizers != nil {
		metadata["finalizers"] = finalizers
	}
	return mergePatch{"metadata": metadata}
}
