package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"
)

// newEtcdCommand only answers envtest's health check. The API server keeps the objects itself.
func newEtcdCommand() *cobra.Command {
	var addresses []string
	needless := []string{"advertise-client-urls", "data-dir", "listen-peer-urls", "unsafe-no-fsync"}
	command := newStandIn("etcd", needless, func(cmd *cobra.Command, warnings []string) error {
		printWarnings(cmd, warnings)
		if len(addresses) == 0 {
			return errors.New("--listen-client-urls is required")
		}
		return serveHealth(cmd.Context(), addresses[0])
	})
	command.Flags().StringSliceVar(&addresses, "listen-client-urls", nil, "the first of these `URLS` answers /health")
	return command
}

func serveHealth(ctx context.Context, address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" || parsed.Hostname() == "" {
		return fmt.Errorf("--listen-client-urls: %q is not an http URL with a host", address)
	}
	listener, err := net.Listen("tcp", parsed.Host)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"health":"true"}`) })
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
