package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// Run plays the suite against a server, each scenario as a subtest.
func Run(t *testing.T, config *rest.Config, options ...Option) {
	t.Helper()
	s, err := newSuite(t.Context(), config, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.close)
	for _, p := range s.plays {
		t.Run(p.name(), func(t *testing.T) {
			if err := s.play(t.Context(), p); err != nil {
				t.Error(err)
			}
		})
	}
}

// Result is the outcome of one scenario on one kind.
type Result struct {
	Kind, Area, Scenario string
	// Err is nil if the server behaved as kube-apiserver does.
	Err error
}

// Check plays the suite and returns its results. An error means that it could not start or was cancelled.
func Check(ctx context.Context, config *rest.Config, options ...Option) ([]Result, error) {
	s, err := newSuite(ctx, config, options)
	if err != nil {
		return nil, err
	}
	defer s.close()
	results := make([]Result, len(s.plays))
	for i, p := range s.plays {
		results[i] = Result{Kind: p.kind.GroupVersionKind.Kind, Area: p.area, Scenario: p.behaviour, Err: s.play(ctx, p)}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return results, nil
}

// scenario is one behaviour. Its steps stop at the first answer that is wrong.
type scenario struct {
	behaviour string
	steps     func(*stage)
}

// area is a group of scenarios that need the same of a kind.
type area struct {
	name      string
	fits      func(Kind) bool // nil fits every kind
	scenarios []scenario
}

func areas() []area {
	isWidget := func(k Kind) bool { return k.GroupVersionKind == Widget().GroupVersionKind }
	hasStatus := func(k Kind) bool { return k.StatusField.Path != "" }
	return []area{
		{"apply", nil, applyScenarios},
		{"ownership", nil, ownershipScenarios},
		{"managedFields", nil, managedFieldsScenarios},
		{"resourceVersion", nil, versionScenarios},
		{"patch", nil, patchScenarios},
		{"dry run", nil, dryRunScenarios},
		{"delete", nil, deleteScenarios},
		{"propagation", nil, propagationScenarios()},
		{"propagation", func(k Kind) bool { return k.Undeletable != nil }, refusedDeleteScenarios()},
		{"list and watch", nil, listScenarios},
		{"generation", func(k Kind) bool { return !k.NoGeneration }, generationScenarios},
		{"status", hasStatus, statusScenarios},
		{"status", func(k Kind) bool { return isWidget(k) && hasStatus(k) }, widgetStatusScenarios},
		{"scale", func(k Kind) bool { return k.ScalePath != "" }, scaleScenarios},
		{"schema", isWidget, schemaScenarios},
	}
}

// play is a scenario with the kind that it runs on.
type play struct {
	scenario
	kind Kind
	area string
}

func (p play) name() string { return p.kind.GroupVersionKind.Kind + "/" + p.area + "/" + p.behaviour }

func (p play) isNamed(name string) bool {
	// go test prints underscores for spaces, and people paste from it.
	name = strings.TrimPrefix(strings.ReplaceAll(name, "_", " "), p.kind.GroupVersionKind.Kind+"/")
	return name == p.area || name == p.area+"/"+p.behaviour
}

func (s *settings) plays() ([]play, error) {
	kinds := s.kinds
	if len(kinds) == 0 {
		kinds = []Kind{Widget(), deployment()}
	}
	var plays []play
	for _, kind := range kinds {
		if err := kind.validate(); err != nil {
			return nil, fmt.Errorf("the kind %q: %w", kind.GroupVersionKind.Kind, err)
		}
		for _, a := range areas() {
			for _, one := range a.scenarios {
				if a.fits == nil || a.fits(kind) {
					plays = append(plays, play{one, kind, a.name})
				}
			}
		}
	}
	if len(s.kinds) == 0 {
		plays = append(plays, builtInPlays()...)
	}
	for _, name := range s.skipped {
		if !slices.ContainsFunc(plays, func(p play) bool { return p.isNamed(name) }) {
			return nil, fmt.Errorf("no scenario to skip is named %q", name)
		}
	}
	return slices.DeleteFunc(plays, func(p play) bool { return slices.ContainsFunc(s.skipped, p.isNamed) }), nil
}
