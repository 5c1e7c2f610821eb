package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Selection says which objects to work on.
type Selection struct {
	// Targets are objects, such as "deploy/web", and whole kinds, such as
	// "deployments.apps", by any name that kubectl takes. None means every kind
	// that can be listed and written, apart from Events. That includes the
	// cluster-scoped kinds only with AllNamespaces.
	Targets []string
	// Namespace, if empty, is "default" in a cluster, and any among saved objects.
	Namespace     string
	AllNamespaces bool
	// Selector, if set, narrows whole kinds to the objects whose labels match.
	Selector labels.Selector
}

func (s Selection) hasSelector() bool { return s.Selector != nil && !s.Selector.Empty() }

// A target is one object, or with no name the objects of one kind.
type target struct {
	cluster.Served
	namespace, name string
}

func (t target) key() cluster.Key {
	return cluster.Key{Resource: t.Resource, Namespace: t.namespace, Name: t.name}
}

// A scope is a Selection as one server understands it.
type scope struct {
	Selection
	catalog *cluster.Catalog
	targets []target
	// selector is Selector as a request spells it.
	selector string
}

func (c *Client) resolve(ctx context.Context, selection Selection) (*scope, error) {
	var selector string
	if selection.hasSelector() {
		// labels.Nothing has no spelling, and to send none would select every object.
		if selector = selection.Selector.String(); selector == "" {
			return nil, errors.New("the label selector can match no object")
		}
	}
	selection.Namespace = cmp.Or(selection.Namespace, metav1.NamespaceDefault)
	if selection.AllNamespaces {
		selection.Namespace = ""
	} else if problems := rest.IsValidPathSegmentName(selection.Namespace); len(problems) > 0 {
		return nil, fmt.Errorf("the namespace %q %s", selection.Namespace, problems[0])
	}
	catalog, err := c.cluster.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	c.cluster.RefreshModels()
	s := &scope{Selection: selection, catalog: catalog, selector: selector}
	if len(selection.Targets) == 0 {
		for _, kind := range catalog.Kinds() {
			if kind.Can("list") && kind.Can("patch") && !kinds.IsEvent(kind.GroupKind()) && (kind.Namespaced || s.AllNamespaces) {
				s.add(kind, "")
			}
		}
	}
	var problems []error
	for _, text := range selection.Targets {
		problems = append(problems, s.addNamed(text))
	}
	return s, errors.Join(problems...)
}

func (s *scope) addNamed(text string) error {
	kindName, name, named := strings.Cut(text, "/")
	if kindName == "" || named && (name == "" || len(rest.IsValidPathSegmentName(name)) > 0) {
		return fmt.Errorf("%q is not of the form TYPE or TYPE/NAME", text)
	}
	served, err := s.catalog.Resolve(kindName)
	switch {
	case err != nil:
		return err
	case !named:
	case len(served) > 1:
		return fmt.Errorf("%q: %q matches several kinds, so name one of them", text, kindName)
	case s.hasSelector():
		return fmt.Errorf("%q names one object, so it cannot be combined with a label selector", text)
	case s.AllNamespaces && served[0].Namespaced:
		return fmt.Errorf("%q names one object, so it cannot be looked up across all namespaces", text)
	}
	for _, kind := range served {
		s.add(kind, name)
	}
	return nil
}

// add keeps any object from being selected twice.
func (s *scope) add(kind cluster.Served, name string) {
	added := target{Served: kind, name: name}
	if kind.Namespaced {
		added.namespace = s.Namespace
	}
	includes := func(a, b target) bool { return a.GroupKind() == b.GroupKind() && (a.name == "" || a.name == b.name) }
	if !slices.ContainsFunc(s.targets, func(t target) bool { return includes(t, added) }) {
		s.targets = append(slices.DeleteFunc(s.targets, func(t target) bool { return includes(added, t) }), added)
	}
}

func compareRefs(a, b plan.Ref) int {
	return cmp.Or(
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion))
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
