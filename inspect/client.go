package inspect

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/model"
)

// Options configure a [Client]. All are optional.
type Options struct {
	// Concurrency caps the requests in flight. The default is 32.
	Concurrency int
	// CacheDir, if set, is a folder to keep the server's schemas in.
	CacheDir string
	// Progress, if set, is told how far a call has come. The reports of one call
	// do not overlap.
	Progress func(Progress)
}

// Progress says that Done of Total things are through. While a call reads, those
// are its kinds and named objects, since nothing says in advance how many
// objects a kind has. While it writes, they are objects.
type Progress struct {
	// Phase is [fieldwarden.Reading] or [fieldwarden.Writing].
	Phase       fieldwarden.Phase
	Done, Total int
	// Read counts the objects that have been read.
	Read int
}

// A Client reads and fixes the ownership of live objects. It is safe for
// concurrent use.
type Client struct {
	judges
	cluster  *cluster.Cluster
	progress func(Progress)
}

// New returns a Client. It makes no request.
func New(config *rest.Config, options Options) (*Client, error) {
	connection, err := cluster.New(config, cluster.Options{Concurrency: max(options.Concurrency, 0), CacheDir: options.CacheDir})
	if err != nil {
		return nil, err
	}
	c := &Client{judges: newJudge, cluster: connection, progress: options.Progress}
	if c.progress == nil {
		c.progress = func(Progress) {}
	}
	return c, nil
}

// shape returns the server's schema of a kind, or else the one that client-go
// has: a schema only sharpens what the entries say.
func (c *Client) shape(ctx context.Context, kind schema.GroupVersionKind) model.Shape {
	if served, err := c.cluster.Model(ctx, kind); err == nil {
		return served.Shape()
	}
	return builtinShape(kind)
}
