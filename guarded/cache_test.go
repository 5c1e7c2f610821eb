package guarded_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestRequestsForOneObject(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	wrapped := w.cached(cache.Options{})
	for kind, build := range map[string]func(name, value string) client.Object{
		"ConfigMap":  func(name, value string) client.Object { return w.configMap(name, "a", value) },
		"Deployment": func(name, value string) client.Object { return w.deployment(name, "app:"+value) },
		"Secret": func(name, value string) client.Object {
			return &corev1.Secret{
				TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
				ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name}, StringData: map[string]string{"a": value},
			}
		},
		"RoleBinding": func(name, value string) client.Object {
			return &rbacv1.RoleBinding{
				TypeMeta:   metav1.TypeMeta{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "RoleBinding"},
				ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name},
				RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
				Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: w.Namespace, Name: "account-" + value}},
			}
		},
		"Service": func(name, value string) client.Object {
			return &corev1.Service{
				TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
				ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name},
				Spec:       corev1.ServiceSpec{Selector: map[string]string{"a": value}, Ports: []corev1.ServicePort{{Port: 80}}},
			}
		},
	} {
		c := w.guard(wrapped)
		reconcile := func(what, name, value string, most int) {
			t.Helper()
			object := build(name, value)
			w.costs(kind+", "+what, most, func() error { return c.Patch(w.ctx, object, applyPatch, client.ForceOwnership) })
			if object.GetUID() == "" {
				t.Errorf("%s, %s: the argument was not filled", kind, what)
			}
			w.awaitCache(wrapped, object)
		}
		const unlimited = 100 // for discovery and the schema, which are fetched once
		reconcile("the first create", "first", "1", unlimited)
		reconcile("the first change", "first", "2", unlimited)
		reconcile("a create", "app", "1", 2)
		reconcile("no change", "app", "1", 0)
		reconcile("a change", "app", "2", 2)
		reconcile("no change", "app", "2", 0)
		w.Must(w.admin.Patch(w.ctx, build("app", ""), mergePatch(`{"metadata":{"labels":{"other":"1"}}}`), client.FieldOwner("another")))
		w.awaitCache(wrapped, build("app", ""))
		reconcile("no change after another's write", "app", "2", 0)
		reconcile("a change after another's write", "app", "3", 2)

		c = w.guard(wrapped)
		reconcile("no change after a restart, with discovery", "app", "3", 1)
		w.Must(w.admin.Patch(w.ctx, build("moved", "1"), applyPatch, client.FieldOwner(us)))
		w.awaitCache(wrapped, build("moved", ""))
		reconcile("the first reconcile after plain applies", "moved", "1", unlimited)
		reconcile("the second", "moved", "1", 0)
	}
}

func TestAfterAMoveFromPlainAppliesAChangeOfStatusCostsNothingAndAnEditIsSeen(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.guard(w.neverBehind())
	apply := func() error { return c.Patch(w.ctx, w.deployment("app", "app:1"), applyPatch, client.ForceOwnership) }
	key := w.Parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}}`)
	w.Must(w.admin.Patch(w.ctx, w.deployment("app", "app:1"), applyPatch, client.FieldOwner(us)))
	w.Must(apply())
	w.Patch("a-controller", key, `{status: {replicas: 1}}`, "status")
	w.costs("a change of status", 0, apply)
	w.Patch("kubectl-label", key, `{metadata: {labels: {app: edited}}}`)
	w.Must(apply())
	if label := w.Get(key).GetLabels()["app"]; label != "app" {
		t.Errorf("the label is still %q", label)
	}
}

func TestARefusalThatRepeatsCostsNoRequestAndHasOneEvent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	wrapped := w.cached(cache.Options{})
	c, theirs := w.guard(wrapped), w.make("a-user", w.configMap("theirs", "a", "1"))
	w.awaitCache(wrapped, theirs)
	reconcile := func() error {
		w.wantRefusal("the apply", plan.Foreign, c.Patch(w.ctx, w.configMap("theirs", "a", "2"), applyPatch))
		return nil
	}
	w.Must(reconcile())
	w.costs("the second refusal", 1, reconcile) // The Event's period may have ended just now.
	w.costs("ten more", 1, func() error {
		for range 10 {
			w.Must(reconcile())
		}
		return nil
	})
	var events corev1.EventList
	w.Must(w.admin.List(w.ctx, &events, client.InNamespace(w.Namespace)))
	if n := len(events.Items); n < 1 || n > 2 || events.Items[0].InvolvedObject.UID != theirs.UID {
		t.Errorf("the Events are %v", events.Items)
	}
}

func TestACacheThatMayNotListIsWaitedForOnceAndUsedWhenItHasSynced(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.config = w.User(`{apiGroups: [""], resources: [configmaps], verbs: [get, create, patch]}`)
	user := w.config.Impersonate.UserName
	informers := lab.Must(cache.New(w.config, cache.Options{
		DefaultNamespaces:        map[string]cache.Config{w.Namespace: {}},
		DefaultWatchErrorHandler: func(context.Context, *toolscache.Reflector, error) {},
	}))(t)
	go func() { _ = informers.Start(w.ctx) }()
	informers.WaitForCacheSync(w.ctx)
	w.config = w.requests.Record(w.config)
	counting := &waitCounter{Reader: informers}
	c := w.guard(w.readingFrom(counting))
	apply := func(value string) error { return c.Patch(w.ctx, w.configMap("app", "a", value), applyPatch) }
	for _, value := range []string{"1", "2", "2", "3"} {
		w.Must(apply(value))
		w.wantData("app", "a", value)
	}
	if counting.waits != 1 {
		t.Errorf("it gave the cache time in %d applies, want 1", counting.waits)
	}
	w.Create("lab", w.Parsef(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: more},
		roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: %s}]}`, user))
	w.awaitCache(w.readingFrom(informers), w.configMap("app"))
	w.costs("no change", 0, func() error { return apply("3") })
}

