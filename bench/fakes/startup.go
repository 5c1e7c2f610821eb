package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/fakecluster"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

const clustersPerRound = 20

// timings are those of several starts. The fake does much of its work at the first use of a kind, so that is timed too.
type timings struct{ started, used []time.Duration }

func (t *timings) measure(ctx context.Context, start func() (*rest.Config, error)) error {
	began := time.Now()
	config, err := start()
	if err != nil {
		return err
	}
	t.started = append(t.started, time.Since(began))
	err = firstApplies(ctx, config)
	t.used = append(t.used, time.Since(began))
	return err
}

func median(values []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func (t *timings) row(name string) {
	const precision = 100 * time.Microsecond
	fmt.Printf("| %s | %d | %v | %v |\n", name, len(t.started), median(t.started).Round(precision), median(t.used).Round(precision))
}

func firstApplies(ctx context.Context, config *rest.Config) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	for _, kind := range []conformance.Kind{conformance.Widget(), {GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Resource: "configmaps"}} {
		obj := &unstructured.Unstructured{Object: kind.Base}
		obj.SetGroupVersionKind(kind.GroupVersionKind)
		obj.SetName("first")
		resource := client.Resource(kind.GroupVersionKind.GroupVersion().WithResource(kind.Resource)).Namespace(metav1.NamespaceDefault)
		if _, err := resource.Apply(ctx, "first", obj, metav1.ApplyOptions{FieldManager: "bench"}); err != nil {
			return err
		}
	}
	return nil
}

// clusters stay open, so that their memory can be counted.
type clusters []*fakecluster.Cluster

func (c *clusters) start() (*rest.Config, error) {
	cluster, err := fakecluster.New(fakecluster.WithCRDs(conformance.CRD()))
	if err != nil {
		return nil, err
	}
	*c = append(*c, cluster)
	return cluster.Config(), nil
}

func (c *clusters) close() {
	for _, cluster := range *c {
		cluster.Close()
	}
}

// startup has the two take turns, so that both meet the same load on the machine.
func startup(ctx context.Context, rounds int) error {
	var open clusters
	defer open.close()
	var first, later, theirs timings
	empty := heldMiB()
	if err := first.measure(ctx, open.start); err != nil {
		return err
	}
	afterFirst := heldMiB()
	for range rounds {
		if err := measureEnvtest(ctx, &theirs); err != nil {
			return err
		}
		for range clustersPerRound {
			if err := later.measure(ctx, open.start); err != nil {
				return err
			}
		}
	}
	fmt.Println("| Server, with one CRD | Starts | Started | Started, and two kinds applied |\n|---|---:|---:|---:|")
	theirs.row("envtest")
	first.row("fakecluster, the first of a process")
	later.row("fakecluster, each later one")
	fmt.Printf("\nA later cluster starts in 1/%.0f of envtest's time, and in 1/%.0f with the applies.\n",
		float64(median(theirs.started))/float64(median(later.started)), float64(median(theirs.used))/float64(median(later.used)))
	fmt.Printf("The first holds %.1f MiB, and each later one %.2f MiB.\n", afterFirst-empty, (heldMiB()-afterFirst)/float64(len(later.started)))
	return nil
}

// heldMiB returns the heap and stacks in use, in MiB.
func heldMiB() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapInuse+stats.StackInuse) / (1 << 20)
}

func measureEnvtest(ctx context.Context, into *timings) error {
	apiServer, err1 := testserver.Find("kube-apiserver")
	etcd, err2 := testserver.Find("etcd")
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	env := &envtest.Environment{
		UseExistingCluster:       new(false),
		CRDs:                     []*apiextensionsv1.CustomResourceDefinition{conformance.CRD()},
		ControlPlane:             envtest.ControlPlane{APIServer: &envtest.APIServer{Path: apiServer}, Etcd: &envtest.Etcd{Path: etcd}},
		ControlPlaneStartTimeout: 3 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
	}
	env.ControlPlane.APIServer.Configure().Set("enable-aggregator-routing", "true").
		Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	return errors.Join(into.measure(ctx, env.Start), env.Stop())
}
