package kinds

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var statefulSet = Rules{
	Generation:     contentChanged,
	Scale:          read(func(s *appsv1.StatefulSet) Scale { return Scale{s.Spec.Replicas, s.Status.Replicas, s.Spec.Selector} }),
	Default:        edit(defaultStatefulSet),
	ValidName:      apivalidation.NameIsDNSLabel,
	Validate:       validate(validateStatefulSet),
	ValidateUpdate: validatePair(validateStatefulSetUpdate),
	Columns:        []string{"Ready"},
	Cells: read(func(s *appsv1.StatefulSet) []string {
		return []string{number(s.Status.ReadyReplicas) + "/" + number(*s.Spec.Replicas)}
	}),
}

func defaultStatefulSet(s *appsv1.StatefulSet) {
	spec := &s.Spec
	fill(&spec.Replicas, new(int32(1)))
	fill(&spec.RevisionHistoryLimit, new(int32(10)))
	fill(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fill(&strategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		fill(&strategy.RollingUpdate.Partition, new(int32(0)))
	}
	fill(&spec.PersistentVolumeClaimRetentionPolicy, &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	defaultPodSpec(&spec.Template.Spec)
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		claim.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		defaultClaim(claim)
	}
}

func validateStatefulSet(r *report, s *appsv1.StatefulSet) {
	if policy := s.Spec.PodManagementPolicy; policy != appsv1.OrderedReadyPodManagement && policy != appsv1.ParallelPodManagement {
		r.invalid(specPath.Child("podManagementPolicy"), policy, "must be 'OrderedReady' or 'Parallel'")
	}
	if strategy := s.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteStatefulSetStrategyType && strategy.RollingUpdate != nil {
		r.invalid(specPath.Child("updateStrategy", "rollingUpdate"), strategy.RollingUpdate, "only allowed for updateStrategy 'RollingUpdate'")
	}
	r.notNegative(specPath.Child("replicas"), s.Spec.Replicas)
	// Containers may mount the claims, which replace volumes of the same name.
	template := s.Spec.Template
	template.Spec.Volumes = nil
	claimed := map[string]bool{}
	for _, claim := range s.Spec.VolumeClaimTemplates {
		claimed[claim.Name] = true
		template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: claim.Name})
	}
	for _, volume := range s.Spec.Template.Spec.Volumes {
		if !claimed[volume.Name] {
			template.Spec.Volumes = append(template.Spec.Volumes, volume)
		}
	}
	r.replicatedPods("statefulset", s.Spec.Selector, &template)
}

func validateStatefulSetUpdate(r *report, s, old *appsv1.StatefulSet) {
	a, b := s.Spec, old.Spec
	kept := same(a.Selector, b.Selector) && a.ServiceName == b.ServiceName &&
		a.PodManagementPolicy == b.PodManagementPolicy && same(a.VolumeClaimTemplates, b.VolumeClaimTemplates)
	r.forbid(specPath, !kept, "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', "+
		"'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")
}