// A waitCounter counts the reads that may wait.
type waitCounter struct {
	client.Reader
	waits int
}

func (c *waitCounter) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if ctx.Err() == nil {
		c.waits++
	}
	return c.Reader.Get(ctx, key, obj, opts...)
}

// A frozenCache holds one state of one ConfigMap, or none.
type frozenCache struct {
	client.Reader
	object *corev1.ConfigMap
}

func (f *frozenCache) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	if f.object == nil || f.object.Name != key.Name {
		return apierrors.NewNotFound(corev1.Resource("configmaps"), key.Name)
	}
	f.object.DeepCopyInto(obj.(*corev1.ConfigMap))
	return nil
}

func TestAStaleCacheCausesNoWrongWriteAndHidesNoneOfOurs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	frozen := &frozenCache{}
	c := w.guard(w.readingFrom(frozen))
	apply := func(name, value string) error {
		return c.Patch(w.ctx, w.configMap(name, "a", value), applyPatch, client.ForceOwnership)
	}
	theirs := w.make("a-user", w.configMap("unseen", "a", "theirs"))
	w.wantRefusal("an object that the cache lacks", plan.Foreign, apply("unseen", "1"))
	w.wantUntouched(theirs)

	w.Must(apply("app", "1"))
	frozen.object = w.live("app")
	w.Must(apply("app", "2"))
	w.Must(apply("app", "1"))
	w.wantData("app", "a", "1")

	frozen.object = w.live("app")
	w.Must(c.Delete(w.ctx, w.configMap("app")))
	w.Must(apply("app", "1"))
	w.wantData("app", "a", "1")

	frozen.object = w.live("app")
	w.Must(w.admin.Delete(w.ctx, w.configMap("app")))
	theirs = w.make("a-user", w.configMap("app", "a", "theirs"))
	w.wantRefusal("an object that replaced ours", plan.Foreign, apply("app", "2"))
	w.wantRefusal("its update", plan.Foreign, c.Update(w.ctx, w.configMap("app", "a", "2")))
	w.wantRefusal("its delete", plan.Foreign, c.Delete(w.ctx, frozen.object))
	w.wantUntouched(theirs)
}

func TestAStrippedCacheCausesNoWrongWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	wrapped := w.cached(cache.Options{DefaultTransform: cache.TransformStripManagedFields()})
	c := w.guardWith(wrapped, fieldwarden.Options{FieldManager: us, Revert: fieldwarden.RevertAll})
	apply := func() error {
		return c.Apply(w.ctx, corev1ac.ConfigMap("app", w.Namespace).WithData(map[string]string{"a": "1"}))
	}
	w.Must(apply())
	w.edit("a-controller", "app", `{data: {theirs: "1"}}`)
	w.edit("kubectl-edit", "app", `{data: {edited: "1"}}`)
	w.awaitCache(wrapped, w.configMap("app"))
	w.Must(apply())
	w.wantData("app", "theirs", "1")
	w.wantData("app", "edited", "")
	w.awaitCache(wrapped, w.configMap("app"))
	w.costs("no change", 0, apply)
}

func TestAnEditIsRevertedOnceItsHoldHasEnded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.guardWith(w.uncached(), fieldwarden.Options{FieldManager: us, Revert: fieldwarden.RevertManual})
	w.Must(c.Patch(w.ctx, w.configMap("app", "a", "1"), applyPatch))
	w.edit("kubectl-edit", "app", `{data: {a: hotfix}}`)
	until := time.Now().Add(3 * time.Second).UTC().Format(time.RFC3339)
	w.edit("fieldwarden-hold", "app",
		`{metadata: {annotations: {fieldwarden.io/hold: '{"version":1,"holds":[{"paths":[".data.a"],"until":"`+until+`"}]}'}}}`)
	w.Eventually("the edit is reverted", func() bool {
		object := w.configMap("app", "a", "1")
		w.Must(c.Patch(w.ctx, object, applyPatch))
		return object.Data["a"] == "1"
	})
}

