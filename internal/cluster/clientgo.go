package cluster

import (
	"context"
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// clientGoConfig is for a client of client-go's that is built on c.client, which
// already has the credentials. It keeps to the caller's rate limit, if there is one.
func (c *Cluster) clientGoConfig() *rest.Config {
	return &rest.Config{Host: c.base.String(), QPS: -1, RateLimiter: c.rate, WarningHandlerWithContext: rest.NoWarnings{}}
}

// withoutLogs keeps client-go from logging errors that we report ourselves, and
// bodies, which may hold a Secret's values.
func withoutLogs(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }

// callClientGo gives a call of client-go's the timeout, retries and errors of our own requests.
func (c *Cluster) callClientGo(ctx context.Context, call func(context.Context) error) error {
	return retry(ctx, func() error {
		limited, cancel := context.WithTimeout(withoutLogs(ctx), c.timeout)
		defer cancel()
		return c.fromClientGo(ctx, call(limited))
	})
}

// fromClientGo turns an error that is not the server's answer into an [UnreachableError].
func (c *Cluster) fromClientGo(ctx context.Context, err error) error {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered || err == nil {
		return err
	}
	if _, notJSON := errors.AsType[*json.SyntaxError](err); notJSON {
		err = errNotAnAPIServer
	}
	return c.unreachable(ctx, err)
}
