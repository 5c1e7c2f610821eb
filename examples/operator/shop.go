package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// A Shop is this operator's custom resource. crd.yaml defines it.
type Shop struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   ShopSpec   `json:"spec"`
	Status ShopStatus `json:"status,omitzero"`
}

// ShopSpec is what a user asks for.
type ShopSpec struct {
	Currency string `json:"currency"`
}

// ShopStatus is what the operator reports.
type ShopStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// A ShopList is a list of Shops.
type ShopList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Shop `json:"items"`
}

// DeepCopyObject is part of [runtime.Object]. In a real project, controller-gen writes it.
func (s *Shop) DeepCopyObject() runtime.Object { return s.deepCopy() }

func (s *Shop) deepCopy() *Shop {
	return &Shop{s.TypeMeta, *s.DeepCopy(), s.Spec, ShopStatus{slices.Clone(s.Status.Conditions)}}
}

// DeepCopyObject is part of [runtime.Object].
func (l *ShopList) DeepCopyObject() runtime.Object {
	clone := &ShopList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, shop := range l.Items {
		clone.Items = append(clone.Items, *shop.deepCopy())
	}
	return clone
}

func newScheme() (*runtime.Scheme, error) {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Shop{}, &ShopList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme, clientgoscheme.AddToScheme(scheme)
}
