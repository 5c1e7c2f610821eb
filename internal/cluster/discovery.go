package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Resource is a kind as the server serves it.
type Resource struct {
	schema.GroupVersionKind
	// Plural is its name in URLs.
	Plural     string
	Namespaced bool
	// HasStatus says that status is a subresource.
	HasStatus bool
	hasScale  bool
}

// path returns the URL path of a collection, or with a name of one object.
func (r Resource) path(namespace, name string) string {
	path := versionPath(r.GroupVersion())
	if r.Namespaced && namespace != "" {
		path += "/namespaces/" + namespace
	}
	path += "/" + r.Plural
	if name != "" {
		path += "/" + name
	}
	return path
}

func versionPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api/" + version.Version
	}
	return "/apis/" + version.String()
}

// An UnknownKindError says that the server does not serve a kind in a version.
type UnknownKindError struct{ Kind schema.GroupVersionKind }

func (e *UnknownKindError) Error() string {
	return fmt.Sprintf("the server has no kind %q in %s", e.Kind.Kind, e.Kind.GroupVersion())
}

// Unwrap returns the error that client-go gives, so that [meta.IsNoMatchError] is true.
func (e *UnknownKindError) Unwrap() error {
	return &meta.NoKindMatchError{GroupKind: e.Kind.GroupKind(), SearchedVersions: []string{e.Kind.Version}}
}

// discovered is the answer of one API version's discovery.
type discovered struct {
	resources []Resource
	asked     time.Time
}

// Resource looks a kind up. It fetches the discovery of that one API version,
// so a broken group elsewhere does no harm, and fetches it again for a kind
// that it lacks, so a CRD that arrives later is seen.
func (c *Cluster) Resource(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	return c.resourceSince(ctx, kind, time.Time{})
}

// resourceSince is Resource, by an answer that is no older than since.
func (c *Cluster) resourceSince(ctx context.Context, kind schema.GroupVersionKind, since time.Time) (Resource, error) {
	version := kind.GroupVersion()
	for {
		known, fresh, err := c.resources.get(ctx, version.String(), func() (discovered, error) {
			asked := time.Now()
			resources, err := c.discover(ctx, version)
			return discovered{resources, asked}, err
		})
		if err != nil {
			return Resource{}, fmt.Errorf("discovering %s: %w", version, err)
		}
		i := slices.IndexFunc(known.resources, func(r Resource) bool { return r.Kind == kind.Kind })
		switch {
		case i >= 0 && (fresh || !known.asked.Before(since)):
			return known.resources[i], nil
		case fresh:
			return Resource{}, &UnknownKindError{kind}
		}
		c.Forget(version)
	}
}

// forgetIfRemoved drops the discovery of a resource if err is the 404 of a URL that
// the server does not serve. The 404 of a missing object names that object.
func (c *Cluster) forgetIfRemoved(resource Resource, err error) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if ok && apierrors.IsNotFound(err) && (status.ErrStatus.Details == nil || status.ErrStatus.Details.Name == "") {
		c.Forget(resource.GroupVersion())
	}
}

// Forget drops what is known of the resources of an API version.
func (c *Cluster) Forget(version schema.GroupVersion) { c.resources.forget(version.String()) }

func (c *Cluster) discover(ctx context.Context, version schema.GroupVersion) ([]Resource, error) {
	var list metav1.APIResourceList
	if err := c.getJSON(ctx, versionPath(version), &list); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return resourcesIn(version, list), nil
}

// resourcesIn puts first the resources that store objects. Several may have one kind: OpenShift
// lists processedtemplates, which can only be created, before templates.
func resourcesIn(version schema.GroupVersion, list metav1.APIResourceList) []Resource {
	missingVerbs := func(resource metav1.APIResource) int {
		return len(slices.DeleteFunc([]string{"get", "list", "patch"}, func(verb string) bool { return slices.Contains(resource.Verbs, verb) }))
	}
	byUse := func(a, b metav1.APIResource) int { return missingVerbs(a) - missingVerbs(b) }
	var resources []Resource
	for _, resource := range slices.SortedStableFunc(slices.Values(list.APIResources), byUse) {
		if strings.Contains(resource.Name, "/") {
			continue
		}
		has := func(subresource string) bool {
			return slices.ContainsFunc(list.APIResources, func(other metav1.APIResource) bool {
				return other.Name == resource.Name+"/"+subresource
			})
		}
		resources = append(resources, Resource{
			GroupVersionKind: version.WithKind(resource.Kind),
			Plural:           resource.Name,
			Namespaced:       resource.Namespaced,
			HasStatus:        has("status"),
			hasScale:         has("scale"),
		})
	}
	return resources
}

// Preferred looks a kind up in the best version that serves it.
func (c *Cluster) Preferred(ctx context.Context, kind schema.GroupKind) (Resource, error) {
	versions := []string{"v1"}
	if kind.Group != "" {
		var group metav1.APIGroup
		if err := c.getJSON(ctx, "/apis/"+kind.Group, &group); err != nil && !apierrors.IsNotFound(err) {
			return Resource{}, fmt.Errorf("discovering %s: %w", kind.Group, err)
		}
		versions = nil
		for _, version := range group.Versions { // The server lists the best first.
			versions = append(versions, version.Version)
		}
	}
	for _, version := range versions {
		if resource, err := c.Resource(ctx, kind.WithVersion(version)); !IsUnknownKind(err) {
			return resource, err
		}
	}
	return Resource{}, &UnknownKindError{kind.WithVersion("*")}
}

func (c *Cluster) getJSON(ctx context.Context, path string, into any) error {
	reply, err := c.do(ctx, request{method: http.MethodGet, path: path})
	if err != nil {
		return err
	}
	if err := json.Unmarshal(reply.Body, into); err != nil {
		return fmt.Errorf("the answer to GET %s is not an API server's: %w", path, err)
	}
	return nil
}

// IsUnknownKind reports whether err is an [UnknownKindError].
func IsUnknownKind(err error) bool {
	_, ok := errors.AsType[*UnknownKindError](err)
	return ok
}
