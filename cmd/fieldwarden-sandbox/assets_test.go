package main

import (
	"bytes"
	"context"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

// TestMain lets the test binary be the program that the assets link to.
func TestMain(m *testing.M) {
	if standIns[filepath.Base(os.Args[0])] != nil {
		main()
		return
	}
	os.Exit(m.Run())
}

func printAssets(t *testing.T) string {
	t.Helper()
	var printed bytes.Buffer
	command := newCommand()
	command.SetArgs([]string{"assets"})
	command.SetOut(&printed)
	if err := command.Execute(); err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(printed.String())
}

func useOwnCache(t *testing.T) {
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
}

func TestEnvtestRunsOnTheAssets(t *testing.T) {
	useOwnCache(t)
	t.Setenv("KUBEBUILDER_ASSETS", printAssets(t))
	t.Setenv(controllersVariable, "true")
	var printed bytes.Buffer
	env := &envtest.Environment{
		UseExistingCluster: new(false), CRDDirectoryPaths: []string{"../../conformance/widgets.yaml"}, ControlPlaneStartTimeout: time.Minute,
	}
	server := env.ControlPlane.GetAPIServer()
	server.Err = &printed
	server.Configure().Set("feature-gates", "Secret=true").Set("enable-admission-plugins", "NamespaceLifecycle,PodSecurity")
	config := lab.Must(env.Start())(t)
	t.Cleanup(func() {
		const want = "Warning: fieldwarden-sandbox ignores the kube-apiserver flag --feature-gates\n" +
			"Warning: fieldwarden-sandbox ignores the admission plugin PodSecurity\n"
		if err := env.Stop(); err != nil || printed.String() != want {
			t.Errorf("stopped with %v, and printed:\n%s", err, &printed)
		}
	})
	ctx, admin := t.Context(), kubernetes.NewForConfigOrDie(config)

	service := lab.Must(admin.CoreV1().Services("default").Get(ctx, "kubernetes", metav1.GetOptions{}))(t)
	if service.Spec.ClusterIP != "10.0.0.1" || service.Spec.Ports[0].TargetPort.String() != server.Port {
		t.Errorf("default/kubernetes is %+v", service.Spec)
	}
	service = &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	service = lab.Must(admin.CoreV1().Services("default").Create(ctx, service, metav1.CreateOptions{}))(t)
	if !netip.MustParsePrefix("10.0.0.0/24").Contains(netip.MustParseAddr(service.Spec.ClusterIP)) {
		t.Errorf("the cluster IP %s is not in envtest's range", service.Spec.ClusterIP)
	}

	// The default account is there because the variable turned the controllers on.
	token := lab.Must(admin.CoreV1().ServiceAccounts("default").CreateToken(ctx, "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{}))(t)
	withToken := rest.AnonymousClientConfig(config)
	withToken.BearerToken = token.Status.Token
	withCertificate := lab.Must(env.AddUser(envtest.User{Name: "ann"}, nil))(t).Config()
	listPods := func(config *rest.Config) error {
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("default").List(ctx, metav1.ListOptions{})
		return err
	}
	for name, config := range map[string]*rest.Config{
		"system:serviceaccount:default:default": withToken, "ann": withCertificate, "system:anonymous": rest.AnonymousClientConfig(config),
	} {
		if err := listPods(config); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s, with no role, got %v", name, err)
		}
		lab.Must(admin.RbacV1().RoleBindings("default").Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}},
		}, metav1.CreateOptions{}))(t)
		if err := listPods(config); err != nil {
			t.Errorf("%s, as a viewer, got %v", name, err)
		}
	}
}

func TestWithoutRBACACredentialIsStillNeeded(t *testing.T) {
	useOwnCache(t)
	t.Setenv("KUBEBUILDER_ASSETS", printAssets(t))
	env := &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: time.Minute}
	env.ControlPlane.GetAPIServer().Configure().Set("authorization-mode", "AlwaysAllow").Set("disable-admission-plugins", "NamespaceLifecycle")
	config := lab.Must(env.Start())(t)
	t.Cleanup(func() { _ = env.Stop() })
	create := func(config *rest.Config) error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "a"}}
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Secrets("missing").Create(t.Context(), secret, metav1.CreateOptions{})
		return err
	}
	if err := create(lab.Must(env.AddUser(envtest.User{Name: "ann"}, nil))(t).Config()); err != nil {
		t.Errorf("a user with no role, in a missing namespace: %v", err)
	}
	if err := create(rest.AnonymousClientConfig(config)); !apierrors.IsUnauthorized(err) {
		t.Errorf("no user: %v", err)
	}
}

func TestAssetsReplaceAnOlderProgram(t *testing.T) {
	useOwnCache(t)
	etcd := filepath.Join(printAssets(t), "etcd")
	if err := os.Remove(etcd); err != nil {
		t.Fatal(err)
	}
	putFile(t, etcd, "an older release")
	if printAssets(t); !isCopy(lab.Must(os.Executable())(t), etcd) {
		t.Error("the older program is still there")
	}
}

func TestABadSettingOfTheStandInIsNamed(t *testing.T) {
	t.Setenv(readyWorkloadsVariable, "please")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	command := commandFor("/assets/kube-apiserver")
	command.SetErr(io.Discard)
	command.SetArgs([]string{
		"--cert-dir", t.TempDir(), "--client-ca-file=missing.crt", "--service-cluster-ip-range=10.0.0.0/32", "--service-account-key-file=missing.key",
	})
	err := command.ExecuteContext(ctx)
	for _, want := range []string{readyWorkloadsVariable, "apiserver.crt", "--client-ca-file", "10.0.0.0/32", "missing.key"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in %v", want, err)
		}
	}
}
