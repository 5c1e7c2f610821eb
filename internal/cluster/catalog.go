package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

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
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.clientGoConfig(), c.client)
	if err != nil {
		return nil, fmt.Errorf("setting up discovery: %w", err)
	}
	var catalog *Catalog
	discover := func(ctx context.Context) error {
		groups, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, client)
		failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
		if err != nil && !partial {
			return err
		}
		catalog = newCatalog(groups, lists, failed)
		return nil
	}
	// Discovery is two requests, and each has the right to one 401 for a token that has expired.
	if err = c.callClientGo(ctx, discover); apierrors.IsUnauthorized(err) {
		err = c.callClientGo(ctx, discover)
	}
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, fmt.Errorf("discovering the server's kinds: %w", err)
	}
	if len(catalog.all) == 0 && len(catalog.Broken) == 0 {
		return nil, fmt.Errorf("the server at %s serves no kinds", c.base.Host)
	}
	return catalog, nil
}

func newCatalog(groups []*metav1.APIGroup, lists []*metav1.APIResourceList, failed map[schema.GroupVersion]error) *Catalog {
	catalog := &Catalog{Broken: map[schema.GroupVersion]error{}}
	for version, cause := range failed {
		if _, stale := errors.AsType[discovery.StaleGroupVersionError](cause); stale {
			catalog.Broken[version] = errors.New("its API server does not answer")
		} else if !apierrors.IsNotFound(cause) {
			catalog.Broken[version] = cause
		}
	}
	// The lists come in any order. The groups come in the server's.
	byVersion := map[string]*metav1.APIResourceList{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list
	}
	for _, group := range groups {
		for _, listed := range group.Versions {
			version := schema.GroupVersion{Group: group.Name, Version: listed.Version}
			if list := byVersion[version.String()]; list != nil {
				catalog.add(version, *list)
			}
		}
	}
	return catalog
}

func (c *Catalog) add(version schema.GroupVersion, list metav1.APIResourceList) {
	for _, resource := range resourcesIn(version, list) {
		i := slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Plural })
		listed := list.APIResources[i]
		c.all = append(c.all, Served{
			Resource: resource,
			Singular: listed.SingularName, ShortNames: listed.ShortNames, Categories: listed.Categories, Verbs: listed.Verbs,
		})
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
//
// It does not use restmapper, which lets the start of one group's name compete with
// the full name of another, and so can pick a kind that the user did not name.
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
			i := slices.IndexFunc(c.all, func(s Served) bool { return qualifies(s) && slices.Contains(names(s), name) })
			if i >= 0 {
				return []Served{c.all[i]}, nil
			}
		}
	}
	members := slices.DeleteFunc(c.Kinds(), func(s Served) bool { return !slices.Contains(s.Categories, text) })
	if len(members) > 0 {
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
