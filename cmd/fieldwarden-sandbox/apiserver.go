package main

import (
	"cmp"
	"crypto"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/authentication/token/tokenfile"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/fieldwarden/fieldwarden/internal/server/admit"
	"github.com/fieldwarden/fieldwarden/internal/server/controllers"
	"github.com/fieldwarden/fieldwarden/internal/server/fakeserver"
)

// envtest passes no flags of ours, so these variables choose the controllers.
const (
	controllersVariable    = "FIELDWARDEN_SANDBOX_CONTROLLERS"
	readyWorkloadsVariable = "FIELDWARDEN_SANDBOX_READY_WORKLOADS"
)

// apiServer turns the flags of kube-apiserver into the fake's options.
type apiServer struct {
	options  fakeserver.Options
	warnings []string

	address, certDir, certFile, keyFile        string
	clientCAFile, tokenFile, signingKeyFile    string
	publicKeyFiles, issuers                    []string
	serviceRanges, authorizers, enabledPlugins []string
	insecurePort                               int
}

func newAPIServerCommand() *cobra.Command {
	a := &apiServer{options: fakeserver.Options{ObjectDefaults: true}}
	needless := []string{
		"advertise-address", "allow-privileged", "enable-aggregator-routing", "endpoint-reconciler-type", "etcd-servers",
		"insecure-bind-address",
	}
	command := newStandIn("kube-apiserver", needless, a.run)
	flags := command.Flags()
	flags.StringVar(&a.address, "bind-address", "127.0.0.1", "the `IP` address to listen on")
	flags.IntVar(&a.options.Port, "secure-port", 6443, "the `PORT` to listen on")
	flags.StringVar(&a.certDir, "cert-dir", "", "the `FOLDER` of apiserver.crt and apiserver.key")
	flags.StringVar(&a.certFile, "tls-cert-file", "", "the serving certificate's `FILE`, in place of apiserver.crt")
	flags.StringVar(&a.keyFile, "tls-private-key-file", "", "the `FILE` of its key")
	flags.StringVar(&a.clientCAFile, "client-ca-file", "", "accept the client certificates that the CAs in `FILE` have signed")
	flags.StringVar(&a.tokenFile, "token-auth-file", "", "accept the tokens in this CSV `FILE`")
	flags.BoolVar(&a.options.Users.Anonymous, "anonymous-auth", true, "let requests with no credentials in, as system:anonymous")
	flags.StringSliceVar(&a.authorizers, "authorization-mode", []string{"AlwaysAllow"}, "RBAC or AlwaysAllow")
	flags.StringArrayVar(&a.issuers, "service-account-issuer", nil, "the `ISSUER` of service account tokens")
	flags.StringSliceVar(&a.options.Users.Audiences, "api-audiences", nil, "the `AUDIENCES` of tokens for this server")
	flags.StringVar(&a.signingKeyFile, "service-account-signing-key-file", "", "sign tokens with the key in `FILE`")
	flags.StringArrayVar(&a.publicKeyFiles, "service-account-key-file", nil, "verify tokens with the keys in `FILE`")
	flags.StringSliceVar(&a.serviceRanges, "service-cluster-ip-range", nil, "the IPv4 `RANGE` of cluster IPs")
	flags.StringSliceVar(&a.enabledPlugins, "enable-admission-plugins", nil, "admission `PLUGINS` to run; all that there are run by default")
	flags.StringSliceVar(&a.options.DisabledPlugins, "disable-admission-plugins", nil, "admission `PLUGINS` to leave out")
	flags.IntVar(&a.insecurePort, "insecure-port", 0, "must be 0")
	return command
}

func (a *apiServer) run(cmd *cobra.Command, warnings []string) error {
	a.warnings = warnings
	lifecycle, lifecycleErr := switchedOn(controllersVariable)
	ready, readyErr := switchedOn(readyWorkloadsVariable)
	if err := errors.Join(lifecycleErr, readyErr, a.readServing(), a.readUsers(), a.readSigningKeys(), a.readServiceRange()); err != nil {
		return err
	}
	for _, name := range a.enabledPlugins {
		if !admit.Has(name) {
			a.ignore("the admission plugin " + name)
		}
	}
	printWarnings(cmd, a.warnings)
	started := make(chan struct{})
	a.options.Wrap = func(next http.Handler) http.Handler { return a.greeting(started, pacingInformers(next)) }
	server, err := fakeserver.Start(a.options)
	if err != nil {
		return err
	}
	defer server.Close()
	server.StartControllers(controllers.Options{Lifecycle: lifecycle, ReadyWorkloads: ready})
	close(started)
	<-cmd.Context().Done()
	return nil
}

