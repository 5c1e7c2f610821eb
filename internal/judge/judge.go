// Package judge lets fieldwarden-controller use the steps of inspect's Drift and Audit on objects
// that it has read itself, with no internal type in inspect's public API.
package judge

import (
	"context"

	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/deployer"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
)

// A Judge examines one object at a time.
type Judge interface {
	// Intact reports whether an object's metadata proves that it has not drifted.
	Intact(context.Context, cluster.Key, *deployer.Subject) bool
	// Compare finds what a whole object was deployed from.
	Compare(context.Context, cluster.Key, cluster.Raw, deployer.Hints) (Comparison, error)
	// Errors returns the audit's most severe findings. It needs only an object's metadata.
	Errors(context.Context, *cluster.Catalog, cluster.Key, *deployer.Subject) []Finding
}

// A Comparison is an object beside the deployer's own copy of its manifest.
type Comparison struct {
	// Key names the object in the API version of the copy.
	Key cluster.Key
	// Live is nil if the object has been deleted.
	Live *ownership.Object
	// Wanted is nil if there is no copy.
	Wanted *planner.Wanted
	// FromHelm says that the copy is in a release's record, and so was read apart from the object.
	FromHelm bool
}

// A Finding is the part of an inspect.Finding that an Event needs.
type Finding struct {
	Rule, Message, Fix string
	Managers           []string
}

// A Source makes Judges. inspect.Client embeds one.
type Source func(*cluster.Cluster) Judge

func (s Source) judge(c *cluster.Cluster) Judge { return s(c) }

// Of returns the Judge of an inspect.Client, which sends its requests to c.
func Of(client interface{ judge(*cluster.Cluster) Judge }, c *cluster.Cluster) Judge {
	return client.judge(c)
}
