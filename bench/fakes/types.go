package main

import (
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/fieldwarden/fieldwarden/conformance"
)

// Widget is a Go type for the suite's kind, since the peers are made for those.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              map[string]any `json:"spec,omitempty"`
	Status            WidgetStatus   `json:"status,omitempty"`
}

// WidgetStatus is a struct, as in a generated type. controller-runtime's fake does worse with a map.
type WidgetStatus struct {
	Phase      string      `json:"phase,omitempty"`
	Replicas   int64       `json:"replicas,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
}

// Condition is an item of a keyed list.
type Condition struct {
	Type   string `json:"type"`
	Status string `json:"status,omitempty"`
}

// WidgetList is a list of them.
type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Widget `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (w *Widget) DeepCopyObject() runtime.Object {
	copied := &Widget{TypeMeta: w.TypeMeta, ObjectMeta: *w.DeepCopy(), Spec: runtime.DeepCopyJSON(w.Spec), Status: w.Status}
	copied.Status.Conditions = slices.Clone(w.Status.Conditions)
	return copied
}

// DeepCopyObject implements runtime.Object.
func (l *WidgetList) DeepCopyObject() runtime.Object {
	copied := &WidgetList{TypeMeta: l.TypeMeta, ListMeta: l.ListMeta}
	for i := range l.Items {
		copied.Items = append(copied.Items, *l.Items[i].DeepCopyObject().(*Widget))
	}
	return copied
}

// types gives the peers the best start that they can have: Go types and real merge schemas for every kind.
type types struct {
	scheme           *runtime.Scheme
	builtIn, widgets managedfields.TypeConverter
}

func newTypes() (types, error) {
	t := types{scheme: runtime.NewScheme(), builtIn: applyconfigurations.NewTypeConverter(clientgoscheme.Scheme)}
	if err := clientgoscheme.AddToScheme(t.scheme); err != nil {
		return t, err
	}
	gv := conformance.Widget().GroupVersionKind.GroupVersion()
	t.scheme.AddKnownTypes(gv, &Widget{}, &WidgetList{})
	document, err := builder.BuildOpenAPIV3(conformance.CRD(), gv.Version, builder.Options{})
	if err != nil {
		return t, err
	}
	t.widgets, err = managedfields.NewTypeConverter(document.Components.Schemas, false)
	return t, err
}

func (t types) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	if obj.GetObjectKind().GroupVersionKind().Kind == "Widget" {
		return t.widgets.ObjectToTyped(obj, options...)
	}
	return t.builtIn.ObjectToTyped(obj, options...)
}

func (t types) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	return t.builtIn.TypedToObject(value)
}