// A widget's Go type lacks the field spec.newer, which its CRD has.
type widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Size  int    `json:"size"`
		Color string `json:"color,omitempty"`
	} `json:"spec"`
	Status struct {
		Ready int `json:"ready"`
	} `json:"status"`
}

func (w *widget) DeepCopyObject() runtime.Object {
	clone := *w
	clone.ObjectMeta = *w.DeepCopy()
	return &clone
}

// installWidgets returns a scheme that has the Go type.
func (w *world) installWidgets() *runtime.Scheme {
	w.InstallCRD(w.Parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.test},
		spec: {group: $NS.test, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
		subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
			spec: {type: object, properties: {size: {type: integer}, color: {type: string}, newer: {type: string}}},
			status: {type: object, properties: {ready: {type: integer}}}}}}}]}}`))
	version, kinds := schema.GroupVersion{Group: w.Namespace + ".test", Version: "v1"}, runtime.NewScheme()
	kinds.AddKnownTypeWithName(version.WithKind("Widget"), &widget{})
	metav1.AddToGroupVersion(kinds, version)
	return kinds
}

func TestAFinalizerChangesNothingElseWhateverTheGoTypeLacks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.guard(lab.Must(client.New(w.config, client.Options{Scheme: w.installWidgets()}))(t))
	for name, send := range map[string]func(client.Object) error{
		"update": func(object client.Object) error { return c.Update(w.ctx, object) },
		"merge":  func(object client.Object) error { return c.Patch(w.ctx, object, client.Merge) },
	} {
		theirs := w.Apply("a-user", w.Parsef(`{apiVersion: $NS.test/v1, kind: Widget, metadata: {name: %s}, spec: {newer: kept, color: ""}}`, name))
		object := &widget{}
		w.Must(c.Get(w.ctx, client.ObjectKeyFromObject(theirs), object))
		object.Finalizers = []string{"shop.example/cleanup"}
		w.Must(send(object))
		live := w.Get(theirs)
		if spec := fmt.Sprint(live.Object["spec"]); spec != "map[color: newer:kept]" || len(live.GetFinalizers()) != 1 {
			t.Errorf("%s left the spec %s and the finalizers %q", name, spec, live.GetFinalizers())
		}
		if object.ResourceVersion != live.GetResourceVersion() {
			t.Errorf("%s did not fill its argument", name)
		}
		object.Spec.Size = 1
		w.wantRefusal(name+" of the spec", plan.Foreign, send(object))
		object.Spec.Size, object.Finalizers = 0, nil
		w.Must(c.Update(w.ctx, object))
		if live := w.Get(theirs); len(live.GetFinalizers()) > 0 || live.GetGeneration() != 1 {
			t.Errorf("the removal after %s left %v", name, live)
		}
	}
}

func TestARevertKeepsAFieldThatTheGoTypeLacks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	kinds := w.installWidgets()
	reader := lab.Must(client.New(w.Config(), client.Options{Scheme: kinds}))(t) // It stands for a cache that is never behind.
	wrapped := lab.Must(client.New(w.config, client.Options{Scheme: kinds, Cache: &client.CacheOptions{Reader: reader}}))(t)
	c := w.guardWith(wrapped, fieldwarden.Options{FieldManager: us, Revert: fieldwarden.RevertAll})
	apply := func(size int) func() error {
		object := &widget{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "app"}}
		object.Spec.Size = size
		return func() error { return c.Patch(w.ctx, object, applyPatch) }
	}
	w.Must(apply(0)())
	w.Must(apply(1)())
	w.costs("a change", 2, apply(2))
	loose := w.Parse(`{apiVersion: $NS.test/v1, kind: Widget, metadata: {name: app}}`)
	w.Patch("a-controller", loose, `{spec: {newer: kept}}`)
	w.costs("no change", 0, apply(2))
	w.Patch("kubectl-edit", loose, `{spec: {color: red}}`)
	w.Must(apply(2)())
	if spec := fmt.Sprint(w.Get(loose).Object["spec"]); spec != "map[newer:kept size:2]" {
		t.Errorf("the spec is %s", spec)
	}
	w.costs("no change after the revert", 0, apply(2))
}

func TestSixteenWorkersShareChildren(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const workers, rounds, children = 16, 4, 3
	c := w.guard(w.cached(cache.Options{}))
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for round := range rounds {
				name := "child-" + strconv.Itoa((worker+round)%children)
				w.Check(c.Patch(w.ctx, w.configMap(name, "round", strconv.Itoa(round)), applyPatch, client.ForceOwnership))
				patch := fmt.Appendf(nil, `{"data":{"worker-%d":"1"}}`, worker)
				w.Check(c.Patch(w.ctx, w.configMap(name), client.RawPatch(types.MergePatchType, patch)))
			}
		})
	}
	group.Wait()
	for child := range children {
		if data := w.live("child-" + strconv.Itoa(child)).Data; len(data) != workers+1 {
			t.Errorf("a write was lost: %v", data)
		}
	}
}
