package fakecluster_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/fieldwarden/fieldwarden/fakecluster"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

var deletions = flag.Int("deletions", 50, "the number of random sequences of owners, finalizers and deletes to compare")

const heldBy = "example.com/hold"

type ownerKind struct {
	schema.GroupVersionResource
	kind       string
	namespaced bool
}

var (
	namespaceKind = ownerKind{corev1.SchemeGroupVersion.WithResource("namespaces"), "Namespace", false}
	ownerKinds    = []ownerKind{
		{corev1.SchemeGroupVersion.WithResource("configmaps"), "ConfigMap", true},
		{corev1.SchemeGroupVersion.WithResource("secrets"), "Secret", true},
		{schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"}, "ClusterRole", false},
	}
)

// telling is one story on one server.
type telling struct {
	story
	client dynamic.Interface
	uids   map[int]types.UID
}

func (p *telling) name(object int) string { return fmt.Sprintf("%s-%d", p.id(), object) }

func (p *telling) resource(kind ownerKind) dynamic.ResourceInterface {
	switch {
	case !kind.namespaced:
		return p.client.Resource(kind.GroupVersionResource)
	case p.ownNamespace:
		return p.client.Resource(kind.GroupVersionResource).Namespace(p.id())
	default:
		return p.client.Resource(kind.GroupVersionResource).Namespace(metav1.NamespaceDefault)
	}
}

func (p *telling) newObject(kind ownerKind, name string) *unstructured.Unstructured {
	obj := object(kind.GroupVersion().String(), kind.kind, name, nil)
	obj.SetNamespace("")
	obj.SetLabels(map[string]string{"story": p.id()})
	return obj
}

func (p *telling) references(owners map[int]bool) (refs []metav1.OwnerReference) {
	for _, n := range slices.Sorted(maps.Keys(owners)) {
		refs = append(refs, metav1.OwnerReference{
			APIVersion: ownerKinds[p.kinds[n]].GroupVersion().String(), Kind: ownerKinds[p.kinds[n]].kind, Name: p.name(n), UID: p.uids[n],
			BlockOwnerDeletion: new(owners[n]),
		})
	}
	return refs
}

func (p *telling) begin(ctx context.Context) error {
	if p.ownNamespace {
		if _, err := p.resource(namespaceKind).Create(ctx, p.newObject(namespaceKind, p.id()), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	for _, d := range p.setup {
		if err := p.do(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

func (p *telling) do(ctx context.Context, d deed) error {
	resource, name := p.resource(ownerKinds[p.kinds[d.Object]]), p.name(d.Object)
	switch d.Verb {
	case "delete namespace":
		return p.resource(namespaceKind).Delete(ctx, p.id(), metav1.DeleteOptions{})
	case "delete":
		var options metav1.DeleteOptions
		if d.Policy != "" {
			options.PropagationPolicy = &d.Policy
		}
		return resource.Delete(ctx, name, options)
	case "create":
		obj := p.newObject(ownerKinds[p.kinds[d.Object]], name)
		obj.SetOwnerReferences(p.references(d.Owners))
		if d.Finalizer != "" {
			obj.SetFinalizers([]string{d.Finalizer})
		}
		created, err := resource.Create(ctx, obj, metav1.CreateOptions{})
		if err == nil {
			p.uids[d.Object] = created.GetUID()
		}
		return err
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		obj, err := resource.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if d.Verb == "own" {
			obj.SetOwnerReferences(p.references(d.Owners))
		} else {
			obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(f string) bool { return f == heldBy }))
		}
		_, err = resource.Update(ctx, obj, metav1.UpdateOptions{})
		return err
	})
}

// side is one of the two servers.
type side struct {
	name     string
	client   dynamic.Interface
	tellings []*telling
}

// scenes returns the objects of each story, by its id.
func (s side) scenes(t *testing.T) map[string]scene {
	found := map[string]scene{}
	number := func(name string) int {
		n, err := strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
		must(t, err)
		return n
	}
	for _, kind := range append([]ownerKind{namespaceKind}, ownerKinds...) {
		list, err := s.client.Resource(kind.GroupVersionResource).List(t.Context(), metav1.ListOptions{LabelSelector: "story"})
		must(t, err)
		for _, obj := range list.Items {
			id := obj.GetLabels()["story"]
			now := found[id]
			m := item{exists: true, deleting: obj.GetDeletionTimestamp() != nil}
			for _, name := range obj.GetFinalizers() {
				m.finalizers |= finalizerBits[name]
			}
			for _, ref := range obj.GetOwnerReferences() {
				m.addOwner(number(ref.Name), *ref.BlockOwnerDeletion)
			}
			if kind == namespaceKind {
				now.namespace = m
			} else {
				now.items[number(obj.GetName())] = m
			}
			found[id] = now
		}
	}
	return found
}

// drain waits until the collector has seen all earlier writes and has begun on what they call for.
// It gives the collector one more object of each kind to delete.
func (s side) drain(t *testing.T) {
	const name = "marker"
	var resources []dynamic.ResourceInterface
	for i, kind := range ownerKinds {
		p := &telling{story: story{kinds: []int{i}}, client: s.client, uids: map[int]types.UID{0: uuid.NewUUID()}}
		marker := p.newObject(kind, name)
		marker.SetLabels(nil)
		marker.SetOwnerReferences(p.references(map[int]bool{0: false})) // an owner that never existed
		_, err := p.resource(kind).Create(t.Context(), marker, metav1.CreateOptions{})
		must(t, err)
		resources = append(resources, p.resource(kind))
	}
	for _, resource := range resources {
		must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, 10*time.Minute, true, func(ctx context.Context) (bool, error) {
			_, err := resource.Get(ctx, name, metav1.GetOptions{})
			return apierrors.IsNotFound(err), nil
		}))
	}
}

// play makes one step of every story, and returns the scenes once the server has come to rest.
// Step -1 creates the objects. It reports each story that does not come to one of the step's endings.
func (s side) play(t *testing.T, step int) map[string]scene {
	var group errgroup.Group
	group.SetLimit(4)
	for _, p := range s.tellings {
		group.Go(func() error {
			if step < 0 {
				return p.begin(t.Context())
			}
			if err := p.do(t.Context(), p.steps[step]); !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
	}
	must(t, group.Wait())
	// The real server waits five seconds before it empties a namespace, and eight before it looks again.
	const patience = 40 * time.Second
	var last map[string]scene
	for changed := time.Now(); ; {
		s.drain(t)
		now := s.scenes(t)
		if !maps.Equal(now, last) {
			last, changed = now, time.Now()
			continue
		}
		strayed := slices.DeleteFunc(slices.Clone(s.tellings), func(p *telling) bool { return slices.Contains(p.endings[step+1], now[p.id()]) })
		if len(strayed) > 0 && time.Since(changed) < patience {
			time.Sleep(time.Second)
			continue
		}
		for _, p := range strayed {
			t.Errorf("with -seed=%d -deletions=1, after %+v\nand %+v\nthe %s server has %v\nand should have one of %v",
				p.seed, p.setup, p.steps[:step+1], s.name, now[p.id()], p.endings[step+1])
		}
		return now
	}
}

// Each story's steps can end in one way only, and the two servers must agree after each.
// One further step is chosen to race. There each server must end in a way that the real collector can.
func TestGarbageIsCollectedAsOnTheRealServer(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.Options{ControllerManager: true, DefaultVersion: true})
	cluster := fakecluster.Start(t, fakecluster.WithControllers())
	sides := []side{
		{name: "real", client: dynamic.NewForConfigOrDie(server.Config())}, {name: "fake", client: dynamic.NewForConfigOrDie(cluster.Config())},
	}
	stories, redrawn := map[string]story{}, 0
	for n := range *deletions {
		s := newStory(*firstSeed + uint64(n))
		stories[s.id()], redrawn = s, redrawn+s.redrawn
		for i := range sides {
			sides[i].tellings = append(sides[i].tellings, &telling{s, sides[i].client, map[int]types.UID{}})
		}
	}
	differed := sets.New[string]()
	for step := -1; step < stepsInStory; step++ {
		theirs, ours := sides[0].play(t, step), sides[1].play(t, step)
		for id := range stories {
			if theirs[id] != ours[id] {
				differed.Insert(id)
			}
		}
		cluster.ClearRequests()
	}
	t.Logf("%d of %d sequences were the same after every step; %d steps were drawn again", len(stories)-len(differed), len(stories), redrawn)

	for i := range sides {
		sides[i].tellings = slices.DeleteFunc(sides[i].tellings, func(p *telling) bool { return len(p.steps) == stepsInStory })
	}
	theirs, ours := sides[0].play(t, stepsInStory), sides[1].play(t, stepsInStory)
	alike := slices.DeleteFunc(slices.Clone(sides[0].tellings), func(p *telling) bool { return theirs[p.id()] != ours[p.id()] })
	t.Logf("%d sequences went on to a step that races, and %d of those ended alike", len(sides[0].tellings), len(alike))
}
