package planner_test

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	sized   = "spec: {size: s}"
	noted   = "spec: {note: x}"
	both    = "spec: {size: s, note: x}"
	rolling = "spec: {strategy: {type: Rolling, rolling: {surge: 1}}}"
	oldAPI  = "example.com/v0"
)

func mergeFailure(message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: 500, Message: message}}
}

func forbiddenField(path string) error {
	return apierrors.NewInvalid(runtimeschema.GroupKind{Kind: "Widget"}, "w", field.ErrorList{field.Forbidden(field.NewPath(path), "no")})
}

func defaultRolling(_ planner.Write, result *ownership.Object) error {
	if strategy := tree.Field[tree.Map](result.Content, "spec", "strategy"); strategy["type"] == "Rolling" {
		strategy["rolling"] = tree.Map{"surge": int64(1)}
	}
	return nil
}

// repairScenarios has a row for each repair, under its name.
var repairScenarios = map[string]struct {
	scenario
	// want is the object afterwards, if that is not the manifest.
	want string
	// others are the managers that have an entry afterwards, apart from ours.
	others []string
}{
	"split-entry": {scenario: scenario{
		live: "spec: {size: s, note: x, account: a}", manifest: "spec: {size: m}",
		entries: []held{
			{manager: "us", fields: sized},
			{manager: "ctl", update: true, fields: noted},
			{manager: "ctl", update: true, fields: "spec: {account: a}"},
		},
	}, want: "spec: {size: m, note: x, account: a}", others: []string{"ctl"}},
	"unserved-version": {scenario: scenario{
		live: both, manifest: sized,
		entries: []held{{manager: "us", fields: sized}, {manager: "ctl", apiVersion: oldAPI, fields: noted}},
	}, want: both, others: []string{"ctl"}},
	"duplicate-key": {scenario: scenario{
		live: "spec: {size: s, items: [{name: a, value: p}, {name: a, value: q}]}", manifest: "spec: {size: s, items: [{name: a, value: q}]}",
		entries: []held{{manager: "us", fields: sized}, {manager: "ctl", update: true, fields: "spec: {items: [{name: a}, {name: a}]}"}},
	}, others: []string{"ctl"}},
	"changed-schema": {scenario: scenario{
		live: "spec: {items: [{name: a}, {name: b}]}", manifest: "spec: {items: [{name: a}]}",
		entries: []held{{manager: "us", fields: "spec: {items: null}"}}, // as an atomic list is recorded
	}},
	"string-data": {scenario: scenario{
		apiVersion: "v1", kind: "Secret", live: "data: {a: YQ==, b: Yg==}", manifest: "data: {a: YQ==}",
		entries: []held{{manager: "us", fields: "stringData: {a: a, b: b}"}},
	}},
	"interrupted-rewrite": {scenario: scenario{
		live: both, manifest: sized,
		entries: []held{{manager: "us", fields: sized}, {manager: planner.RewriteManager("us"), update: true, fields: noted}},
	}},
	"own-update": {scenario: scenario{
		live: both, manifest: sized,
		entries: []held{{manager: "us", fields: sized}, {manager: "us", update: true, fields: noted}},
	}},
	"conversion-webhook": {scenario: scenario{
		live: sized, manifest: "spec: {size: m}", entries: []held{{manager: "us", fields: sized}},
		admit: func(write planner.Write, _ *ownership.Object) error {
			if write.Verb == planner.VerbApply {
				return mergeFailure("failed to prune fields: conversion webhook for example.com/v1, Kind=Widget returned invalid metadata")
			}
			return nil
		},
	}},
	"older-version": {scenario: scenario{
		live: both, manifest: sized, served: oldAPI,
		entries: []held{{manager: "us", fields: sized}, {manager: "ctl", apiVersion: oldAPI, fields: noted}},
		admit: func(_ planner.Write, result *ownership.Object) error {
			if slices.ContainsFunc(result.Entries, func(entry ownership.Entry) bool { return entry.APIVersion == oldAPI }) {
				return mergeFailure(".spec.size: field not declared in schema")
			}
			return nil
		},
	}, want: both, others: []string{"ctl"}},
	"emptied-object": {scenario: scenario{
		live: "spec: {size: s, strategy: {type: A}}", manifest: "spec: {size: s, strategy: {}}",
		entries: []held{{manager: "us", fields: "spec: {size: s, strategy: {type: A}}"}},
		admit: func(_ planner.Write, result *ownership.Object) error {
			if tree.Field[tree.Map](result.Content, "spec", "strategy") == nil {
				return forbiddenField("spec.strategy")
			}
			return nil
		},
	}},
	"blocking-default": {scenario: scenario{
		live: rolling, manifest: "spec: {strategy: {type: Recreate}}",
		entries: []held{{manager: "us", fields: "spec: {strategy: {type: Rolling}}"}},
		admit: func(write planner.Write, result *ownership.Object) error {
			strategy := tree.Field[tree.Map](result.Content, "spec", "strategy")
			if strategy["type"] != "Rolling" && strategy["rolling"] != nil {
				return forbiddenField("spec.strategy.rolling")
			}
			return defaultRolling(write, result)
		},
	}},
	"outlived-default": {scenario: scenario{
		live: rolling, manifest: "spec: {strategy: {type: Recreate}}", admit: defaultRolling,
		entries: []held{{manager: "us", fields: "spec: {strategy: {type: Rolling}}"}},
	}},
	"deprecated-alias": {scenario: scenario{
		live: "spec: {size: s, account: a, alias: a}", manifest: sized,
		entries: []held{{manager: "us", fields: "spec: {size: s, account: a}"}},
		admit: func(_ planner.Write, result *ownership.Object) error {
			fields := tree.Field[tree.Map](result.Content, "spec")
			if account := cmp.Or(fields["account"], fields["alias"]); account != nil {
				fields["account"], fields["alias"] = account, account
			}
			return nil
		},
	}},
	"derived-default": {scenario: scenario{
		apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy",
		live: "spec: {size: s, policyTypes: [Ingress]}", manifest: "spec: {size: s, egress: all}",
		entries: []held{{manager: "us", fields: sized}},
		admit: func(_ planner.Write, result *ownership.Object) error {
			switch fields := tree.Field[tree.Map](result.Content, "spec"); {
			case fields["policyTypes"] != nil:
			case fields["egress"] != nil:
				fields["policyTypes"] = []any{"Ingress", "Egress"}
			default:
				fields["policyTypes"] = []any{"Ingress"}
			}
			return nil
		},
	}, want: "spec: {size: s, egress: all, policyTypes: [Ingress, Egress]}"},
	"ownerless-sibling": {scenario: scenario{
		live: "spec: {size: s, strategy: {type: A, note: x}}", manifest: sized,
		entries: []held{{manager: "us", fields: "spec: {size: s, strategy: {type: A}}"}},
	}, want: "spec: {size: s, strategy: {note: x}}"},
}

