package fakecluster_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

func discover(t *testing.T, config *rest.Config, legacy bool) (preferred map[string]string, resources map[string]metav1.APIResource) {
	t.Helper()
	client := discovery.NewDiscoveryClientForConfigOrDie(config)
	client.UseLegacyDiscovery = legacy
	groups, lists, err := client.ServerGroupsAndResources()
	if err != nil {
		t.Fatal(err)
	}
	preferred, resources = map[string]string{}, map[string]metav1.APIResource{}
	for _, group := range groups {
		preferred[group.Name] = group.PreferredVersion.Version
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			resource.Group, resource.Version, resource.StorageVersionHash = "", "", ""
			slices.Sort(resource.Verbs)
			resources[list.GroupVersion+" "+resource.Name] = resource
		}
	}
	return preferred, resources
}

// compareDiscovery demands that the fake lists nothing that the real server lacks, and every kind that can be stored.
func compareDiscovery(t *testing.T, realConfig, fakeConfig *rest.Config) {
	for _, legacy := range []bool{false, true} {
		wantPreferred, want := discover(t, realConfig, legacy)
		gotPreferred, got := discover(t, fakeConfig, legacy)
		for name, resource := range want {
			if _, served := got[name]; !served && !slices.Contains(resource.Verbs, "watch") {
				delete(want, name)
			}
		}
		if diff := cmp.Diff(wantPreferred, gotPreferred) + cmp.Diff(want, got); diff != "" {
			t.Errorf("legacy %t (-real +fake):\n%s", legacy, diff)
		}
	}
}

// compareSchemas demands that the recording is current: the fake serves all that the real server says of a
// type. It may say more, since it knows the fields of newer Go types.
func compareSchemas(t *testing.T, servers serverPair) {
	for _, path := range []string{"api/v1", "apis/apps/v1", "apis/batch/v1", "apis/networking.k8s.io/v1"} {
		var schemas [2]doc
		for i, client := range []rest.Interface{servers.real, servers.fake} {
			code, document, err := exchange(t.Context(), client.Get().AbsPath("/openapi/v3", path))
			if code != http.StatusOK {
				t.Fatal(path, code, err)
			}
			schemas[i] = document["components"].(doc)["schemas"].(doc)
		}
		for name, want := range schemas[0] {
			if strings.HasPrefix(name, "io.k8s.api.") && schemas[1][name] != nil && !covers(schemas[1][name], want) {
				t.Errorf("%s differs: run go generate ./internal/server/builtin/recorded", name)
			}
		}
		if len(schemas[1]) < len(schemas[0])*9/10 {
			t.Errorf("%s has %d schemas, and %d on the real server", path, len(schemas[1]), len(schemas[0]))
		}
	}
}

func covers(got, want any) bool {
	wanted, isMap := want.(doc)
	if !isMap {
		return cmp.Equal(got, want)
	}
	have, _ := got.(doc)
	for key, value := range wanted {
		if _, prose := value.(string); (key != "description" || !prose) && !covers(have[key], value) {
			return false
		}
	}
	return true
}

// compareEvents writes through events.k8s.io and reads as kubectl does, through the core group.
func compareEvents(t *testing.T, servers serverPair) {
	event := mustJSON(doc{
		"metadata": doc{"name": "crossing"}, "eventTime": "2024-01-01T00:00:00.000000Z", "type": "Warning", "reason": "Refused",
		"action": "Apply", "note": "text", "reportingController": "example.com/tool", "reportingInstance": "one",
		"regarding": doc{"kind": "Pod", "namespace": comparedNamespace, "name": "crossed"},
	})
	var seen [2]outcome
	for i, client := range []rest.Interface{servers.real, servers.fake} {
		post := client.Post().AbsPath("/apis/events.k8s.io/v1/namespaces", comparedNamespace, "events").SetHeader("Content-Type", "application/json").Body(event)
		if code, body, err := exchange(t.Context(), post); code != http.StatusCreated {
			t.Fatal(code, body, err)
		}
		code, list, err := exchange(t.Context(), client.Get().AbsPath("/api/v1/events").Param("fieldSelector", "involvedObject.name=crossed"))
		if items, _ := list["items"].([]any); len(items) != 1 {
			t.Fatal(code, list, err)
		}
		seen[i] = (&session{}).normalize(code, list["items"].([]any)[0].(doc))
	}
	if diff := cmp.Diff(seen[0], seen[1]); diff != "" {
		t.Errorf("(-real +fake):\n%s", diff)
	}
}
