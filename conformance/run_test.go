package conformance_test

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/fakecluster"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func TestRealServer(t *testing.T) {
	t.Parallel()
	conformance.Run(t, testserver.Shared(t).Config())
}

func TestFakeCluster(t *testing.T) {
	t.Parallel()
	conformance.Run(t, fakecluster.Start(t).Config())
}

// smallCRD is the least that a kind can be: one field, no subresource, no namespace.
const smallCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dials.example.com}
spec:
  group: example.com
  names: {kind: Dial, plural: dials}
  scope: Cluster
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {level: {type: integer}}}
`

var dial = conformance.Kind{
	GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Dial"},
	Resource:         "dials",
	ClusterScoped:    true,
	Field:            conformance.Field{Path: ".spec.level", Values: [3]any{0, 1, 2}},
}

var configMap = conformance.Kind{
	GroupVersionKind:    schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"},
	Resource:            "configmaps",
	Base:                map[string]any{"data": map[string]string{"fixed": "yes"}},
	Field:               conformance.Field{Path: ".data.level", Values: [3]any{"a", "b", "c"}},
	StrategicMerge:      true,
	UnconditionalUpdate: true,
	NoGeneration:        true,
}

// budget takes strategic merge patches and needs a resourceVersion, as the kinds of many aggregated servers do.
var budget = conformance.Kind{
	GroupVersionKind: schema.GroupVersionKind{Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"},
	Resource:         "poddisruptionbudgets",
	Field:            conformance.Field{Path: ".spec.minAvailable", Values: [3]any{1, 2, 3}},
	StrategicMerge:   true,
}

func dialCluster(t *testing.T) *fakecluster.Cluster {
	t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal([]byte(smallCRD), &crd); err != nil {
		t.Fatal(err)
	}
	return fakecluster.Start(t, fakecluster.WithCRDs(&crd))
}

func TestOtherKindsOnTheRealServer(t *testing.T) {
	t.Parallel()
	server := testserver.Shared(t)
	if _, err := server.TryKubectl(smallCRD, "apply", "-f", "-"); err != nil {
		t.Fatal(err)
	}
	server.Kubectl(t, "wait", "--for=condition=Established", "crd/dials.example.com")
	conformance.Run(t, server.Config(), conformance.ForKind(dial), conformance.ForKind(configMap), conformance.ForKind(budget))
}

func TestForKindTouchesOnlyThatKindAndLeavesNothing(t *testing.T) {
	t.Parallel()
	cluster := dialCluster(t)
	conformance.Run(t, cluster.Config(), conformance.ForKind(dial))
	for _, request := range cluster.Requests() {
		if request.Resource != "dials" {
			t.Fatalf("the suite sent %s", request)
		}
	}
	var left unstructured.UnstructuredList
	left.SetGroupVersionKind(dial.GroupVersionKind)
	if err := cluster.Client().List(t.Context(), &left); err != nil || len(left.Items) > 0 {
		t.Errorf("the suite left %v, error %v", left.Items, err)
	}
}

// tamper is a server with a fault: it rewrites each request on its way.
type tamper struct {
	next    http.RoundTripper
	rewrite func(r *http.Request, body []byte) []byte
}

func (f tamper) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if r.Body != nil {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		body = f.rewrite(r, body)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	return f.next.RoundTrip(r)
}

func TestTheSuiteCatchesAFaultyServer(t *testing.T) {
	t.Parallel()
	setParameter := func(name, value string) func(*http.Request, []byte) []byte {
		return func(r *http.Request, body []byte) []byte {
			if query := r.URL.Query(); strings.Contains(r.Header.Get("Content-Type"), "apply") {
				query[name] = strings.Fields(value)
				r.URL.RawQuery = query.Encode()
			}
			return body
		}
	}
	for caughtBy, fault := range map[string]func(*http.Request, []byte) []byte{
		"another value conflicts, and changes nothing": setParameter("force", "true"),
		"an apply creates nothing":                     setParameter("dryRun", ""),
		"an apply with a stale one conflicts, even when forced": func(_ *http.Request, body []byte) []byte {
			return bytes.ReplaceAll(body, []byte(`"resourceVersion"`), []byte(`"selfLink"`))
		},
	} {
		t.Run(caughtBy, func(t *testing.T) {
			config := dialCluster(t).Config()
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tamper{next, fault} })
			results, err := conformance.Check(t.Context(), config, conformance.ForKind(dial),
				conformance.Skip("managedFields", "patch", "delete", "propagation", "list and watch", "generation"))
			if err != nil {
				t.Fatal(err)
			}
			if !slices.ContainsFunc(results, func(r conformance.Result) bool { return r.Scenario == caughtBy && r.Err != nil }) {
				t.Error("the scenario passed")
			}
		})
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	t.Parallel()
	with := func(change func(*conformance.Kind)) conformance.Option {
		kind := dial
		change(&kind)
		return conformance.ForKind(kind)
	}
	for want, option := range map[string]conformance.Option{
		"needs a version, a kind and a resource": with(func(k *conformance.Kind) { k.Resource = "" }),
		"not of the form .spec.replicas":         with(func(k *conformance.Kind) { k.Field.Path = "spec.level" }),
		"needs three different values":           with(func(k *conformance.Kind) { k.Field.Values[2] = 1 }),
		`no scenario to skip is named "sacle"`:   conformance.Skip("sacle"),
	} {
		if _, err := conformance.Check(t.Context(), &rest.Config{}, option); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
