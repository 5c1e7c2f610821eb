package projection

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	// stateAnnotation holds what else a view has that a backing object has no place for. Most need none.
	stateAnnotation = "fieldwarden.io/view-state"
	statePrefix     = "v1:"
)

type state struct {
	GenerateName    string                  `json:"generateName,omitempty"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
	// Generation counts for a backing resource that does not.
	Generation int64 `json:"generation,omitempty"`
	// Reshaped says that the backing server has stored other values than it was sent.
	Reshaped bool `json:"reshaped,omitempty"`
	// SameUID says that the view had its backing object's uid when it was last written.
	SameUID bool `json:"sameUID,omitempty"`
	// Late is there while a terminating view has a finalizer that its backing object could not take.
	Late lateFinalizers `json:"lateFinalizers,omitzero"`
	// Pending is there while a status is being written.
	Pending *pendingOwners `json:"pending,omitempty"`
}

// pendingOwners replace the stored owners from the moment the backing object has the status that they describe.
type pendingOwners struct {
	Status string `json:"status"`
	Owners string `json:"owners"`
}

func annotationOf(object *unstructured.Unstructured, key string) (string, bool) {
	annotations, _ := metadataOf(object)["annotations"].(map[string]any)
	text, ok := annotations[key].(string)
	return text, ok
}

// setAnnotation removes the annotation if text is empty.
func setAnnotation(object *unstructured.Unstructured, key, text string) {
	annotations := object.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = text
	if text == "" {
		delete(annotations, key)
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
}

func readState(backing *unstructured.Unstructured) (state, error) {
	text, found := annotationOf(backing, stateAnnotation)
	if !found {
		return state{}, nil
	}
	var s state
	if text, ok := strings.CutPrefix(text, statePrefix); !ok || json.Unmarshal([]byte(text), &s) != nil || s.Generation < 0 {
		return state{}, errors.New("the stored owner references and generation are damaged")
	}
	return s, nil
}

func (s state) writeTo(backing *unstructured.Unstructured) {
	data, _ := json.Marshal(s) // It has only strings, numbers and booleans.
	text := statePrefix + string(data)
	if string(data) == "{}" {
		text = ""
	}
	setAnnotation(backing, stateAnnotation, text)
}

func statusSum(backing *unstructured.Unstructured) string {
	data, _ := json.Marshal(backing.Object["status"]) // It was decoded from JSON.
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}
