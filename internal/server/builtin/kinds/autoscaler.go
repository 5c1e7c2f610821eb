package kinds

import (
	"encoding/json"
	"fmt"
	"maps"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

var autoscaler = Rules{
	Default: edit(func(a *autoscalingv2.HorizontalPodAutoscaler) {
		fill(&a.Spec.MinReplicas, new(int32(1)))
		if len(a.Spec.Metrics) == 0 {
			a.Spec.Metrics = []autoscalingv2.MetricSpec{cpuMetric(80)}
		}
	}),
	Validate: validate(func(r *report, a *autoscalingv2.HorizontalPodAutoscaler) {
		if a.Spec.MaxReplicas < *a.Spec.MinReplicas {
			r.invalid(specPath.Child("maxReplicas"), a.Spec.MaxReplicas, "must be greater than or equal to `minReplicas`")
		}
		r.require(specPath.Child("scaleTargetRef", "kind"), a.Spec.ScaleTargetRef.Kind != "")
		r.require(specPath.Child("scaleTargetRef", "name"), a.Spec.ScaleTargetRef.Name != "")
	}),
}

func cpuMetric(percent int32) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
		Name:   corev1.ResourceCPU,
		Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent},
	}}
}

// beyondV1Annotation carries what autoscaling/v1 has no field for, so that a write through v1 loses nothing.
// A real server uses several annotations of another format.
const beyondV1Annotation = "fakecluster.fieldwarden.io/autoscaling-v2"

type beyondV1 struct {
	Metrics        []autoscalingv2.MetricSpec                       `json:"metrics,omitempty"`
	Behavior       *autoscalingv2.HorizontalPodAutoscalerBehavior   `json:"behavior,omitempty"`
	CurrentMetrics []autoscalingv2.MetricStatus                     `json:"currentMetrics,omitempty"`
	Conditions     []autoscalingv2.HorizontalPodAutoscalerCondition `json:"conditions,omitempty"`
}

func autoscalerToV1(in *autoscalingv2.HorizontalPodAutoscaler, out *autoscalingv1.HorizontalPodAutoscaler) error {
	*out = autoscalingv1.HorizontalPodAutoscaler{
		ObjectMeta: in.ObjectMeta,
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
			MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
		},
		Status: autoscalingv1.HorizontalPodAutoscalerStatus{
			ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
			CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
		},
	}
	rest := beyondV1{Behavior: in.Spec.Behavior, CurrentMetrics: in.Status.CurrentMetrics, Conditions: in.Status.Conditions}
	for _, metric := range in.Spec.Metrics {
		if source := metric.Resource; source != nil && source.Name == corev1.ResourceCPU && source.Target.AverageUtilization != nil {
			out.Spec.TargetCPUUtilizationPercentage = source.Target.AverageUtilization
		} else {
			rest.Metrics = append(rest.Metrics, metric)
		}
	}
	if same(rest, beyondV1{}) {
		return nil
	}
	text, err := json.Marshal(rest)
	out.Annotations = with(maps.Clone(in.Annotations), beyondV1Annotation, string(text))
	return err
}

func autoscalerFromV1(in *autoscalingv1.HorizontalPodAutoscaler, out *autoscalingv2.HorizontalPodAutoscaler) error {
	var rest beyondV1
	if text, ok := in.Annotations[beyondV1Annotation]; ok {
		if err := json.Unmarshal([]byte(text), &rest); err != nil {
			return fmt.Errorf("annotation %s: %w", beyondV1Annotation, err)
		}
	}
	if percent := in.Spec.TargetCPUUtilizationPercentage; percent != nil {
		rest.Metrics = append(rest.Metrics, cpuMetric(*percent))
	}
	*out = autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: in.ObjectMeta,
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
			MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
			Metrics: rest.Metrics, Behavior: rest.Behavior,
		},
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
			CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
			CurrentMetrics: rest.CurrentMetrics, Conditions: rest.Conditions,
		},
	}
	out.Annotations = maps.Clone(in.Annotations)
	delete(out.Annotations, beyondV1Annotation)
	autoscaler.Default(out)
	return nil
}
