package guarded

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A parsedPatch is a patch other than an apply.
type parsedPatch interface {
	// onlyFinalizers reports whether it can change nothing but finalizers.
	onlyFinalizers() bool
	// resourceVersion returns its own precondition, if it has one.
	resourceVersion() string
	// keeping returns it changed so that it leaves a mark on an object that has these annotations.
	keeping(keep mark, annotations map[string]string) parsedPatch
	// at returns it encoded, with a resourceVersion as its precondition.
	at(resourceVersion string) ([]byte, error)
}

func parsePatch(patchType types.PatchType, data []byte) (parsedPatch, error) {
	var merge mergePatch
	var operations jsonPatch
	switch {
	case patchType == types.JSONPatchType && utiljson.Unmarshal(data, &operations) == nil:
		return operations, nil
	case (patchType == types.MergePatchType || patchType == types.StrategicMergePatchType) &&
		utiljson.Unmarshal(data, &merge) == nil && merge != nil:
		return merge, nil
	}
	return nil, apierrors.NewBadRequest(fmt.Sprintf("the patch cannot be read as %s, so the guard cannot check it", patchType))
}

// A mergePatch is a JSON merge patch, or a strategic one.
type mergePatch tree.Map

// finalizerKeys are the keys of metadata that a patch of finalizers may hold.
var finalizerKeys = []string{"finalizers", "$setElementOrder/finalizers", "$deleteFromPrimitiveList/finalizers", "resourceVersion", "uid"}

func (p mergePatch) onlyFinalizers() bool {
	metadata, isMap := p["metadata"].(tree.Map)
	for key := range metadata {
		if !slices.Contains(finalizerKeys, key) {
			return false
		}
	}
	return len(p) == 0 || len(p) == 1 && isMap
}

func (p mergePatch) resourceVersion() string {
	return tree.Field[string](p, "metadata", "resourceVersion")
}

func (p mergePatch) keeping(keep mark, annotations map[string]string) parsedPatch {
	if keep == nil {
		return p
	}
	patch, changes := tree.Copy(tree.Map(p)), tree.Map{}
	given, present := tree.Field[tree.Map](p, "metadata")["annotations"]
	switch given := given.(type) {
	case tree.Map:
		maps.Copy(changes, given)
	case nil:
		if present { // A null would remove them all.
			for key := range annotations {
				changes[key] = nil
			}
		}
	default:
		return p // The server rejects it.
	}
	for key, value := range keep {
		changes[key] = value
	}
	tree.Set(patch, tree.Path("metadata", "annotations"), changes)
	return mergePatch(patch)
}

func (p mergePatch) at(resourceVersion string) ([]byte, error) {
	conditional := tree.Copy(tree.Map(p))
	tree.Set(conditional, tree.Path("metadata", "resourceVersion"), resourceVersion)
	return json.Marshal(conditional)
}

type jsonPatch []tree.Map

const resourceVersionPointer, annotationsPointer = "/metadata/resourceVersion", "/metadata/annotations"

func (p jsonPatch) onlyFinalizers() bool {
	inFinalizers := func(pointer string) bool { return strings.HasPrefix(pointer+"/", "/metadata/finalizers/") }
	return !slices.ContainsFunc(p, func(operation tree.Map) bool {
		op, path := tree.Field[string](operation, "op"), tree.Field[string](operation, "path")
		if op == "move" && !inFinalizers(tree.Field[string](operation, "from")) {
			return true
		}
		return op != "test" && path != resourceVersionPointer && !inFinalizers(path)
	})
}

func (p jsonPatch) resourceVersion() (version string) {
	for _, operation := range p {
		if operation["path"] == resourceVersionPointer && operation["op"] != "test" {
			version = tree.Field[string](operation, "value")
		}
	}
	return version
}

func (p jsonPatch) keeping(keep mark, annotations map[string]string) parsedPatch {
	if keep == nil {
		return p
	}
	hasMap := len(annotations) > 0
	for _, operation := range p {
		switch op, path := operation["op"], operation["path"]; {
		case op == "test":
		case path == "" || path == "/metadata":
			return p // What it leaves of the annotations cannot be told without the whole object.
		case path == annotationsPointer:
			hasMap = op == "copy" || op == "move" || op != "remove" && operation["value"] != nil
		case op == "move" && operation["from"] == annotationsPointer:
			hasMap = false
		}
	}
	patch := slices.Clone(p)
	if !hasMap {
		patch = append(patch, tree.Map{"op": "add", "path": annotationsPointer, "value": tree.Map{}})
	}
	for key, value := range keep {
		patch = append(patch, tree.Map{"op": "add", "path": annotationsPointer + "/" + strings.ReplaceAll(key, "/", "~1"), "value": value})
	}
	return patch
}

func (p jsonPatch) at(resourceVersion string) ([]byte, error) {
	return json.Marshal(append(slices.Clip(p), tree.Map{"op": "add", "path": resourceVersionPointer, "value": resourceVersion}))
}
