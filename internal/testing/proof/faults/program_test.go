package faults

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A process is one run of the program, with a home folder of its own.
type process struct {
	*exec.Cmd
	home           string
	stdout, stderr bytes.Buffer
}

func (w *world) program(kubeconfig string, args ...string) *process {
	self, err := os.Executable()
	w.Must(err)
	p := &process{home: w.TempDir()}
	config, err := clientcmd.LoadFromFile(kubeconfig)
	w.Must(err)
	config.Contexts[config.CurrentContext].Namespace = w.Namespace
	kubeconfig = filepath.Join(w.TempDir(), "kubeconfig")
	w.Must(clientcmd.WriteToFile(*config, kubeconfig))
	p.Cmd = w.Server.Command(self, slices.Concat(args, []string{"--kubeconfig", kubeconfig})...)
	p.Env = append(p.Env, asProgram+"=1", "GORACE=atexit_sleep_ms=0", "HOME="+p.home, "XDG_CACHE_HOME=", "XDG_STATE_HOME=",
		"KUBECACHEDIR="+filepath.Join(p.home, ".kube", "cache"))
	p.Dir, p.Stdout, p.Stderr = p.home, &p.stdout, &p.stderr
	return p
}

// wait returns the exit code, which is -1 after a signal.
func (p *process) wait(t testing.TB) int {
	t.Helper()
	watchdog := time.AfterFunc(forEver, func() { t.Error("the program does not end"); _ = p.Process.Kill() })
	defer watchdog.Stop()
	if err := p.Wait(); err != nil {
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			t.Fatal(err)
		}
	}
	return p.ProcessState.ExitCode()
}

func (w *world) file(name string, content []byte) string {
	path := filepath.Join(w.TempDir(), name)
	w.Must(os.WriteFile(path, content, 0o600))
	return path
}

func (w *world) manifestFile(manifests ...*object) string {
	text, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": manifests})
	w.Must(err)
	return w.file("manifests.json", text)
}

func TestASignalAtEveryRequest(t *testing.T) {
	t.Parallel()
	want := undisturbed(newWorld(t))
	g := atOnce(t, 6)
	defer g.Wait()
	for n, c := range []struct {
		name   string
		signal os.Signal
		// then is what becomes of the request.
		then   func(*testproxy.Exchange)
		writes bool
	}{
		{"SIGINT", os.Interrupt, func(x *testproxy.Exchange) { time.Sleep(50 * time.Millisecond); x.Reply(x.Send()) }, false},
		{"SIGINT with no answer", os.Interrupt, func(x *testproxy.Exchange) { x.Send(); x.Hang() }, true},
		{"SIGKILL before the request", os.Kill, (*testproxy.Exchange).Drop, true},
		{"SIGKILL after the request", os.Kill, func(x *testproxy.Exchange) { x.Send(); x.Drop() }, false},
	} {
		for _, request := range sample(want.requests, 3*n+1, c.writes) {
			g.run(c.name+"/"+strings.ReplaceAll(request, "/", "."), func(t *testing.T) {
				b := newBatch(newWorld(t))
				requests, started := &counter{ns: b.Namespace}, make(chan *os.Process, 1)
				proxy := testproxy.Start(t, b.Server.Config(), func(x *testproxy.Exchange) {
					if requests.name(x) == request {
						b.Check((<-started).Signal(c.signal))
						c.then(x)
					} else if x.Stores() {
						x.Reply(x.Send()) // so that Close waits for a write whose sender has died
					}
				})
				args := append([]string{"apply", "-o=json", "--field-manager", us, "-f", b.manifestFile(b.manifests...)}, batchFlags...)
				p := b.program(proxy.Kubeconfig(t), args...)
				b.Must(p.Start())
				started <- p.Process
				code := p.wait(t)
				proxy.Close()
				if c.signal == os.Interrupt {
					var result plan.Plan
					if err := json.Unmarshal(p.stdout.Bytes(), &result); err != nil || code != 0 && (code != 2 || !strings.Contains(p.stderr.String(), "interrupted")) {
						t.Fatalf("exit code %d, %v\n%s", code, err, &p.stderr)
					}
					b.checkReport(want, &result, code != 0)
				} else if code != -1 && stores(request) {
					t.Errorf("the program was not killed: exit code %d\n%s", code, &p.stderr)
				}
				if !b.untouched() {
					b.checkConverges(want)
				}
			})
		}
	}
}

// The server is killed just after it has stored a write, and is started again at
// once, so the run also meets a server that is not ready yet.
func TestAServerRestartAtEveryWrite(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.Options{})
	want := undisturbed(worldOn(t, server))
	for _, request := range sample(want.requests, 7, true) {
		t.Run(strings.ReplaceAll(request, "/", "."), func(t *testing.T) {
			b := newBatch(worldOn(t, server))
			requests := &counter{ns: b.Namespace}
			var restart sync.WaitGroup
			var oneWrite sync.Mutex
			killed := false
			proxy := testproxy.Start(t, server.Config(), func(x *testproxy.Exchange) {
				name := requests.name(x)
				oneWrite.Lock()
				defer oneWrite.Unlock()
				if killed || !x.Stores() {
					return
				}
				answer := x.Send()
				// A server that dies between accepting a CRD's names and establishing it
				// leaves the CRD unserved until its next resync, minutes later.
				if strings.Contains(name, "customresourcedefinitions") {
					_, err := server.TryKubectl("", "wait", "--for=jsonpath={.status.conditions[?(@.type==\"Established\")].status}=True", "crd", path.Base(x.URL.Path))
					b.Check(err)
				}
				if killed = name == request; !killed {
					x.Reply(answer)
					return
				}
				server.StopAPIServer()
				restart.Go(func() { b.Check(server.StartAPIServer(t.Context())) })
				x.Drop()
			})
			result, err := b.try(b.connect(proxy.Config(), schemaCache), batchOptions, b.manifests...)
			proxy.Close()
			restart.Wait()
			t.Logf("the run's error: %v", err)
			b.checkReport(want, result, err != nil)
			b.checkConverges(want)
		})
	}
}
