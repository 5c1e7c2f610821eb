package fakeserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/admission"
)

// SystemNamespaces returns the namespaces that every real cluster has.
func SystemNamespaces() []string {
	return []string{metav1.NamespaceDefault, corev1.NamespaceNodeLease, metav1.NamespacePublic, metav1.NamespaceSystem}
}

// SeedNamespaces adds those of the namespaces that are missing.
func (s *Server) SeedNamespaces(names ...string) error {
	for _, name := range names {
		namespace := &unstructured.Unstructured{}
		namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
		namespace.SetName(name)
		if err := s.Seed(namespace); err != nil && !errors.Is(err, errSeededTwice) {
			return err
		}
	}
	return nil
}

// namespaceCheck is the one admission rule that the fake can be asked for.
type namespaceCheck struct{ server *Server }

func (namespaceCheck) Handles(operation admission.Operation) bool {
	return operation == admission.Create || operation == admission.Update
}

// Admit makes this a mutating step, as upstream's is, so that its error comes before those of validation.
func (c namespaceCheck) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if a.GetNamespace() == "" || a.GetResource().GroupResource() == corev1.Resource("namespaces") {
		return nil
	}
	var namespace corev1.Namespace
	if err := c.server.do(context.Background(), http.MethodGet, "/api/v1/namespaces/"+a.GetNamespace(), nil, &namespace); err != nil {
		return err
	}
	if a.GetOperation() != admission.Create || namespace.Status.Phase != corev1.NamespaceTerminating {
		return nil
	}
	refusal := apierrors.NewForbidden(a.GetResource().GroupResource(), a.GetName(),
		fmt.Errorf("unable to create new content in namespace %s because it is being terminated", namespace.Name))
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace", Message: fmt.Sprintf("namespace %s is being terminated", namespace.Name),
	}}
	return refusal
}
