package projection

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/projection/owners"
)

// A view shows its schema's defaults although the backing object may never have stored them.
// Nobody chose those values, so they must have no owner for an apply to conflict with.

// firstApplyManager is the name under which a server records what an object had before its first apply.
const firstApplyManager = "before-first-apply"

// ownable returns the values that a write to the main resource can own, for comparison.
func (p *projector) ownable(content, metadata map[string]any) (*typed.TypedValue, error) {
	object := &unstructured.Unstructured{Object: contentOf(content)}
	if subresources := p.crd.Spec.Versions[0].Subresources; subresources != nil && subresources.Status != nil {
		delete(object.Object, "status")
	}
	kept := map[string]any{}
	maps.Copy(kept, metadata)
	maps.DeleteFunc(kept, func(key string, _ any) bool {
		return !slices.Contains([]string{"annotations", "finalizers", "generateName", "labels", "ownerReferences"}, key)
	})
	object.Object["metadata"] = kept
	object.SetGroupVersionKind(p.kind)
	return p.types.ObjectToTyped(object, typed.AllowDuplicates)
}

// storedValues returns a view's values without defaults, and what the defaults add to them or change.
func (p *projector) storedValues(live snapshot) (*typed.TypedValue, *typed.Comparison, error) {
	content, err := p.rawContent(live.backing)
	if err != nil {
		return nil, nil, err
	}
	p.shape.hide(content)
	stored, err := p.ownable(content, metadataOf(live.view))
	if err != nil {
		return nil, nil, err
	}
	shown, err := p.ownable(live.view.Object, metadataOf(live.view))
	if err != nil {
		return nil, nil, err
	}
	defaults, err := stored.Compare(shown)
	return stored, defaults, err
}

// ownStoredFields gives a view that has no owners the entry that the server would make for the
// apply of manifest, but without the defaults. After an error, the server makes its own.
func (p *projector) ownStoredFields(live snapshot, manifest []byte) error {
	stored, defaults, err := p.storedValues(live)
	if err != nil {
		return err
	}
	blank, err := p.ownable(p.blank().Object, nil)
	if err != nil {
		return err
	}
	fromBlank, err := blank.Compare(stored)
	if err != nil {
		return err
	}
	// An atomic list with a default inside differs from the manifest that made it. Repeating that manifest is no change.
	repeated := defaults.Modified
	if !repeated.Empty() {
		differing, err := p.differences(stored, manifest)
		if err != nil {
			return err
		}
		repeated = repeated.Difference(differing)
	}
	fields, err := fromBlank.Added.Difference(repeated).ToJSON()
	if err != nil {
		return err
	}
	live.view.SetManagedFields([]metav1.ManagedFieldsEntry{{
		Manager: firstApplyManager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: live.view.GetAPIVersion(),
		Time: new(metav1.Now()), FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(fields)),
	}})
	return nil
}

// differences returns the stored fields that manifest lacks or has another value for.
func (p *projector) differences(stored *typed.TypedValue, manifest []byte) (*fieldpath.Set, error) {
	var content map[string]any
	if err := yaml.Unmarshal(manifest, &content); err != nil {
		return nil, err
	}
	applied, err := p.ownable(tree.Merge(p.blank().Object, content), nil)
	if err != nil {
		return nil, err
	}
	changes, err := stored.Compare(applied)
	if err != nil {
		return nil, err
	}
	return changes.Modified.Union(changes.Removed), nil
}

// disownDefaults takes from the manager of edits the defaults that appeared without an edit, as when the schema gains one.
func (p *projector) disownDefaults(live snapshot) error {
	list, _ := metadataOf(live.view)["managedFields"].([]any)
	at := slices.IndexFunc(list, func(entry any) bool {
		fields, _ := entry.(map[string]any)
		return fields["manager"] == owners.EditManager && fields["subresource"] == nil
	})
	if at < 0 {
		return nil
	}
	_, defaults, err := p.storedValues(live)
	if err != nil || defaults.Added.Empty() {
		return err
	}
	entries, edited := live.view.GetManagedFields(), fieldpath.NewSet()
	if err := edited.FromJSON(entries[at].FieldsV1.GetRawReader()); err != nil {
		return err
	}
	edited = edited.Difference(defaults.Added)
	fields, err := edited.ToJSON()
	if err != nil {
		return err
	}
	entries[at].FieldsV1 = metav1.NewFieldsV1(string(fields))
	if edited.Empty() {
		entries = slices.Delete(entries, at, at+1)
	}
	if len(entries) == 0 {
		entries = nil
	}
	live.view.SetManagedFields(entries)
	return nil
}
