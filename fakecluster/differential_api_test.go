package fakecluster_test

import (
	"net/http"
	"slices"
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

// compareEvents writes through events.k8s.io and reads as kubectl does, through the core group.
func compareEvents(t *testing.T, j judge) {
	event := mustJSON(doc{
		"metadata": doc{"name": "crossing"}, "eventTime": "2024-01-01T00:00:00.000000Z", "type": "Warning", "reason": "Refused",
		"action": "Apply", "note": "text", "reportingController": "example.com/tool", "reportingInstance": "one",
		"regarding": doc{"kind": "Pod", "namespace": judgedNamespace, "name": "crossed"},
	})
	var seen [2]outcome
	for i, client := range []rest.Interface{j.real, j.fake} {
		post := client.Post().AbsPath("/apis/events.k8s.io/v1/namespaces", judgedNamespace, "events").SetHeader("Content-Type", "application/json").Body(event)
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
