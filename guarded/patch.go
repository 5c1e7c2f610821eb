package guarded

import (
	"encoding/json"
	"fmt"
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

func (p mergePatch) at(resourceVersion string) ([]byte, error) {
	conditional := tree.Copy(tree.Map(p))
	tree.Set(conditional, tree.Path("metadata", "resourceVersion"), resourceVersion)
	return json.Marshal(conditional)
}

type jsonPatch []tree.Map

const resourceVersionPointer = "/metadata/resourceVersion"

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

func (p jsonPatch) at(resourceVersion string) ([]byte, error) {
	return json.Marshal(append(slices.Clip(p), tree.Map{"op": "add", "path": resourceVersionPointer, "value": resourceVersion}))
}
