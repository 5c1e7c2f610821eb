package projection_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"strconv"

	"github.com/spf13/pflag"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	genericapiserver "k8s.io/apiserver/pkg/server"
	serveroptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/projection"
)

// counterMapping shows a text of a ConfigMap as a number.
type counterMapping struct{}

func (counterMapping) ToView(configMap *unstructured.Unstructured) (map[string]any, error) {
	text, found, err := unstructured.NestedString(configMap.Object, "data", "count")
	if !found {
		return nil, err
	}
	count, err := strconv.Atoi(text)
	return map[string]any{"spec": map[string]any{"count": count}}, err
}

func (counterMapping) ToBacking(counter, configMap *unstructured.Unstructured) error {
	count, found, err := unstructured.NestedInt64(counter.Object, "spec", "count")
	if !found {
		unstructured.RemoveNestedField(configMap.Object, "data", "count")
		return err
	}
	return unstructured.SetNestedField(configMap.Object, strconv.FormatInt(count, 10), "data", "count")
}

func counterKind() projection.Kind {
	type properties = map[string]apiextensionsv1.JSONSchemaProps
	return projection.Kind{
		View: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "example.com",
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Counter", Plural: "counters"},
			Scope: apiextensionsv1.NamespaceScoped,
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1",
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{
					Type:       "object",
					Properties: properties{"spec": {Type: "object", Properties: properties{"count": {Type: "integer"}, "note": {Type: "string"}}}},
				}},
			}},
		},
		Backing: projection.Backing{
			Resource:   schema.GroupVersionResource{Version: "v1", Resource: "configmaps"},
			Kind:       "ConfigMap",
			NamePrefix: "counter-",
			Labels:     map[string]string{"example.com/kind": "Counter"},
		},
		Mapping: counterMapping{},
	}
}

// clusterConfig stands for the configuration of your cluster.
func clusterConfig() *rest.Config {
	server, err := testserver.LaunchShared()
	if err != nil {
		log.Fatal(err)
	}
	return server.Config()
}

// A Counter is a view of a ConfigMap, by a mapping written in Go.
func ExampleNewHandler() {
	handler, err := projection.NewHandler(clusterConfig(), []projection.Kind{counterKind()}, projection.HandlerOptions{})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()

	counters := dynamic.NewForConfigOrDie(&rest.Config{Host: server.URL}).
		Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "counters"}).Namespace("default")
	for count, manager := range []string{"manager-a", "manager-b"} {
		manifest := fmt.Appendf(nil, `{"apiVersion": "example.com/v1", "kind": "Counter", "metadata": {"name": "visits"}, "spec": {"count": %d}}`, count)
		_, err := counters.Patch(context.Background(), "visits", types.ApplyPatchType, manifest, metav1.PatchOptions{FieldManager: manager})
		fmt.Println(manager, err)
	}
	// Output:
	// manager-a <nil>
	// manager-b Apply failed with 1 conflict: conflict with "manager-a": .spec.count
}

// A whole aggregated API server, to run in a pod with the manifests of deploy/projector.
func ExampleNewServer() {
	options := serveroptions.NewRecommendedOptions("", nil)
	options.Etcd = nil
	options.SecureServing.BindPort = 8443
	options.Features.EnablePriorityAndFairness = false // The kube-apiserver in front has done it.
	// Only for a cluster that does not serve mutating policies in v1: the server would wait for them for ever.
	options.Admission.DefaultOffPlugins.Insert("MutatingAdmissionPolicy")
	options.AddFlags(pflag.CommandLine)
	pflag.Parse()

	config := projection.NewServerConfig()
	if err := options.ApplyTo(config); err != nil {
		log.Fatal(err)
	}
	server, err := projection.NewServer(config, []projection.Kind{counterKind()})
	if err != nil {
		log.Fatal(err)
	}
	if err := server.PrepareRun().RunWithContext(genericapiserver.SetupSignalContext()); err != nil {
		log.Fatal(err)
	}
}

func ExampleReadFile() {
	kinds, err := projection.ReadFile("../examples/redis/projection.yaml")
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, kind := range kinds {
		fmt.Printf("%s NAME is the %s %sNAME\n", kind.View.Names.Kind, kind.Backing.Kind, kind.Backing.NamePrefix)
	}
	// Output: Redis NAME is the HelmRelease redis-NAME
}
