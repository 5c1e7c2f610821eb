package kinds

import (
	"errors"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Hub returns the version in which objects of a kind are stored and its rules are written.
// Two kinds are served in a second form; for all others it is the argument.
func Hub(kind schema.GroupVersionKind) schema.GroupVersionKind {
	switch kind {
	case eventsv1.SchemeGroupVersion.WithKind("Event"):
		return corev1.SchemeGroupVersion.WithKind(kind.Kind)
	case autoscalingv1.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"):
		return autoscalingv2.SchemeGroupVersion.WithKind(kind.Kind)
	default:
		return kind
	}
}

// AddConversions teaches a scheme the way between those two kinds and their hubs.
func AddConversions(scheme *runtime.Scheme) error {
	return errors.Join(
		addConversion(scheme, eventToCore),
		addConversion(scheme, eventFromCore),
		addConversion(scheme, func(in *corev1.EventList, out *eventsv1.EventList) error {
			out.ListMeta = in.ListMeta
			return convertItems(in.Items, &out.Items, eventFromCore)
		}),
		addConversion(scheme, autoscalerToV1),
		addConversion(scheme, autoscalerFromV1),
		addConversion(scheme, func(in *autoscalingv2.HorizontalPodAutoscalerList, out *autoscalingv1.HorizontalPodAutoscalerList) error {
			out.ListMeta = in.ListMeta
			return convertItems(in.Items, &out.Items, autoscalerToV1)
		}),
	)
}

func addConversion[A, B any](scheme *runtime.Scheme, convert func(*A, *B) error) error {
	return scheme.AddConversionFunc((*A)(nil), (*B)(nil), func(in, out any, _ conversion.Scope) error {
		return convert(in.(*A), out.(*B))
	})
}

func convertItems[A, B any](in []A, out *[]B, convert func(*A, *B) error) error {
	*out = make([]B, len(in))
	for i := range in {
		if err := convert(&in[i], &(*out)[i]); err != nil {
			return err
		}
	}
	return nil
}
