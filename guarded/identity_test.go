package guarded_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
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

func TestOnlyTheFirstObjectThatAReconcileReadsIsItsParent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.guard(w.uncached())
	parent, other := w.make("a-user", w.configMap("parent")), w.make("a-user", w.configMap("other"))
	ours, theirs := w.make("manager", w.childOf(parent, w.configMap("ours"))), w.make("manager", w.childOf(other, w.configMap("theirs")))
	builtIn := w.make("kube-controller-manager", w.childOf(parent, w.configMap("built-in")))

	w.Must(c.Get(w.ctx, client.ObjectKeyFromObject(other), &corev1.ConfigMap{})) // as a webhook or a watch handler does

	results := make(chan error, 3)
	reconciler := reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		w.Check(c.Get(ctx, request.NamespacedName, &corev1.ConfigMap{}))
		w.Check(c.Get(ctx, client.ObjectKeyFromObject(other), &corev1.ConfigMap{}))
		for _, child := range []*corev1.ConfigMap{ours, theirs, builtIn} {
			results <- c.Delete(ctx, child)
		}
		return reconcile.Result{}, nil
	})
	loop := lab.Must(controller.NewUnmanaged(w.Namespace, controller.Options{Reconciler: reconciler}))(t)
	w.Must(loop.Watch(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(parent)})
		return nil
	})))
	go func() { _ = loop.Start(w.ctx) }()

	w.Check(<-results)
	w.wantRefusal("the child of an object that was read later", plan.Foreign, <-results)
	w.wantRefusal("a child that the control plane made", plan.Foreign, <-results)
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
