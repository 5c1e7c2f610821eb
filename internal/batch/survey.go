package batch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fieldwarden/fieldwarden/internal/cascade"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tools"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// manyNamespaces are listed all at once rather than one by one.
const manyNamespaces = 10

// A survey is the metadata of every object that a delete could take along. It lists
// each kind once in a namespace, and only when it is asked about that namespace.
type survey struct {
	run *run
	// served is nil until the first look, and if discovery has failed with the error undiscovered.
	served       []cluster.Served
	undiscovered error
	// broken are the API versions whose discovery failed.
	broken []string
	// lists holds the outcome of each list. A Key with no namespace stands for the whole cluster.
	lists map[cluster.Key]error
	nodes map[string]*cascade.Node
}

func newSurvey(r *run) *survey {
	return &survey{run: r, lists: map[cluster.Key]error{}, nodes: map[string]*cascade.Node{}}
}

// look lists what is still unknown of some namespaces, of which "" is the whole cluster.
// It reports whether it made a request.
func (s *survey) look(namespaces ...string) (looked bool, err error) {
	if s.served == nil && s.undiscovered == nil {
		s.undiscovered = s.discover()
	}
	if s.undiscovered != nil {
		return false, s.undiscovered
	}
	if slices.Contains(namespaces, "") || len(namespaces) > manyNamespaces {
		if looked, err = s.list([]string{""}); err != nil {
			return looked, err
		}
	}
	// This is also for a user who may not list across namespaces.
	more, err := s.list(namespaces)
	return looked || more, err
}

func (s *survey) discover() error {
	catalog, err := s.run.api.Catalog(s.run.ctx)
	if err != nil {
		return err
	}
	s.served = []cluster.Served{}
	for _, served := range catalog.Kinds() {
		if served.Can("list") && served.Can("delete") && !kinds.IsEvent(served.GroupKind()) {
			s.served = append(s.served, served)
		}
	}
	for version := range catalog.Broken {
		s.broken = append(s.broken, version.String())
	}
	return nil
}

// outcome returns how the list of a resource in a namespace went, if one was made or none is needed.
func (s *survey) outcome(resource cluster.Resource, namespace string) (made bool, err error) {
	made, err = s.made(cluster.Key{Resource: resource})
	switch {
	case namespace == "" || made && err == nil:
		return made, err
	case !resource.Namespaced:
		return true, nil // An owner in a namespace can own nothing outside it.
	}
	return s.made(cluster.Key{Resource: resource, Namespace: namespace})
}

func (s *survey) made(list cluster.Key) (bool, error) {
	err, made := s.lists[list]
	return made, err
}

func (s *survey) list(namespaces []string) (looked bool, err error) {
	var due []cluster.Key
	for _, namespace := range namespaces {
		for _, served := range s.served {
			if made, _ := s.outcome(served.Resource, namespace); !made {
				due = append(due, cluster.Key{Resource: served.Resource, Namespace: namespace})
			}
		}
	}
	var lists errgroup.Group
	var mu sync.Mutex
	lists.SetLimit(s.run.api.Concurrency())
	for _, list := range due {
		lists.Go(func() error {
			nodes, err := s.nodesIn(list)
			if commit.EndsRun(s.run.ctx, err) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(s.nodes, nodes)
			s.lists[list] = err
			return nil
		})
	}
	return len(due) > 0, lists.Wait()
}

func (s *survey) nodesIn(list cluster.Key) (nodes map[string]*cascade.Node, err error) {
	nodes = map[string]*cascade.Node{}
	options := cluster.ListOptions{Namespace: list.Namespace, MetadataOnly: true}
	listErr := s.run.api.List(s.run.ctx, list.Resource, options, func(page cluster.Page) bool {
		for _, raw := range page.Items {
			var node *cascade.Node
			if node, err = nodeOf(list.Resource, raw); err != nil {
				return false
			}
			nodes[node.UID] = node
		}
		return true
	})
	if apierrors.IsNotFound(listErr) {
		return nil, nil // Its CRD has gone since discovery.
	}
	return nodes, cmp.Or(listErr, err)
}

