package crdserver

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
)

// catalog serves discovery and OpenAPI for one set of resources.
type catalog struct {
	routes map[string]http.Handler
}

func newCatalog(options Options, resources []*servedResource, documents *documentCache) *catalog {
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(resources))
	for i, resource := range resources {
		crds[i] = resource.crd
	}
	versions := withCustomResources(options.Builtin, crds, documents)
	for _, gv := range options.AlwaysListed {
		if !slices.ContainsFunc(versions, func(listed GroupVersion) bool { return listed.GroupVersion == gv }) {
			versions = append(versions, GroupVersion{GroupVersion: gv, OpenAPIV3: customDocument(nil, gv.Version)})
		}
	}
	c := &catalog{routes: map[string]http.Handler{}}
	c.addDiscovery(versions)
	c.addOpenAPIV3(versions)
	c.addOpenAPIV2(options.BuiltinOpenAPIV2, resources)
	return c
}

func (c *catalog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler, ok := c.routes[strings.TrimSuffix(r.URL.Path, "/")]
	if !ok {
		NotFound(w, r)
		return
	}
	handler.ServeHTTP(w, r)
}

// withCustomResources appends the versions that the CRDs serve, by group and then newest first.
func withCustomResources(builtin []GroupVersion, crds []*apiextensionsv1.CustomResourceDefinition, cache *documentCache) []GroupVersion {
	served := map[schema.GroupVersion][]*apiextensionsv1.CustomResourceDefinition{}
	for _, crd := range crds {
		for _, v := range crd.Spec.Versions {
			if v.Served {
				gv := schema.GroupVersion{Group: crd.Spec.Group, Version: v.Name}
				served[gv] = append(served[gv], crd)
			}
		}
	}
	versions, documents := slices.Clone(builtin), cache.update(served)
	for gv, members := range served {
		var resources []metav1.APIResource
		for _, crd := range members {
			resources = append(resources, APIResources(crd, gv.Version)...)
		}
		if i := slices.IndexFunc(builtin, func(b GroupVersion) bool { return b.GroupVersion == gv }); i >= 0 {
			versions[i].Resources = slices.Concat(builtin[i].Resources, resources)
			continue
		}
		versions = append(versions, GroupVersion{GroupVersion: gv, Resources: resources, OpenAPIV3: documents[gv].Document})
	}
	slices.SortFunc(versions[len(builtin):], func(a, b GroupVersion) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
	})
	return versions
}

// APIResources returns the discovery entries for one version of a CRD: the resource, then its subresources.
func APIResources(crd *apiextensionsv1.CustomResourceDefinition, versionName string) []metav1.APIResource {
	names, namespaced := crd.Spec.Names, crd.Spec.Scope == apiextensionsv1.NamespaceScoped
	main := metav1.APIResource{
		Name: names.Plural, SingularName: names.Singular, Kind: names.Kind, Namespaced: namespaced,
		ShortNames: names.ShortNames, Categories: names.Categories,
		Verbs: []string{"delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"},
	}
	if apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Terminating) {
		main.Verbs = []string{"delete", "deletecollection", "get", "list", "watch"}
	}
	if stored, err := apihelpers.GetCRDStorageVersion(crd); err == nil {
		main.StorageVersionHash = discovery.StorageVersionHash(crd.Spec.Group, stored, names.Kind)
	}
	resources := []metav1.APIResource{main}
	subresources, err := apihelpers.GetSubresourcesForVersion(crd, versionName)
	if err != nil || subresources == nil {
		return resources
	}
	verbs := []string{"get", "patch", "update"}
	if subresources.Status != nil {
		resources = append(resources, metav1.APIResource{Name: names.Plural + "/status", Kind: names.Kind, Namespaced: namespaced, Verbs: verbs})
	}
	if subresources.Scale != nil {
		resources = append(resources, metav1.APIResource{
			Name: names.Plural + "/scale", Group: "autoscaling", Version: "v1", Kind: "Scale", Namespaced: namespaced, Verbs: verbs,
		})
	}
	return resources
}

