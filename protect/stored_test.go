package protect

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// These texts are what clusters hold. Never edit them: a new version adds its own.
func TestVersionOneOfTheStoredFormatsOpens(t *testing.T) {
	stored, err := parseSettings(`{"version":1,"mode":"warn","bindings":[{"manager":"helm","users":["ci"],"groups":["ops"]}],` +
		`"trust":["tuner"],"namespaces":["shop"],"revision":"0123456789abcdef"}`)
	settings := Settings{
		Mode: Warn, Bindings: []Binding{{Manager: "helm", Users: []string{"ci"}, Groups: []string{"ops"}}},
		Trust: []string{"tuner"}, Namespaces: []string{"shop"},
	}
	if diff := cmp.Diff(storedSettings{1, settings, "0123456789abcdef"}, stored); err != nil || diff != "" {
		t.Error(err, diff)
	}

	var record unstructured.Unstructured
	const name = "fieldwarden-unlock-1767323045-616c696365-abcde"
	record.SetName(name)
	record.SetLabels(map[string]string{"fieldwarden.io/unlock": "1"})
	record.SetAnnotations(map[string]string{"fieldwarden.io/unlocked-by": "alice", "fieldwarden.io/unlock-reason": "down"})
	want := []Unlock{{Secret: name, User: "alice", Reason: "down", Until: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}}
	if diff := cmp.Diff(want, unlocksOf([]unstructured.Unstructured{record})); diff != "" {
		t.Error(diff)
	}
}
