package main

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

const (
	benchSpec    = `{"replicas":%d,"size":"1Gi","version":"v8","external":false,"resources":{"cpu":"500m","memory":"1Gi"}}`
	benchRedis   = `{"apiVersion":"apps.cozystack.io/v1alpha1","kind":"Redis","metadata":{"name":%q},"spec":` + benchSpec + `}`
	benchRelease = `{"apiVersion":"helm.toolkit.fluxcd.io/v2","kind":"HelmRelease","metadata":{"name":%q,"labels":{"kind":"Redis"}},
		"spec":{"interval":"5m","releaseName":"redis-direct","values":` + benchSpec + `,
		"chart":{"spec":{"chart":"redis","sourceRef":{"kind":"HelmRepository","name":"apps","namespace":"flux-system"}}}}}`
	benchStatus = `{"status":{"observedGeneration":1,"lastAttemptedRevision":"1.0.0","conditions":[
		{"type":"Ready","status":"True","reason":"InstallSucceeded","message":"Helm install succeeded","lastTransitionTime":"2026-01-02T03:04:05Z"}]}}`
)

var listed = flag.Int("objects", 10000, "how many objects BenchmarkList lists, and BenchmarkDeleteCollection deletes")

// route is one way to the same data. The routes take turns, so that other load on the machine falls on all alike.
type route struct {
	name     string
	client   dynamic.ResourceInterface
	manifest string
	times    []time.Duration
}

func (a *aggregate) routes(namespace string) []*route {
	cluster, projector := dynamic.NewForConfigOrDie(a.Config()), dynamic.NewForConfigOrDie(a.direct(a.Config().BearerToken))
	return []*route{
		{name: "backing", client: cluster.Resource(releases).Namespace(namespace), manifest: benchRelease},
		{name: "projector", client: projector.Resource(redises).Namespace(namespace), manifest: benchRedis},
		{name: "apiservice", client: cluster.Resource(redises).Namespace(namespace), manifest: benchRedis},
	}
}

func (r *route) apply(b *testing.B, name string, replicas int) error {
	_, err := r.client.Patch(b.Context(), name, types.ApplyPatchType, fmt.Appendf(nil, r.manifest, name, replicas), metav1.PatchOptions{FieldManager: "bench"})
	return err
}

// race times do on each route, and reports the medians and their ratio to the first.
func race(b *testing.B, routes []*route, do func(r *route, round int)) {
	for round := 1; b.Loop(); round++ {
		for _, r := range routes {
			start := time.Now()
			do(r, round)
			r.times = append(r.times, time.Since(start))
		}
	}
	b.ReportMetric(0, "ns/op")
	median := func(r *route) float64 { return slices.Sorted(slices.Values(r.times))[len(r.times)/2].Seconds() * 1000 }
	for i, r := range routes {
		b.ReportMetric(median(r), r.name+"-ms")
		if i > 0 {
			b.ReportMetric(median(r)/median(routes[0]), r.name+"-ratio")
		}
	}
}

// releaseRequests is kube-apiserver's own count of the requests for HelmReleases.
func (a *aggregate) releaseRequests(b *testing.B) float64 {
	var total float64
	for line := range strings.Lines(string(lab.Must(a.fetch(b, a.Config(), "/metrics").Raw())(b))) {
		if strings.HasPrefix(line, "apiserver_request_total{") && strings.Contains(line, `resource="helmreleases"`) {
			total += lab.Must(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64))(b)
		}
	}
	return total
}

func BenchmarkApply(b *testing.B) {
	a := startAggregate(b, testserver.Options{})
	routes := a.routes(a.Namespace(b))
	for _, r := range routes {
		check(b, r.apply(b, r.name, 0))
	}
	before := a.releaseRequests(b)
	race(b, routes, func(r *route, round int) { check(b, r.apply(b, r.name, round)) })
	rounds := float64(len(routes[0].times))
	b.ReportMetric((a.releaseRequests(b)-before-rounds)/(2*rounds), "backing-requests")
}

func BenchmarkDeleteCollection(b *testing.B) {
	a := startAggregate(b, testserver.Options{})
	routes := a.routes(a.Namespace(b))
	for b.Loop() {
		b.StopTimer()
		var group errgroup.Group
		group.SetLimit(8)
		for i := range *listed {
			group.Go(func() error { return routes[1].apply(b, strconv.Itoa(i), 1) })
		}
		check(b, group.Wait())
		b.StartTimer()
		check(b, routes[2].client.DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	if left := lab.Must(routes[0].client.List(b.Context(), metav1.ListOptions{Limit: 1}))(b).Items; len(left) > 0 {
		b.Fatal("releases are left")
	}
}

func BenchmarkList(b *testing.B) {
	objects := *listed
	a := startAggregate(b, testserver.Options{})
	routes := a.routes(a.Namespace(b))
	var group errgroup.Group
	group.SetLimit(8)
	for i := range objects {
		group.Go(func() error {
			if err := routes[1].apply(b, strconv.Itoa(i), 1); err != nil {
				return err
			}
			// As in a cluster, a controller has written each status, so each view has an edit to account for.
			_, err := routes[0].client.Patch(b.Context(), "redis-"+strconv.Itoa(i), types.MergePatchType, []byte(benchStatus), metav1.PatchOptions{}, "status")
			return err
		})
	}
	check(b, group.Wait())
	for _, limit := range []int64{500, 0} {
		b.Run(fmt.Sprint("limit=", limit), func(b *testing.B) {
			for _, r := range routes {
				r.times = nil
			}
			race(b, routes, func(r *route, _ int) {
				var items []unstructured.Unstructured
				for options := (metav1.ListOptions{Limit: limit}); len(items) == 0 || options.Continue != ""; {
					page := lab.Must(r.client.List(b.Context(), options))(b)
					items, options.Continue = append(items, page.Items...), page.GetContinue()
				}
				if len(items) != objects {
					b.Fatalf("%s listed %d", r.name, len(items))
				}
			})
		})
	}
}
