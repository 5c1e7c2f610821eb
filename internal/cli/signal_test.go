//go:build unix

package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

// From the first release to the second, a kind comes and a kind goes.
const (
	firstRelease = `{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {k: one}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: old}}`
	secondRelease = `{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {k: two}}
---
{apiVersion: v1, kind: Secret, metadata: {name: new}}`
)

// A site is a namespace that holds the first release, with an edit made by hand.
type site struct {
	*testing.T
	server    *testserver.Server
	client    *dynamic.DynamicClient
	namespace string
	dir       string
}

func newSite(t *testing.T) *site {
	server := testserver.Shared(t)
	s := &site{T: t, server: server, client: dynamic.NewForConfigOrDie(server.Config()), namespace: server.Namespace(t), dir: t.TempDir()}
	s.must(os.WriteFile(filepath.Join(s.dir, "first.yaml"), []byte(firstRelease), 0o600))
	s.must(os.WriteFile(filepath.Join(s.dir, "second.yaml"), []byte(secondRelease), 0o600))
	s.run("apply -f DIR/first.yaml --set app")
	_, err := s.resource("configmaps").Patch(t.Context(), "web", types.MergePatchType, []byte(`{"data":{"hotfix":"1"}}`), metav1.PatchOptions{FieldManager: "kubectl-edit"})
	s.must(err)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) resource(plural string) dynamic.ResourceInterface {
	return s.client.Resource(schema.GroupVersionResource{Version: "v1", Resource: plural}).Namespace(s.namespace)
}

func (s *site) args(line, kubeconfig string) []string {
	words := strings.Fields(line)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, "DIR", s.dir)
	}
	return append(words, "-n", s.namespace, "--kubeconfig", kubeconfig, "--cache-dir", s.dir, "--concurrency", "1")
}

// run runs a command in this process, which is quicker than starting one.
func (s *site) run(line string) {
	s.Helper()
	var output bytes.Buffer
	a := &app{name: programName, args: s.args(line, s.server.Kubeconfig()), streams: streams{stdout: &output, stderr: &output, now: time.Now}}
	if code := a.run(s.Context()); code != 0 {
		s.Fatalf("%s exits %d:\n%s", line, code, &output)
	}
}

// signalled runs the program, and sends it a signal once the server has carried
// out the first request that when accepts, before the answer has come.
func (s *site) signalled(line string, signal syscall.Signal, when func(*testproxy.Exchange) bool) (output string, sent bool) {
	var process atomic.Pointer[os.Process]
	var done atomic.Bool
	started := make(chan struct{})
	proxy := testproxy.Start(s.T, s.server.Config(), func(x *testproxy.Exchange) {
		if <-started; !when(x) || done.Swap(true) {
			return
		}
		answer := x.Send()
		if err := process.Load().Signal(signal); err != nil {
			s.Error(err)
		}
		if signal == syscall.SIGKILL {
			x.Hang()
			return
		}
		time.Sleep(time.Second) // The signal must arrive first, and the program waits for longer.
		x.Reply(answer)
	})
	defer proxy.Close()
	var printed bytes.Buffer
	command := exec.Command(programName, s.args(line, proxy.Kubeconfig(s.T))...)
	command.Env, command.Stdout, command.Stderr = []string{"GORACE=atexit_sleep_ms=0"}, &printed, &printed
	s.must(command.Start())
	process.Store(command.Process)
	close(started)
	if err := command.Wait(); err != nil && !done.Load() {
		s.Fatalf("%s: %v\n%s", line, err, &printed)
	}
	return fmt.Sprintf("%sexit %d", &printed, command.ProcessState.ExitCode()), done.Load()
}

func (s *site) objects() (all []unstructured.Unstructured) {
	for _, plural := range []string{"configmaps", "secrets", "serviceaccounts"} {
		list, err := s.resource(plural).List(s.Context(), metav1.ListOptions{})
		s.must(err)
		all = append(all, list.Items...)
	}
	return all
}

var setID = regexp.MustCompile(`applyset-[\w-]+-v1`)

// state is the content and the owners of every object, as any namespace has them.
func (s *site) state() (lines []string) {
	for _, object := range s.objects() {
		content, err := json.Marshal(ownership.Visible(object.Object))
		s.must(err)
		lines = append(lines, setID.ReplaceAllString(strings.ReplaceAll(string(content), s.namespace, "NS"), "ID"))
		for _, entry := range object.GetManagedFields() {
			lines = append(lines, fmt.Sprint(object.GetName(), " ", entry.Manager, " ", entry.Operation, " ", entry.FieldsV1))
		}
	}
	slices.Sort(lines)
	return lines
}

func (s *site) checkNoMemberIsForgotten() {
	set, err := applyset.Parse("app", s.namespace)
	s.must(err)
	objects := s.objects()
	record := set.Read(nil)
	if i := slices.IndexFunc(objects, func(object unstructured.Unstructured) bool { return ownership.RefOf(object.Object) == set.Parent }); i >= 0 {
		record = set.Read(objects[i].Object)
	}
	for _, object := range objects {
		if object.GetLabels()[ownership.SetLabel] == set.ID() && !record.Kinds.Has(object.GroupVersionKind().GroupKind()) {
			s.Errorf("the set has forgotten %s", ownership.RefOf(object.Object))
		}
	}
}

func TestARunKilledAtEachRequestEndsTheSameWhenRunAgain(t *testing.T) {
	t.Parallel()
	const deploy = "apply -f DIR/second.yaml --set app --prune --revert"
	for name, c := range map[string]struct{ before, line string }{
		"apply":   {"", deploy},
		"delete":  {"", "delete --set app"},
		"restore": {deploy + " --backup DIR/backup", "restore DIR/backup"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			prepared := func() *site {
				s := newSite(t)
				if c.before != "" {
					s.run(c.before)
				}
				return s
			}
			undisturbed := prepared()
			initial := undisturbed.state()
			undisturbed.run(c.line)
			want := undisturbed.state()
			if slices.Equal(initial, want) {
				t.Fatal("the command changes nothing")
			}
			s := prepared()
			for victim := int32(1); ; victim++ {
				var requests atomic.Int32
				if _, killed := s.signalled(c.line, syscall.SIGKILL, func(*testproxy.Exchange) bool { return requests.Add(1) == victim }); !killed {
					t.Logf("killed at each of %d requests", victim-1)
					return
				}
				// While nothing has been stored, running again is the undisturbed run.
				if slices.Equal(s.state(), initial) {
					continue
				}
				s.checkNoMemberIsForgotten()
				s.run(c.line)
				if diff := cmp.Diff(want, s.state()); diff != "" {
					t.Fatalf("killed at request %d:\n%s", victim, diff)
				}
				s = prepared()
			}
		})
	}
}

func TestAnInterruptedRunSaysWhatItWrote(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		s := newSite(t)
		output, _ := s.signalled("apply -f DIR/second.yaml --set app --prune", signal, func(x *testproxy.Exchange) bool {
			return x.Stores() && strings.HasSuffix(x.URL.Path, "/configmaps/web")
		})
		want := "error: interrupted\nWritten: 2 changed. Not written: 2 ready. Drift stays on 1 object.\nexit 2"
		if !strings.HasSuffix(output, want) || !strings.Contains(output, "changed  ConfigMap/"+s.namespace+"/web\n") {
			t.Errorf("after %s it printed:\n%s", signal, output)
		}
	}
}
