package fakecluster

import (
	"context"
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/internal/server/admit"
	"github.com/fieldwarden/fieldwarden/internal/server/fakeserver"
)

// TB is the part of [testing.TB] that a cluster needs. Ginkgo's GinkgoT has it too.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Cluster is a running fake API server. All its methods may be called at the same time.
type Cluster struct {
	server *fakeserver.Server
	hooks  hooks
	client client.WithWatch
}

// Start starts a cluster that ends with the test. A bad CRD or object fails the test at once.
func Start(t TB, options ...Option) *Cluster {
	t.Helper()
	cluster, err := New(options...)
	if err != nil {
		t.Fatalf("%v", err)
		return nil
	}
	t.Cleanup(cluster.Close)
	return cluster
}

// New is [Start] for code that has no test to hand, such as TestMain. The caller must call [Cluster.Close].
func New(options ...Option) (*Cluster, error) {
	var s settings
	for _, option := range options {
		option(&s)
	}
	c := &Cluster{}
	s.server.Wrap, s.server.Empty = c.hooks.wrap, s.builder != nil
	if !s.needsNamespaces() {
		s.server.DisabledPlugins = []string{admit.NamespaceLifecycle}
	}
	var err error
	if c.server, err = fakeserver.Start(s.server); err != nil {
		return nil, fmt.Errorf("fakecluster: %w", err)
	}
	kinds := &kindFinder{server: c.server, settings: &s}
	loadErr := load(context.Background(), kinds)
	c.client, err = newClient(kinds)
	if err := errors.Join(loadErr, err); err != nil {
		c.Close()
		return nil, fmt.Errorf("fakecluster: %w", err)
	}
	c.server.StartControllers(s.controllers)
	return c, nil
}

// Config returns a new configuration for any client of the cluster. It has no client-side rate limit.
// Its user may do anything: set Impersonate to act as one whom RBAC restricts.
func (c *Cluster) Config() *rest.Config { return c.server.Config() }

// Client returns a controller-runtime client that reads from the server, not from a cache.
func (c *Cluster) Client() client.WithWatch { return c.client }

// WriteKubeconfig writes a kubeconfig for the cluster, with mode 0600, for programs such as kubectl.
// It fails if the file exists.
func (c *Cluster) WriteKubeconfig(path string) error {
	text, err := clientcmd.Write(c.server.Kubeconfig("fakecluster"))
	if err != nil {
		return fmt.Errorf("fakecluster: %w", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, err = file.Write(text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("fakecluster: writing a kubeconfig: %w", err)
	}
	return nil
}

// Close ends all requests and watches, and frees the port. It may be called more than once.
func (c *Cluster) Close() { c.server.Close() }
