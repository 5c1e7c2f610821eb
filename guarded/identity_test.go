package guarded_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/guarded"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/plan"
)

// inReconcile runs a function as a controller runs a reconciler.
func (w *world) inReconcile(run func(context.Context)) {
	ctx, done := context.WithCancel(w.ctx)
	loop := lab.Must(controller.NewUnmanaged("test", controller.Options{
		SkipNameValidation: new(true),
		Reconciler: reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			defer done()
			run(ctx)
			return reconcile.Result{}, nil
		}),
	}))(w)
	w.Must(loop.Watch(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(reconcile.Request{})
		return nil
	})))
	w.Must(loop.Start(ctx))
}

// installKinds adds custom kinds with a status, each given as GROUP/Kind, and returns an object of each.
func (w *world) installKinds(kinds ...string) (objects []*lab.Object) {
	var crds []*lab.Object
	for _, text := range kinds {
		group, kind, _ := strings.Cut(text, "/")
		crds = append(crds, w.Parsef(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
			metadata: {name: %[3]ss.%[1]s.$NS.test}, spec: {group: %[1]s.$NS.test, scope: Namespaced, names: {kind: %[2]s, plural: %[3]ss},
			versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object}}}]}}`,
			group, kind, strings.ToLower(kind)))
		objects = append(objects, w.Parsef(`{apiVersion: %s.$NS.test/v1, kind: %s, metadata: {name: one}}`, group, kind))
	}
	w.InstallCRD(crds...)
	for i, object := range objects {
		objects[i] = w.Create("a-user", object)
	}
	return objects
}

// Each case has a new client, as after a restart, and children from before the operator was guarded.
func TestUpdatesAndDeletesReachOurChildrenAndNoOthersHoweverTheReconcilerReads(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	objects := w.installKinds("ours/Shop", "ours/Setting", "theirs/Database")
	shop, setting, database := objects[0], objects[1], objects[2]
	config := w.Create("a-user", w.Parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: config}}`))
	child := func(name, manager string, parent *lab.Object) *corev1.ConfigMap {
		return w.make(manager, w.childOf(parent, w.configMap(name, "a", "old")))
	}
	byDefaultName, byOurName := child("by-default-name", "manager", shop), child("by-our-name", us, shop)
	theirs := []*corev1.ConfigMap{
		child("of-database", "manager", database), child("of-database-by-name", "db-operator", database),
		child("of-config", "manager", config), child("built-in", "kube-controller-manager", shop),
	}
	administrator := w.Config()
	operator := w.User(`{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}`,
		`{apiGroups: [""], resources: [configmaps], verbs: [update, patch, delete]}`,
		`{apiGroups: [ours.$NS.test], resources: [shops/status], verbs: [update]}`)

	for name, reconciler := range map[string]struct {
		lists, gets []*lab.Object
		// misleads says that only the operator's role can show which kind is its own.
		misleads bool
	}{
		"its own first":               {gets: []*lab.Object{shop, database, config}},
		"a ConfigMap first":           {gets: []*lab.Object{config, shop, database}},
		"its settings first":          {gets: []*lab.Object{setting, shop, database}},
		"a list of its own first":     {lists: []*lab.Object{shop}, gets: []*lab.Object{database}},
		"a list of children first":    {lists: []*lab.Object{config}, gets: []*lab.Object{shop}},
		"another operator's first":    {gets: []*lab.Object{database, shop}, misleads: true},
		"nothing through this client": {misleads: true},
	} {
		for _, w.config = range []*rest.Config{operator, administrator} {
			if reconciler.misleads && w.config == administrator {
				continue
			}
			c := client.NewDryRunClient(w.guard(w.uncached()))
			w.inReconcile(func(ctx context.Context) {
				for _, like := range reconciler.lists {
					list := &unstructured.UnstructuredList{}
					list.SetGroupVersionKind(like.GroupVersionKind().GroupVersion().WithKind(like.GetKind() + "List"))
					w.Check(c.List(ctx, list, client.InNamespace(w.Namespace)))
				}
				for _, object := range reconciler.gets {
					w.Check(c.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopy()))
				}
				for _, object := range append([]*corev1.ConfigMap{byDefaultName, byOurName}, theirs...) {
					changed := &corev1.ConfigMap{}
					w.Check(c.Get(ctx, client.ObjectKeyFromObject(object), changed))
					changed.Data["a"] = "new"
					what := fmt.Sprintf("%s, after reading %s as %q", object.Name, name, w.config.Impersonate.UserName)
					for _, err := range []error{c.Update(ctx, changed), c.Delete(ctx, w.configMap(object.Name))} {
						if slices.Contains(theirs, object) {
							w.wantRefusal(what, plan.Foreign, err)
						} else if err != nil {
							t.Errorf("%s: %v", what, err)
						}
					}
				}
			})
		}
	}
}

