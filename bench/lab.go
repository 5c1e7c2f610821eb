package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

// lab is one API server, the tools, and a folder for their files.
type lab struct {
	server *testserver.Server
	tools  []*tool
	dir    string
	jobs   int
}

// inLab sets a lab up, calls use, and takes the lab down.
func inLab(ctx context.Context, chosen toolFlags, use func(*lab) error) error {
	dir, err := os.MkdirTemp("", "fieldwarden-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	tools, err := chosen.prepare(dir)
	if err != nil {
		return err
	}
	log.Print("starting the API server")
	server, err := testserver.Launch(ctx, testserver.Options{Audit: true})
	if err != nil {
		return err
	}
	defer server.Stop()
	return use(&lab{server: server, tools: tools, dir: dir})
}

// newJob puts manifests in a new folder, bound for a new namespace.
func (l *lab) newJob(ctx context.Context, manifests []byte) (job, error) {
	l.jobs++
	name := fmt.Sprintf("run-%04d", l.jobs)
	j := job{kubeconfig: l.server.Kubeconfig(), namespace: name, chart: filepath.Join(l.dir, name)}
	if err := j.write(manifests); err != nil {
		return job{}, err
	}
	return j, l.server.CreateNamespace(ctx, name)
}

func (l *lab) command(path string, args ...string) *exec.Cmd {
	cmd := l.server.Command(path, args...)
	cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+filepath.Join(l.dir, "cache"))
	return cmd
}
