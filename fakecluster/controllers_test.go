package fakecluster_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/fakecluster"
)

func TestAnInformerFollowsTheCluster(t *testing.T) {
	t.Parallel()
	cluster := fakecluster.Start(t, fakecluster.WithObjects(pod("seed")))
	clients := kubernetes.NewForConfigOrDie(cluster.Config())
	factory := informers.NewSharedInformerFactory(clients, 0)
	pods := factory.Core().V1().Pods().Lister().Pods("shop")
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())
	has := func(name string) bool { _, err := pods.Get(name); return err == nil }
	if !has("seed") {
		t.Fatal("the synced cache lacks the seed")
	}
	must(t, cluster.Client().Create(t.Context(), pod("later")))
	must(t, clients.CoreV1().Pods("shop").Delete(t.Context(), "seed", metav1.DeleteOptions{}))
	eventually(t, "the cache has followed", func() bool { return has("later") && !has("seed") })
}

// reconcileWidget keeps a ConfigMap for each Widget, and reports that in its status.
func reconcileWidget(c client.Client) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		var w Widget
		if err := c.Get(ctx, request.NamespacedName, &w); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		owner := metav1ac.OwnerReference().WithAPIVersion(widgetKind.GroupVersion().String()).WithKind("Widget").WithName(w.Name).WithUID(w.UID).WithController(true)
		child := corev1ac.ConfigMap(w.Name, w.Namespace).WithOwnerReferences(owner).WithData(map[string]string{"colour": w.Spec.Colour})
		if err := c.Apply(ctx, child, client.FieldOwner("widgets"), client.ForceOwnership); err != nil {
			return reconcile.Result{}, err
		}
		w.Status.Phase = "Ready"
		return reconcile.Result{}, c.Status().Update(ctx, &w)
	}
}

func TestAManagerWithLeaderElectionReconciles(t *testing.T) {
	t.Parallel()
	ctrl.SetLogger(klog.Logger{})
	scheme := widgetScheme()
	cluster := fakecluster.Start(t, withShop(), fakecluster.WithCRDs(conformance.CRD()), fakecluster.WithScheme(scheme))
	manager, err := ctrl.NewManager(cluster.Config(), ctrl.Options{
		Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		LeaderElection: true, LeaderElectionID: "widgets", LeaderElectionNamespace: "default",
	})
	must(t, err)
	must(t, ctrl.NewControllerManagedBy(manager).For(&Widget{}).Owns(&corev1.ConfigMap{}).Complete(reconcileWidget(manager.GetClient())))
	stopped := make(chan error)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })

	c, w, child := cluster.Client(), widget("one"), &corev1.ConfigMap{ObjectMeta: named("one")}
	must(t, c.Create(t.Context(), w))
	eventually(t, "the Widget is ready", func() bool { return reread(t, c, w).Status.Phase == "Ready" })
	child = reread(t, c, child)
	child.Data["colour"] = "edited"
	must(t, c.Update(t.Context(), child))
	eventually(t, "the edit is undone", func() bool { return reread(t, c, child).Data["colour"] == "red" })
}
