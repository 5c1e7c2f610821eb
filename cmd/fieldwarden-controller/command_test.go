package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/testing/doctest"
)

func TestDocsShowOnlyCommandsThatParse(t *testing.T) {
	doctest.ParseCommands(t, "../..", newCommand)
}

func TestBadFlagsAreRefusedBeforeAnyRequest(t *testing.T) {
	missing, policy := filepath.Join(t.TempDir(), "missing"), filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(policy, []byte("apiVersion: fieldwarden.io/v1\nkind: Policy\nrules:\n- revert: true\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for flag, want := range map[string]string{
		"--revert-after=-1s":         "--revert-after must not be negative",
		"--max-reverts-per-minute=0": "at least 1",
		"--namespace-selector=a b":   "--namespace-selector:",
		"--policy=":                  "--policy is empty",
		"--policy=" + policy:         "policy.yaml:4",
		"--leader-elect":             "--kubeconfig:",
	} {
		command := newCommand()
		command.SetArgs([]string{"--kubeconfig", missing, flag})
		if err := command.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", flag, err, want)
		}
	}
}
