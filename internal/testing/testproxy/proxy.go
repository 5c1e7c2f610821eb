// Package testproxy stands between a client and a test's API server, on loopback,
// so that the test can watch, delay, answer or break each request.
//
// It speaks HTTP/2 over TLS as the server does, and passes the client's own
// credentials on.
package testproxy

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// A Proxy forwards to one server.
type Proxy struct {
	upstream *rest.Config
	server   *httptest.Server
	forward  *httputil.ReverseProxy
}

type connectionKey struct{}

// Start runs a proxy until the test ends. It calls handle for each request, from
// several goroutines. A request that handle leaves unanswered is passed on.
func Start(t testing.TB, upstream *rest.Config, handle func(*Exchange)) *Proxy {
	t.Helper()
	target, err := url.Parse(upstream.Host)
	if err != nil {
		t.Fatal(err)
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(upstream))
	if err != nil {
		t.Fatal(err)
	}
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{upstream: upstream, forward: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport,
		ErrorLog:  quiet,
		// A server that is down answers nothing, so neither does the proxy.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		x := &Exchange{Request: r, Body: body, proxy: p, client: w}
		if handle(x); !x.answered {
			x.Pass()
		}
	}))
	p.server.Config.ErrorLog = quiet
	p.server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, conn)
	}
	p.server.EnableHTTP2 = true
	p.server.StartTLS()
	t.Cleanup(p.Close)
	return p
}

// Close cuts every connection, and stops the proxy.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
}

// Config returns the upstream's configuration, aimed at the proxy.
func (p *Proxy) Config() *rest.Config {
	config := rest.CopyConfig(p.upstream)
	config.Host = p.server.URL
	config.TLSClientConfig = rest.TLSClientConfig{
		CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw}),
	}
	// A dialer of its own keeps this client's connections apart from other clients'.
	config.Dial = (&net.Dialer{}).DialContext
	return config
}

// Kubeconfig writes Config to a file, and returns its path.
func (p *Proxy) Kubeconfig(t testing.TB) string {
	t.Helper()
	config, path := p.Config(), filepath.Join(t.TempDir(), "kubeconfig")
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "proxy",
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy", AuthInfo: "user"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"user": {Token: config.BearerToken, Impersonate: config.Impersonate.UserName}},
	}, path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}
