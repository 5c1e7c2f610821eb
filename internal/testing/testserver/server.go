// Package testserver runs a real etcd and kube-apiserver on loopback, for tests,
// benchmarks and the demo.
//
// A test package calls [Main] from TestMain and [Shared] from each test, and keeps
// its tests apart with [Server.Namespace]. A test that needs other flags, the
// controllers or a restart calls [Start]. Code that is not a test calls [Launch].
// [Find] says where the programs come from.
package testserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

// startTimeout is generous, because several test binaries may share a small machine.
const startTimeout = 4 * time.Minute

// Options change how a server starts. The zero value is an API server with no
// controllers: no pods start, no garbage is collected and a deleted namespace stays.
type Options struct {
	// Flags are further kube-apiserver flags, each written "--name=value". One with
	// the name of a default flag replaces it.
	Flags []string
	// ControllerManager also runs kube-controller-manager.
	ControllerManager bool
	// Audit records the requests of both users, for [Server.Requests].
	Audit bool
	// DefaultVersion ignores FIELDWARDEN_TEST_KUBERNETES. It is for judging the fake,
	// which models one version.
	DefaultVersion bool
}

// Server is a running API server. Stop, Restart, StopAPIServer and StartAPIServer
// must not be called at the same time as each other; all else may.
type Server struct {
	dir     string
	options Options
	creds   credentials

	apiPort, etcdPort, peerPort int

	etcd, api, controllers *process
	keepDir                func()
}

// Launch starts a server and waits until it serves. The caller must call Stop. If
// the calling program dies first, the server's processes die with it.
func Launch(ctx context.Context, options Options) (*Server, error) {
	// Another program can take a free port between our choosing it and its use.
	for attempt := 1; ; attempt++ {
		dir, err := os.MkdirTemp("", "fieldwarden-server-")
		if err != nil {
			return nil, err
		}
		s := &Server{dir: dir, options: options, keepDir: func() {}}
		if err = s.start(ctx); err == nil {
			return s, nil
		}
		s.Stop()
		if attempt == 4 || !strings.Contains(err.Error(), "address already in use") {
			return nil, err
		}
	}
}

func (s *Server) start(ctx context.Context) error {
	keepDir, err := removeIfWeDie(s.dir)
	if err != nil {
		return err
	}
	s.keepDir = keepDir
	if err := choosePorts(&s.apiPort, &s.etcdPort, &s.peerPort); err != nil {
		return err
	}
	if err := s.writeFiles(); err != nil {
		return err
	}
	if err := s.startEtcd(ctx); err != nil {
		return err
	}
	if err := s.StartAPIServer(ctx); err != nil {
		return err
	}
	if s.options.ControllerManager {
		return s.StartControllers(ctx)
	}
	return nil
}

// Stop ends the server's processes and removes its data.
func (s *Server) Stop() {
	s.controllers.stop()
	s.api.stop()
	s.etcd.stop()
	_ = os.RemoveAll(s.dir)
	s.keepDir()
}

// URL is the API server's address, such as https://127.0.0.1:41234.
func (s *Server) URL() string { return "https://" + loopback(s.apiPort) }

// StopAPIServer kills the API server, as a crash would. Its data stays.
func (s *Server) StopAPIServer() { s.api.stop() }

// StartAPIServer starts the API server after StopAPIServer, on the same port and data.
func (s *Server) StartAPIServer(ctx context.Context) (err error) {
	if s.api, err = s.startProcess("kube-apiserver", s.apiServerFlags()); err != nil {
		return err
	}
	return s.awaitPaths(ctx, s.api, "/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system")
}

// Restart kills the API server and starts it again on the same port and data.
func (s *Server) Restart(ctx context.Context) error {
	s.StopAPIServer()
	return s.StartAPIServer(ctx)
}

