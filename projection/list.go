package projection

import (
	"context"
	"fmt"
	goruntime "runtime"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/util/workqueue"
)

// pageSize is the most that one request asks of the backing server.
const pageSize = 500

// GetList implements [storage.Interface]. A continue token is the backing server's, so any replica can take it.
func (s *viewStorage) GetList(ctx context.Context, key string, options storage.ListOptions, out runtime.Object) error {
	list, ok := out.(*unstructured.UnstructuredList)
	if !ok {
		return fmt.Errorf("a list of views is unstructured, but the registry passed a %T", out)
	}
	id := s.parseKey(key)
	query, err := s.query(id, options)
	if err != nil {
		return err
	}
	whole := options.Predicate.Limit <= 0 && query.Continue == ""
	if whole && query.ResourceVersion != "" && query.ResourceVersionMatch == "" {
		// With a limit, a bare resourceVersion would come to mean that very version.
		query.ResourceVersionMatch = metav1.ResourceVersionMatchNotOlderThan
	}
	err = s.collect(ctx, id.namespace, query, pageSize, options.Predicate, list)
	if whole && apierrors.IsResourceExpired(err) {
		// The pages were our idea, so their expiry is not the client's problem.
		err = s.collect(ctx, id.namespace, query, 0, options.Predicate, list)
	}
	return s.readError(ctx, "", err)
}

// collect reads pages until the client's limit is met. It never asks for more than is
// missing, so the token that it returns names an object of the view and no other.
func (s *viewStorage) collect(
	ctx context.Context, namespace string, query metav1.ListOptions, size int64,
	predicate storage.SelectionPredicate, list *unstructured.UnstructuredList,
) error {
	list.Items = nil
	for {
		query.Limit = size
		if predicate.Limit > 0 {
			query.Limit = min(size, predicate.Limit-int64(len(list.Items)))
		}
		page, err := s.client.list(ctx, namespace, query)
		if err != nil {
			return err
		}
		list.Items = append(list.Items, s.views(ctx, page, predicate)...)
		if page.Metadata.Continue == "" || (predicate.Limit > 0 && int64(len(list.Items)) >= predicate.Limit) {
			list.SetResourceVersion(page.Metadata.ResourceVersion)
			list.SetContinue(page.Metadata.Continue)
			return nil
		}
		query.Continue, query.ResourceVersion, query.ResourceVersionMatch = page.Metadata.Continue, "", ""
	}
}

// views projects a page on all processors, and keeps its order.
func (s *viewStorage) views(ctx context.Context, page backingList, predicate storage.SelectionPredicate) []unstructured.Unstructured {
	const piece = 25
	views := make([]unstructured.Unstructured, len(page.Items))
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), goruntime.GOMAXPROCS(0), len(views), func(i int) {
		if view := s.matching(ctx, &unstructured.Unstructured{Object: page.Items[i]}, predicate); view != nil {
			views[i] = *view
		}
	}, workqueue.WithChunkSize(piece))
	return slices.DeleteFunc(views, func(view unstructured.Unstructured) bool { return view.Object == nil })
}

// matching returns the view of an object that the backing server has selected by its labels, or nil.
func (s *viewStorage) matching(
	ctx context.Context, backing *unstructured.Unstructured, predicate storage.SelectionPredicate,
) *unstructured.Unstructured {
	name, ok := s.viewName(backing)
	if !ok {
		return nil
	}
	if by := predicate.Field; by != nil && !by.Empty() &&
		!by.Matches(fields.Set{"metadata.name": name, "metadata.namespace": backing.GetNamespace()}) {
		return nil
	}
	view := s.view(ctx, backing)
	if state := requestFrom(ctx); state.deletesCollection {
		state.listed.put(objectID{namespace: backing.GetNamespace(), name: name}, snapshot{backing: backing, view: view.DeepCopy()})
	}
	return view
}

// query hands the selection by labels to the backing server. Only it knows, in a watch, that an object has stopped matching.
func (s *viewStorage) query(id objectID, options storage.ListOptions) (metav1.ListOptions, error) {
	selector := labels.SelectorFromValidatedSet(s.backing.Labels)
	if options.Predicate.Label != nil {
		requirements, _ := options.Predicate.Label.Requirements()
		for _, r := range requirements {
			lowered, err := labels.NewRequirement(s.keys.backingKey(r.Key()), r.Operator(), r.ValuesUnsorted())
			if err != nil {
				return metav1.ListOptions{}, apierrors.NewBadRequest(
					fmt.Sprintf("%s cannot have the label %q: %s", s.resource, r.Key(), s.keys.misfit(r.Key())))
			}
			selector = selector.Add(*lowered)
		}
	}
	query := metav1.ListOptions{
		LabelSelector: selector.String(), Continue: options.Predicate.Continue,
		ResourceVersion: options.ResourceVersion, ResourceVersionMatch: options.ResourceVersionMatch,
	}
	if id.name != "" {
		query.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.backing.NamePrefix+id.name).String()
	}
	return query, nil
}
