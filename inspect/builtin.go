package inspect

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fieldwarden/fieldwarden/internal/model"
)

// isBuiltin reports whether a kind is known to be part of Kubernetes.
func isBuiltin(kind schema.GroupVersionKind) bool {
	return scheme.Scheme.Recognizes(kind) || kind.Group == "apiextensions.k8s.io" || kind.Group == "apiregistration.k8s.io"
}

// builtinShape returns client-go's schema of a kind, or the zero Shape.
func builtinShape(kind schema.GroupVersionKind) model.Shape {
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(kind)
	typed, err := applyconfigurations.NewTypeConverter(scheme.Scheme).ObjectToTyped(empty)
	if err != nil {
		return model.Shape{}
	}
	return model.NewShape(typed.Schema(), typed.TypeRef())
}

// metadataShape is the same for every kind.
func metadataShape() model.Shape {
	return builtinShape(schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}).Field("metadata")
}

// builtinRemoval says when Kubernetes stopped serving an old version of a
// built-in kind, or nothing if it is not known to have.
func builtinRemoval(old schema.GroupVersionKind) string {
	object, err := scheme.Scheme.New(old)
	if lifecycle, ok := object.(interface{ APILifecycleRemoved() (int, int) }); ok {
		major, minor := lifecycle.APILifecycleRemoved()
		return fmt.Sprintf("which Kubernetes removed in %d.%d", major, minor)
	}
	if err != nil && (strings.Contains(old.Version, "alpha") || strings.Contains(old.Version, "beta")) {
		return "which Kubernetes no longer serves"
	}
	return ""
}
