//go:build unix

package testserver

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func script(t *testing.T, dir, name, body string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestProgramsAreFoundInOrder(t *testing.T) {
	assets, envtestDir, tools := t.TempDir(), t.TempDir(), t.TempDir()
	script(t, assets, "etcd", "")
	script(t, envtestDir, "etcd", "")
	envtest := script(t, tools, "setup-envtest", `[ "$2" = 1.34.x ] && echo `+envtestDir)
	calls := filepath.Join(tools, "calls")
	micromamba := script(t, tools, "micromamba", `echo >>`+calls+`; mkdir -p "$5/bin"; cp "$0" "$5/bin/etcd"; cp "$0" "$5/bin/helm"`)
	cache := t.TempDir()

	for _, c := range []struct {
		finder        finder
		program, want string
	}{
		{finder{assets: assets, micromamba: micromamba, envtest: envtest}, "etcd", assets},
		{finder{assets: assets, micromamba: micromamba}, "kube-apiserver", "KUBEBUILDER_ASSETS names a folder with no kube-apiserver"},
		{finder{assets: assets, micromamba: micromamba}, "helm", "kubernetes-helm"},
		{finder{assets: assets, micromamba: micromamba, version: "1.30"}, "etcd", "kubernetes-server-1.30_"},
		{finder{micromamba: micromamba, envtest: envtest}, "etcd", "kubernetes-server-1.34.3_"},
		{finder{micromamba: micromamba}, "etcd", "kubernetes-server-1.34.3_"},
		{finder{envtest: envtest}, "etcd", envtestDir},
		{finder{envtest: envtest}, "not-installed", "the tests need not-installed: put it on PATH"},
	} {
		c.finder.cache = cache
		got, err := c.finder.find(c.program)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v finds %s at %q, want %q", c.finder, c.program, got, c.want)
		}
	}
	if installs, _ := os.ReadFile(calls); len(installs) != 3 {
		t.Errorf("micromamba ran %d times, want once for each of three sets of packages", len(installs))
	}
}

func TestAChildDiesWithItsKilledParent(t *testing.T) {
	const role = "FIELDWARDEN_TEST_PARENT"
	if os.Getenv(role) != "" {
		child := exec.Command("sleep", "120")
		child.Stdout = os.Stdout
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		release, err := killIfWeDie(child.Process)
		if err != nil {
			t.Fatal(err)
		}
		defer release()
		_, _ = os.Stdout.WriteString("!")
		_ = child.Wait()
		return
	}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), role+"=1")
	output, err := parent.StdoutPipe()
	if err == nil {
		err = parent.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = parent.Wait() }()
	ready := make([]byte, 1)
	if _, err := output.Read(ready); err != nil || ready[0] != '!' {
		t.Fatalf("the parent did not start its child: %q, %v", ready, err)
	}
	_ = parent.Process.Kill()
	// The pipe ends only when the child, which also holds it, has gone.
	defer time.AfterFunc(time.Minute, func() { _ = output.Close() }).Stop()
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("the child outlived its parent: %v", err)
	}
}