func TestToReconcileABuiltInObjectIsNoClaimOnTheChildrenThatOthersGiveIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.guard(w.uncached())
	parent, other := w.make("a-user", w.configMap("parent")), w.make("a-user", w.configMap("other"))
	ours := w.make("manager", w.childOf(parent, w.configMap("ours")))
	named, later := w.make("cert-manager", w.childOf(parent, w.configMap("named"))), w.make("manager", w.childOf(other, w.configMap("later")))
	w.Must(c.Get(w.ctx, client.ObjectKeyFromObject(other), &corev1.ConfigMap{})) // as a webhook or a watch handler does
	w.inReconcile(func(ctx context.Context) {
		w.Check(c.Get(ctx, client.ObjectKeyFromObject(parent), &corev1.ConfigMap{}))
		w.Check(c.Get(ctx, client.ObjectKeyFromObject(other), &corev1.ConfigMap{}))
		w.Check(c.Delete(ctx, ours))
		w.wantRefusal("a child with another operator's name on it", plan.Foreign, c.Delete(ctx, named))
		w.wantRefusal("the child of an object that was read later", plan.Foreign, c.Delete(ctx, later))
	})
}

func TestOperatorsNamedManagerAreToldApartByTheirUsers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const rights = `{apiGroups: [""], resources: [configmaps], verbs: ["*"]}`
	ours, theirs := w.User(rights), w.User(rights)
	start := func(config *rest.Config, adopt ...string) client.Client {
		w.config = config
		return w.guardWith(w.uncached(), fieldwarden.Options{FieldManager: "manager", AdoptFrom: adopt})
	}
	apply := write{"apply", func(w *world, c client.Client, object *corev1.ConfigMap) error {
		return c.Patch(w.ctx, w.configMap(object.Name, "a", "new"), applyPatch, client.ForceOwnership)
	}}
	for _, write := range append(slices.Clip(writes), apply) {
		created, applied := w.configMap("created-"+write.name, "a", "old"), w.configMap("applied-"+write.name, "a", "old")
		w.Must(start(ours).Create(w.ctx, created))
		w.Must(start(ours).Patch(w.ctx, applied, applyPatch))
		for _, object := range []*corev1.ConfigMap{created, applied} {
			err := write.send(w, start(theirs), object.DeepCopy())
			if w.wantRefusal(write.name, plan.Foreign, err); err != nil && !strings.Contains(err.Error(), ours.Impersonate.UserName) {
				t.Errorf("the refusal does not name the user: %v", err)
			}
			w.wantUntouched(object)
			w.Must(write.send(w, start(ours), object))
		}
	}
	w.Must(start(ours).Delete(w.ctx, w.configMap("created-unconditional-update")))
	w.Must(start(ours).Patch(w.ctx, w.childOf(w.live("applied-json"), w.configMap("created-apply")), applyPatch))
	moved := w.configMap("applied-apply")
	w.Must(apply.send(w, start(theirs, "manager"), moved))
	w.Must(apply.send(w, start(theirs), moved))
	w.wantRefusal("after an adoption", plan.Foreign, apply.send(w, start(ours), moved))
}

func TestTwoGuardedOperatorsNamedManagerKeepTheirChildrenApart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	options := fieldwarden.Options{FieldManager: "manager"}
	first, second := w.guardWith(w.uncached(), options), w.guardWith(w.uncached(), options)
	child := w.childOf(w.make("a-user", w.configMap("parent")), w.configMap("child", "a", "1"))
	w.Must(first.Patch(w.ctx, child, applyPatch))
	w.wantRefusal("an apply", plan.Foreign, second.Patch(w.ctx, w.configMap("child", "a", "2"), applyPatch, client.ForceOwnership))
	w.wantRefusal("a delete", plan.Foreign, second.Delete(w.ctx, child))
	w.wantUntouched(child)
	w.Must(first.Delete(w.ctx, w.configMap("child")))
}

func TestTheNameManagerDoesNotMakeAnotherOperatorsChildOurs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := w.make("a-user", w.configMap("other"))
	theirs := w.make("manager", w.childOf(other, w.configMap("theirs", "a", "old")))
	for _, program := range []string{"manager", "shop"} {
		config := rest.CopyConfig(w.config)
		config.UserAgent = program + "/v1"
		c := lab.Must(guarded.NewClient(w.uncached(), config, fieldwarden.Options{FieldManager: us}))(t)
		for _, write := range writes {
			w.wantRefusal(write.name+" by "+program, plan.Foreign, write.send(w, c, theirs.DeepCopy()))
		}
		w.wantUntouched(theirs)

		parent := w.make("a-user", w.configMap(program+"-parent"))
		ours := w.make(program, w.childOf(parent, w.configMap(program+"-child", "a", "old")))
		if program == "manager" { // Any other name shows by itself who wrote the child.
			w.Must(c.Get(w.ctx, client.ObjectKeyFromObject(parent), parent))
		}
		ours.Data["a"] = "new"
		w.Must(c.Update(w.ctx, ours))
		w.wantData(ours.Name, "a", "new")
	}
}
