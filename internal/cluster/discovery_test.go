package cluster

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOfTwoResourcesOfOneKindTheOneThatStoresObjectsIsUsed(t *testing.T) {
	version := schema.GroupVersion{Group: "template.openshift.io", Version: "v1"}
	c := answer(200, `{"resources": [
		{"name": "processedtemplates", "kind": "Template", "verbs": ["create"]},
		{"name": "templates", "kind": "Template", "verbs": ["create", "get", "list", "patch"]}]}`).cluster(t, Options{})
	if resource, err := c.Resource(t.Context(), version.WithKind("Template")); err != nil || resource.Plural != "templates" {
		t.Errorf("the kind is looked up as %q, %v", resource.Plural, err)
	}

	var list metav1.APIResourceList
	if err := c.getJSON(t.Context(), versionPath(version), &list); err != nil {
		t.Fatal(err)
	}
	var catalog Catalog
	catalog.add(version, list)
	if found, err := catalog.Resolve("template"); err != nil || found[0].Plural != "templates" {
		t.Errorf("the name is resolved to %v, %v", found, err)
	}
}
