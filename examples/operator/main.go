// Command operator is a small controller that installs a package's objects
// without overwriting a user's object of the same name.
//
//	go run ./examples/operator --kubeconfig FILE
//	kubectl create configmap monitoring --from-literal=source=https://example.com/charts
//	kubectl label configmap monitoring example.com/package=true
package main

import (
	"errors"
	"flag"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/fieldwarden/fieldwarden"
)

func main() {
	flag.Parse() // controller-runtime has registered --kubeconfig.
	ctrl.SetLogger(klog.Background())
	if err := run(flag.Lookup("kubeconfig").Value.String()); err != nil {
		log.Fatal(err)
	}
}

func run(kubeconfig string) error {
	if kubeconfig == "" {
		return errors.New("name a cluster with --kubeconfig")
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	manager, err := newManager(config)
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func newManager(config *rest.Config) (ctrl.Manager, error) {
	manager, err := ctrl.NewManager(config, ctrl.Options{Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return nil, err
	}
	// One Client serves every reconcile. Force settles conflicts on our own
	// objects, and still never takes anybody else's.
	applier, err := fieldwarden.New(config, fieldwarden.Options{FieldManager: "package-operator", ForceConflicts: true})
	if err != nil {
		return nil, err
	}
	return manager, ctrl.NewControllerManagedBy(manager).
		For(&corev1.ConfigMap{}).Owns(&corev1.ConfigMap{}).
		Complete(&reconciler{client: manager.GetClient(), applier: applier})
}
