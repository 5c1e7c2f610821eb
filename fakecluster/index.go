package fakecluster

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type index struct {
	sample runtime.Object
	field  string
	values client.IndexerFunc
}

type indexKey struct {
	kind  schema.GroupVersionKind
	field string
}

func resolveIndexes(indexes []index, scheme *runtime.Scheme) (map[indexKey]index, error) {
	byKey := map[indexKey]index{}
	for _, one := range indexes {
		gvk, err := kindOf(one.sample, scheme)
		if err != nil {
			return nil, fmt.Errorf("index %q on %T: %w", one.field, one.sample, err)
		}
		key := indexKey{gvk, one.field}
		if _, twice := byKey[key]; twice {
			return nil, fmt.Errorf("index %q on %s is given twice", one.field, gvk.Kind)
		}
		byKey[key] = one
	}
	return byKey, nil
}

// List answers a selector's indexed fields itself, and leaves the others to the server.
func (c *clusterClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(opts)
	inner, gvk, err := c.forList(list, options.Namespace)
	if err != nil {
		return err
	}
	indexed, others, err := c.splitSelector(gvk, options.FieldSelector)
	if err != nil {
		return err
	}
	if len(indexed) == 0 {
		return inner.List(ctx, list, opts...)
	}
	limit := options.Limit
	options.FieldSelector, options.Limit = others, 0
	if err := inner.List(ctx, list, options); err != nil {
		return err
	}
	items, err := meta.ExtractList(list)
	if err != nil {
		return err
	}
	for _, requirement := range indexed {
		items = slices.DeleteFunc(items, func(item runtime.Object) bool {
			return !slices.Contains(c.indexes[indexKey{gvk, requirement.Field}].values(item.(client.Object)), requirement.Value)
		})
	}
	if limit > 0 && int64(len(items)) > limit {
		items = items[:limit]
	}
	return meta.SetList(list, items)
}

func (c *clusterClient) splitSelector(gvk schema.GroupVersionKind, selector fields.Selector) (indexed fields.Requirements, others fields.Selector, err error) {
	if selector == nil {
		return nil, nil, nil
	}
	var terms []fields.Selector
	for _, requirement := range selector.Requirements() {
		_, isIndexed := c.indexes[indexKey{gvk, requirement.Field}]
		switch negated := requirement.Operator == selection.NotEquals; {
		case isIndexed && negated:
			return nil, nil, fmt.Errorf("field selector %q: an index answers only for equal values", selector)
		case isIndexed:
			indexed = append(indexed, requirement)
		case negated:
			terms = append(terms, fields.OneTermNotEqualSelector(requirement.Field, requirement.Value))
		default:
			terms = append(terms, fields.OneTermEqualSelector(requirement.Field, requirement.Value))
		}
	}
	return indexed, fields.AndSelectors(terms...), nil
}
