package planner_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/internal/model"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const schema = `{type: object, properties: {apiVersion: {type: string}, kind: {type: string},
	metadata: {type: object, x-kubernetes-preserve-unknown-fields: true}, spec: {type: object, properties: {
		size: {type: string}, note: {type: string}, replicas: {type: integer},
		items: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {type: object, properties: {name: {type: string}}}}}}}}`

// A memory is a server of one object, with no defaults and no validation.
type memory struct {
	model   *model.Model
	live    *ownership.Object
	dryRuns int
	// broken, if set, is the answer to every dry run.
	broken error
}

func (m *memory) Model() (*model.Model, error) { return m.model, nil }
func (m *memory) Serves(string) (bool, error)  { return false, nil }

func (m *memory) View(string) (*ownership.Object, error) { return m.live, nil }

func (m *memory) Replicas() (fieldpath.Path, error) { return nil, nil }

func (m *memory) DryRun(write planner.Write) (*ownership.Object, error) {
	m.dryRuns++
	if m.broken != nil {
		return nil, m.broken
	}
	switch {
	case write.Verb == planner.VerbRewrite:
		return &ownership.Object{Content: tree.Copy(write.Content), Entries: write.Entries}, nil
	case write.Verb == planner.VerbCreate || m.live == nil:
		return m.model.Apply(&ownership.Object{Content: tree.Map{}}, write.Content, write.Manager)
	}
	return m.model.Apply(m.live, write.Content, write.Manager)
}

func decode(t *testing.T, text string, into any) {
	t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "\t", " ")))
	if err == nil {
		err = utiljson.Unmarshal(encoded, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func widget(t *testing.T, fields string) (content tree.Map) {
	t.Helper()
	decode(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {"+fields+"}}", &content)
	return content
}

func newMemory(t *testing.T) *memory {
	t.Helper()
	var root spec.Schema
	decode(t, schema, &root)
	widgets, err := model.New("Widget", map[string]*spec.Schema{"Widget": &root})
	if err != nil {
		t.Fatal(err)
	}
	return &memory{model: widgets}
}

func (m *memory) store(t *testing.T, write planner.Write) {
	t.Helper()
	var err error
	if m.live, err = m.DryRun(write); err != nil {
		t.Fatal(err)
	}
}

// run decides and stores, and leaves in dryRuns how many the decision took.
func (m *memory) run(t *testing.T, fields string, policy planner.Policy) plan.Step {
	t.Helper()
	policy.Manager, m.dryRuns = "us", 0
	decision := planner.Apply{Manifest: widget(t, fields), Policy: policy}.Decide(m.live, m, time.Time{})
	if decision.Write != nil {
		m.store(t, *decision.Write)
		m.dryRuns--
	}
	return decision.Step
}

func TestADecisionFollowsFromManifestOwnersAndConsent(t *testing.T) {
	const first = "size: s, items: [{name: a}, {name: b}]"
	absent := []ownership.Path{ownership.MustParsePath(".spec.note")}
	for _, c := range []struct {
		name string
		// other applies edit after our first run.
		other, edit string
		manifest    string
		policy      planner.Policy
		action      plan.Action
		spec        string
		asks        bool
	}{
		{name: "the same again", manifest: first, action: plan.Unchanged},
		{name: "verified", manifest: first, policy: planner.Policy{Verify: true}, action: plan.Unchanged, asks: true},
		{name: "a new value", manifest: "size: m", action: plan.Apply, spec: "size: m", asks: true},
		{name: "a new order", manifest: "size: s, items: [{name: b}, {name: a}]",
			action: plan.Apply, spec: "size: s, items: [{name: b}, {name: a}]", asks: true},
		{name: "another's reordering", other: "ctl", edit: "items: [{name: b}, {name: a}]", manifest: first, action: plan.Apply, spec: first, asks: true},
		{name: "a controller's field", other: "ctl", edit: "note: x", manifest: first,
			policy: planner.Policy{Claims: planner.Claims{RevertManual: true, RevertUnowned: true}}, action: plan.Unchanged},
		{name: "a hand edit", other: "k9s", edit: "note: x", manifest: first, action: plan.Unchanged},
		{name: "a hand edit, reverted", other: "k9s", edit: "note: x, replicas: 3", manifest: first,
			policy: planner.Policy{Claims: planner.Claims{RevertManual: true}},
			action: plan.Rewrite, spec: first + ", replicas: 3", asks: true},
		{name: "a conflict", other: "ctl", edit: "size: l", manifest: first, action: plan.Refuse, asks: true},
		{name: "a conflict, forced", other: "ctl", edit: "size: l", manifest: first,
			policy: planner.Policy{ForceConflicts: true}, action: plan.Apply, spec: first, asks: true},
		{name: "a take-over", other: "old", edit: "size: s, note: x", manifest: first,
			policy: planner.Policy{Claims: planner.Claims{TakeOver: []string{"old"}}}, action: plan.Rewrite, spec: first, asks: true},
		{name: "an absent path", other: "ctl", edit: "note: x", manifest: first + ", note: mine",
			policy: planner.Policy{Absent: absent}, action: plan.Rewrite, spec: first, asks: true},
		{name: "create only", manifest: "size: m", policy: planner.Policy{CreateOnly: true}, action: plan.Unchanged},
		{name: "joining a set", manifest: first, policy: planner.Policy{Set: "applyset-x-v1"}, action: plan.Apply, spec: first, asks: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMemory(t)
			if step := m.run(t, first, planner.Policy{}); step.Action != plan.Create {
				t.Fatalf("the first step is %+v", step)
			}
			if c.other != "" {
				m.store(t, planner.Write{Manager: c.other, Content: widget(t, c.edit)})
			}
			want := m.live.Content["spec"]
			if c.spec != "" {
				want = widget(t, c.spec)["spec"]
			}
			step := m.run(t, c.manifest, c.policy)
			if got := m.live.Content["spec"]; step.Action != c.action || !tree.Equal(got, want) || (m.dryRuns > 0) != c.asks {
				shown, _ := json.Marshal(step)
				t.Fatalf("after %d dry runs the spec is %v and the step %s", m.dryRuns, got, shown)
			}
			if step.Action.Writes() && (m.run(t, c.manifest, c.policy).Action != plan.Unchanged || m.dryRuns > 0) {
				t.Errorf("a second run is not known to be unchanged")
			}
		})
	}
}

func TestAnUnansweredQuestionIsNoVerdict(t *testing.T) {
	m := newMemory(t)
	m.run(t, "size: s", planner.Policy{})
	m.broken = errors.New("connection reset")
	step := m.run(t, "size: m", planner.Policy{Claims: planner.Claims{Recreate: true}})
	if step.Action != plan.Fail || step.Failure.Reason != plan.Errored {
		t.Errorf("the step is %+v", step)
	}
}

// The annotation below is as version 1 of the format stores it. If the digests
// change, give them a new version: objects in clusters carry the old ones.
func TestAStoredFingerprintIsStillRecognised(t *testing.T) {
	m := newMemory(t)
	m.run(t, "size: s, items: [{name: a}]", planner.Policy{})
	annotations := tree.Field[tree.Map](m.live.Content, "metadata", "annotations")
	if want := "v1:_zUlYBuDUSa_ILy5RKGOjA:bycJXJhJvHwk7mFZoQ9bqg"; annotations[ownership.AppliedAnnotation] != want ||
		annotations[ownership.OwnerAnnotation] != "us" {
		t.Errorf("the annotations are %v", annotations)
	}
	annotations[ownership.AppliedAnnotation] = "v9:from:the-future"
	if step := m.run(t, "size: s, items: [{name: a}]", planner.Policy{}); step.Action != plan.Unchanged || m.dryRuns == 0 {
		t.Errorf("an unknown version gives %s after %d dry runs", step.Action, m.dryRuns)
	}
}

func TestNoSecretValueEntersAFingerprint(t *testing.T) {
	fingerprint := func(password string) string {
		m := &memory{model: model.Deduced}
		manifest := tree.Map{"apiVersion": "v1", "kind": "Secret", "metadata": tree.Map{"name": "s"}, "data": tree.Map{"password": password}}
		write := planner.Apply{Manifest: manifest, Policy: planner.Policy{Manager: "us"}}.Decide(nil, m, time.Time{}).Write
		return tree.Field[string](write.Content, "metadata", "annotations", ownership.AppliedAnnotation)
	}
	if a, b := fingerprint("YQ=="), fingerprint("Yg=="); a != b || a == "v1:none" {
		t.Errorf("the fingerprints are %v and %v", a, b)
	}
}
