package fakecluster_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/fakecluster"
)

// Two managers meet on one field. A test would call Start, which needs no Close.
func Example() {
	cluster, err := fakecluster.New()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	configMaps := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ConfigMaps("default")
	for _, manager := range []string{"alice", "bob"} {
		settings := corev1ac.ConfigMap("settings", "default").WithData(map[string]string{"owner": manager})
		_, err := configMaps.Apply(context.Background(), settings, metav1.ApplyOptions{FieldManager: manager})
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// Apply failed with 1 conflict: conflict with "alice": .data.owner
}

// The builder takes the place of controller-runtime's fake.NewClientBuilder.
func ExampleNewClientBuilder() {
	t := &testing.T{} // your test's
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "settings"}}
	cluster := fakecluster.NewClientBuilder().WithObjects(settings).Start(t) // or Build(t), for the client alone
	defer cluster.Close()

	err := cluster.Client().Update(context.Background(), settings)
	fmt.Println(settings.ResourceVersion, err) // nothing changed, so nothing was stored
	// Output: 999 <nil>
}

// A rival writes between a read and the update that depends on it.
func ExampleCluster_Before() {
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings"}}
	cluster, err := fakecluster.New(fakecluster.WithObjects(settings))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	ctx, c := context.Background(), cluster.Client()

	cluster.Before(fakecluster.Match{Verb: "update", Resource: "configmaps"}, func(fakecluster.Request) {
		rival := corev1ac.ConfigMap("settings", "shop").WithData(map[string]string{"rival": "was here"})
		fmt.Println("rival:", c.Apply(ctx, rival, client.FieldOwner("rival")))
	})
	fmt.Println("get:", c.Get(ctx, client.ObjectKeyFromObject(settings), settings))
	fmt.Println("conflict:", apierrors.IsConflict(c.Update(ctx, settings)))
	// Output:
	// get: <nil>
	// rival: <nil>
	// conflict: true
}

// The second create fails, and the list of requests shows it.
func ExampleCluster_Fail() {
	cluster, err := fakecluster.New()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	cluster.Fail(fakecluster.Match{Verb: "create", Skip: 1}, apierrors.NewServiceUnavailable("etcd is down"))
	for _, name := range []string{"a", "b", "c"} {
		_ = cluster.Client().Create(context.Background(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}})
	}
	for _, request := range cluster.Requests() {
		fmt.Println(request, request.Code)
	}
	// Output:
	// create secrets default/a 201
	// create secrets default/b 503
	// create secrets default/c 201
}
