// Package cluster makes every request to the API server: discovery, schemas,
// bulk reads and conditional writes. All requests of one Cluster share a limit
// on concurrency, a timeout and a rule for retrying.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

const (
	defaultConcurrency = 32
	// defaultTimeout is a little over the server's own limit of one minute.
	defaultTimeout = 65 * time.Second
)

// Options configure a Cluster.
type Options struct {
	// Concurrency caps the requests in flight.
	Concurrency int
	// CacheDir, if set, is a folder for schemas.
	CacheDir string
	// GetByList reads one object with a list, for a user who has no right to get. To grant get on
	// every resource would also grant subresources such as nodes/proxy, which can run commands.
	GetByList bool
}

// A Cluster is one API server, with what has been learned about its API. It is
// safe for concurrent use.
type Cluster struct {
	client  *http.Client
	base    *url.URL
	timeout time.Duration
	rate    flowcontrol.RateLimiter // nil unless the caller's config asks for one
	window  *window

	getByList bool

	resources memo[string, discovered] // by apiVersion
	schemas   schemaCache
	replicas  memo[Resource, fieldpath.Path]
}

// New returns a Cluster. It makes no request.
func New(config *rest.Config, options Options) (*Cluster, error) {
	if config == nil {
		return nil, errors.New("the rest.Config is nil")
	}
	config = rest.CopyConfig(config)
	c := &Cluster{
		timeout: cmp.Or(config.Timeout, defaultTimeout),
		rate:    config.RateLimiter,
		window:  newWindow(cmp.Or(options.Concurrency, defaultConcurrency)),
	}
	c.schemas.dir, c.getByList = options.CacheDir, options.GetByList
	if c.rate == nil && config.QPS > 0 {
		c.rate = flowcontrol.NewTokenBucketRateLimiter(config.QPS, cmp.Or(config.Burst, rest.DefaultBurst))
	}
	config.Timeout = 0 // It would also cut watches short.
	config.UserAgent = cmp.Or(config.UserAgent, "fieldwarden")
	var err error
	if c.base, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, fmt.Errorf("reading the server's address: %w", err)
	}
	transport, err := transportFor(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the connection: %w", err)
	}
	c.client = &http.Client{Transport: transport, CheckRedirect: keepMethod}
	return c, nil
}

// Concurrency returns the cap on requests in flight.
func (c *Cluster) Concurrency() int { return c.window.ceiling }

// Host returns the server's address, without any credentials.
func (c *Cluster) Host() string { return c.base.Host }
