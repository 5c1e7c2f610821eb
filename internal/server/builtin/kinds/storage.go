package kinds

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var persistentVolumeClaim = Rules{
	ReturnsDeleted: true,
	Default:        edit(defaultClaim),
	Validate: validate(func(r *report, c *corev1.PersistentVolumeClaim) {
		if len(c.Spec.AccessModes) == 0 {
			r.add(field.Required(specPath.Child("accessModes"), "at least 1 access mode is required"))
		}
		_, sized := c.Spec.Resources.Requests[corev1.ResourceStorage]
		r.require(specPath.Child("resources").Key("storage"), sized)
	}),
	ValidateUpdate: validatePair(validateClaimUpdate),
}

func defaultClaim(c *corev1.PersistentVolumeClaim) {
	fill(&c.Status.Phase, corev1.ClaimPending)
	defaultClaimSpec(&c.Spec)
}

func defaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	fill(&spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
	roundResources(spec.Resources.Requests)
	roundResources(spec.Resources.Limits)
}

func validateClaimUpdate(r *report, c, old *corev1.PersistentVolumeClaim) {
	allowed := old.Spec
	fill(&allowed.VolumeName, c.Spec.VolumeName)
	fill(&allowed.StorageClassName, c.Spec.StorageClassName)
	if old.Status.Phase == corev1.ClaimBound {
		allowed.Resources.Requests, allowed.VolumeAttributesClassName = c.Spec.Resources.Requests, c.Spec.VolumeAttributesClassName
	}
	r.forbid(specPath, !same(c.Spec, allowed), "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims")
}

var persistentVolume = Rules{
	ReturnsDeleted: true,
	Default: edit(func(v *corev1.PersistentVolume) {
		fill(&v.Status.Phase, corev1.VolumePending)
		fill(&v.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
		fill(&v.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
		if v.Spec.HostPath != nil {
			fill(&v.Spec.HostPath.Type, new(corev1.HostPathUnset))
		}
	}),
	Validate: validate(func(r *report, v *corev1.PersistentVolume) {
		r.require(specPath.Child("accessModes"), len(v.Spec.AccessModes) > 0)
		r.require(specPath.Child("capacity"), len(v.Spec.Capacity) > 0)
		if _, sized := v.Spec.Capacity[corev1.ResourceStorage]; !sized {
			r.add(field.NotSupported(specPath.Child("capacity"), v.Spec.Capacity, []corev1.ResourceName{corev1.ResourceStorage}))
		}
		if len(chosen(v.Spec.PersistentVolumeSource)) == 0 {
			r.add(field.Required(specPath, "must specify a volume type"))
		}
	}),
	PrepareCreate: edit(func(v *corev1.PersistentVolume) {
		v.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumePending, LastPhaseTransitionTime: v.CreationTimestamp.DeepCopy()}
	}),
}

var storageClass = Rules{
	ReturnsDeleted: true,
	Default: edit(func(c *storagev1.StorageClass) {
		fill(&c.ReclaimPolicy, new(corev1.PersistentVolumeReclaimDelete))
		fill(&c.VolumeBindingMode, new(storagev1.VolumeBindingImmediate))
	}),
	Validate: validate(func(r *report, c *storagev1.StorageClass) {
		r.require(field.NewPath("provisioner"), c.Provisioner != "")
	}),
	Immutable: []string{"volumeBindingMode"},
	ValidateUpdate: validatePair(func(r *report, c, old *storagev1.StorageClass) {
		r.forbid(field.NewPath("parameters"), !same(c.Parameters, old.Parameters), "updates to parameters are forbidden.")
		r.forbid(field.NewPath("provisioner"), c.Provisioner != old.Provisioner, "updates to provisioner are forbidden.")
		r.forbid(field.NewPath("reclaimPolicy"), !same(c.ReclaimPolicy, old.ReclaimPolicy), "updates to reclaimPolicy are forbidden.")
	}),
}
