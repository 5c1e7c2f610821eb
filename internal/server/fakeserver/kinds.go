package fakeserver

import (
	"cmp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
)

// Kind is how one version of a kind is served.
type Kind struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
	// HasStatus and Declared are set only for a kind that [Server.Declare] serves.
	HasStatus, Declared bool
	// Schema is for [Server.Declare] alone, and is not validated. Nil takes any content.
	Schema *apiextensionsv1.JSONSchemaProps
}

func (k Kind) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Plural}
}

// apiService has its Go type in kube-aggregator. It is stored like a custom resource, and routes nothing.
var apiService = Kind{
	GroupVersionKind: schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
	Plural:           "apiservices", HasStatus: true,
}

// Find returns how a kind is served, if it is.
func (s *Server) Find(gvk schema.GroupVersionKind) (Kind, bool) {
	if resource, ok := builtin.ResourceFor(gvk); ok {
		return Kind{GroupVersionKind: gvk, Plural: resource.Name, Namespaced: resource.Namespaced}, true
	}
	found := s.crds.find(gvk.GroupKind())
	if found == nil {
		return Kind{}, false
	}
	spec := found.crd.Spec
	i := slices.IndexFunc(spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == gvk.Version && v.Served })
	if i < 0 {
		return Kind{}, false
	}
	return Kind{
		GroupVersionKind: gvk, Plural: spec.Names.Plural, Namespaced: spec.Scope == apiextensionsv1.NamespaceScoped,
		Declared: found.declared && gvk != apiService.GroupVersionKind, HasStatus: found.declared && spec.Versions[i].Subresources != nil,
	}, true
}

// kindMapper has the one method of a RESTMapper that policies and the garbage collector call.
type kindMapper struct {
	meta.RESTMapper
	server *Server
}

func (m kindMapper) RESTMapping(groupKind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	for _, version := range versions {
		kind, ok := m.server.Find(groupKind.WithVersion(version))
		if !ok {
			continue
		}
		mapping := &meta.RESTMapping{
			Resource: kind.groupResource().WithVersion(version), GroupVersionKind: kind.GroupVersionKind, Scope: meta.RESTScopeRoot,
		}
		if kind.Namespaced {
			mapping.Scope = meta.RESTScopeNamespace
		}
		return mapping, nil
	}
	return nil, &meta.NoKindMatchError{GroupKind: groupKind, SearchedVersions: versions}
}

// HasObjects reports whether any object of a kind is stored.
func (s *Server) HasObjects(kind Kind) bool {
	return s.db.Count(crdserver.KeyPrefix(kind.groupResource())) > 0
}

// Declare serves a kind that has no CRD.
// The CRD API does not list it. It does nothing if a CRD defines the kind, and a CRD that comes later replaces it.
func (s *Server) Declare(kind Kind) {
	s.crds.mu.Lock()
	defer s.crds.mu.Unlock()
	crd := &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: kind.Group,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: kind.Plural, Singular: strings.ToLower(kind.Kind)},
	}}
	if kind == apiService {
		crd.Spec.Names.Categories = []string{"api-extensions"}
	}
	if earlier := s.crds.findLocked(kind.GroupKind()); earlier != nil {
		if !earlier.declared {
			return
		}
		crd = earlier.crd.DeepCopy()
	}
	crd.Name, crd.UID = crd.Spec.Names.Plural+"."+kind.Group, uuid.NewUUID()
	crd.Spec.Scope = apiextensionsv1.ClusterScoped
	if kind.Namespaced {
		crd.Spec.Scope = apiextensionsv1.NamespaceScoped
	}
	if !slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == kind.Version }) {
		crd.Spec.Versions = append(crd.Spec.Versions, declaredVersion(kind, len(crd.Spec.Versions) == 0))
	}
	s.crds.serve(&definition{crd: crd, declared: true}, s.inMemory())
}

// inMemory is how the fake keeps custom resources: as the version of Kubernetes that it reports does.
func (s *Server) inMemory() crdserver.Resource {
	return crdserver.Resource{Storage: s.openStorage, Admission: s.admission, StatusOwnsMetadata: true}
}

func declaredVersion(kind Kind, stored bool) apiextensionsv1.CustomResourceDefinitionVersion {
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name: kind.Version, Served: true, Storage: stored,
		Schema: &apiextensionsv1.CustomResourceValidation{
			OpenAPIV3Schema: cmp.Or(kind.Schema, &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}),
		},
	}
	if kind.HasStatus {
		version.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	}
	return version
}

// Mount serves a resource over a storage of the caller's, with discovery and OpenAPI, as if it were aggregated.
func (s *Server) Mount(resource crdserver.Resource) {
	s.crds.mu.Lock()
	defer s.crds.mu.Unlock()
	crd := resource.CRD.DeepCopy()
	crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
	s.crds.serve(&definition{crd: crd}, resource)
}