// greeting holds requests back until the controllers have started. It also puts the warnings into the
// first answer after the health checks, where the test logs them: envtest discards what the server prints.
func (a *apiServer) greeting(started <-chan struct{}, next http.Handler) http.Handler {
	var once sync.Once
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-started
		if r.URL.Path != "/healthz" {
			once.Do(func() {
				for _, text := range a.warnings {
					warning.AddWarning(r.Context(), "", text)
				}
			})
		}
		next.ServeHTTP(w, r)
	})
}

// informerDelay is half the interval at which client-go looks whether an informer has synced, so it costs a test nothing.
const informerDelay = 50 * time.Millisecond

// pacingInformers holds back the request that fills an informer. Some tests, controller-runtime's among them,
// count on a new informer not being synced in their next statement. On a busy machine, the sandbox can answer before that.
func pacingInformers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if query.Get("sendInitialEvents") == "true" || query.Get("resourceVersion") == "0" && query.Has("limit") {
			time.Sleep(informerDelay)
		}
		next.ServeHTTP(w, r)
	})
}

func (a *apiServer) ignore(what string) {
	a.warnings = append(a.warnings, "fieldwarden-sandbox ignores "+what)
}

func switchedOn(variable string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(os.Getenv(variable), "false"))
	if err != nil {
		return false, fmt.Errorf("%s is %q: set it to true or false", variable, os.Getenv(variable))
	}
	return on, nil
}

func (a *apiServer) readServing() error {
	if a.insecurePort != 0 {
		return errors.New("--insecure-port: there is no port without TLS, as in Kubernetes since 1.20")
	}
	address, ok := netip.AddrFromSlice(net.ParseIP(a.address))
	if !ok {
		return fmt.Errorf("--bind-address: %q is not an IP address", a.address)
	}
	if a.certDir == "" && a.certFile == "" {
		return errors.New("--cert-dir or --tls-cert-file is required")
	}
	certFile := cmp.Or(a.certFile, filepath.Join(a.certDir, "apiserver.crt"))
	certificate, err := tls.LoadX509KeyPair(certFile, cmp.Or(a.keyFile, filepath.Join(a.certDir, "apiserver.key")))
	if err != nil {
		return fmt.Errorf("the serving certificate %s: %w", certFile, err)
	}
	a.options.Address, a.options.Certificate = address.Unmap(), &certificate
	return nil
}

func (a *apiServer) readUsers() (err error) {
	users := &a.options.Users
	for _, mode := range a.authorizers {
		if mode != "RBAC" && mode != "AlwaysAllow" {
			a.ignore("the authorization mode " + mode)
		}
	}
	users.AllowAll = slices.Contains(a.authorizers, "AlwaysAllow")
	if a.clientCAFile != "" {
		if users.ClientCAs, err = cert.NewPool(a.clientCAFile); err != nil {
			return fmt.Errorf("--client-ca-file: %w", err)
		}
	}
	if a.tokenFile != "" {
		if users.Tokens, err = tokenfile.NewCSV(a.tokenFile); err != nil {
			return fmt.Errorf("--token-auth-file %s: %w", a.tokenFile, err)
		}
	}
	return nil
}

func (a *apiServer) readSigningKeys() error {
	users := &a.options.Users
	for i, issuer := range a.issuers {
		if i == 0 {
			users.Issuer = issuer
		} else {
			a.ignore("the further service account issuer " + issuer)
		}
	}
	for _, file := range a.publicKeyFiles {
		keys, err := keyutil.PublicKeysFromFile(file)
		if err != nil {
			return fmt.Errorf("--service-account-key-file: %w", err)
		}
		for _, key := range keys {
			users.PublicKeys = append(users.PublicKeys, key)
		}
	}
	if a.signingKeyFile == "" {
		return nil
	}
	key, err := keyutil.PrivateKeyFromFile(a.signingKeyFile)
	if err != nil {
		return fmt.Errorf("--service-account-signing-key-file: %w", err)
	}
	users.SigningKey, _ = key.(crypto.Signer)
	return nil
}

func (a *apiServer) readServiceRange() error {
	for _, text := range a.serviceRanges {
		prefix, err := netip.ParsePrefix(text)
		switch {
		case err != nil:
			return fmt.Errorf("--service-cluster-ip-range: %w", err)
		case !prefix.Addr().Is4() || a.options.ServiceRange.IsValid():
			a.ignore("the service range " + text + ", because it has one range, of IPv4")
		case prefix.Bits() < 8 || prefix.Bits() > 30:
			return fmt.Errorf("--service-cluster-ip-range: %s must be between /8 and /30", text)
		default:
			a.options.ServiceRange = prefix.Masked()
		}
	}
	return nil
}
