// Package fakeserver is the API server behind package fakecluster and the
// sandbox: built-in kinds, CRDs and custom resources over one in-memory
// database, on a loopback port.
package fakeserver

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
	"github.com/fieldwarden/fieldwarden/internal/server/crdserver"
	"github.com/fieldwarden/fieldwarden/internal/server/memstore"
)

// Options configure a [Server].
type Options struct {
	// Port is chosen by the system if it is zero.
	Port int
	// SkipValidation turns off the validation of built-in kinds.
	SkipValidation bool
	// RequireNamespaces refuses a write to a namespace that is missing, and a create in one that is being deleted.
	RequireNamespaces bool
	// Wrap, if set, is middleware that sees each authenticated request, with its RequestInfo.
	Wrap func(http.Handler) http.Handler
}

// Server is a running fake.
type Server struct {
	db        *memstore.DB
	builtin   *builtin.Server
	custom    *crdserver.Server
	admission admission.Interface
	crds      crdController
	internal  http.Handler // for the server's own requests, which Wrap does not see

	url, token string
	authority  []byte

	http     *http.Server
	cancel   context.CancelFunc
	listened chan struct{}
	mu       sync.Mutex
	closed   bool
	requests sync.WaitGroup
}

// Start serves an empty cluster, without even a namespace, until [Server.Close].
func Start(options Options) (*Server, error) {
	identity, err := loopbackIdentity()
	if err != nil {
		return nil, fmt.Errorf("making a certificate: %w", err)
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", options.Port))
	if err != nil {
		return nil, err
	}
	s := &Server{
		db: memstore.New(), admission: admission.NewChainHandler(),
		url: "https://" + listener.Addr().String(), token: rand.Text(), authority: identity.pem,
		listened: make(chan struct{}),
	}
	if options.RequireNamespaces {
		s.admission = namespaceCheck{s}
	}
	s.builtin = builtin.New(builtin.Options{Storage: s.db.Open, Admission: s.admission, SkipValidation: options.SkipValidation})
	s.custom = crdserver.New(crdserver.Options{Builtin: builtin.GroupVersions(), BuiltinOpenAPIV2: builtin.OpenAPIV2})
	s.crds = crdController{server: s, known: map[string]*definition{}}
	s.internal = withRequestContext(http.HandlerFunc(s.route))
	s.Declare(apiService)

	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.http = &http.Server{
		Handler:           s.publicHandler(options.Wrap),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{identity.certificate}, MinVersion: tls.VersionTLS12},
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0), // it would only tell of clients that hang up
	}
	go func() {
		defer close(s.listened)
		_ = s.http.ServeTLS(listener, "", "") // returns when Close closes the listener
	}()
	return s, nil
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

// admit counts a request in, unless the server is closing.
func (s *Server) admit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.requests.Add(1)
	}
	return !s.closed
}

// Config returns a new configuration, with no client-side rate limit.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: s.url, BearerToken: s.token, TLSClientConfig: rest.TLSClientConfig{CAData: s.authority}, QPS: -1}
}

// Kubeconfig returns a kubeconfig whose one cluster, user and context have the given name.
func (s *Server) Kubeconfig(name string) clientcmdapi.Config {
	return clientcmdapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: s.url, CertificateAuthorityData: s.authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: s.token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
	}
}
