package fakecluster_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/fieldwarden/fieldwarden/fakecluster"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

var deletions = flag.Int("deletions", 50, "the number of random sequences of owners, finalizers and deletes to compare")

const (
	heldBy       = "example.com/hold"
	stepsInStory = 5
)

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

// A story is some objects that own each other, and then what is done to them.
type story struct {
	seed         uint64
	kinds        []ownerKind
	setup, steps []deed
	ownNamespace bool
}

// deed is one write. Objects are known by their number.
type deed struct {
	Verb      string
	Object    int
	Owners    map[int]bool // whether the object blocks each
	Finalizer string
	Policy    metav1.DeletionPropagation
}

func newStory(seed uint64) story {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 1))}
	s := story{seed: seed, ownNamespace: seed%25 == 0}
	owners := func(among int) map[int]bool {
		chosen := map[int]bool{}
		for range min(among, choose(g, 1, 1, 1, 2)) {
			chosen[g.IntN(among)] = !g.oneIn(3)
		}
		return chosen
	}
	create := func() deed {
		n := len(s.kinds)
		s.kinds = append(s.kinds, ownerKinds[choose(g, 0, 0, 0, 1, 1, 1, 2)])
		finalizer := choose(g, "", "", "", "", "", heldBy, heldBy, metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents)
		return deed{Verb: "create", Object: n, Owners: owners(n), Finalizer: finalizer}
	}
	for range 3 + g.IntN(3) {
		s.setup = append(s.setup, create())
	}
	for range stepsInStory {
		next := deed{Verb: choose(g, "delete", "delete", "delete", "release", "release", "own", "create"), Object: g.IntN(len(s.kinds))}
		switch next.Verb {
		case "delete":
			next.Policy = choose(g, "", metav1.DeletePropagationBackground, metav1.DeletePropagationOrphan,
				metav1.DeletePropagationForeground, metav1.DeletePropagationForeground)
		case "own":
			next.Owners = owners(len(s.kinds))
		case "create":
			next = create()
		}
		s.steps = append(s.steps, next)
	}
	if s.ownNamespace {
		s.steps[stepsInStory-1] = deed{Verb: "delete namespace"}
	}
	return s
}

// telling is one story on one server.
type telling struct {
	story
	client    dynamic.Interface
	batch, id string
	uids      map[int]types.UID
}

func (p *telling) name(object int) string { return fmt.Sprintf("%s-%d", p.id, object) }

func (p *telling) resource(kind ownerKind) dynamic.ResourceInterface {
	switch {
	case !kind.namespaced:
		return p.client.Resource(kind.GroupVersionResource)
	case p.ownNamespace:
		return p.client.Resource(kind.GroupVersionResource).Namespace(p.id)
	default:
		return p.client.Resource(kind.GroupVersionResource).Namespace(metav1.NamespaceDefault)
	}
}

func (p *telling) newObject(kind ownerKind, name string) *unstructured.Unstructured {
	obj := object(kind.GroupVersion().String(), kind.kind, name, nil)
	obj.SetNamespace("")
	obj.SetLabels(map[string]string{"batch": p.batch, "story": p.id})
	return obj
}

func (p *telling) references(owners map[int]bool) (refs []metav1.OwnerReference) {
	for _, n := range slices.Sorted(maps.Keys(owners)) {
		refs = append(refs, metav1.OwnerReference{
			APIVersion: p.kinds[n].GroupVersion().String(), Kind: p.kinds[n].kind, Name: p.name(n), UID: p.uids[n],
			BlockOwnerDeletion: new(owners[n]),
		})
	}
	return refs
}

