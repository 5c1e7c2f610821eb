package fakecluster_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/fakecluster"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

var (
	sequences = flag.Int("sequences", 100, "the number of random sequences to compare, for custom resources and for built-in kinds")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random sequence; each next one adds 1")
)

// withoutAdmission turns off the plugins that the fake lacks and that the samples would meet.
const withoutAdmission = "--disable-admission-plugins=ServiceAccount,PersistentVolumeClaimResize,CertificateApproval,CertificateSigning"

func TestAnswersAsTheRealServerDoes(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.Options{Flags: []string{withoutAdmission}, DefaultVersion: true})
	cluster := fakecluster.Start(t, fakecluster.WithCRDs(conformance.CRD()), fakecluster.WithObjectDefaults())
	if _, err := server.TryKubectl(string(mustJSON(conformance.CRD())), "create", "-f", "-"); err != nil {
		t.Fatal(err)
	}
	server.Kubectl(t, "wait", "--for=condition=Established", "crd/"+conformance.CRD().Name)
	server.Kubectl(t, "create", "namespace", comparedNamespace)
	must(t, cluster.Client().Create(t.Context(), object("v1", "Namespace", comparedNamespace, nil)))
	servers := serverPair{real: rawClient(t, server.Config()), fake: rawClient(t, cluster.Config())}
	builtIn := slices.Concat(readSamples(t, "testdata/workloads.yaml"), readSamples(t, "testdata/others.yaml"))

	t.Run("default objects", func(t *testing.T) { compareDefaultObjects(t, servers) })
	t.Run("random sequences on custom resources", func(t *testing.T) {
		compareRandom(t, servers, cluster, readSamples(t, "testdata/widgets.yaml"))
	})
	t.Run("random sequences on built-in kinds", func(t *testing.T) {
		compareRandom(t, servers, cluster, slices.DeleteFunc(slices.Clone(builtIn), func(s sample) bool { return len(s.Pieces) < 4 }))
	})
	for _, s := range builtIn {
		t.Run("every piece of "+s.Kind+" in "+s.APIVersion, func(t *testing.T) { comparePieces(t, servers, s) })
	}
	t.Run("discovery", func(t *testing.T) { compareDiscovery(t, server.Config(), cluster.Config()) })
	t.Run("merge schemas", func(t *testing.T) { compareSchemas(t, servers) })
	t.Run("events in both groups", func(t *testing.T) { compareEvents(t, servers) })
	t.Run("users and admission", func(t *testing.T) { compareAccess(t, server.Config(), cluster.Config()) })
}

func rawClient(t *testing.T, config *rest.Config) rest.Interface {
	t.Helper()
	config = dynamic.ConfigFor(config)
	config.WarningHandler = rest.NoWarnings{}
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func readSamples(t *testing.T, path string) (samples []sample) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = yaml.YAMLToJSON(data)
	}
	if err == nil {
		err = utiljson.Unmarshal(data, &samples)
	}
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return samples
}

// confirmedDifference plays steps that differ once more. Owners' times count whole
// seconds, so a write that one server stores as a change of time can be a no-op on the other.
func (servers serverPair) confirmedDifference(t *testing.T, s sample, steps []step) (string, error) {
	first, err := servers.difference(t.Context(), s, steps)
	if first == "" {
		return "", err
	}
	second, err := servers.difference(t.Context(), s, steps)
	if second == "" {
		t.Logf("a difference did not repeat:\n%s", first)
	}
	return second, err
}

// scripts returns a kind's life cycle, and each of its pieces in a new object and as a change to an old one.
func scripts(s sample) [][]step {
	labelled := doc{"metadata": doc{"labels": doc{"tier": "web"}, "annotations": doc{"note": "1"}}}
	cycle := []step{
		{Verb: "create", Manager: "a", Body: tree.Merge(append([]doc{s.Base}, s.Statuses...)...)},
		{Verb: "update", Manager: "b", Version: "none"},
		{Verb: "apply", Manager: "c", Body: s.Base},
	}
	for _, status := range s.Statuses {
		cycle = append(cycle, step{Verb: "apply", Manager: "s", Subresource: "status", Force: true, Body: tree.Merge(s.Base, labelled, status)})
	}
	cycle = append(cycle, step{Verb: "strategic", Manager: "d", Body: tree.Merge(labelled, doc{"metadata": doc{"annotations": doc{"note": "2"}}})}, step{Verb: "delete"})
	all := [][]step{cycle, {{Verb: "update", Manager: "a"}}}
	for _, piece := range s.Pieces {
		changed := step{Verb: "apply", Manager: "a", Body: tree.Merge(s.Base, piece)}
		plain := step{Verb: "apply", Manager: "a", Body: s.Base}
		all = append(all, []step{changed, changed, plain}, []step{plain, changed})
	}
	return all
}

