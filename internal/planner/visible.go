package planner

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/secret"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// unseen reports whether a field is left out of all comparisons: our
// annotations, for which we never write, and a status that is not the
// manifest's.
func (d *decider) unseen(field fieldpath.Path) bool {
	return field.Equals(ownerPath) || field.Equals(appliedPath) || field.Equals(userPath) ||
		d.manifest["status"] == nil && tree.Within(field, statusPath)
}

// visible returns content without the unseen fields and the server's metadata.
// The result shares memory with it.
func (d *decider) visible(content tree.Map) tree.Map {
	shown := ownership.Visible(content)
	if status, has := content["status"]; has && d.manifest["status"] != nil {
		shown["status"] = status
	}
	return shown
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
