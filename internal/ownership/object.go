package ownership

import (
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// An Object is a live object with its managedFields parsed.
type Object struct {
	// Content is the object without metadata.managedFields.
	Content map[string]any
	Entries []Entry
}

// Read parses the owners of an object. It does not change the object, but the
// result shares memory with it.
func Read(object *unstructured.Unstructured) (*Object, error) {
	content := maps.Clone(object.Object)
	var managedFields []metav1.ManagedFieldsEntry
	if metadata := tree.Field[tree.Map](content, "metadata"); metadata["managedFields"] != nil {
		raw, err := json.Marshal(metadata["managedFields"])
		if err == nil {
			err = json.Unmarshal(raw, &managedFields)
		}
		if err != nil {
			return nil, fmt.Errorf("metadata.managedFields is damaged: %w", err)
		}
		metadata = maps.Clone(metadata)
		delete(metadata, "managedFields")
		content["metadata"] = metadata
	}
	return NewObject(content, managedFields)
}

// NewObject is [Read] for a caller that holds content and managedFields apart.
func NewObject(content map[string]any, managedFields []metav1.ManagedFieldsEntry) (*Object, error) {
	return new(Parser).Object(content, managedFields)
}

// Object is [NewObject].
func (p *Parser) Object(content map[string]any, managedFields []metav1.ManagedFieldsEntry) (*Object, error) {
	object := &Object{Content: content, Entries: make([]Entry, 0, len(managedFields))}
	secret := object.GroupKind() == schema.GroupKind{Kind: "Secret"}
	for _, encoded := range managedFields {
		entry, err := p.entry(encoded)
		if err != nil {
			return nil, err
		}
		if secret {
			entry.creditStringData()
		}
		object.Entries = append(object.Entries, entry)
	}
	return object, nil
}

// GroupKind returns the object's API group and kind.
func (o *Object) GroupKind() schema.GroupKind {
	return RefOf(o.Content).GroupVersionKind().GroupKind()
}

// OwnersOf returns the entries that hold exactly this field. A part of an
// atomic value has no owner of its own: ask for the value as a whole.
func (o *Object) OwnersOf(field fieldpath.Path) []Entry {
	var owners []Entry
	for _, entry := range o.Entries {
		if entry.Fields.Has(field) {
			owners = append(owners, entry)
		}
	}
	return owners
}

func (o *Object) metadata(names ...string) string {
	return tree.Field[string](tree.Field[tree.Map](o.Content, "metadata"), names...)
}

// RefOf names the object that has this content.
func RefOf(content tree.Map) plan.Ref {
	metadata := tree.Field[tree.Map](content, "metadata")
	return plan.Ref{
		APIVersion: tree.Field[string](content, "apiVersion"), Kind: tree.Field[string](content, "kind"),
		Namespace: tree.Field[string](metadata, "namespace"), Name: tree.Field[string](metadata, "name"),
	}
}
