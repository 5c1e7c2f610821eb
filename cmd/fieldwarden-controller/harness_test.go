package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

const (
	asProgram = "FIELDWARDEN_TEST_AS_CONTROLLER"
	account   = "system:serviceaccount:fieldwarden-system:fieldwarden-controller"
	flux      = "kustomize-controller"
	person    = "kubectl-edit"
)

// TestMain lets the test binary stand in for the program, so that tests can kill it.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	testserver.Main(m)
}

// installed holds, for each server, a function that installs the base once and returns its account's token.
var installed sync.Map

// A site is a namespace on a server that has the shipped manifests.
type site struct {
	*lab.Lab
	token  string
	client kubernetes.Interface
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return siteOn(lab.New(t))
}

func siteOn(l *lab.Lab) *site {
	install, _ := installed.LoadOrStore(l.Server, sync.OnceValues(func() (string, error) {
		// The namespace makes the server warn of a pod that is not restricted.
		if _, err := l.Server.TryKubectl("", "apply", "--server-side", "--warnings-as-errors", "-k", "../../deploy/controller"); err != nil {
			return "", err
		}
		return l.Server.TryKubectl("", "create", "token", "-n", "fieldwarden-system", "fieldwarden-controller", "--duration=2h")
	}))
	token := lab.Must(install.(func() (string, error))())(l)
	return &site{l, strings.TrimSpace(token), lab.Must(kubernetes.NewForConfig(l.Config()))(l)}
}

func (s *site) label(labels string) {
	s.Patch("kubectl-label", s.Parse(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`), `{metadata: {labels: `+labels+`}}`)
}

func (s *site) allowWrites() {
	s.Create("lab", s.Parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: revert},
		roleRef: {kind: ClusterRole, name: fieldwarden-controller-revert}, subjects: [{kind: User, name: "`+account+`"}]}`))
}

func (s *site) askForReverts() {
	s.label(`{fieldwarden.io/drift: revert}`)
	s.allowWrites()
}

func (s *site) file(name, text string) string {
	path := filepath.Join(s.TempDir(), name)
	s.Must(os.WriteFile(path, []byte(s.Expand(text)), 0o600))
	return path
}

const fluxLabels = `labels: {kustomize.toolkit.fluxcd.io/name: shop, kustomize.toolkit.fluxcd.io/namespace: flux-system}`

// deploy applies a ConfigMap as Flux does.
func (s *site) deploy(name string) *lab.Object {
	object := s.Parsef(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}, data: {region: eu, tier: gold}}`, name, fluxLabels)
	s.Apply(flux, object)
	return object
}

func (s *site) value(of *lab.Object, key string) string {
	return tree.Field[string](s.Get(of).Object, "data", key)
}

func (s *site) awaitValue(of *lab.Object, key, want string) {
	s.Helper()
	s.Eventually(fmt.Sprintf("%s of %s is %q", key, of.GetName(), want), func() bool { return s.value(of, key) == want })
}

func (s *site) wantValue(of *lab.Object, key, want string) {
	s.Helper()
	if got := s.value(of, key); got != want {
		s.Errorf("%s of %s is %q, want %q", key, of.GetName(), got, want)
	}
}

// events returns the controller's Events that contain all of parts, each as "REASON NAME: MESSAGE".
func (s *site) events(parts ...string) []string { return s.eventsIn(s.Namespace, parts...) }

func (s *site) eventsIn(namespace string, parts ...string) (lines []string) {
	options := metav1.ListOptions{FieldSelector: "source=fieldwarden-controller"}
	for _, event := range lab.Must(s.client.CoreV1().Events(namespace).List(s.Context(), options))(s).Items {
		line := describeEvent(event)
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			lines = append(lines, line)
		}
	}
	return lines
}

func describeEvent(event corev1.Event) string {
	return event.Reason + " " + event.InvolvedObject.Name + ": " + event.Message
}

func (s *site) awaitEvent(parts ...string) {
	s.Helper()
	lab.Retry(s, fmt.Sprintf("an Event has %q", parts), func() error {
		if len(s.events(parts...)) == 0 {
			return fmt.Errorf("there are %q", s.events())
		}
		return nil
	})
}

func (s *site) wantEvents(n int, parts ...string) {
	s.Helper()
	if got := s.events(parts...); len(got) != n {
		s.Errorf("%d Events have %q, want %d: %q", len(got), parts, n, got)
	}
}

// awaitRevertOfAnother shows that whatever was due before has had its turn.
func (s *site) awaitRevertOfAnother(name string) {
	s.Helper()
	s.Patch(person, s.deploy(name), `{data: {debug: "on"}}`)
	s.awaitEvent("DriftReverted " + name + ":")
}

// A program is a running controller.
type program struct {
	site    *site
	command *exec.Cmd
	metrics string

	mu  sync.Mutex
	log bytes.Buffer
}

func (p *program) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(text)
}

func (p *program) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// start runs the controller for the site's namespace, and waits until it is synced.
func (s *site) start(flags ...string) *program { return s.startAt(s.Config(), flags...) }

func (s *site) startBehind(handle func(*testproxy.Exchange), flags ...string) *program {
	return s.startAt(s.Proxy(handle).Config(), flags...)
}

func (s *site) startAt(server *rest.Config, flags ...string) *program {
	s.Helper()
	kubeconfig := filepath.Join(s.TempDir(), "kubeconfig")
	s.Must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"test": {Server: server.Host, CertificateAuthorityData: server.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"test": {Token: s.token}},
		Contexts:  map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}}, CurrentContext: "test",
	}, kubeconfig))
	listener := lab.Must(net.Listen("tcp", "127.0.0.1:0"))(s)
	p := &program{site: s, metrics: listener.Addr().String()}
	p.command = s.Server.Command(lab.Must(os.Executable())(s), append([]string{
		"--kubeconfig", kubeconfig, "--health-probe-bind-address=0", "--metrics-bind-address", p.metrics,
		"--namespace-selector", corev1.LabelMetadataName + "=" + s.Namespace, "--revert-after=300ms", "--max-reverts-per-minute=100",
	}, flags...)...)
	p.command.Env, p.command.Stderr = append(p.command.Env, asProgram+"=1"), p
	s.Must(listener.Close())
	s.Must(p.command.Start())
	s.Cleanup(func() {
		p.kill()
		if s.Failed() || strings.Contains(p.logged(), "DATA RACE") {
			s.Errorf("the controller's log:\n%s", p.logged())
		}
	})
	s.Eventually("the controller is synced", func() bool { return strings.Contains(p.logged(), `"Synced"`) })
	return p
}

// kill may be called for a program that has ended.
func (p *program) kill() {
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
}

func (p *program) awaitMetric(line string) {
	p.site.Helper()
	line = p.site.Expand(line)
	lab.Retry(p.site, "the metrics have "+line, func() error {
		response, err := http.Get("http://" + p.metrics + "/metrics")
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		text, err := io.ReadAll(response.Body)
		ours := slices.DeleteFunc(strings.Split(string(text), "\n"), func(l string) bool { return !strings.HasPrefix(l, "fieldwarden_") })
		if err == nil && !slices.Contains(ours, line) {
			err = fmt.Errorf("they are %q", ours)
		}
		return err
	})
}
