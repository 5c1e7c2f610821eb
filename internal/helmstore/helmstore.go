// Package helmstore finds Helm's records of a release in a cluster.
package helmstore

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/helmrecord"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// drivers are the kinds that Helm can keep its records in. The first is its default.
var drivers = []cluster.Resource{
	{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, Plural: "secrets", Namespaced: true},
	{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, Plural: "configmaps", Namespaced: true},
}

// Deployed returns the latest record of a release that has the status "deployed", or nil if
// the namespace holds none. It needs the right to list Secrets there, or ConfigMaps if Helm
// keeps its records in those. apierrors.IsForbidden sees through its error.
func Deployed(ctx context.Context, c *cluster.Cluster, namespace, release string) (*helmrecord.Record, error) {
	selector, err := labels.ValidatedSelectorFromSet(labels.Set{"owner": "helm", "status": "deployed", "name": release})
	if err != nil || namespace == "" {
		return nil, nil //nolint:nilerr // Helm cannot have made a release of such a name.
	}
	var firstErr error
	for _, driver := range drivers {
		content, err := latest(ctx, c, driver, cluster.ListOptions{Namespace: namespace, LabelSelector: selector.String()})
		if err == nil && content != nil {
			return helmrecord.Decode(content)
		}
		firstErr = cmp.Or(firstErr, err)
	}
	if firstErr != nil {
		return nil, fmt.Errorf("looking for the record of the Helm release %s/%s: %w", namespace, release, firstErr)
	}
	return nil, nil
}

// latest returns the listed record with the highest revision. An interrupted upgrade can leave several.
func latest(ctx context.Context, c *cluster.Cluster, driver cluster.Resource, options cluster.ListOptions) (tree.Map, error) {
	var items []cluster.Raw
	err := c.List(ctx, driver, options, func(page cluster.Page) bool {
		items = append(items, page.Items...)
		return true
	})
	if err != nil {
		return nil, err
	}
	var found tree.Map
	highest := 0
	for _, item := range items {
		object, err := item.Object(driver)
		if err != nil {
			return nil, err
		}
		if revision, _ := strconv.Atoi(tree.Field[string](object.Content, "metadata", "labels", "version")); revision > highest {
			found, highest = object.Content, revision
		}
	}
	return found, nil
}

// HasLater reports whether a release has a revision after a deployed one. That revision has
// failed or is under way, so the live objects may be of either.
func HasLater(ctx context.Context, c *cluster.Cluster, record *helmrecord.Record) (found bool, err error) {
	options := cluster.ListOptions{
		Namespace: record.Namespace, MetadataOnly: true,
		LabelSelector: fmt.Sprintf("owner=helm,name=%s,version>%d", record.Name, record.Revision),
	}
	refused := 0
	for _, driver := range drivers {
		err = c.List(ctx, driver, options, func(page cluster.Page) bool {
			found = found || len(page.Items) > 0
			return !found
		})
		// The user may be allowed to list only the kind that holds the records.
		if apierrors.IsForbidden(err) && refused == 0 {
			refused++
		} else if err != nil {
			return false, fmt.Errorf("looking for later revisions of the Helm release %s/%s: %w", record.Namespace, record.Name, err)
		}
	}
	return found, nil
}
