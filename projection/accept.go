package projection

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"

	"github.com/fieldwarden/fieldwarden/projection/owners"
)

// acceptChanges follows a write whose values the backing server did not store as they
// were sent: it added a default, respelled a quantity, or a webhook changed one. That is
// no edit, but until the checksums are of the stored values it shows as one, and the same
// manifest would conflict. expected is the view that was sent, with its owners.
func (s *viewStorage) acceptChanges(ctx context.Context, stored snapshot, expected *unstructured.Unstructured) snapshot {
	if sameSpec(stored.view, expected) {
		return stored
	}
	next := withoutOwners(stored.backing)
	// Where more checksums do not fit, the owners that were stored with the write stay.
	if _, err := s.record(ctx, expected, next); err != nil || ownAnnotations(next) == ownAnnotations(stored.backing) {
		return stored
	}
	kept, _ := readState(next) // This write has stored it.
	kept.Reshaped = true
	kept.writeTo(next)
	return s.snapshotOf(ctx, s.storeOwners(ctx, stored.backing, next))
}

func (s snapshot) reshaped() bool {
	if s.view == nil {
		return false
	}
	kept, _ := readState(s.backing) // A damaged one says nothing.
	return kept.Reshaped
}

// wouldStoreSameValues reports whether a write only repeats values that the backing server
// reshapes. Storing it would wake a controller that applies on each event, for ever.
// Only a dry run can tell, so only an object that has been reshaped before pays for one.
func (s *viewStorage) wouldStoreSameValues(ctx context.Context, live snapshot, wanted, next *unstructured.Unstructured) bool {
	if !live.reshaped() || !reflect.DeepEqual(exceptSpec(live.view), exceptSpec(wanted)) {
		return false
	}
	tried, err := s.client.write(ctx, next, writeOptions{dryRun: true})
	if err != nil {
		return false // The write meets the same error.
	}
	view, _, _ := s.valuesOf(tried)
	return sameSpec(view, live.view)
}

// exceptSpec returns the status and metadata of a view, less what a change of its spec moves.
func exceptSpec(view *unstructured.Unstructured) []any {
	metadata, byOwner := metadataOf(exceptOwners(view)), map[[3]string]string{}
	delete(metadata, "generation")
	for _, entry := range view.GetManagedFields() {
		byOwner[[3]string{entry.Manager, string(entry.Operation), entry.Subresource}] += entry.FieldsV1.GetRawString()
	}
	return []any{view.Object["status"], metadata, byOwner}
}

// sameSpec compares the content of two views, apart from their status.
func sameSpec(a, b *unstructured.Unstructured) bool {
	these, those := contentOf(a.Object), contentOf(b.Object)
	delete(these, "status")
	delete(those, "status")
	return reflect.DeepEqual(these, those)
}

// storeOwners gives the object that a write has stored the owners and state of next, and changes
// no value. The write has succeeded whatever happens here.
func (s *viewStorage) storeOwners(ctx context.Context, committed, next *unstructured.Unstructured) *unstructured.Unstructured {
	const attempts = 5
	current, final := committed, ownAnnotations(next)
	for attempt := range attempts {
		updated := withoutOwners(current)
		setAnnotation(updated, owners.Annotation, final.owners)
		setAnnotation(updated, stateAnnotation, final.state)
		stored, err := s.client.write(ctx, updated, writeOptions{})
		if err == nil && attempt == 0 {
			return stored
		}
		if err == nil {
			break // stored has somebody else's later change in it.
		}
		if current, err = s.client.get(ctx, next.GetNamespace(), next.GetName(), ""); err != nil {
			klog.FromContext(ctx).Error(err, "A write is stored, but its owners were not updated", "object", klog.KObj(next))
			break
		}
		if current.GetUID() != committed.GetUID() || ownAnnotations(current) != ownAnnotations(committed) {
			break // A later write through the view has stored owners of its own.
		}
	}
	return committed
}

// annotationTexts is all that the projection keeps for itself on a backing object.
type annotationTexts struct {
	owners, state string
}

func ownAnnotations(backing *unstructured.Unstructured) annotationTexts {
	var texts annotationTexts
	texts.owners, _ = annotationOf(backing, owners.Annotation)
	texts.state, _ = annotationOf(backing, stateAnnotation)
	return texts
}
