// Package fakeserver is the API server behind package fakecluster and the
// sandbox: built-in kinds, CRDs and custom resources over one in-memory
// database, on a loopback port.
package fakeserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fieldwarden/fieldwarden/internal/server/admit"
	"github.com/fieldwarden/fieldwarden/internal/server/auth"
	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
	"github.com/fieldwarden/fieldwarden/internal/server/memstore"
)

// Options configure a [Server]. The zero value answers as a real server does, on a free port of 127.0.0.1.
type Options struct {
	// Address is the IP address to listen on.
	Address netip.Addr
	// Port is chosen by the system if it is zero.
	Port int
	// Certificate is served in place of the server's own. [Server.Config] does not trust it.
	Certificate *tls.Certificate
	Users       auth.Options
	// DisabledPlugins names the admission plugins to leave out.
	DisabledPlugins []string
	// ObjectDefaults adds the admission plugins that fill in Pods, claims, volumes, Nodes and Ingresses.
	// With them, a deleted claim stays until a controller lets it go, as it does in envtest.
	ObjectDefaults bool
	// ServiceRange is the IPv4 range of cluster IPs. The default is 10.0.0.0/16.
	ServiceRange netip.Prefix
	// Empty leaves out the objects that a real server starts with, even the namespaces.
	Empty bool
	// SkipValidation turns off the validation of built-in kinds.
	SkipValidation bool
	// Wrap, if set, is middleware that sees each authenticated request, with its RequestInfo.
	Wrap func(http.Handler) http.Handler
}

// Server is a running fake.
type Server struct {
	options   Options
	db        *memstore.DB
	defaults  sync.Map // for each opened resource, the function that stores its default objects once
	objects   *builtin.Reader
	users     *auth.Users
	builtin   *builtin.Server
	custom    *crdserver.Server
	admission admission.Interface
	crds      crdController
	internal  loopback // for the server's own requests, which Wrap does not see

	url       string
	port      int
	authority []byte

	http     *http.Server
	lifetime context.Context
	cancel   context.CancelFunc
	listened chan struct{}
	mu       sync.Mutex
	closed   bool
	requests sync.WaitGroup
}

// Start serves a cluster until [Server.Close].
func Start(options Options) (*Server, error) {
	identity, err := loopbackIdentity()
	if err != nil {
		return nil, fmt.Errorf("making a certificate: %w", err)
	}
	options.ServiceRange = cmp.Or(options.ServiceRange, netip.MustParsePrefix("10.0.0.0/16"))
	address := cmp.Or(options.Address, netip.MustParseAddr("127.0.0.1"))
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: address.AsSlice(), Port: options.Port})
	if err != nil {
		return nil, err
	}
	s := &Server{
		options: options, db: memstore.New(), listened: make(chan struct{}),
		url: "https://" + listener.Addr().String(), port: listener.Addr().(*net.TCPAddr).Port, authority: identity.pem,
	}
	s.lifetime, s.cancel = context.WithCancel(context.Background())
	s.assemble()

	serving := &tls.Config{Certificates: []tls.Certificate{*cmp.Or(options.Certificate, &identity.certificate)}, MinVersion: tls.VersionTLS12}
	if options.Users.ClientCAs != nil {
		serving.ClientAuth = tls.RequestClientCert // it is verified with each request
	}
	s.http = &http.Server{
		Handler:           s.publicHandler(options.Wrap),
		TLSConfig:         serving,
		BaseContext:       func(net.Listener) context.Context { return s.lifetime },
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0), // it would only tell of clients that hang up
	}
	go func() {
		defer close(s.listened)
		_ = s.http.ServeTLS(listener, "", "") // returns when Close closes the listener
	}()
	return s, nil
}

// assemble connects the server's parts.
func (s *Server) assemble() {
	s.internal = loopback{withRequestContext(http.HandlerFunc(s.route)), serverUser}
	s.objects = &builtin.Reader{Storage: s.openStorage, Writes: s.db.Writes}
	s.users = auth.New(s.objects, s.options.Users)
	s.admission = forClients{admission.NewChainHandler(s.users.EscalationCheck(), admit.New(s.lifetime, admit.Server{
		Objects: s.objects, Authorizer: s.users, Config: s.internal.config(serverManager), Mapper: kindMapper{server: s},
		Disabled: s.options.DisabledPlugins, ObjectDefaults: s.options.ObjectDefaults,
	}))}
	s.builtin = builtin.New(builtin.Options{
		Storage: s.openStorage, Admission: s.admission, Authorizer: s.users, Reviewer: s.users,
		ServiceRange: s.options.ServiceRange, SkipValidation: s.options.SkipValidation,
	})
	s.custom = crdserver.New(crdserver.Options{Authorizer: s.users, Builtin: builtin.GroupVersions(), BuiltinOpenAPIV2: builtin.OpenAPIV2})
	s.crds = crdController{server: s, known: map[string]*definition{}}
	s.Declare(apiService)
}

// Close ends all requests and watches, and waits for their handlers. It may be called again.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.cancel()
	_ = s.http.Close() // its only error is the listener's, which nothing can act on
	<-s.listened
	s.requests.Wait()
}

// enter counts a request in, unless the server is closing.
func (s *Server) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.requests.Add(1)
	}
	return !s.closed
}

// Config returns a new configuration, with no client-side rate limit.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: s.url, BearerToken: s.users.AdminToken, TLSClientConfig: rest.TLSClientConfig{CAData: s.authority}, QPS: -1}
}

// Kubeconfig returns a kubeconfig whose one cluster, user and context have the given name.
func (s *Server) Kubeconfig(name string) clientcmdapi.Config {
	return clientcmdapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: s.url, CertificateAuthorityData: s.authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: s.users.AdminToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
	}
}
