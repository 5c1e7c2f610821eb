package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

// manager is the name that the demo deploys under, the command's default.
const manager = "fieldwarden"

// A stage is a running sandbox. After the first error its methods do nothing.
type stage struct {
	ctx      context.Context
	dir, bin string
	sandbox  *exec.Cmd
	client   rest.Interface
	err      error
}

func newStage(ctx context.Context) (*stage, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &stage{ctx: ctx, bin: filepath.Dir(self)}
	if s.dir, err = os.MkdirTemp("", "fieldwarden-demo-"); err != nil {
		return nil, err
	}
	s.sandbox = exec.CommandContext(ctx, filepath.Join(s.bin, "fieldwarden-sandbox"), "--kubeconfig", s.kubeconfig())
	if err := s.sandbox.Start(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err := s.connect(); err != nil {
		s.close()
		return nil, fmt.Errorf("the sandbox did not start: %w", err)
	}
	return s, nil
}

func (s *stage) kubeconfig() string { return filepath.Join(s.dir, "kubeconfig") }

func (s *stage) connect() error {
	return wait.PollUntilContextTimeout(s.ctx, 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		if _, err := os.Stat(s.kubeconfig()); errors.Is(err, os.ErrNotExist) {
			return false, nil
		}
		config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig())
		if err != nil {
			return false, err
		}
		client, err := discovery.NewDiscoveryClientForConfig(config)
		s.client = client.RESTClient()
		return true, err
	})
}

func (s *stage) close() {
	_, _, _ = s.sandbox.Process.Kill(), s.sandbox.Wait(), os.RemoveAll(s.dir)
}

func (s *stage) heading(text string) { s.say("\n" + text + "\n" + strings.Repeat("=", len(text))) }

func (s *stage) say(text string) {
	if s.err == nil {
		fmt.Println(text)
	}
}

func (s *stage) send(request *rest.Request, manager, path, body string) (answer []byte, err error) {
	encoded, err := yaml.YAMLToJSON([]byte(body))
	if err != nil || s.err != nil {
		return nil, errors.Join(s.err, err)
	}
	result := request.AbsPath(path).Param("fieldManager", manager).Body(encoded).Do(s.ctx)
	answer, _ = result.Raw()
	return answer, result.Error()
}

func (s *stage) forcedApply() *rest.Request {
	return s.client.Patch(types.ApplyPatchType).Param("force", "true")
}

func (s *stage) apply(manager, path, object string) {
	_, s.err = s.send(s.forcedApply(), manager, path, object)
}

func (s *stage) patch(manager, path, patch string) {
	_, s.err = s.send(s.client.Patch(types.MergePatchType), manager, path, patch)
}

func (s *stage) create(manager, path, object string) {
	_, s.err = s.send(s.client.Post().SetHeader("Content-Type", "application/json"), manager, path, object)
}

// tryPlainApply shows, by a dry run, what other tools would do.
func (s *stage) tryPlainApply(path, object string) {
	answer, err := s.send(s.forcedApply().Param("dryRun", "All"), manager, path, object)
	var result struct{ Data json.RawMessage }
	if err == nil {
		err = json.Unmarshal(answer, &result)
	}
	if err != nil {
		s.say("A forced server-side apply fails: " + err.Error())
	} else {
		s.say("A forced server-side apply reports success, and leaves the data " + string(result.Data) + ".")
	}
}

// refused sends a write that a policy must refuse, and shows why it did.
func (s *stage) refused(request *rest.Request, manager, path, body string) {
	_, err := s.send(request, manager, path, body)
	if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) {
		s.err = errors.Join(errors.New("no policy refused the write"), err)
		return
	}
	s.say("The server refuses: " + err.Error())
}

// fieldwarden runs the command on a manifest.
func (s *stage) fieldwarden(exit int, file, manifest, verb string, flags ...string) {
	if s.err != nil {
		return
	}
	if s.err = os.WriteFile(filepath.Join(s.dir, file), []byte(manifest), 0o600); s.err != nil {
		return
	}
	s.run(exit, append([]string{verb, "-f", file}, flags...)...)
}

// run runs the real command, and expects an exit code.
func (s *stage) run(exit int, args ...string) {
	if s.err != nil {
		return
	}
	s.say("\n$ fieldwarden " + strings.Join(args, " "))
	command := exec.CommandContext(s.ctx, filepath.Join(s.bin, "fieldwarden"), args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+s.kubeconfig(), "KUBECACHEDIR="+s.dir)
	command.Dir, command.Stdout, command.Stderr = s.dir, os.Stdout, os.Stdout
	if err := command.Run(); command.ProcessState.ExitCode() != exit {
		s.err = errors.Join(fmt.Errorf("the command did not exit with %d", exit), err)
	}
}
