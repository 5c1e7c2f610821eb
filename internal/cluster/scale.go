package cluster

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// Replicas returns the field that the scale subresource of a custom resource
// sets. Only its CRD says which, so it is nil for a user who may not read that.
func (c *Cluster) Replicas(ctx context.Context, resource Resource) (fieldpath.Path, error) {
	if !resource.hasScale {
		return nil, nil
	}
	field, _, err := c.replicas.get(ctx, resource, func() (fieldpath.Path, error) {
		var crd struct {
			Spec struct {
				Versions []struct {
					Name         string `json:"name"`
					Subresources struct {
						Scale struct {
							Path string `json:"specReplicasPath"`
						} `json:"scale"`
					} `json:"subresources"`
				} `json:"versions"`
			} `json:"spec"`
		}
		name := resource.Plural + "." + resource.Group
		err := c.getJSON(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"+name, &crd)
		if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading the definition of %s: %w", name, err)
		}
		for _, version := range crd.Spec.Versions {
			if path, ok := strings.CutPrefix(version.Subresources.Scale.Path, "."); ok && version.Name == resource.Version {
				return tree.Path(strings.Split(path, ".")...), nil
			}
		}
		return nil, nil
	})
	return field, err
}