func (s *Server) apiServerFlags() []string {
	flags := []string{
		"--etcd-servers=http://" + loopback(s.etcdPort),
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--secure-port=" + strconv.Itoa(s.apiPort),
		"--cert-dir=" + s.path("certs"),
		"--tls-cert-file=" + s.path(certFile),
		"--tls-private-key-file=" + s.path(keyFile),
		"--endpoint-reconciler-type=none",
		"--token-auth-file=" + s.path(tokensFile),
		"--authorization-mode=RBAC",
		"--service-account-key-file=" + s.path(keyFile),
		"--service-account-signing-key-file=" + s.path(keyFile),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-cluster-ip-range=10.0.0.0/16",
		"--disable-admission-plugins=ServiceAccount",
		"--allow-privileged=true",
		// Without this, a webhook or an APIService makes the server dial a cluster IP,
		// which is an address outside this machine.
		"--enable-aggregator-routing=true",
	}
	if s.options.Audit {
		flags = append(flags, "--audit-policy-file="+s.path(auditPolicyFile),
			"--audit-log-path="+s.path(auditLogFile), "--audit-log-maxsize=100000")
	}
	return override(flags, s.options.Flags)
}

func override(defaults, flags []string) []string {
	for _, flag := range flags {
		name, _, _ := strings.Cut(flag, "=")
		defaults = slices.DeleteFunc(defaults, func(d string) bool { return strings.HasPrefix(d, name+"=") })
	}
	return append(defaults, flags...)
}

func (s *Server) startEtcd(ctx context.Context) (err error) {
	client, peer := "http://"+loopback(s.etcdPort), "http://"+loopback(s.peerPort)
	s.etcd, err = s.startProcess("etcd", []string{
		"--data-dir=" + s.path("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls=" + client, "--advertise-client-urls=" + client,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
		// A lone member waits out one election before it serves.
		"--heartbeat-interval=20", "--election-timeout=200",
	})
	if err != nil {
		return err
	}
	return await(ctx, s.etcd, &http.Client{Transport: &http.Transport{}}, client+"/health")
}

// StartControllers starts kube-controller-manager on a server that has none. It knows the kinds that
// exist by then at once, and takes up to 30 s to notice later ones.
func (s *Server) StartControllers(ctx context.Context) (err error) {
	s.controllers, err = s.startProcess("kube-controller-manager", []string{
		"--kubeconfig=" + s.path(controllersKubeconfig), "--leader-elect=false", "--secure-port=0",
		"--service-account-private-key-file=" + s.path(keyFile), "--root-ca-file=" + s.path(certFile),
		"--flex-volume-plugin-dir=" + s.path("volume-plugins"),
		"--kube-api-qps=200", "--kube-api-burst=400",
	})
	if err != nil {
		return err
	}
	return s.awaitPaths(ctx, s.controllers,
		"/api/v1/namespaces/default/serviceaccounts/default", "/api/v1/namespaces/default/configmaps/kube-root-ca.crt")
}

func (s *Server) awaitPaths(ctx context.Context, p *process, paths ...string) error {
	config := s.config(s.creds.controllers)
	// A dialer of its own keeps this transport out of client-go's shared cache.
	config.Dial = (&net.Dialer{}).DialContext
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := await(ctx, p, client, s.URL()+path); err != nil {
			return err
		}
	}
	return nil
}

// await polls until url answers 200, and gives up early if the process ends.
func await(ctx context.Context, p *process, client *http.Client, url string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := probe(ctx, client, url)
		if err == nil {
			return nil
		}
		select {
		case <-p.ended:
			return fmt.Errorf("%s ended while starting; its log ends:\n%s", p.name, p.logTail())
		case <-ctx.Done():
			return fmt.Errorf("%s did not become ready: %w; its log ends:\n%s", p.name, errors.Join(ctx.Err(), err), p.logTail())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func probe(ctx context.Context, client *http.Client, url string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.Copy(io.Discard, response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return nil
}

// choosePorts holds every port open until all are chosen, so that they differ.
func choosePorts(ports ...*int) error {
	for _, port := range ports {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return err
		}
		defer func() { _ = listener.Close() }()
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	return nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }
