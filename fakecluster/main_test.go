package fakecluster_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/builtin/recorded"
)

// TestMain has the fake judged by the version of Kubernetes that it models, whichever the other tests were asked to use.
// Package testserver reads its variable as the program starts, so the tests start again.
func TestMain(m *testing.M) {
	const variable = "FIELDWARDEN_TEST_KUBERNETES"
	modelled := strings.TrimPrefix(recorded.Load().Version.GitVersion, "v")
	if asked := os.Getenv(variable); asked == "" || asked == modelled {
		m.Run()
		return
	}
	again := exec.Command(os.Args[0], os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), variable+"="+modelled), os.Stdout, os.Stderr
	if err := again.Run(); err != nil {
		fmt.Fprintf(os.Stderr, "with %s=%s: %v\n", variable, modelled, err)
		os.Exit(1)
	}
}
