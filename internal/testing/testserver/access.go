package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// The users' names, which are also the names of their contexts in the kubeconfig.
const (
	// AdminUser may do anything.
	AdminUser = "admin"
	// LimitedUser has no rights until a RoleBinding grants some.
	LimitedUser = "limited"
)

const (
	certFile              = "server.crt"
	keyFile               = "server.key"
	tokensFile            = "tokens.csv"
	adminKubeconfig       = "kubeconfig"
	limitedKubeconfig     = "kubeconfig-limited"
	controllersKubeconfig = "kubeconfig-controllers"
)

// credentials are the serving certificate and a token for each user. The controllers
// and the readiness probes have a user of their own, which is not audited.
type credentials struct {
	cert                        []byte
	admin, limited, controllers string
}

// Config returns a new configuration for [AdminUser], with no client-side rate limit.
func (s *Server) Config() *rest.Config { return s.config(s.creds.admin) }

// LimitedConfig is Config for [LimitedUser].
func (s *Server) LimitedConfig() *rest.Config { return s.config(s.creds.limited) }

// Kubeconfig is the path of a kubeconfig whose current context is [AdminUser].
func (s *Server) Kubeconfig() string { return s.path(adminKubeconfig) }

// LimitedKubeconfig is the path of a kubeconfig whose current context is [LimitedUser].
func (s *Server) LimitedKubeconfig() string { return s.path(limitedKubeconfig) }

func (s *Server) config(token string) *rest.Config {
	return &rest.Config{
		Host: s.URL(), BearerToken: token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: slices.Clone(s.creds.cert)},
	}
}

// Env is the variables that aim kubectl and helm at this server, and keep their
// caches and settings in its folder.
func (s *Server) Env() []string {
	return []string{
		"KUBECONFIG=" + s.Kubeconfig(),
		"KUBECACHEDIR=" + s.path("kube-cache"),
		"KUBERC=off",
		"HELM_CACHE_HOME=" + s.path("helm"),
		"HELM_CONFIG_HOME=" + s.path("helm"),
		"HELM_DATA_HOME=" + s.path("helm"),
	}
}

// Command prepares the program at path to run against this server and no other.
func (s *Server) Command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HELM_") || strings.HasPrefix(variable, "KUBERNETES_")
	})
	cmd.Env = slices.Concat(inherited, s.Env())
	return cmd
}

func (s *Server) writeFiles() error {
	cert, key, err := selfSigned()
	if err != nil {
		return fmt.Errorf("make a serving certificate: %w", err)
	}
	s.creds = credentials{cert: cert, admin: rand.Text(), limited: rand.Text(), controllers: rand.Text()}
	tokens := fmt.Appendf(nil, "%s,%s,1,system:masters\n%s,%s,2\n%s,system:kube-controller-manager,3,system:masters\n",
		s.creds.admin, AdminUser, s.creds.limited, LimitedUser, s.creds.controllers)
	users := map[string]string{AdminUser: s.creds.admin, LimitedUser: s.creds.limited}
	return errors.Join(
		os.WriteFile(s.path(certFile), cert, 0o600),
		os.WriteFile(s.path(keyFile), key, 0o600),
		os.WriteFile(s.path(tokensFile), tokens, 0o600),
		os.WriteFile(s.path(auditPolicyFile), []byte(auditPolicy), 0o600),
		s.writeKubeconfig(adminKubeconfig, AdminUser, users),
		s.writeKubeconfig(limitedKubeconfig, LimitedUser, users),
		s.writeKubeconfig(controllersKubeconfig, "controllers", map[string]string{"controllers": s.creds.controllers}),
	)
}

func (s *Server) writeKubeconfig(file, current string, tokens map[string]string) error {
	config := clientcmdapi.NewConfig()
	config.CurrentContext = current
	config.Clusters["test"] = &clientcmdapi.Cluster{Server: s.URL(), CertificateAuthorityData: s.creds.cert}
	for user, token := range tokens {
		config.AuthInfos[user] = &clientcmdapi.AuthInfo{Token: token}
		config.Contexts[user] = &clientcmdapi.Context{Cluster: "test", AuthInfo: user}
	}
	return clientcmd.WriteToFile(*config, s.path(file))
}

// selfSigned uses an elliptic curve because client-go's RSA helper takes seconds
// under the race detector.
func selfSigned() (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "fieldwarden test server"},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(0, 1, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:        true, BasicConstraintsValid: true,
	}
	if cert, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, nil, err
	}
	if key, err = x509.MarshalECPrivateKey(private); err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}), nil
}
