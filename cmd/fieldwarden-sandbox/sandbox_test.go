package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

// announcement closes when the sandbox says that it is ready.
type announcement chan struct{}

func (a announcement) Write(text []byte) (int, error) {
	close(a)
	return len(text), nil
}

// serveSandbox runs the command until stop is called or the test ends.
func serveSandbox(t *testing.T, args ...string) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ready, ended := make(announcement), make(chan struct{})
	command := newCommand()
	command.SetArgs(args)
	command.SetErr(ready)
	go func() {
		defer close(ended)
		if err := command.ExecuteContext(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-ended }
	t.Cleanup(stop)
	select {
	case <-ready:
	case <-ended:
		t.FailNow()
	}
	return stop
}

// refusal runs a command that must not get as far as serving.
func refusal(t *testing.T, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	command := newCommand()
	command.SetArgs(args)
	command.SetErr(io.Discard)
	err := command.ExecuteContext(ctx)
	if err == nil {
		t.Fatalf("%v was accepted", args)
	}
	return err.Error()
}

func putFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestKubectlWorksAgainstTheSandbox(t *testing.T) {
	folder, kubectl := t.TempDir(), testserver.Program(t, "kubectl")
	kubeconfig := filepath.Join(folder, "new", "kubeconfig")
	stop := serveSandbox(t, "--kubeconfig", kubeconfig, "--crd", "../../conformance/widgets.yaml")
	if info, err := os.Stat(kubeconfig); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Fatalf("the kubeconfig: %v, %v", info, err)
	}
	widget := func(spec string) string {
		return `{apiVersion: conformance.fieldwarden.io/v1, kind: Widget, metadata: {name: one}, spec: {model: basic, ` + spec + `}}`
	}
	for _, step := range []struct{ args, stdin, want string }{
		{"version", "", "Server Version: v1."},
		{"create deployment web --image app:1", "", "created"},
		{"scale deployment web --replicas 3", "", "scaled"},
		{"get deploy", "", "web    0/3"},
		{"explain deployment.spec.replicas", "", "Number of desired pods"},
		{"apply --server-side --field-manager a -f -", "---\n" + widget("size: 1"), "serverside-applied"},
		{"apply --server-side --field-manager b -f -", "---\n" + widget("size: 2"), `conflict with "a": .spec.size`},
		{"apply -f -", "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}]", "configmap/listed created"},
		{"get --raw /openapi/v2", "", "io.fieldwarden.conformance.v1.Widget"},
		{"create configmap stray -n missing", "", `namespaces "missing" not found`},
		{"get pods --token wrong", "", "must be logged in"},
		{"delete widget one", "", "deleted"},
	} {
		command := exec.CommandContext(t.Context(), kubectl, append(strings.Fields(step.args), "--kubeconfig", kubeconfig, "--cache-dir", folder)...)
		command.Stdin = strings.NewReader(step.stdin)
		if output, err := command.CombinedOutput(); !strings.Contains(string(output), step.want) {
			t.Errorf("kubectl %s: %v\n%.500s\nwant %q", step.args, err, output, step.want)
		}
	}
	stop()
	if _, err := os.Stat(kubeconfig); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after the end, the kubeconfig gives %v", err)
	}
}

func TestOnlyTheSandboxsOwnKubeconfigIsReplaced(t *testing.T) {
	// A stored sample of the format: later releases must go on recognising it.
	own := contentOf(t, "testdata/kubeconfig-v1")
	for name, content := range map[string]string{"foreign": "apiVersion: v1\nkind: Config\n", "edited": own + "preferences: {}\n"} {
		path := filepath.Join(t.TempDir(), name)
		putFile(t, path, content)
		if message := refusal(t, "--kubeconfig", path); !strings.Contains(message, path) || contentOf(t, path) != content {
			t.Errorf("%s: said %q, and left %q", name, message, contentOf(t, path))
		}
	}
	path := filepath.Join(t.TempDir(), "own")
	putFile(t, path, own)
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	for _, notAFile := range []string{link, t.TempDir()} {
		if message := refusal(t, "--kubeconfig", notAFile); !strings.Contains(message, "did not write it") {
			t.Errorf("%s: said %q", notAFile, message)
		}
	}
	stop := serveSandbox(t, "--kubeconfig", path)
	if contentOf(t, path) == own {
		t.Error("the file of an earlier sandbox was not replaced")
	}
	putFile(t, path, "someone else's by now")
	if stop(); contentOf(t, path) != "someone else's by now" {
		t.Error("the sandbox touched a file that was no longer its own")
	}
}

func TestABadCRDStopsTheStartAndWritesNothing(t *testing.T) {
	folder := t.TempDir()
	crd, kubeconfig := filepath.Join(folder, "crd.yaml"), filepath.Join(folder, "kubeconfig")
	putFile(t, crd, strings.Replace(contentOf(t, "../../conformance/widgets.yaml"), "scope: Namespaced", "scope: Global", 1))
	if message := refusal(t, "--kubeconfig", kubeconfig, "--crd", crd); !strings.Contains(message, "crd.yaml:1") || !strings.Contains(message, "spec.scope") {
		t.Errorf("said %q", message)
	}
	if _, err := os.Stat(kubeconfig); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the kubeconfig gives %v", err)
	}
}
