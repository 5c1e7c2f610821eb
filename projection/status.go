package projection

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
	"github.com/fieldwarden/fieldwarden/projection/owners"
)

// guardStatus refuses writes to a status that is read-only.
func (p *projector) guardStatus(next http.Handler) http.Handler {
	subresources := p.crd.Spec.Versions[0].Subresources
	if p.writableStatus || subresources == nil || subresources.Status == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context()) // The server has routed the request by it.
		if info.Subresource != "status" || info.Verb == "get" {
			next.ServeHTTP(w, r)
			return
		}
		crdserver.WriteError(w, r, apierrors.NewForbidden(p.resource, info.Name,
			errors.New("the status is read-only. To allow writes, set view.writableStatus: true in the projection file")))
	})
}

// needsStatusWrite tells whether next changes a status that only the backing resource's /status accepts.
func (s *viewStorage) needsStatusWrite(ctx context.Context, live snapshot, next *unstructured.Unstructured) (bool, error) {
	if live.view == nil || reflect.DeepEqual(live.backing.Object["status"], next.Object["status"]) {
		return false, nil
	}
	served, err := s.client.discover(ctx)
	if err != nil {
		return false, err
	}
	return served.hasStatus, nil
}

// storeStatus writes the status of next, and its owners.
//
// A write to /status cannot carry an annotation. So the new owners go first, marked as
// pending on a status that is not there yet. Readers ignore them until it is, which
// makes the write to /status the one moment at which owners and values both change.
// A crash before or after it leaves a true view, and any later write tidies up.
func (s *viewStorage) storeStatus(
	ctx context.Context, live snapshot, next *unstructured.Unstructured, dryRun bool,
) (*unstructured.Unstructured, error) {
	if !reflect.DeepEqual(exceptStatus(live.backing), exceptStatus(next)) {
		return nil, s.invalid(live.view.GetName(), field.Forbidden(field.NewPath("status"),
			"one write cannot change both the status of the backing object and the rest of it"))
	}
	// The dry run keeps a refused status from leaving a trace, and shows what the server will make of it.
	expected, err := s.send(ctx, next, writeOptions{status: true, dryRun: true})
	if err != nil || dryRun {
		return expected, err
	}
	if statusSum(expected) == statusSum(live.backing) {
		return s.send(ctx, next, writeOptions{})
	}
	announced, err := s.announce(ctx, live, next, statusSum(expected))
	if err != nil {
		return nil, err
	}
	if announced, err = s.send(ctx, announced, writeOptions{}); err != nil {
		return nil, err
	}
	committed, err := s.send(ctx, withVersion(next, announced), writeOptions{status: true})
	if err != nil {
		return nil, err
	}
	return s.storeOwners(ctx, committed, next), nil
}

// announce returns the live object with the owners of next as pending ones.
func (p *projector) announce(
	ctx context.Context, live snapshot, next *unstructured.Unstructured, status string,
) (*unstructured.Unstructured, error) {
	announced := withoutOwners(live.backing)
	kept, _ := readState(live.backing) // A damaged state was reported by the read.
	kept.Pending = &pendingOwners{Status: status, Owners: ownAnnotations(next).owners}
	kept.writeTo(announced)
	// The owners that count now may be those that an earlier write left pending.
	_, err := p.record(ctx, live.view, announced)
	return announced, err
}

// withPending returns view with the pending owners if their status has been written, and otherwise view.
// A controller may have changed the status again since, and then those owners explain more of it than the stored ones.
func (p *projector) withPending(
	ctx context.Context, view, backing *unstructured.Unstructured, pending pendingOwners,
) *unstructured.Unstructured {
	source := &unstructured.Unstructured{Object: map[string]any{"metadata": maps.Clone(metadataOf(backing))}}
	setAnnotation(source, owners.Annotation, pending.Owners)
	other := withoutOwners(view)
	if p.restore(ctx, other, source) != nil {
		return view
	}
	if pending.Status == statusSum(backing) || editedStatusFields(other) < editedStatusFields(view) {
		return other
	}
	return view
}

func editedStatusFields(view *unstructured.Unstructured) int {
	edited := fieldpath.NewSet()
	for _, entry := range view.GetManagedFields() {
		if entry.Manager == owners.EditManager && entry.Subresource == "status" {
			_ = edited.FromJSON(entry.FieldsV1.GetRawReader()) // It was checked when it was read.
		}
	}
	return edited.Size()
}

func withVersion(object, source *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	object.SetResourceVersion(source.GetResourceVersion())
	return object
}

func exceptStatus(backing *unstructured.Unstructured) map[string]any {
	rest := withoutOwners(backing)
	delete(rest.Object, "status")
	setAnnotation(rest, owners.Annotation, "")
	setAnnotation(rest, stateAnnotation, "")
	return rest.Object
}
