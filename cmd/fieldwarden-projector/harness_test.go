package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"

	"github.com/fieldwarden/fieldwarden/internal/cli"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

const (
	example     = "../../examples/redis/"
	serviceName = "fieldwarden-projector.fieldwarden.svc"
	// programVariable makes the test binary act as one of our programs.
	programVariable = "FIELDWARDEN_TEST_PROGRAM"
)

var (
	redises  = schema.GroupVersionResource{Group: "apps.cozystack.io", Version: "v1alpha1", Resource: "redises"}
	releases = schema.GroupVersionResource{Group: "helm.toolkit.fluxcd.io", Version: "v2", Resource: "helmreleases"}

	releaseCRD = flag.String("crd", example+"helmrelease-crd.yaml", "the file of the HelmRelease CRD")
)

func TestMain(m *testing.M) {
	switch os.Getenv(programVariable) {
	case "fieldwarden-projector":
		go func() {
			// The test holds our standard input, so we do not outlive it.
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(1)
		}()
		main()
	case "fieldwarden":
		os.Exit(cli.Main("test"))
	default:
		testserver.Main(m)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// aggregate is a real kube-apiserver with a projector process behind it, which has the rights of the shipped manifests.
type aggregate struct {
	*testserver.Server
	dir          string
	port         int
	projector    *exec.Cmd
	stopPlatform func()
}

func startAggregate(t testing.TB, options testserver.Options) *aggregate {
	a := startCluster(t, options)
	a.startProjector(t)
	a.register(t, a.port)
	a.awaitView(t)
	return a
}

// startCluster starts no projector yet.
func startCluster(t testing.TB, options testserver.Options) *aggregate {
	a := &aggregate{dir: t.TempDir()}
	a.writeCertificate(t, "proxy", "front-proxy")
	a.writeCertificate(t, "serving", serviceName)
	options.Flags = []string{
		// The only Service that an APIService names here is an ExternalName for localhost.
		"--enable-aggregator-routing=false",
		"--proxy-client-cert-file=" + a.path("proxy.crt"), "--proxy-client-key-file=" + a.path("proxy.key"),
		"--requestheader-client-ca-file=" + a.path("proxy.crt"), "--requestheader-allowed-names=front-proxy",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
	}
	a.Server = testserver.Start(t, options)
	a.Kubectl(t, "apply", "--server-side", "-f", *releaseCRD, "-f", "../../deploy/projector/rbac.yaml", "-f", example+"rbac.yaml")
	a.writeKubeconfig(t)

	a.port = freePort(t)
	t.Cleanup(func() {
		if a.projector != nil && a.projector.ProcessState == nil {
			_ = a.projector.Process.Kill()
			_ = a.projector.Wait()
		}
		if t.Failed() {
			log, _ := os.ReadFile(a.path("log"))
			t.Logf("the end of the projector's log:\n%s", log[max(0, len(log)-4096):])
		}
	})
	// The Service comes first: the shipped APIService must never meet one with a cluster IP here.
	a.Kubectl(t, "create", "service", "externalname", "-n", "fieldwarden", "fieldwarden-projector", "--external-name", "localhost")
	return a
}

func freePort(t testing.TB) int {
	listener := lab.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	check(t, listener.Close())
	return listener.Addr().(*net.TCPAddr).Port
}

func (a *aggregate) path(name string) string { return filepath.Join(a.dir, name) }

func (a *aggregate) writeCertificate(t testing.TB, file, name string) {
	key := lab.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
	der := lab.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)
	check(t, os.WriteFile(a.path(file+".crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	check(t, os.WriteFile(a.path(file+".key"), lab.Must(keyutil.MarshalPrivateKeyToPEM(key))(t), 0o600))
}

func (a *aggregate) writeKubeconfig(t testing.TB) {
	config := lab.Must(clientcmd.LoadFromFile(a.Kubeconfig()))(t)
	check(t, clientcmd.ResolveLocalPaths(config))
	token := strings.TrimSpace(a.Kubectl(t, "create", "token", "-n", "fieldwarden", "fieldwarden-projector"))
	for _, user := range config.AuthInfos {
		user.Token = token
	}
	check(t, clientcmd.WriteToFile(*config, a.path("kubeconfig")))
}

func (a *aggregate) program(t testing.TB, name string, args ...string) *exec.Cmd {
	command := a.Command(lab.Must(os.Executable())(t), args...)
	command.Env = append(command.Env, programVariable+"="+name)
	return command
}

func (a *aggregate) startProjector(t testing.TB) {
	a.launchProjector(t, example+"projection.yaml")
	a.awaitReady(t)
}

func (a *aggregate) awaitReady(t testing.TB) {
	lab.Retry(t, "the projector is ready", func() error { return a.fetch(t, a.direct(""), "/readyz").Error() })
}

func (a *aggregate) launchProjector(t testing.TB, file string, flags ...string) {
	a.projector = a.program(t, "fieldwarden-projector",
		"--projection", file, "--kubeconfig", a.path("kubeconfig"),
		"--bind-address", "127.0.0.1", "--secure-port", strconv.Itoa(a.port),
		"--tls-cert-file", a.path("serving.crt"), "--tls-private-key-file", a.path("serving.key"))
	a.projector.Args = append(a.projector.Args, flags...)
	log := lab.Must(os.OpenFile(a.path("log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))(t)
	a.projector.Stderr = log
	lab.Must(a.projector.StdinPipe())(t)
	check(t, errors.Join(a.projector.Start(), log.Close()))
}

func (a *aggregate) stopProjector(t testing.TB) {
	check(t, a.projector.Process.Signal(syscall.SIGTERM))
	check(t, a.projector.Wait())
}

// register points the shipped APIService at a port of this machine.
func (a *aggregate) register(t testing.TB, port int) { a.registerGroup(t, redises.Group, port) }

func (a *aggregate) registerGroup(t testing.TB, group string, port int) {
	ca := base64.StdEncoding.EncodeToString(lab.Must(os.ReadFile(a.path("serving.crt")))(t))
	service := strings.Replace(string(lab.Must(os.ReadFile(example+"apiservice.yaml"))(t)), "port: 443}", fmt.Sprintf("port: %d}\n  caBundle: %s", port, ca), 1)
	lab.Must(a.TryKubectl(strings.ReplaceAll(service, redises.Group, group), "apply", "-f", "-"))(t)
}

func (a *aggregate) awaitView(t testing.TB) {
	lab.Retry(t, "the APIService serves the view", func() error {
		if _, _, err := discovery.NewDiscoveryClientForConfigOrDie(a.Config()).ServerGroupsAndResources(); err != nil {
			return err
		}
		_, err := dynamic.NewForConfigOrDie(a.Config()).Resource(redises).List(t.Context(), metav1.ListOptions{Limit: 1})
		return errors.Join(err, a.fetch(t, a.Config(), "/openapi/v3/apis/"+redises.GroupVersion().String()).Error())
	})
}

// direct reaches the projector without kube-apiserver.
func (a *aggregate) direct(token string) *rest.Config {
	return &rest.Config{
		Host: "https://127.0.0.1:" + strconv.Itoa(a.port), BearerToken: token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAFile: a.path("serving.crt"), ServerName: serviceName},
	}
}

func (a *aggregate) fetch(t testing.TB, config *rest.Config, path string) rest.Result {
	return discovery.NewDiscoveryClientForConfigOrDie(config).RESTClient().Get().AbsPath(path).Do(t.Context())
}
