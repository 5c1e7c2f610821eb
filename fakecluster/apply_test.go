package fakecluster_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/fakecluster"
)

// widgetConfiguration is what applyconfiguration-gen would make for Widget.
type widgetConfiguration struct {
	metav1ac.TypeMetaApplyConfiguration    `json:",inline"`
	*metav1ac.ObjectMetaApplyConfiguration `json:"metadata,omitempty"`
	Spec                                   *WidgetSpec   `json:"spec,omitempty"`
	Status                                 *WidgetStatus `json:"status,omitempty"`
}

func (*widgetConfiguration) IsApplyConfiguration()    {}
func (w *widgetConfiguration) GetKind() *string       { return w.Kind }
func (w *widgetConfiguration) GetAPIVersion() *string { return w.APIVersion }
func (w *widgetConfiguration) GetName() *string       { return w.Name }
func (w *widgetConfiguration) GetNamespace() *string  { return w.Namespace }

// form is one way to hold an object in Go.
type form struct {
	name          string
	seed          func() client.Object
	identity      *unstructured.Unstructured
	object        func(*testing.T, doc) client.Object
	configuration func(*testing.T, doc) runtime.ApplyConfiguration
}

func decode[T any](t *testing.T, content doc) *T {
	t.Helper()
	typed := new(T)
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed))
	return typed
}

func forms() []form {
	widgetIdentity := object(widgetKind.GroupVersion().String(), "Widget", "one", doc{"spec": doc{"model": "basic"}})
	return []form{{
		"typed custom resource", func() client.Object { return widget("one") }, widgetIdentity,
		func(t *testing.T, d doc) client.Object { return decode[Widget](t, d) },
		func(t *testing.T, d doc) runtime.ApplyConfiguration { return decode[widgetConfiguration](t, d) },
	}, {
		"unstructured custom resource", func() client.Object { return widgetIdentity.DeepCopy() }, widgetIdentity,
		func(_ *testing.T, d doc) client.Object { return &unstructured.Unstructured{Object: d} },
		func(_ *testing.T, d doc) runtime.ApplyConfiguration {
			return client.ApplyConfigurationFromUnstructured(&unstructured.Unstructured{Object: d})
		},
	}, {
		"Pod", func() client.Object { return pod("one") },
		object("v1", "Pod", "one", doc{"spec": doc{"containers": []any{doc{"name": "app", "image": "app:1"}}}}),
		func(t *testing.T, d doc) client.Object { return decode[corev1.Pod](t, d) },
		func(t *testing.T, d doc) runtime.ApplyConfiguration {
			return decode[corev1ac.PodApplyConfiguration](t, d)
		},
	}}
}

func (f form) send(t *testing.T, c client.Client, method, target string, content doc) error {
	t.Helper()
	ctx, owner := t.Context(), client.FieldOwner("tester")
	patch := client.Apply //nolint:staticcheck // Deprecated, and what most controllers call.
	switch method + " " + target {
	case "Apply object":
		return c.Apply(ctx, f.configuration(t, content), owner, client.ForceOwnership)
	case "Apply status":
		return c.Status().Apply(ctx, f.configuration(t, content), owner, client.ForceOwnership)
	case "Patch object":
		return c.Patch(ctx, f.object(t, content), patch, owner, client.ForceOwnership)
	default:
		return c.Status().Patch(ctx, f.object(t, content), patch, owner, client.ForceOwnership)
	}
}

func TestApplyHonoursResourceVersionsForEveryCaller(t *testing.T) {
	t.Parallel()
	for schema, options := range map[string][]fakecluster.Option{"made CRD": nil, "real CRD": {fakecluster.WithCRDs(conformance.CRD())}} {
		for _, f := range forms() {
			for _, method := range []string{"Apply", "Patch"} {
				for _, target := range []string{"object", "status"} {
					t.Run(fmt.Sprintf("%s/%s/%s/%s", schema, f.name, method, target), func(t *testing.T) {
						c := fakecluster.NewClientBuilder().WithScheme(sloppyScheme()).WithObjects(f.seed()).
							WithStatusSubresource(&Widget{}).WithOptions(options...).Build(t)
						checkResourceVersions(t, c, f, method, target)
					})
				}
			}
		}
	}
}

func checkResourceVersions(t *testing.T, c client.Client, f form, method, target string) {
	path := []string{"metadata", "labels", "phase"}
	if target == "status" {
		path = []string{"status", "phase"}
	}
	send := func(value, version string) error {
		content := f.identity.DeepCopy()
		content.SetResourceVersion(version)
		must(t, unstructured.SetNestedField(content.Object, value, path...))
		return f.send(t, c, method, target, content.Object)
	}
	expect := func(want string) (version string) {
		t.Helper()
		live := reread(t, c, f.identity)
		if got, _, _ := unstructured.NestedString(live.Object, path...); got != want {
			t.Fatalf("the server holds %q, want %q", got, want)
		}
		return live.GetResourceVersion()
	}
	must(t, send("Pending", ""))
	first := expect("Pending")
	must(t, send("Failed", first))
	expect("Failed")
	if err := send("Pending", first); !apierrors.IsConflict(err) {
		t.Errorf("a stale resourceVersion gave %v, want a conflict", err)
	}
	expect("Failed")
}
