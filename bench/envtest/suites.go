package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

var defaultSuites = []string{"pkg/client", "pkg/cache", "pkg/controller/controllerutil", "pkg/webhook", "pkg/builder"}

// suites compiles each package's tests from the module cache, unchanged, and runs them on both contenders.
// It fails if a test passes on the real server and not on the sandbox.
func (b *bench) suites(ctx context.Context, module string, packages []string) error {
	if len(packages) == 0 {
		packages = defaultSuites
	}
	modulePath, err := b.writeModule(ctx, module)
	if err != nil {
		return err
	}
	var lost []error
	fmt.Println("| Suite | Pass on envtest | Of those, on the sandbox | envtest | Sandbox |\n|---|---:|---:|---:|---:|")
	for _, name := range packages {
		s, err := b.compile(ctx, path.Join(modulePath, name))
		if err != nil {
			return err
		}
		theirs, theirErr := s.run(ctx, b.real)
		ours, ourErr := s.run(ctx, b.sandbox)
		if err := errors.Join(theirErr, ourErr); err != nil {
			return err
		}
		passed, kept := 0, 0
		for _, test := range slices.Sorted(maps.Keys(theirs.failures)) {
			if theirs.failures[test] != "" {
				continue
			}
			passed++
			switch failure, ran := ours.failures[test]; {
			case !ran:
				lost = append(lost, fmt.Errorf("%s: %s: did not run", name, test))
			case failure != "":
				lost = append(lost, fmt.Errorf("%s: %s: %s", name, test, failure))
			default:
				kept++
			}
		}
		if passed == 0 {
			return fmt.Errorf("%s: no test passes on envtest, so there is nothing to compare", name)
		}
		fmt.Printf("| `%s` | %d | %d | %.1f s | %.1f s |\n", name, passed, kept, theirs.took.Seconds(), ours.took.Seconds())
	}
	return errors.Join(lost...)
}

// writeModule writes a go.mod to which the suites' own dependencies can be added. With no
// module named it is a copy of ours, so that the Kubernetes libraries are compiled already.
func (b *bench) writeModule(ctx context.Context, module string) (modulePath string, err error) {
	if module != "" {
		if err := os.WriteFile(filepath.Join(b.dir, "go.mod"), []byte("module suites\n"), 0o600); err != nil {
			return "", err
		}
		modulePath, _, _ = strings.Cut(module, "@")
		_, err = output(b.goCommand(ctx, "get", module))
		return modulePath, err
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join("..", name))
		if err == nil {
			err = os.WriteFile(filepath.Join(b.dir, name), text, 0o600)
		}
		if err != nil {
			return "", err
		}
	}
	return "sigs.k8s.io/controller-runtime", nil
}

func (b *bench) goCommand(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "go", append([]string{"-C", b.dir}, args...)...)
}

// suite is the compiled tests of one package.
type suite struct {
	program, dir, scratch string
	usesGinkgo            bool
}

func (b *bench) compile(ctx context.Context, pkg string) (s suite, err error) {
	s = suite{program: filepath.Join(b.dir, "suite.test"), scratch: b.dir}
	if _, err := output(b.goCommand(ctx, "test", "-mod=mod", "-c", "-vet=off", "-ldflags=-s -w", "-o", s.program, pkg)); err != nil {
		return s, err
	}
	if s.dir, err = output(b.goCommand(ctx, "list", "-mod=mod", "-f", "{{.Dir}}", pkg)); err != nil {
		return s, err
	}
	program, err := os.ReadFile(s.program)
	s.usesGinkgo = bytes.Contains(program, []byte("github.com/onsi/ginkgo/v2."))
	return s, err
}

type results struct {
	// failures has an entry for each test that ran. It is empty if the test passed.
	failures map[string]string
	took     time.Duration
}

var goTestResult = regexp.MustCompile(`(?m)^\s*--- (PASS|FAIL): (\S+)`)

func (s suite) run(ctx context.Context, c contender) (results, error) {
	report := filepath.Join(s.scratch, c.name+".json")
	defer func() { _ = os.Remove(report) }()
	command := exec.CommandContext(ctx, s.program, "-test.v", "-test.timeout=20m")
	if s.usesGinkgo {
		command.Args = append(command.Args, "-ginkgo.seed=1", "-ginkgo.json-report="+report)
	}
	command.Dir = s.dir
	command.Env = append(os.Environ(), "KUBEBUILDER_ASSETS="+c.assets, "KUBEBUILDER_CONTROLPLANE_START_TIMEOUT=3m",
		"USE_EXISTING_CLUSTER=false", "KUBECONFIG="+filepath.Join(s.scratch, "no-kubeconfig"))
	began := time.Now()
	printed, err := command.CombinedOutput()
	r := results{failures: map[string]string{}, took: time.Since(began)}
	for _, match := range goTestResult.FindAllStringSubmatch(string(printed), -1) {
		r.failures[match[2]] = map[string]string{"FAIL": "failed"}[match[1]]
	}
	if len(r.failures) == 0 {
		return r, errors.Join(fmt.Errorf("no test ended on %s:\n%s", c.name, printed[max(len(printed)-4000, 0):]), err)
	}
	if s.usesGinkgo {
		return r, r.addSpecs(report)
	}
	return r, nil
}

// addSpecs reads Ginkgo's report, because a whole suite is one test to Go.
func (r results) addSpecs(file string) error {
	var reports []struct {
		SpecReports []struct {
			ContainerHierarchyTexts           []string
			LeafNodeType, LeafNodeText, State string
			Failure                           struct{ Message string }
		}
	}
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &reports)
	}
	seen := map[string]int{} // specs may share a name
	for _, report := range reports {
		for _, spec := range report.SpecReports {
			if spec.LeafNodeType != "It" {
				continue
			}
			name := strings.Join(append(spec.ContainerHierarchyTexts, spec.LeafNodeText), " ")
			seen[name]++
			failure := ""
			if spec.State != "passed" {
				failure = spec.State + ": " + spec.Failure.Message
			}
			r.failures[fmt.Sprintf("%s #%d", name, seen[name])] = failure
		}
	}
	return err
}
