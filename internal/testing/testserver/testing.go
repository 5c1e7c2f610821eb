package testserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
)

// shared is the one server of a test binary.
var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Main runs a package's tests, stops the shared server if one started, and exits.
// Call it from TestMain.
func Main(m interface{ Run() int }) { os.Exit(Run(m)) }

// Run is Main without the exit, for a TestMain that has more to do afterwards.
func Run(m interface{ Run() int }) int {
	defer func() {
		if shared.server != nil {
			shared.server.Stop()
		}
	}()
	return m.Run()
}

// Shared returns the test binary's one server, and starts it on first use. Tests
// must not stop or restart it.
func Shared(t testing.TB) *Server {
	t.Helper()
	server, err := LaunchShared()
	if err != nil {
		t.Fatalf("start the API server: %v", err)
	}
	return server
}

// LaunchShared is Shared for an Example, which has no testing.T.
func LaunchShared() (*Server, error) {
	shared.once.Do(func() { shared.server, shared.err = Launch(context.Background(), Options{}) })
	return shared.server, shared.err
}

// Start starts a server for this test alone, and stops it when the test ends.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	server, err := Launch(t.Context(), options)
	if err != nil {
		t.Fatalf("start the API server: %v", err)
	}
	t.Cleanup(server.Stop)
	return server
}

// Program is [Find] for a test, which fails if the program is missing.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Namespace creates a new namespace, named after the test, and returns its name.
func (s *Server) Namespace(t testing.TB) string {
	t.Helper()
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	name = strings.TrimLeft(name[:min(len(name), 24)]+"-"+strings.ToLower(rand.Text()[:8]), "-")
	if err := s.CreateNamespace(context.WithoutCancel(t.Context()), name); err != nil {
		t.Fatal(err)
	}
	return name
}

// CreateNamespace creates a namespace with the given name.
func (s *Server) CreateNamespace(ctx context.Context, name string) error {
	client, err := rest.HTTPClientFor(s.config(s.creds.controllers))
	if err != nil {
		return err
	}
	body := fmt.Sprintf(`{"metadata":{"name":%q}}`, name)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL()+"/api/v1/namespaces?fieldManager=testserver", strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("create namespace %s: %w", name, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusCreated {
		return fmt.Errorf("create namespace %s: %s", name, response.Status)
	}
	return nil
}

// Kubectl runs kubectl as the admin and returns its standard output. The test fails
// if kubectl does.
func (s *Server) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	stdout, err := s.TryKubectl("", args...)
	if err != nil {
		t.Fatal(err)
	}
	return stdout
}

// TryKubectl runs kubectl as the admin with the given standard input, and returns its
// standard output. The error holds kubectl's standard error and wraps its
// [os/exec.ExitError].
func (s *Server) TryKubectl(stdin string, args ...string) (string, error) {
	kubectl, err := Find("kubectl")
	if err != nil {
		return "", err
	}
	var stdout, stderr bytes.Buffer
	cmd := s.Command(kubectl, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}