// rootPath returns "/api/v1" or "/apis/GROUP/VERSION".
func rootPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return path.Join("/api", gv.Version)
	}
	return path.Join("/apis", gv.Group, gv.Version)
}

func (c *catalog) addDiscovery(versions []GroupVersion) {
	groups := &metav1.APIGroupList{Groups: []metav1.APIGroup{}}
	var details []apidiscoveryv2.APIGroupDiscovery
	for _, gv := range versions {
		lister := discovery.APIResourceListerFunc(func() []metav1.APIResource { return gv.Resources })
		c.routes[rootPath(gv.GroupVersion)] = discovery.NewAPIVersionHandler(apiserver.Codecs, gv.GroupVersion, lister)
		if gv.Group == "" {
			core := serveAggregated(apidiscoveryv2.APIGroupDiscovery{Versions: []apidiscoveryv2.APIVersionDiscovery{aggregate(gv)}})
			c.routes["/api"] = aggregated.WrapAggregatedDiscoveryToHandler(serveObject(&metav1.APIVersions{Versions: []string{gv.Version}}), core, nil)
			continue
		}
		entry := metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version}
		i := slices.IndexFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == gv.Group })
		if i < 0 {
			i = len(groups.Groups)
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: gv.Group, PreferredVersion: entry})
			details = append(details, apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: gv.Group}})
		}
		groups.Groups[i].Versions = append(groups.Groups[i].Versions, entry)
		details[i].Versions = append(details[i].Versions, aggregate(gv))
	}
	for _, group := range groups.Groups {
		c.routes["/apis/"+group.Name] = serveObject(&group)
	}
	c.routes["/apis"] = aggregated.WrapAggregatedDiscoveryToHandler(serveObject(groups), serveAggregated(details...), nil)
}

var asksForV2 = regexp.MustCompile(`\bv=v2\b`)

// serveAggregated does the work of upstream's ResourceManager, which would log a line for each group version.
func serveAggregated(groups ...apidiscoveryv2.APIGroupDiscovery) http.Handler {
	return reportingErrors(func(w http.ResponseWriter, r *http.Request) error {
		format := "v2beta1" // the same fields under an older name
		if asksForV2.MatchString(r.Header.Get("Accept")) {
			format = "v2"
		}
		data, err := json.Marshal(apidiscoveryv2.APIGroupDiscoveryList{
			TypeMeta: metav1.TypeMeta{APIVersion: apidiscoveryv2.GroupName + "/" + format, Kind: "APIGroupDiscoveryList"},
			Items:    groups,
		})
		if err != nil {
			return err
		}
		w.Header().Set("Vary", "Accept")
		serveBytes(w, r, "application/json;g="+apidiscoveryv2.GroupName+";v="+format+";as=APIGroupDiscoveryList", digest(data), data)
		return nil
	})
}

func aggregate(gv GroupVersion) apidiscoveryv2.APIVersionDiscovery {
	resources := slices.Clone(gv.Resources)
	for i := range resources {
		if resources[i].Version == "" {
			resources[i].Group, resources[i].Version = gv.Group, gv.Version
		}
	}
	converted, err := endpoints.ConvertGroupVersionIntoToDiscovery(resources)
	freshness := apidiscoveryv2.DiscoveryFreshnessCurrent
	if err != nil {
		freshness = apidiscoveryv2.DiscoveryFreshnessStale
	}
	return apidiscoveryv2.APIVersionDiscovery{Version: gv.Version, Resources: converted, Freshness: freshness}
}

func serveObject(object runtime.Object) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Encoding sets the kind on the object, so each request gets its own.
		responsewriters.WriteObjectNegotiated(apiserver.Codecs, negotiation.DefaultEndpointRestrictions,
			schema.GroupVersion{}, w, r, http.StatusOK, object.DeepCopyObject(), false)
	})
}
