package fakecluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fieldwarden/fieldwarden/internal/server/fakeserver"
)

// seed is an object to store before the cluster serves.
type seed struct {
	fakeserver.Document
	given metav1.Object // the caller's own object, unless it came from a file
}

func (s seed) fail(err error) error {
	name := s.GetName()
	if s.GetNamespace() != "" {
		name = s.GetNamespace() + "/" + name
	}
	return fmt.Errorf("%s: %s %q: %w", s.Origin, s.GetKind(), name, err)
}

// load fills a new cluster: CRDs first, then kinds that have none, then objects.
func load(ctx context.Context, kinds *kindFinder) error {
	s, server := kinds.settings, kinds.server
	for i, crd := range s.crds {
		if crd == nil {
			return fmt.Errorf("CRD %d is nil", i+1)
		}
	}
	if err := errors.Join(server.AddCRDFiles(ctx, s.crdFiles...), server.AddCRDs(ctx, s.crds...)); err != nil {
		return err
	}
	seeds, err := readSeeds(s)
	if err != nil {
		return err
	}
	linkOwners(seeds)
	if seeds, err = addSeededCRDs(ctx, server, seeds); err != nil {
		return err
	}
	if err := kinds.declareAll(seeds); err != nil {
		return err
	}
	var namespaces []string
	for _, one := range seeds {
		if err := store(kinds, one); err != nil {
			return one.fail(err)
		}
		if s.needsNamespaces() && one.GetNamespace() != "" {
			namespaces = append(namespaces, one.GetNamespace())
		}
	}
	return server.SeedNamespaces(namespaces...)
}

func readSeeds(s *settings) ([]seed, error) {
	documents, err := fakeserver.ReadFiles(s.objectFiles...)
	if err != nil {
		return nil, err
	}
	var seeds []seed
	for _, document := range documents {
		seeds = append(seeds, seed{Document: document})
	}
	for i, obj := range s.objects {
		origin := fmt.Sprintf("seed object %d", i+1)
		items, err := itemsOf(obj)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		for _, item := range items {
			one, err := toSeed(item, s.schemeOrDefault())
			if err != nil {
				return nil, fmt.Errorf("%s: %w", origin, err)
			}
			one.Origin = origin
			seeds = append(seeds, one)
		}
	}
	return seeds, nil
}

func itemsOf(obj runtime.Object) ([]runtime.Object, error) {
	if value := reflect.ValueOf(obj); !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil() {
		return nil, errors.New("it is nil")
	}
	if _, single := obj.(metav1.Object); single {
		return []runtime.Object{obj}, nil
	}
	return meta.ExtractList(obj)
}

func toSeed(obj runtime.Object, scheme *runtime.Scheme) (seed, error) {
	given, ok := obj.(metav1.Object)
	if !ok {
		return seed{}, fmt.Errorf("%T has no metadata", obj)
	}
	gvk, err := kindOf(obj, scheme)
	if err != nil {
		return seed{}, fmt.Errorf("%T %q: %w", obj, given.GetName(), err)
	}
	// Text, not a deep copy: fixtures hold ints and []string, on which that panics.
	one := seed{Document: fakeserver.Document{Unstructured: &unstructured.Unstructured{}}, given: given}
	text, err := json.Marshal(obj)
	if err == nil {
		err = utiljson.Unmarshal(text, &one.Object)
	}
	if err != nil {
		return seed{}, fmt.Errorf("%s %q: %w", gvk.Kind, given.GetName(), err)
	}
	one.SetGroupVersionKind(gvk)
	return one, nil
}

// addSeededCRDs serves the CRDs among the seeds, and returns the others.
// One with no versions is a fixture for code that only asks whether it exists, and stays a plain seed.
func addSeededCRDs(ctx context.Context, server *fakeserver.Server, seeds []seed) (rest []seed, err error) {
	for _, one := range seeds {
		versions, _, _ := unstructured.NestedFieldNoCopy(one.Object, "spec", "versions")
		if one.GroupVersionKind() != crdKind || versions == nil {
			rest = append(rest, one)
		} else if err := server.AddCRDDocument(ctx, one.Document); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

func store(kinds *kindFinder, one seed) error {
	if err := checkDecodes(one, kinds.settings.schemeOrDefault()); err != nil {
		return err
	}
	hadNamespace := one.GetNamespace() != ""
	if err := kinds.server.Seed(one.Unstructured); err != nil {
		return err
	}
	if !hadNamespace && one.GetNamespace() != "" {
		kinds.movedToDefault = append(kinds.movedToDefault, objectName{one.GroupVersionKind().GroupKind(), one.GetName()})
	}
	// Users of controller-runtime's fake go on to update the fixture itself, or to make it an owner.
	// As there, one with a resourceVersion is left alone, so parallel tests may share it.
	if kinds.settings.builder != nil && one.given != nil && one.given.GetResourceVersion() != one.GetResourceVersion() {
		one.given.SetResourceVersion(one.GetResourceVersion())
		one.given.SetUID(one.GetUID())
		if owners := one.GetOwnerReferences(); len(owners) > 0 {
			one.given.SetOwnerReferences(owners)
		}
	}
	return nil
}

// checkDecodes fails now, and by name, for a seed that would break every typed list of its kind.
func checkDecodes(one seed, scheme *runtime.Scheme) error {
	if !scheme.Recognizes(one.GroupVersionKind()) {
		return nil
	}
	typed, err := scheme.New(one.GroupVersionKind())
	if err != nil {
		return err
	}
	text, err := one.MarshalJSON()
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(text, typed)
}
