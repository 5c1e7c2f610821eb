package controllers

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
)

// volumeName is what a provisioner calls the volume that it makes for a claim.
func volumeName(claim *object) string { return "pvc-" + string(claim.UID) }

// provision makes a volume for a pending claim that names none, and binds the two.
func (w *workloads) provision(ctx context.Context, o *object) error {
	claim, err := builtin.Get[*corev1.PersistentVolumeClaim](w.server.Objects, o.Namespace, o.Name)
	if err != nil || claim.UID != o.UID || claim.Status.Phase != corev1.ClaimPending || claim.Spec.VolumeName != "" {
		return err
	}
	claim.Spec.VolumeName = volumeName(o)
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			StorageClassName:              ptr.Deref(claim.Spec.StorageClassName, ""),
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: "sandbox.fieldwarden.io", VolumeHandle: claim.Spec.VolumeName},
			},
			ClaimRef: &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: o.Namespace, Name: o.Name, UID: o.UID},
		},
	}
	if _, err := w.core.PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	if err := w.setPhase(ctx, volume.Name, corev1.VolumeBound); err != nil {
		return err
	}
	_, err = w.core.PersistentVolumeClaims(o.Namespace).Update(ctx, claim, metav1.UpdateOptions{})
	return err
}

func (w *workloads) setPhase(ctx context.Context, name string, phase corev1.PersistentVolumePhase) error {
	volume, err := builtin.Get[*corev1.PersistentVolume](w.server.Objects, "", name)
	if err != nil {
		return err
	}
	volume.Status = corev1.PersistentVolumeStatus{Phase: phase, LastPhaseTransitionTime: new(metav1.Now())}
	_, err = w.core.PersistentVolumes().UpdateStatus(ctx, volume, metav1.UpdateOptions{})
	return err
}

// reclaim deletes the volume that was made for a deleted claim, unless the test has since chosen to retain it.
func (w *workloads) reclaim(ctx context.Context, claim *object) error {
	volume, err := builtin.Get[*corev1.PersistentVolume](w.server.Objects, "", volumeName(claim))
	if err == nil {
		err = w.setPhase(ctx, volume.Name, corev1.VolumeReleased)
	}
	if err != nil || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return err
	}
	return w.core.PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{})
}

// bindClaim also expands a bound claim that asks for more, unless the test has written a condition or a state of the resize.
func bindClaim(c *corev1.PersistentVolumeClaim) bool {
	grown := c.Status.Phase == corev1.ClaimBound && len(c.Status.Conditions) == 0 && len(c.Status.AllocatedResourceStatuses) == 0 &&
		c.Spec.Resources.Requests.Storage().Cmp(*c.Status.Capacity.Storage()) > 0
	pending := c.Status.Phase == corev1.ClaimPending && c.Spec.VolumeName != ""
	c.Status = corev1.PersistentVolumeClaimStatus{
		Phase: corev1.ClaimBound, AccessModes: c.Spec.AccessModes, Capacity: c.Spec.Resources.Requests,
		CurrentVolumeAttributesClassName: c.Spec.VolumeAttributesClassName,
	}
	return pending || grown
}
