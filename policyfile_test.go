package fieldwarden_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	policySample = "testdata/policy-v1.yaml"
	policyHead   = "apiVersion: fieldwarden.io/v1\nkind: Policy\nrules:\n"
)

func TestAPolicyOfVersionOneOpens(t *testing.T) {
	rules, err := fieldwarden.ReadPolicy(policySample)
	if err != nil {
		t.Fatal(err)
	}
	want := []fieldwarden.Rule{{
		Match:  fieldwarden.Match{Kind: "Deployment.apps", Namespace: "team-*", Name: "web", Labels: map[string]string{"tier": "front"}},
		Ignore: []string{".spec.replicas"}, Absent: []string{`.metadata.annotations["example.com/debug"]`},
		ForceConflicts: new(true), Adopt: new(false), AdoptFrom: []string{"marketplace"}, TakeOver: []string{"helm"},
		Revert: new(fieldwarden.RevertManual), Trust: []string{"kubectl-rollout"}, Recreate: new(true),
		Source: plan.Source{File: policySample, Line: 5},
	}, {
		Share: new(false), NeverPrune: new(true), CreateOnly: new(true), Revert: new(fieldwarden.RevertAll),
		Source: plan.Source{File: policySample, Line: 22},
	}}
	if diff := cmp.Diff(want, rules); diff != "" {
		t.Error(diff)
	}
}

// badPolicies have the start of the error, and whether a schema can see the fault.
var badPolicies = []struct {
	text, want string
	inSchema   bool
}{
	{"rules: []", "p:1: a policy file starts with", true},
	{"apiVersion: fieldwarden.io/v2\nkind: Policy\nnovel: 1", "p:1: apiVersion: must be fieldwarden.io/v1", true},
	{policyHead + "- match: {}\n  force: true", "p:5: rules[0].force: unknown key", true},
	{policyHead + "- match: {knd: Pod}", "p:4: rules[0].match.knd: unknown key", true},
	{policyHead + "- adopt: true", `p:4: rules[0]: a rule needs "match"`, true},
	{policyHead + "- match:\n  adopt: true", `p:4: rules[0]: a rule needs "match"`, true},
	{policyHead + "- null", `p:4: rules[0]: a rule needs "match"`, true},
	{policyHead + "- match:\n    name:\n  adopt: true", "p:5: rules[0].match.name: is empty", true},
	{policyHead + "- match: {name: ''}", "p:4: rules[0].match.name: is empty", true},
	{policyHead + "- match: {labels: {}}", "p:4: rules[0].match.labels: is empty", true},
	{policyHead + "- match: {kind: apps/Deployment}", "p:4: rules[0].match.kind: must be one kind", true},
	{policyHead + "- match: {}\n  revert: all", "p:5: rules[0].revert: must be true, false, manual", true},
	{policyHead + "- match: {}\n  takeOver: helm", "p:5: rules[0].takeOver: must be a list", true},
	{policyHead + "- match: {}\n  takeOver: ['']", "p:5: rules[0].takeOver[0]: must be a name", true},
	{policyHead + "- match: {name: 'web-['}", "p:4: rules[0].match.name: is not a pattern", false},
	{policyHead + "- match: {}\n  ignore:\n  - .spec\n  - .spec[", "p:7: rules[0].ignore[1]: bad path at column 7", false},
	{policyHead + "- match: {}\n  absent: [.metadata.name]", "p:5: rules[0].absent[0]: ", false},
}

func TestABadPolicyIsRefusedWithItsLine(t *testing.T) {
	for _, c := range badPolicies {
		if _, err := fieldwarden.ParsePolicy("p", []byte(c.text)); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q gives %v, want %q", c.text, err, c.want)
		}
	}
}

func TestTheJSONSchemaAgreesWithTheReader(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("schema/policy.json")
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text []byte) error {
		documents, err := yamlfile.Parse("p", text)
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(documents[0].Value)
	}
	sample, err := os.ReadFile(policySample)
	if err != nil {
		t.Fatal(err)
	}
	if err := validate(sample); err != nil {
		t.Error(err)
	}
	for _, c := range badPolicies {
		if c.inSchema && validate([]byte(c.text)) == nil {
			t.Errorf("the schema accepts %q", c.text)
		}
	}
	// The reader lists its keys when it meets an unknown one.
	_, err = fieldwarden.ParsePolicy("p", []byte(policyHead+"- zzz: 1"))
	_, keys, _ := strings.Cut(err.Error(), "the keys here are ")
	described := schema.Properties["rules"].Items.(*jsonschema.Schema).Ref.Properties
	for key := range strings.SplitSeq(keys, ", ") {
		if described[key] == nil || len(described) != strings.Count(keys, ",")+1 {
			t.Errorf("the schema's keys differ from the reader's at %q", key)
		}
	}
}

func FuzzPolicy(f *testing.F) {
	sample, err := os.ReadFile(policySample)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	for _, c := range badPolicies {
		f.Add([]byte(c.text))
	}
	client, err := fieldwarden.New(&rest.Config{Host: "127.0.0.1:1"}, fieldwarden.Options{FieldManager: "deployer"})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		rules, err := fieldwarden.ParsePolicy("p", text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "p:") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		if _, err := client.With(fieldwarden.Options{FieldManager: "deployer", Rules: rules}); err != nil {
			t.Errorf("the Client refuses rules that the reader accepts: %v", err)
		}
	})
}
