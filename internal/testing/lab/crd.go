package lab

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// InstallCRD creates or changes CRDs, and waits until the server lists their kinds
// and publishes their new schemas. To recognize a new schema, it sets the description
// of each served version to a hash of the CRD.
func (l *Lab) InstallCRD(crds ...*Object) {
	l.Helper()
	l.Must(InstallCRD(l.Context(), l.Config(), crds...))
}

// InstallCRD is [Lab.InstallCRD] for code that has no Lab, such as an Example.
func InstallCRD(ctx context.Context, config *rest.Config, crds ...*Object) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	definitions := client.Resource(schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	})
	awaited := map[schema.GroupVersion][]markedSchema{}
	for _, crd := range crds {
		crd = crd.DeepCopy()
		if err := markSchemas(crd, awaited); err != nil {
			return fmt.Errorf("CRD %s: %w", crd.GetName(), err)
		}
		if _, err := definitions.Apply(ctx, crd.GetName(), crd, metav1.ApplyOptions{FieldManager: "installer", Force: true}); err != nil {
			return err
		}
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	for version, schemas := range awaited {
		if err := retry(ctx, func() error { return published(ctx, server, version, schemas) }); err != nil {
			return fmt.Errorf("waiting until %s is published: %w", version, err)
		}
	}
	return nil
}

type markedSchema struct{ plural, mark string }

// markSchemas marks the schema of each served version, and adds it to awaited.
func markSchemas(crd *Object, awaited map[schema.GroupVersion][]markedSchema) error {
	encoded, err := crd.MarshalJSON()
	if err != nil {
		return err
	}
	mark := fmt.Sprintf("revision-%x", sha256.Sum256(encoded))
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	plural, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "plural")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, item := range versions {
		version, _ := item.(map[string]any)
		if version["served"] != true {
			continue
		}
		if err := unstructured.SetNestedField(version, mark, "schema", "openAPIV3Schema", "description"); err != nil {
			return err
		}
		served := schema.GroupVersion{Group: group, Version: fmt.Sprint(version["name"])}
		awaited[served] = append(awaited[served], markedSchema{plural, mark})
	}
	return unstructured.SetNestedSlice(crd.Object, versions, "spec", "versions")
}

// published checks each place where a client may look. The server updates them separately.
func published(ctx context.Context, server discovery.DiscoveryInterface, version schema.GroupVersion, schemas []markedSchema) error {
	document, err := server.RESTClient().Get().AbsPath("/openapi/v3/apis", version.String()).DoRaw(ctx)
	if err != nil {
		return err
	}
	for _, s := range schemas {
		if !bytes.Contains(document, []byte(s.mark)) {
			return fmt.Errorf("the OpenAPI document lacks the new schema of %s", s.plural)
		}
	}
	index, err := server.RESTClient().Get().AbsPath("/openapi/v3").DoRaw(ctx)
	if !bytes.Contains(index, fmt.Appendf(nil, "%X", sha512.Sum512(document))) {
		return errors.Join(errors.New("the OpenAPI index lacks the document's hash"), err)
	}
	ofVersion, err := server.ServerResourcesForGroupVersion(version.String())
	if err != nil {
		return err
	}
	// The error may be about another test's group, so it counts only if ours is missing.
	_, all, err := server.ServerGroupsAndResources()
	i := slices.IndexFunc(all, func(list *metav1.APIResourceList) bool { return list.GroupVersion == version.String() })
	for _, s := range schemas {
		named := func(resource metav1.APIResource) bool { return resource.Name == s.plural }
		if i < 0 || !slices.ContainsFunc(all[i].APIResources, named) || !slices.ContainsFunc(ofVersion.APIResources, named) {
			return errors.Join(fmt.Errorf("discovery does not list %s", s.plural), err)
		}
	}
	return nil
}
