package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/kinds"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

var (
	quietFor = flag.Duration("quiet", 3*time.Second, "how long the controller has to stay quiet beside kube-controller-manager")
	bundles  = flag.String("bundles", "", "a folder with more manifests for the quiet run")
	objects  = flag.Int("objects", 5000, "how many objects BenchmarkSync ends with; it also measures a tenth of them")
)

func TestItIsQuietWhereNobodyEditsByHand(t *testing.T) {
	t.Parallel()
	s := siteOn(lab.On(t, testserver.Start(t, testserver.Options{ControllerManager: true})))
	s.Server.Kubectl(t, "apply", "-k", "../../deploy/controller/revert")
	var requests lab.Requests
	s.startBehind(func(x *testproxy.Exchange) {
		if x.URL.Query().Get("watch") != "true" && !strings.Contains(x.URL.Path, "/leases") {
			requests.Add(x.Request)
		}
	}, "--leader-elect", "--namespace-selector=",
		"--policy", s.file("policy.yaml", "{apiVersion: fieldwarden.io/v1, kind: Policy, rules: [{match: {}, revert: true}]}"))

	for _, image := range []string{"app:1", "app:2"} {
		s.Apply(flux, s.Parsef(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, %s}, spec: {selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: %q}]}}}}`, fluxLabels, image))
	}
	const service = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"selector": {"a": "b"}, "ports": [{"port": 80}]}}`
	lab.Must(s.Server.TryKubectl(service, "apply", "-n", s.Namespace, "-f", "-"))(t)
	if *bundles != "" {
		ways := [][]string{{"--server-side", "--field-manager", flux}, {}}
		for i, file := range lab.Must(filepath.Glob(filepath.Join(*bundles, "*.yaml")))(t) {
			s.Server.Kubectl(t, append([]string{"apply", "-f", file}, ways[i%len(ways)]...)...)
		}
	}
	s.Eventually("kube-controller-manager has made pods", func() bool {
		return len(lab.Must(s.client.CoreV1().Pods(s.Namespace).List(t.Context(), metav1.ListOptions{}))(t).Items) == 2
	})
	time.Sleep(*quietFor / 10)
	settling := requests.Take()
	time.Sleep(*quietFor - *quietFor/10)
	resting := requests.Take()
	t.Logf("beside watches and the lease: %d requests at first, and %d in the last nine tenths: %q", len(settling), len(resting), resting)
	for _, request := range slices.Concat(settling, resting) {
		if !strings.HasPrefix(request, "GET ") {
			t.Errorf("it sent %s", request)
		}
	}
	if events := s.eventsIn(""); len(events) > 0 {
		t.Errorf("it reported %q", events)
	}
	s.awaitRevertOfAnother("awake")
}

// BenchmarkSync needs Linux, for the program's peak memory. Run it with -benchtime 1x.
func BenchmarkSync(b *testing.B) {
	s := siteOn(lab.On(b, testserver.Start(b, testserver.Options{})))
	filled := 0
	for _, size := range []int{*objects / 10, *objects} {
		s.fill(filled, size)
		filled = size
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			s := &site{s.In(b), s.token, s.client}
			var bare, synced []time.Duration
			var peak float64
			for range 5 {
				bare = append(bare, s.timeBareLists())
				began := time.Now()
				p := s.start("--namespace-selector=")
				synced, peak = append(synced, p.syncedAt().Sub(began)), max(peak, p.peakMiB())
				p.kill()
			}
			b.Logf("bare lists took %v, and the controller %v", bare, synced)
			b.ReportMetric(median(bare).Seconds(), "s-bare")
			b.ReportMetric(median(synced).Seconds(), "s-synced")
			b.ReportMetric(peak, "peak-MiB")
		})
	}
}

// BenchmarkEvent measures the time from sending an edit to hearing of its Event.
func BenchmarkEvent(b *testing.B) {
	s := siteOn(lab.New(b))
	s.start()
	events := lab.Must(s.client.CoreV1().Events(s.Namespace).Watch(b.Context(), metav1.ListOptions{ResourceVersion: "0"}))(b)
	defer events.Stop()
	var took []time.Duration
	for b.Loop() {
		app := s.deploy("app-" + strconv.Itoa(len(took)))
		began := time.Now()
		s.Patch(person, app, `{data: {debug: "on"}}`)
		if event := <-events.ResultChan(); event.Type != watch.Added {
			b.Fatal(event)
		}
		took = append(took, time.Since(began))
	}
	b.ReportMetric(median(took).Seconds(), "s-median")
	b.ReportMetric(slices.Max(took).Seconds(), "s-slowest")
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// fill adds ConfigMaps with ten keys of their own, so that no two share an entry. Only the first is
// applied. The others are copies of it that go straight into etcd, encoded as the server stores them.
func (s *site) fill(from, to int) {
	const placeholder = "-number"
	var data []string
	for key := range 10 {
		data = append(data, fmt.Sprintf("setting%s-%d: value", placeholder, key))
	}
	applied := s.Apply(flux, s.Parsef(`{apiVersion: v1, kind: ConfigMap, metadata: {name: app%s, %s}, data: {%s}}`,
		placeholder, fluxLabels, strings.Join(data, ", ")))
	s.Delete(applied)
	template := string(lab.Must(applied.MarshalJSON())(s))
	encoder := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	var object corev1.ConfigMap
	for i := from; i < to; i++ {
		object = corev1.ConfigMap{}
		s.Must(json.Unmarshal([]byte(strings.ReplaceAll(template, placeholder, "-"+strconv.Itoa(i))), &object))
		object.UID, object.ResourceVersion = uuid.NewUUID(), ""
		s.Server.Store(s, "configmaps", s.Namespace, object.Name, lab.Must(runtime.Encode(encoder, &object))(s))
	}
	s.Eventually("the server's cache has the last of them", func() bool {
		_, err := s.client.CoreV1().ConfigMaps(s.Namespace).Get(s.Context(), object.Name, metav1.GetOptions{ResourceVersion: "0"})
		return err == nil
	})
}

// timeBareLists lists the metadata of the same kinds, as many at once and in pages of the same size.
func (s *site) timeBareLists() time.Duration {
	began := time.Now()
	client := lab.Must(metadata.NewForConfig(s.Config()))(s)
	catalog := lab.Must(lab.Must(cluster.New(s.Config(), cluster.Options{}))(s).Catalog(s.Context()))(s)
	var lists errgroup.Group
	lists.SetLimit(4)
	for _, kind := range catalog.Kinds() {
		if !kind.Can("watch") || kinds.IsEvent(kind.GroupKind()) {
			continue
		}
		lists.Go(func() error {
			for options := (metav1.ListOptions{Limit: 500}); ; {
				page, err := client.Resource(kind.GroupVersion().WithResource(kind.Plural)).List(s.Context(), options)
				if err != nil || page.Continue == "" {
					return err
				}
				options.Continue = page.Continue
			}
		})
	}
	s.Must(lists.Wait())
	return time.Since(began)
}

func (p *program) syncedAt() time.Time {
	found := regexp.MustCompile(`"time":"([^"]+)"[^\n]*"Synced"`).FindStringSubmatch(p.logged())
	return lab.Must(time.Parse(time.RFC3339, found[1]))(p.site)
}

func (p *program) peakMiB() float64 {
	status := lab.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid)))(p.site)
	return lab.Must(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64))(p.site) / 1024
}
