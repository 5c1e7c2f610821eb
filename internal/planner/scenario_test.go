package planner_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const scenarioSchema = `{type: object, properties: {apiVersion: {type: string}, kind: {type: string},
	metadata: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {
		ownerReferences: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [uid],
			items: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {uid: {type: string}}}}}},
	data: {type: object, additionalProperties: {type: string}}, stringData: {type: object, additionalProperties: {type: string}},
	spec: {type: object, properties: {
		size: {type: string}, note: {type: string}, account: {type: string}, alias: {type: string}, egress: {type: string},
		policyTypes: {type: array, items: {type: string}},
		rules: {type: array, items: {type: object, properties: {name: {type: string}, value: {type: string}, note: {type: string}}}},
		strategy: {type: object, properties: {
			type: {type: string}, note: {type: string}, rolling: {type: object, properties: {surge: {type: integer}}}}},
		items: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
			items: {type: object, properties: {name: {type: string}, value: {type: string}}}}}}}}`

// A held is an entry of managedFields. It holds the fields that some YAML sets.
type held struct {
	manager, fields string
	update          bool
	apiVersion      string
	subresource     string
}

// A scenario is a live object, a manifest, and the rules of the server that they meet.
// Objects are YAML without their outer braces, type and name.
type scenario struct {
	apiVersion, kind string
	live             string
	entries          []held
	manifest         string
	policy           planner.Policy
	// served is another API version that the server has.
	served string
	// admit stands for the server's defaults and validation.
	admit func(write planner.Write, result *ownership.Object) error
}

// A scenarioServer is a memory that follows a scenario's rules.
type scenarioServer struct {
	*memory
	scenario
}

func (s scenarioServer) Serves(apiVersion string) (bool, error) { return apiVersion == s.served, nil }

func (s scenarioServer) DryRun(write planner.Write) (*ownership.Object, error) {
	result, err := s.memory.DryRun(write)
	if err == nil && s.admit != nil {
		err = s.admit(write, result)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (s scenario) object(t *testing.T, text string) (content tree.Map) {
	t.Helper()
	decode(t, "{"+text+"}", &content)
	content["apiVersion"], content["kind"] = cmp.Or(s.apiVersion, "example.com/v1"), cmp.Or(s.kind, "Widget")
	tree.Set(content, tree.Path("metadata", "name"), "w")
	return content
}

func (s scenario) start(t *testing.T) scenarioServer {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var root spec.Schema
	decode(t, scenarioSchema, &root)
	kind, err := model.New("Widget", map[string]*spec.Schema{"Widget": &root})
	must(err)
	var entries []metav1.ManagedFieldsEntry
	for _, h := range s.entries {
		fields, err := kind.Fields(s.object(t, h.fields))
		must(err)
		raw, err := fields.ToJSON()
		must(err)
		entry := metav1.ManagedFieldsEntry{
			Manager: h.manager, Operation: metav1.ManagedFieldsOperationApply, Subresource: h.subresource,
			APIVersion: cmp.Or(h.apiVersion, s.apiVersion, "example.com/v1"), FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{},
		}
		must(entry.FieldsV1.UnmarshalJSON(raw))
		if h.update {
			entry.Operation = metav1.ManagedFieldsOperationUpdate
		}
		entries = append(entries, entry)
	}
	live, err := ownership.NewObject(s.object(t, s.live), entries)
	must(err)
	return scenarioServer{&memory{model: kind, live: live}, s}
}

// apply decides as the manager "us", and stores the write.
func (s scenarioServer) apply(t *testing.T) plan.Step {
	t.Helper()
	s.policy.Manager = "us"
	decision := planner.Apply{Manifest: s.object(t, s.manifest), Policy: s.policy}.Decide(s.memory.live, s, time.Time{})
	if decision.Write != nil {
		stored, err := s.DryRun(*decision.Write)
		if err != nil {
			t.Fatalf("the server rejects the planned write: %v", err)
		}
		s.memory.live = stored
	}
	return decision.Step
}

// holds reports whether the stored object is as some YAML says, apart from its metadata.
func (s scenarioServer) holds(t *testing.T, text string) bool {
	t.Helper()
	want, got := s.object(t, text), maps.Clone(s.memory.live.Content)
	got["metadata"] = want["metadata"]
	return tree.Equal(got, want)
}

func hasRule(step plan.Step, rule string) bool {
	return slices.ContainsFunc(step.Reasons, func(reason plan.Reason) bool { return reason.Rule == rule })
}

func stepJSON(step plan.Step) []byte {
	text, _ := json.Marshal(step)
	return text
}
