package projection

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/projection/internal/file"
)

// Comparison is what would change if a projection took over from the API that serves its kinds now.
type Comparison struct {
	// Objects counts the views that either of the two serves.
	Objects     int
	Differences []Difference
	Dependents  []Dependent
	// New lists the kinds that the cluster does not serve now.
	New []schema.GroupResource
	// Dropped lists the resources that share a group and version with a view, and that the projection lacks.
	Dropped []schema.GroupResource
	// Gaps say which resources could not be searched for dependents.
	Gaps []error
}

// Difference is one thing that users of a view would see differently.
type Difference struct {
	Ref
	// Path is empty for an object as a whole.
	Path   string
	Change Change
	// Now and Then are the two values as JSON. They are empty for content and annotations, which may be secret.
	Now, Then string
}

// Change says how a value or an object differs.
type Change string

// The ways to differ.
const (
	Lost    Change = "would be gone"
	Changed Change = "would change"
	Added   Change = "would appear"
)

// Harmless reports whether all of the cluster was searched, and nothing would change but that views gain fields.
func (c Comparison) Harmless() bool {
	return len(c.Dependents)+len(c.Dropped)+len(c.Gaps) == 0 &&
		!slices.ContainsFunc(c.Differences, func(d Difference) bool { return d.Change != Added || d.Path == "" })
}

// Compare is a dry run of the switch to a projection. It compares each object as the cluster serves it now
// with what the projection would serve, and looks for dependents that would lose their owners. It only reads.
func Compare(ctx context.Context, cluster *rest.Config, kinds []Kind) (Comparison, error) {
	storages, err := newStorages(cluster, kinds)
	if err != nil {
		return Comparison{}, err
	}
	var result Comparison
	survey := newSurvey(ctx, cluster, storages)
	lost := make([]lostOwners, len(storages))
	for i, s := range storages {
		if err = s.probe(ctx); err == nil {
			lost[i], err = survey.lostOwners(s)
		}
		if err == nil {
			err = result.compareKind(ctx, s, lost[i])
		}
		if err != nil {
			return Comparison{}, fmt.Errorf("comparing %s: %w", s.resource, err)
		}
	}
	if result.Dropped, err = droppedResources(ctx, storages); err != nil {
		return Comparison{}, err
	}
	all, err := survey.census()
	result.Dependents, result.Gaps = dependentsOf(all.objects, lost), all.gaps
	return result, err
}

// presentAPI reads the views from whichever server the cluster has for them now.
func (s *viewStorage) presentAPI() *backingClient {
	return &backingClient{rest: s.client.rest, resource: s.kind.GroupVersion().WithResource(s.resource.Resource)}
}

// compareKind also tells lost the uids that the cluster serves now.
func (c *Comparison) compareKind(ctx context.Context, s *viewStorage, lost lostOwners) error {
	present := s.presentAPI()
	now := map[objectID]*unstructured.Unstructured{}
	err := present.each(ctx, func(view *unstructured.Unstructured) {
		now[objectID{view.GetNamespace(), view.GetName()}] = view
		lost.noteServedNow(view)
	})
	if apierrors.IsNotFound(err) {
		c.New, c.Objects = append(c.New, s.resource), c.Objects+len(lost.served)
		return nil
	}
	if err != nil {
		return fmt.Errorf("listing what the cluster serves now: %w", err)
	}
	projected := &unstructured.UnstructuredList{}
	query := metav1.ListOptions{LabelSelector: labels.Set(s.backing.Labels).String()}
	if err := s.collect(ctx, "", query, pageSize, storage.Everything, projected); err != nil {
		return err
	}
	then := map[objectID]*unstructured.Unstructured{}
	for i, view := range projected.Items {
		then[objectID{view.GetNamespace(), view.GetName()}] = &projected.Items[i]
	}
	ids := slices.AppendSeq(slices.Collect(maps.Keys(now)), maps.Keys(then))
	slices.SortFunc(ids, objectID.compare)
	for _, id := range slices.Compact(ids) {
		a, b := now[id], then[id]
		if a == nil || b == nil || a.GetResourceVersion() != b.GetResourceVersion() {
			// The object may have changed between the two lists.
			if a, b, err = s.readBoth(ctx, present, id); err != nil {
				return err
			}
		}
		c.Objects++
		c.compareViews(Ref{Resource: s.resource, Namespace: id.namespace, Name: id.name}, a, b)
	}
	return nil
}