// nodeOf keeps as little of an object as it can: a cluster may hold a million.
func nodeOf(resource cluster.Resource, raw cluster.Raw) (*cascade.Node, error) {
	var object struct {
		Metadata struct {
			Name              string                  `json:"name"`
			Namespace         string                  `json:"namespace"`
			UID               string                  `json:"uid"`
			DeletionTimestamp string                  `json:"deletionTimestamp"`
			Labels            tree.Map                `json:"labels"`
			Annotations       tree.Map                `json:"annotations"`
			Finalizers        []string                `json:"finalizers"`
			OwnerReferences   []metav1.OwnerReference `json:"ownerReferences"`
		} `json:"metadata"`
	}
	if json.Unmarshal(raw, &object) != nil {
		return nil, fmt.Errorf("the server's answer is not a %s", resource.Kind)
	}
	metadata := object.Metadata
	node := &cascade.Node{
		Ref:      cluster.Key{Resource: resource, Namespace: metadata.Namespace, Name: metadata.Name}.Ref(),
		Resource: schema.GroupResource{Group: resource.Group, Resource: resource.Plural}.String(),
		UID:      metadata.UID, Owners: metadata.OwnerReferences, Finalizers: metadata.Finalizers,
		Terminating: metadata.DeletionTimestamp != "",
		Object:      &ownership.Object{Content: tree.Map{"metadata": tree.Map{"labels": metadata.Labels}}},
	}
	if resource.GroupKind() == kinds.Secret {
		node.Follows = tree.Field[string](metadata.Annotations, kinds.TokenAccountUID)
	}
	marks := tree.Map{"metadata": tree.Map{"labels": metadata.Labels, "annotations": metadata.Annotations}}
	if node.Object.SetLabel() == "" && tools.KeepMark(marks) == nil {
		return node, nil
	}
	// Whether such a mark counts depends on who wrote it.
	var err error
	node.Object, err = raw.Object(resource)
	return node, err
}

// gaps returns the resources that could not be listed in a namespace, and those of them
// that hold data. A list that broke, rather than being forbidden, is an error if the kind
// holds data or owns something: the next run may see more.
func (s *survey) gaps(namespace string) (unlisted, data []string, err error) {
	unlisted = slices.Clone(s.broken)
	for _, served := range s.served {
		_, err := s.outcome(served.Resource, namespace)
		if err == nil {
			continue
		}
		holdsData := kinds.Of(served.GroupKind()).HoldsData()
		if !apierrors.IsForbidden(err) && (holdsData || s.ownsSomething(served.GroupKind())) {
			return nil, nil, fmt.Errorf("listing %s: %w", served.Name(), err)
		}
		unlisted = append(unlisted, served.Name())
		if holdsData {
			data = append(data, served.Name())
		}
	}
	slices.Sort(unlisted)
	return unlisted, data, nil
}

func (s *survey) ownsSomething(kind schema.GroupKind) bool {
	for _, node := range s.nodes {
		if slices.ContainsFunc(node.Owners, func(owner metav1.OwnerReference) bool { return kindOfOwner(owner) == kind }) {
			return true
		}
	}
	return false
}

func kindOfOwner(owner metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
}

// getByKind reads an object in the best version of its kind. It returns nil for one that
// does not exist, or whose kind does not.
func (r *run) getByKind(kind schema.GroupKind, namespace, name string) (cluster.Key, cluster.Raw, error) {
	resource, err := r.api.Preferred(r.ctx, kind)
	if cluster.IsUnknownKind(err) {
		return cluster.Key{}, nil, nil
	} else if err != nil {
		return cluster.Key{}, nil, err
	}
	key := cluster.Key{Resource: resource, Name: name}
	if resource.Namespaced {
		key.Namespace = namespace
	}
	raw, err := r.api.Get(r.ctx, key)
	return key, raw, err
}
