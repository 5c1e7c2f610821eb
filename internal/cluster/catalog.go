package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// acceptAggregated asks for every group's resources in one answer. A server
// that cannot give that names only its groups.
const acceptAggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"

// A Served is one kind in one version, with the names that people call it by.
type Served struct {
	Resource
	Singular   string
	ShortNames []string
	Categories []string
	Verbs      []string
}

// Can reports whether the resource has a verb, such as "list".
func (s Served) Can(verb string) bool { return slices.Contains(s.Verbs, verb) }

// A Catalog is all that a server serves.
type Catalog struct {
	// Broken holds the API versions whose discovery failed, with the cause.
	Broken map[schema.GroupVersion]error
	// all is in the server's order, which puts the best group and version first.
	all []Served
}

// Catalog discovers every kind. A broken API version is no error.
func (c *Cluster) Catalog(ctx context.Context) (*Catalog, error) {
	catalog := &Catalog{Broken: map[schema.GroupVersion]error{}}
	for _, root := range []string{"/api", "/apis"} {
		if err := c.addRoot(ctx, catalog, root); err != nil {
			return nil, fmt.Errorf("discovering the server's kinds: %w", err)
		}
	}
	if len(catalog.all) == 0 && len(catalog.Broken) == 0 {
		return nil, fmt.Errorf("the server at %s serves no kinds", c.base.Host)
	}
	return catalog, nil
}

func (c *Cluster) addRoot(ctx context.Context, catalog *Catalog, root string) error {
	reply, err := c.do(ctx, request{method: http.MethodGet, path: root, accept: acceptAggregated})
	if apierrors.IsNotFound(err) {
		return nil // An aggregated server on its own has no core group.
	} else if err != nil {
		return err
	}
	// The answer is of one of three types, whose fields do not clash.
	var answer struct {
		Items    []discoveryv2.APIGroupDiscovery `json:"items"`
		Versions []string                        `json:"versions"`
		Groups   []metav1.APIGroup               `json:"groups"`
	}
	if err := json.Unmarshal(reply.Body, &answer); err != nil {
		return fmt.Errorf("the answer to GET %s is not an API server's: %w", root, err)
	}
	for _, group := range answer.Items {
		catalog.addAggregated(group)
	}
	var versions []schema.GroupVersion
	for _, version := range answer.Versions {
		versions = append(versions, schema.GroupVersion{Version: version})
	}
	for _, group := range answer.Groups {
		for _, version := range group.Versions {
			versions = append(versions, schema.GroupVersion{Group: group.Name, Version: version.Version})
		}
	}
	c.addOneByOne(ctx, catalog, versions)
	return context.Cause(ctx)
}

func (c *Catalog) addAggregated(group discoveryv2.APIGroupDiscovery) {
	for _, served := range group.Versions {
		version := schema.GroupVersion{Group: group.Name, Version: served.Version}
		if served.Freshness == discoveryv2.DiscoveryFreshnessStale {
			c.Broken[version] = errors.New("its API server does not answer")
			continue
		}
		for _, resource := range served.Resources {
			if resource.ResponseKind == nil || resource.ResponseKind.Kind == "" {
				continue // It has only subresources.
			}
			c.all = append(c.all, Served{
				Resource: Resource{
					GroupVersionKind: version.WithKind(resource.ResponseKind.Kind),
					Plural:           resource.Resource,
					Namespaced:       resource.Scope == discoveryv2.ScopeNamespace,
					HasStatus: slices.ContainsFunc(resource.Subresources, func(sub discoveryv2.APISubresourceDiscovery) bool {
						return sub.Subresource == "status"
					}),
				},
				Singular: resource.SingularResource, ShortNames: resource.ShortNames, Categories: resource.Categories, Verbs: resource.Verbs,
			})
		}
	}
}

func (c *Cluster) addOneByOne(ctx context.Context, catalog *Catalog, versions []schema.GroupVersion) {
	lists, errs := make([]metav1.APIResourceList, len(versions)), make([]error, len(versions))
	var fetches sync.WaitGroup
	for i, version := range versions {
		fetches.Go(func() { errs[i] = c.getJSON(ctx, versionPath(version), &lists[i]) })
	}
	fetches.Wait()
	for i, version := range versions {
		if errs[i] != nil && !apierrors.IsNotFound(errs[i]) {
			catalog.Broken[version] = errs[i]
		}
		for _, resource := range resourcesIn(version, lists[i]) {
			listed := lists[i].APIResources[slices.IndexFunc(lists[i].APIResources, func(r metav1.APIResource) bool {
				return r.Name == resource.Plural
			})]
			catalog.all = append(catalog.all, Served{
				Resource: resource,
				Singular: listed.SingularName, ShortNames: listed.ShortNames, Categories: listed.Categories, Verbs: listed.Verbs,
			})
		}
	}
}

// Kinds returns each kind once, in its best version.
func (c *Catalog) Kinds() []Served {
	seen := map[schema.GroupResource]bool{}
	var kinds []Served
	for _, served := range c.all {
		if id := (schema.GroupResource{Group: served.Group, Resource: served.Plural}); !seen[id] {
			seen[id], kinds = true, append(kinds, served)
		}
	}
	return kinds
}

// Removed reports whether the server is known not to serve a kind in a version.
func (c *Catalog) Removed(kind schema.GroupVersionKind) bool {
	return c.Broken[kind.GroupVersion()] == nil &&
		!slices.ContainsFunc(c.all, func(served Served) bool { return served.GroupVersionKind == kind })
}

// Resolve finds the kinds that a name stands for, as kubectl does: a plural,
// singular, kind or short name in any case, alone or followed by .GROUP or
// .VERSION.GROUP. Only a category, such as "all", gives more than one.
func (c *Catalog) Resolve(text string) ([]Served, error) {
	name, qualifier, _ := strings.Cut(strings.ToLower(text), ".")
	// A full name wins over a short one, and a full group over the start of one.
	for _, qualifies := range []func(Served) bool{
		func(s Served) bool { return qualifier == "" || qualifier == s.Group },
		func(s Served) bool {
			return qualifier == s.Version+"."+s.Group || qualifier == s.Version && s.Group == ""
		},
		func(s Served) bool { return strings.HasPrefix(s.Group, qualifier+".") },
	} {
		for _, names := range []func(Served) []string{Served.fullNames, func(s Served) []string { return s.ShortNames }} {
			if i := slices.IndexFunc(c.all, func(s Served) bool { return qualifies(s) && slices.Contains(names(s), name) }); i >= 0 {
				return []Served{c.all[i]}, nil
			}
		}
	}
	if members := slices.DeleteFunc(c.Kinds(), func(s Served) bool { return !slices.Contains(s.Categories, text) }); len(members) > 0 {
		return members, nil
	}
	for version, cause := range c.Broken {
		if version.Group != "" && strings.HasSuffix(qualifier, version.Group) {
			return nil, fmt.Errorf("discovering %s: %w", version, cause)
		}
	}
	return nil, fmt.Errorf(`the server has no resource type %q; "kubectl api-resources" lists those that it has`, text)
}

func (s Served) fullNames() []string {
	kind := strings.ToLower(s.Kind)
	return []string{s.Plural, cmp.Or(s.Singular, kind), kind}
}

// Name returns the resource's name in full, as in deployments.apps.
func (s Served) Name() string {
	return schema.GroupResource{Group: s.Group, Resource: s.Plural}.String()
}
