package crdserver

import (
	"net/http"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func thing(group string) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: group, Scope: apiextensionsv1.ClusterScoped,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Thing", Plural: "things"},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: "v1", Served: true, Storage: true,
			Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
		}},
	}}
}

func TestACRDRebuildsOnlyItsOwnGroupsOpenAPI(t *testing.T) {
	server := New(Options{})
	// A document that was not built again is the same memory.
	address := func(group string) *byte {
		server.catalog()
		text, err := server.documents.last[schema.GroupVersion{Group: group, Version: "v1"}].JSON()
		if err != nil {
			t.Fatal(err)
		}
		return &text[0]
	}
	server.Set(Resource{CRD: thing("a.example.com")})
	server.Set(Resource{CRD: thing("b.example.com")})
	a, b := address("a.example.com"), address("b.example.com")
	server.Set(Resource{CRD: thing("b.example.com")})
	server.Set(Resource{CRD: thing("c.example.com")})
	if address("a.example.com") != a {
		t.Error("the document of an unchanged group was built again")
	}
	if address("b.example.com") == b {
		t.Error("the document of a changed group was kept")
	}
}

func TestAHandlerThatHidesItsScopeIsAnError(t *testing.T) {
	_, err := statusScope(http.HandlerFunc(NotFound), thing("example.com"), "v1")
	if err == nil || !strings.Contains(err.Error(), "did not pass its scope") {
		t.Errorf("got %v", err)
	}
}
