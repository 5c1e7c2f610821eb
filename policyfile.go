package fieldwarden

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
	"github.com/fieldwarden/fieldwarden/plan"
)

const (
	policyVersion = "fieldwarden.io/v1"
	policyKind    = "Policy"
)

// policyFile is the stored form of some rules. schema/policy.json describes it.
type policyFile struct {
	// Schema lets an editor find the JSON Schema of a policy written as JSON.
	Schema     string `json:"$schema"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Rules      []struct {
		Rule
		Revert *storedRevert `json:"revert"`
	} `json:"rules"`
}

// storedRevert is a Revert as a policy file spells it: also as a bool or a list.
type storedRevert Revert

func (r *storedRevert) UnmarshalJSON(data []byte) error {
	var all bool
	var words []string
	var text string
	switch {
	case json.Unmarshal(data, &all) == nil:
		if all {
			*r = storedRevert(RevertAll)
		}
		return nil
	case json.Unmarshal(data, &text) == nil:
		words = []string{text}
	case json.Unmarshal(data, &words) != nil:
		words = []string{""}
	}
	if slices.Contains(words, "") || (*Revert)(r).UnmarshalText([]byte(strings.Join(words, ","))) != nil {
		return errors.New("must be true, false, manual, unowned or [manual, unowned]")
	}
	return nil
}

// ReadPolicy reads the rules of a policy file, for [Options].Rules. Its error
// lists every problem of the file, each with its line.
func ReadPolicy(path string) ([]Rule, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return ParsePolicy(path, data)
}

// ParsePolicy is [ReadPolicy] for a file in memory. Errors call it name.
func ParsePolicy(name string, data []byte) ([]Rule, error) {
	// The version comes first: the keys of another version are not mistakes.
	var whole tree.Map
	config, err := yamlfile.Decode(name, data, &whole)
	if err != nil {
		return nil, err
	}
	if problem := checkPolicyVersion(config, whole); problem != nil {
		return nil, yamlfile.Errors{problem}
	}
	var file policyFile
	if _, err := yamlfile.Decode(name, data, &file); err != nil {
		return nil, err
	}
	var problems yamlfile.Errors
	rules := make([]Rule, len(file.Rules))
	for i, stored := range file.Rules {
		rules[i] = stored.Rule
		rules[i].Revert = (*Revert)(stored.Revert)
		rules[i].Source = plan.Source{File: name, Line: config.Line("rules", i)}
		report := func(problem error, path ...any) {
			problems = append(problems, config.Errorf(append([]any{"rules", i}, path...), "%v", problem))
		}
		written, _ := tree.Field[[]any](whole, "rules")[i].(tree.Map)
		checkMatchIsWritten(written, report)
		rules[i].compile(report)
	}
	if problems != nil {
		slices.SortStableFunc(problems, func(a, b *yamlfile.Error) int { return cmp.Compare(a.Line, b.Line) })
		return nil, problems
	}
	return rules, nil
}

func checkPolicyVersion(config *yamlfile.Config, whole tree.Map) *yamlfile.Error {
	switch {
	case whole["apiVersion"] == nil || whole["kind"] != policyKind:
		return config.Errorf(nil, "a policy file starts with \"apiVersion: %s\" and \"kind: %s\"", policyVersion, policyKind)
	case whole["apiVersion"] != policyVersion:
		return config.Errorf([]any{"apiVersion"}, "must be %s, the version that this fieldwarden reads", policyVersion)
	}
	return nil
}

// checkMatchIsWritten refuses a selector that was left blank, as by a template
// with no value. Read as no selector, it would widen the rule to every object.
func checkMatchIsWritten(rule tree.Map, report func(error, ...any)) {
	match, ok := rule["match"].(tree.Map)
	if !ok {
		report(errors.New(`a rule needs "match"; "match: {}" selects every object`))
	}
	for _, key := range slices.Sorted(maps.Keys(match)) {
		if match[key] == "" || tree.Empty(match[key]) {
			report(errors.New("is empty: give it a value, or leave it out to select all"), "match", key)
		}
	}
}