func TestEveryRepairHasAScenario(t *testing.T) {
	repairs, rows := slices.Sorted(slices.Values(planner.RepairNames())), slices.Sorted(maps.Keys(repairScenarios))
	if !slices.Equal(repairs, rows) {
		t.Errorf("the repairs are %v, but repairScenarios has %v", repairs, rows)
	}
}

func TestARepairFixesItsProblemOnce(t *testing.T) {
	for name, c := range repairScenarios {
		t.Run(name, func(t *testing.T) {
			server := c.start(t)
			step := server.apply(t)
			stored := server.memory.live
			if step.Action != plan.Rewrite || !hasRule(step, "repair/"+name) || !server.holds(t, cmp.Or(c.want, c.manifest)) {
				t.Fatalf("the object is %v after %s", stored.Content, stepJSON(step))
			}
			var others []string
			for _, entry := range stored.Entries {
				if entry.APIVersion == oldAPI {
					t.Errorf("the entry of %s still has the old version", entry.Manager)
				}
				if entry.Manager != "us" || !entry.Applied() {
					others = append(others, entry.Manager)
				}
			}
			if !slices.Equal(others, c.others) {
				t.Errorf("the other managers are %v, want %v", others, c.others)
			}
			if again := server.apply(t); again.Action != plan.Unchanged {
				t.Errorf("a second run gives %s", stepJSON(again))
			}
		})
	}
}