func comparePieces(t *testing.T, servers serverPair, s sample) {
	var group errgroup.Group
	group.SetLimit(4)
	if s.Kind == "Service" { // its pieces compete for addresses and ports
		group.SetLimit(1)
	}
	for _, steps := range scripts(s) {
		group.Go(func() error {
			diff, err := servers.confirmedDifference(t, s, steps)
			if diff != "" {
				t.Error(diff)
			}
			return err
		})
	}
	must(t, group.Wait())
}

func compareRandom(t *testing.T, servers serverPair, cluster *fakecluster.Cluster, samples []sample) {
	const maxReports = 5
	var writes, reports atomic.Int64
	var group errgroup.Group
	group.SetLimit(4)
	for i := 0; i < *sequences && reports.Load() < maxReports; i++ {
		seed := *firstSeed + uint64(i)
		if i > 0 && i%500 == 0 {
			t.Logf("%d sequences begun, %d differences", i, reports.Load())
		}
		group.Go(func() error {
			g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
			g.sample = samples[g.IntN(len(samples))]
			steps := g.sequence()
			writes.Add(int64(len(steps)))
			defer cluster.ClearRequests()
			diff, err := servers.confirmedDifference(t, g.sample, steps)
			if diff != "" {
				reports.Add(1)
				t.Errorf("%s with -seed=%d -sequences=1:\n%s", g.sample.Kind, seed, diff)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Logf("%d sequences, %d writes, %d differences", *sequences, writes.Load(), reports.Load())
}

type generator struct {
	*rand.Rand
	sample sample
}

func choose[T any](g generator, options ...T) T { return options[g.IntN(len(options))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g generator) sequence() []step {
	steps := make([]step, 3+g.IntN(6))
	for i := range steps {
		steps[i] = g.step()
	}
	if !g.oneIn(10) {
		steps[0] = step{Verb: choose(g, "apply", "apply", "create"), Manager: "a", Body: tree.Merge(g.sample.Base, g.content(g.sample.Pieces))}
	}
	return steps
}

func (g generator) step() step {
	next := step{
		Verb:    choose(g, "apply", "apply", "apply", "apply", "apply", "apply", "update", "update", "merge", "merge", "strategic", "json", "create", "delete"),
		Manager: choose(g, "a", "b", "c"), DryRun: g.oneIn(10),
		Version: choose(g, "", "", "", "", "", "", "", "current", "current", "stale", "none"),
	}
	if g.oneIn(10) {
		next.UID = choose(g, "right", "wrong")
	}
	next.Force = next.Verb == "apply" && g.oneIn(3)
	content := g.content(g.sample.Pieces)
	switch {
	case next.Verb == "delete":
		return next
	case next.Verb == "json":
		next.Body = g.operations()
		return next
	case next.Verb != "create" && len(g.sample.Statuses) > 0 && g.oneIn(4):
		next.Subresource, content = "status", tree.Merge(content, g.content(g.sample.Statuses))
	case next.Verb == "merge" && g.sample.Scale && g.oneIn(3):
		next.Subresource, content = "scale", doc{"spec": doc{"replicas": g.IntN(4)}}
	case next.Verb == "create" || next.Verb == "apply" && !g.oneIn(4):
		content = tree.Merge(g.sample.Base, content)
	}
	next.Body = content
	return next
}

// content is up to three pieces, and sometimes metadata.
func (g generator) content(pieces []doc) doc {
	var content doc
	for range g.IntN(4) {
		content = tree.Merge(content, choose(g, pieces...))
	}
	if g.oneIn(3) {
		content = tree.Merge(content, doc{"metadata": choose(g,
			doc{"labels": doc{choose(g, "x", "z"): choose(g, "1", "2")}},
			doc{"annotations": doc{"note": choose(g, "1", "2")}},
			doc{"finalizers": []any{fmt.Sprintf("example.com/f%d", g.IntN(2))}},
		)})
	}
	return tree.Merge(content)
}

func (g generator) operations() []doc {
	return []doc{choose(g,
		doc{"op": "remove", "path": "/metadata/finalizers"},
		doc{"op": "add", "path": "/metadata/labels", "value": doc{"x": "3"}},
		doc{"op": "add", "path": "/metadata/managedFields", "value": []any{doc{}}},
		doc{"op": "add", "path": "/metadata/managedFields", "value": []any{doc{
			"manager": "b", "operation": "Apply", "apiVersion": g.sample.APIVersion, "fieldsType": "FieldsV1",
			"fieldsV1": doc{"f:metadata": doc{"f:labels": doc{"f:x": doc{}}}},
		}}},
		doc{"op": "remove", "path": "/spec/parts/0"},
		doc{"op": "test", "path": "/metadata/generation", "value": 1},
	)}
}
