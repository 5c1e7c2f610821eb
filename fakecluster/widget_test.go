package fakecluster_test

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

var widgetKind = conformance.Widget().GroupVersionKind

// Widget is a Go type for the conformance suite's kind.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              WidgetSpec   `json:"spec,omitzero"`
	Status            WidgetStatus `json:"status,omitzero"`
}

type WidgetSpec struct {
	Model    string            `json:"model,omitempty"`
	Size     int64             `json:"size,omitempty"`
	Colour   string            `json:"colour,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
}

type WidgetStatus struct {
	Phase string `json:"phase,omitempty"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Widget `json:"items"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	copied := *w
	w.DeepCopyInto(&copied.ObjectMeta)
	copied.Spec.Settings = maps.Clone(w.Spec.Settings)
	return &copied
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	copied := &WidgetList{TypeMeta: l.TypeMeta, ListMeta: l.ListMeta}
	for i := range l.Items {
		copied.Items = append(copied.Items, *l.Items[i].DeepCopyObject().(*Widget))
	}
	return copied
}

// sloppyScheme lacks the option types, as many that were written for the fake client do.
func sloppyScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypes(widgetKind.GroupVersion(), &Widget{}, &WidgetList{})
	return scheme
}

func widgetScheme() *runtime.Scheme {
	scheme := sloppyScheme()
	metav1.AddToGroupVersion(scheme, widgetKind.GroupVersion())
	return scheme
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "shop", Name: name} }

func widget(name string) *Widget {
	return &Widget{ObjectMeta: named(name), Spec: WidgetSpec{Model: "basic"}}
}

func pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}}}
}

func object(apiVersion, kind, name string, content doc) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: tree.Merge(doc{"apiVersion": apiVersion, "kind": kind, "metadata": doc{"namespace": "shop", "name": name}}, content)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reread returns what the server holds for obj.
func reread[T client.Object](t *testing.T, c client.Client, obj T) T {
	t.Helper()
	fresh := obj.DeepCopyObject().(T)
	must(t, c.Get(t.Context(), client.ObjectKeyFromObject(obj), fresh))
	return fresh
}
