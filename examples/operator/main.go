// Command operator is an ordinary kubebuilder controller. One line in newManager keeps it from
// overwriting a user's object that has the name of one of its own.
//
//	kubectl apply -f examples/operator/crd.yaml
//	go run ./examples/operator --kubeconfig FILE
//	kubectl apply -f examples/operator/shop.yaml
package main

import (
	"errors"
	"flag"
	"log"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/guarded"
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
	scheme, err := newScheme()
	if err != nil {
		return nil, err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{Scheme: scheme, Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return nil, err
	}
	// This line takes the place of c := mgr.GetClient().
	c, err := guarded.NewClient(mgr.GetClient(), mgr.GetConfig(), fieldwarden.Options{FieldManager: "shop-operator"})
	if err != nil {
		return nil, err
	}
	return mgr, (&ShopReconciler{Client: c}).SetupWithManager(mgr)
}
