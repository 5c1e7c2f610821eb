package cli

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

var update = flag.Bool("update", false, "rewrite docs/cli.md, the listing of flags and the scripts' expected files")

type withServer struct{ *testing.M }

func (m withServer) Run() int { return testserver.Run(m.M) }

// TestMain also makes the test binary answer as the program, under each name.
func TestMain(m *testing.M) {
	program := func() { os.Exit(Main("v1.2.3")) }
	testscript.Main(withServer{m}, map[string]func(){programName: program, pluginName: program, completerName: program})
}

// serverEnv aims the program, kubectl and helm at a server, and at no other.
func serverEnv(t *testing.T, server *testserver.Server) []string {
	t.Helper()
	path := []string{filepath.Dir(testserver.Program(t, "kubectl")), filepath.Dir(testserver.Program(t, "helm")), os.Getenv("PATH")}
	return append(server.Env(),
		"PATH="+strings.Join(path, string(filepath.ListSeparator)),
		// The race detector would sleep for a second at each exit.
		"GORACE=atexit_sleep_ms=0")
}

// TestScripts runs the sessions in testdata/script. Each has its own namespace,
// $NS, and may use "exits CODE PROGRAM ARG...", which checks an exit code, and
// "expand FILE...", which replaces variables in files.
func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, testserver.Shared(t), "script")
}

func TestScriptsWithControllers(t *testing.T) {
	t.Parallel()
	runScripts(t, testserver.Start(t, testserver.Options{ControllerManager: true}), "controllers")
}

// A server has one policy, which would get in the way of the other scripts.
func TestScriptsOfProtect(t *testing.T) {
	t.Parallel()
	runScripts(t, testserver.Start(t, testserver.Options{ControllerManager: true}), "protect")
}

func runScripts(t *testing.T, server *testserver.Server, folder string) {
	t.Helper()
	variables := serverEnv(t, server)
	testscript.Run(t, testscript.Params{
		Dir:           filepath.Join("testdata", folder),
		UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables...)
			env.Setenv("NS", server.Namespace(env.T().(testing.TB)))
			env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
			env.Setenv("TOKEN", server.Config().BearerToken)
			env.Setenv("LIMITED", server.LimitedKubeconfig())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "kubectl": kubectl, "expand": expand},
	})
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	code := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, not %s", code, args[0])
	}
}

func kubectl(ts *testscript.TestScript, negated bool, args []string) {
	if err := ts.Exec("kubectl", args...); (err != nil) != negated {
		ts.Fatalf("kubectl's error is: %v", err)
	}
}

func expand(ts *testscript.TestScript, _ bool, files []string) {
	for _, file := range files {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(os.Expand(ts.ReadFile(file), ts.Getenv)), 0o600))
	}
}
