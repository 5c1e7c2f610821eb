package main

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/internal/server/fakeserver"
)

const redisExample = "../../examples/redis/"

func loadProjection(t *testing.T, crds []string, declared ...fakeserver.Kind) (*fakeserver.Server, error) {
	t.Helper()
	server, err := fakeserver.Start(fakeserver.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	for _, kind := range declared {
		server.Declare(kind)
	}
	s := &sandbox{crds: crds, projection: redisExample + "projection.yaml"}
	return server, s.load(t.Context(), server)
}

func TestTheRedisExampleIsDiscoveredAndConforms(t *testing.T) {
	redis := conformance.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: "apps.cozystack.io", Version: "v1alpha1", Kind: "Redis"},
		Resource:         "redises",
		Field:            conformance.Field{Path: ".spec.replicas", Values: [3]any{1, 2, 3}},
	}
	server, err := loadProjection(t, []string{redisExample + "helmrelease-crd.yaml"})
	if err != nil {
		t.Fatal(err)
	}
	served, err := discovery.NewDiscoveryClientForConfigOrDie(server.Config()).ServerResourcesForGroupVersion("apps.cozystack.io/v1alpha1")
	if err != nil || len(served.APIResources) != 2 {
		t.Errorf("discovery = %v, %v", served, err)
	}
	conformance.Run(t, server.Config(), conformance.ForKind(redis))
}

func TestABackingKindWithNoCRDIsServedAnyway(t *testing.T) {
	server, err := loadProjection(t, nil)
	if err != nil {
		t.Fatal(err)
	}
	client := discovery.NewDiscoveryClientForConfigOrDie(server.Config()).RESTClient()
	redis := `{"apiVersion": "apps.cozystack.io/v1alpha1", "kind": "Redis", "metadata": {"name": "db"}, "spec": {"replicas": 3}}`
	create := client.Post().AbsPath("/apis/apps.cozystack.io/v1alpha1/namespaces/default/redises").Body([]byte(redis))
	if err := create.SetHeader("Content-Type", "application/json").Do(t.Context()).Error(); err != nil {
		t.Fatal(err)
	}
	release, err := client.Get().AbsPath("/apis/helm.toolkit.fluxcd.io/v2/namespaces/default/helmreleases/redis-db").DoRaw(t.Context())
	if err != nil || !strings.Contains(string(release), `"values":{"replicas":3}`) {
		t.Errorf("release = %s, %v", release, err)
	}
}

func TestAProjectionThatDoesNotFitTheSandboxsKindsStopsTheStart(t *testing.T) {
	for want, kind := range map[string]fakeserver.Kind{
		"must not have a CRD": {GroupVersionKind: schema.GroupVersionKind{Group: "apps.cozystack.io", Version: "v1alpha1", Kind: "Redis"}, Plural: "redises"},
		"plural or scope":     {GroupVersionKind: schema.GroupVersionKind{Group: "helm.toolkit.fluxcd.io", Version: "v2", Kind: "HelmRelease"}, Plural: "helmreleases"},
	} {
		if _, err := loadProjection(t, nil, kind); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %s", err, want)
		}
	}
}