func (p *telling) begin(ctx context.Context) error {
	if p.ownNamespace {
		if _, err := p.resource(namespaceKind).Create(ctx, p.newObject(namespaceKind, p.id), metav1.CreateOptions{}); err != nil {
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
	resource, name := p.resource(p.kinds[d.Object]), p.name(d.Object)
	switch d.Verb {
	case "delete namespace":
		return p.resource(namespaceKind).Delete(ctx, p.id, metav1.DeleteOptions{})
	case "delete":
		var options metav1.DeleteOptions
		if d.Policy != "" {
			options.PropagationPolicy = &d.Policy
		}
		return resource.Delete(ctx, name, options)
	case "create":
		obj := p.newObject(p.kinds[d.Object], name)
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

// states describes the objects of a batch, by story.
func states(t *testing.T, client dynamic.Interface, batch string) map[string][]string {
	found := map[string][]string{}
	for _, kind := range append([]ownerKind{namespaceKind}, ownerKinds...) {
		list, err := client.Resource(kind.GroupVersionResource).List(t.Context(), metav1.ListOptions{LabelSelector: "batch=" + batch})
		must(t, err)
		for _, obj := range list.Items {
			line := fmt.Sprintf("%s deleting=%t finalizers=%v",
				obj.GetName(), obj.GetDeletionTimestamp() != nil, slices.Sorted(slices.Values(obj.GetFinalizers())))
			for _, ref := range obj.GetOwnerReferences() {
				line += fmt.Sprintf(" owner=%s,blocked=%t", ref.Name, *ref.BlockOwnerDeletion)
			}
			found[obj.GetLabels()["story"]] = append(found[obj.GetLabels()["story"]], line)
		}
	}
	return found
}

// compareStories plays all stories in step on both servers, and compares them after each step.
// It returns the first difference of each story that has one.
func compareStories(t *testing.T, clients [2]dynamic.Interface, batch string, stories []story) map[uint64]string {
	differences, running := map[uint64]string{}, map[string][2]*telling{}
	for _, s := range stories {
		id := fmt.Sprintf("%s-%d", batch, s.seed)
		running[id] = [2]*telling{{s, clients[0], batch, id, map[int]types.UID{}}, {s, clients[1], batch, id, map[int]types.UID{}}}
	}
	for step := -1; step < stepsInStory; step++ {
		var group errgroup.Group
		group.SetLimit(4)
		for _, pair := range running {
			for _, p := range pair {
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
		}
		must(t, group.Wait())
		for id, diff := range awaitRest(t, clients, batch, slices.Collect(maps.Keys(running))) {
			p := running[id][0]
			differences[p.seed] = fmt.Sprintf("after %+v\nand %+v (-real +fake):\n%s", p.setup, p.steps[:step+1], diff)
			delete(running, id)
		}
	}
	return differences
}

// awaitRest waits until the servers agree and have stopped changing. If they stay apart for long, it says where.
func awaitRest(t *testing.T, clients [2]dynamic.Interface, batch string, ids []string) map[string]string {
	const interval, patience = 500 * time.Millisecond, 24 // the real server waits five seconds before it empties a namespace
	var last [2]map[string][]string
	for quiet := 0; ; quiet++ {
		time.Sleep(interval)
		now := [2]map[string][]string{states(t, clients[0], batch), states(t, clients[1], batch)}
		if !cmp.Equal(now, last) {
			last, quiet = now, 0
			continue
		}
		differences := map[string]string{}
		for _, id := range ids {
			if diff := cmp.Diff(now[0][id], now[1][id]); diff != "" {
				differences[id] = diff
			}
		}
		if len(differences) == 0 || quiet >= patience {
			return differences
		}
	}
}

func TestGarbageIsCollectedAsOnTheRealServer(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.Options{ControllerManager: true, DefaultVersion: true})
	cluster := fakecluster.Start(t, fakecluster.WithControllers())
	var clients [2]dynamic.Interface
	for i, config := range []*rest.Config{server.Config(), cluster.Config()} {
		clients[i] = dynamic.NewForConfigOrDie(config)
	}
	var stories []story
	for i := range *deletions {
		stories = append(stories, newStory(*firstSeed+uint64(i)))
	}
	differences := compareStories(t, clients, "first", stories)
	t.Logf("%d of %d sequences were the same after every step", len(stories)-len(differences), len(stories))
	// The real collector's workers race, so a few sequences can end in two ways there.
	for replay := 1; replay <= 2 && len(differences) > 0; replay++ {
		stories = nil
		for seed, diff := range differences {
			t.Logf("playing seed %d again, which differed %s", seed, diff)
			stories = append(stories, newStory(seed))
		}
		differences = compareStories(t, clients, fmt.Sprint("replay", replay), stories)
	}
	for seed, diff := range differences {
		t.Errorf("with -seed=%d -deletions=1, %s", seed, diff)
	}
}
