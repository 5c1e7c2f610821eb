package platform

import (
	"cmp"
	"context"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	namePrefix = "redis-"
	keyPrefix  = "apps.cozystack.io-"

	defaultReplicas int64 = 5
	defaultSize           = "1Gi"
)

var selecting = labels.Set{"apps.cozystack.io/application.kind": "Redis", "apps.cozystack.io/application.group": GroupVersion.Group}

func toView(_ context.Context, release *unstructured.Unstructured) (*Redis, error) {
	replicas, _, _ := unstructured.NestedInt64(release.Object, "spec", "values", "replicas")
	size, _, _ := unstructured.NestedString(release.Object, "spec", "values", "size")
	return &Redis{
		TypeMeta: metav1.TypeMeta{APIVersion: GroupVersion.String(), Kind: "Redis"},
		ObjectMeta: metav1.ObjectMeta{
			Name: strings.TrimPrefix(release.GetName(), namePrefix), Namespace: release.GetNamespace(), UID: release.GetUID(),
			Generation: release.GetGeneration(), CreationTimestamp: release.GetCreationTimestamp(),
			DeletionTimestamp: release.GetDeletionTimestamp(), DeletionGracePeriodSeconds: release.GetDeletionGracePeriodSeconds(),
			Labels: stripPrefix(release.GetLabels()), Annotations: stripPrefix(release.GetAnnotations()), Finalizers: release.GetFinalizers(),
		},
		Spec: Spec{Replicas: cmp.Or(replicas, defaultReplicas), Size: cmp.Or(size, defaultSize)},
	}, nil
}

// toBacking builds the release anew, and keeps only the labels and annotations of others.
func toBacking(_ context.Context, redis *Redis, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	values, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&redis.Spec)
	// A default is not stored, or a new label would change the release's spec.
	maps.DeleteFunc(values, func(_ string, value any) bool { return value == defaultReplicas || value == defaultSize })
	release := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"interval": "5m", "values": values}}}
	live = cmp.Or(live, release)
	release.SetGroupVersionKind(releases.GroupVersion().WithKind("HelmRelease"))
	release.SetName(namePrefix + redis.Name)
	release.SetLabels(labels.Merge(addPrefix(redis.Labels, live.GetLabels()), selecting))
	release.SetAnnotations(addPrefix(redis.Annotations, live.GetAnnotations()))
	release.SetFinalizers(redis.Finalizers)
	return release, err
}

func stripPrefix(stored map[string]string) map[string]string {
	shown := map[string]string{}
	for key, value := range stored {
		if key, ok := strings.CutPrefix(key, keyPrefix); ok {
			shown[key] = value
		}
	}
	return shown
}

func addPrefix(shown, stored map[string]string) map[string]string {
	merged := labels.Merge(stored, nil)
	maps.DeleteFunc(merged, func(key, _ string) bool { return strings.HasPrefix(key, keyPrefix) })
	for key, value := range shown {
		merged[keyPrefix+key] = value
	}
	return merged
}
