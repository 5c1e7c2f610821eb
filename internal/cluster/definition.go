package cluster

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// A definedVersion is what a CRD says of one of its versions.
type definedVersion struct {
	Name   string `json:"name"`
	Schema struct {
		Root *spec.Schema `json:"openAPIV3Schema"`
	} `json:"schema"`
	Subresources struct {
		Scale struct {
			Path string `json:"specReplicasPath"`
		} `json:"scale"`
	} `json:"subresources"`
}

// definition reads the CRD of a resource. The error is a 404 for a kind that has none.
func (c *Cluster) definition(ctx context.Context, resource Resource) (definedVersion, error) {
	var crd struct {
		Spec struct {
			Versions []definedVersion `json:"versions"`
		} `json:"spec"`
	}
	name := resource.Plural + "." + resource.Group
	if err := c.getJSON(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"+name, &crd); err != nil {
		return definedVersion{}, fmt.Errorf("reading the definition of %s: %w", name, err)
	}
	for _, version := range crd.Spec.Versions {
		if version.Name == resource.Version {
			return version, nil
		}
	}
	return definedVersion{}, nil
}

// Replicas returns the field that the scale subresource of a custom resource
// sets. Only its CRD says which, so it is nil for a user who may not read that.
func (c *Cluster) Replicas(ctx context.Context, resource Resource) (fieldpath.Path, error) {
	if !resource.hasScale {
		return nil, nil
	}
	field, _, err := c.replicas.get(ctx, resource, func() (fieldpath.Path, error) {
		version, err := c.definition(ctx, resource)
		if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if path, ok := strings.CutPrefix(version.Subresources.Scale.Path, "."); ok {
			return tree.Path(strings.Split(path, ".")...), nil
		}
		return nil, nil
	})
	return field, err
}