func (s *viewStorage) readBoth(ctx context.Context, present *backingClient, id objectID) (now, then *unstructured.Unstructured, err error) {
	if now, err = present.get(ctx, id.namespace, id.name, ""); err != nil && !apierrors.IsNotFound(err) {
		return nil, nil, err
	}
	live, err := s.read(ctx, id, "")
	return now, live.view, err
}

func (c *Comparison) compareViews(ref Ref, now, then *unstructured.Unstructured) {
	switch {
	case now == nil && then == nil:
	case now == nil:
		c.Differences = append(c.Differences, Difference{Ref: ref, Change: Added})
	case then == nil:
		c.Differences = append(c.Differences, Difference{Ref: ref, Change: Lost})
	default:
		c.compareValues(ref, "", comparablePart(now), comparablePart(then))
	}
}

// comparablePart leaves out what a list may lack and what means nothing to users, and shortens the owners to their names.
func comparablePart(view *unstructured.Unstructured) map[string]any {
	part, metadata := contentOf(view.Object), metadataOf(exceptOwners(view))
	delete(metadata, "resourceVersion")
	delete(metadata, "selfLink")
	maps.DeleteFunc(metadata, func(_ string, value any) bool { return value == nil })
	managers := map[string]any{}
	for _, entry := range view.GetManagedFields() {
		managers[entry.Manager] = string(entry.Operation)
	}
	metadata["managedFields"], part["metadata"] = managers, metadata
	// A server with Go types prints these when they are empty. Elsewhere, {} can mean something: it may choose an option.
	for _, key := range []string{"labels", "annotations"} {
		metadata[key] = orEmpty(metadata[key])
	}
	part["status"] = orEmpty(part["status"])
	return part
}

func orEmpty(value any) any {
	if value == nil {
		return map[string]any{}
	}
	return value
}

// absent stands for a field that an object lacks, which is not the same as null.
type absent struct{}

func memberOf(object map[string]any, key string) any {
	if value, found := object[key]; found {
		return value
	}
	return absent{}
}

func (c *Comparison) compareValues(ref Ref, path string, now, then any) {
	nowMap, nowIsMap := now.(map[string]any)
	thenMap, thenIsMap := then.(map[string]any)
	nowList, _ := now.([]any)
	thenList, _ := then.([]any)
	switch {
	case reflect.DeepEqual(now, then):
	case (nowIsMap || now == absent{}) && (thenIsMap || then == absent{}) && len(nowMap)+len(thenMap) > 0:
		for _, key := range tree.Names(nowMap, thenMap) {
			c.compareValues(ref, path+file.Format([]string{key}), memberOf(nowMap, key), memberOf(thenMap, key))
		}
	case len(nowList) > 0 && len(nowList) == len(thenList):
		for i := range nowList {
			c.compareValues(ref, fmt.Sprintf("%s[%d]", path, i), nowList[i], thenList[i])
		}
	default:
		c.Differences = append(c.Differences, differenceAt(ref, path, now, then))
	}
}

func differenceAt(ref Ref, path string, now, then any) Difference {
	d := Difference{Ref: ref, Path: path, Change: Changed}
	switch {
	case now == absent{}:
		d.Change = Added
	case then == absent{}:
		d.Change = Lost
	}
	if strings.HasPrefix(path, ".metadata.") && !strings.HasPrefix(path, ".metadata.annotations") {
		d.Now, d.Then = jsonText(now), jsonText(then)
	}
	return d
}

func jsonText(value any) string {
	if value == (absent{}) {
		return ""
	}
	data, _ := json.Marshal(value) // It was decoded from JSON.
	return string(data)
}

// droppedResources finds what the switch would take away: an APIService hands over a whole group and version.
func droppedResources(ctx context.Context, storages []*viewStorage) ([]schema.GroupResource, error) {
	projected := map[schema.GroupVersion][]string{}
	for _, s := range storages {
		projected[s.kind.GroupVersion()] = append(projected[s.kind.GroupVersion()], s.resource.Resource)
	}
	var dropped []schema.GroupResource
	for version, resources := range projected {
		var list metav1.APIResourceList
		err := decodeInto(storages[0].client.rest.Get().AbsPath("/apis", version.Group, version.Version).Do(ctx), &list)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("asking the cluster for the resources of %s: %w", version, err)
		}
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") && !slices.Contains(resources, resource.Name) {
				dropped = append(dropped, version.WithResource(resource.Name).GroupResource())
			}
		}
	}
	slices.SortFunc(dropped, func(a, b schema.GroupResource) int { return strings.Compare(a.String(), b.String()) })
	return dropped, nil
}
