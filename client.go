package fieldwarden

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Client applies objects to one cluster. It is safe for concurrent use.
type Client struct {
	compiled
	cluster *cluster.Cluster
	options batch.Options
	scheme  *runtime.Scheme
	// apply is batch.Apply, or that with a rollback.
	apply operation
}

// compiled hands a Client's rules to the package guarded and to fieldwarden-controller.
type compiled = batch.Compiled

// New returns a Client. It checks the options and makes no request.
//
// The Client keeps to the config's QPS or RateLimiter if one is set, and is
// otherwise paced by the server. The config's Timeout applies to each request.
func New(config *rest.Config, options Options) (*Client, error) {
	client, err := (&Client{}).With(options)
	if err != nil {
		return nil, err
	}
	client.cluster, err = cluster.New(config, cluster.Options{Concurrency: options.Concurrency, CacheDir: options.CacheDir})
	if err != nil {
		return nil, err
	}
	return client, nil
}

// With returns a Client that has other options, and shares this one's connection
// and caches. Concurrency and CacheDir stay as they were given to [New].
func (c *Client) With(options Options) (*Client, error) {
	rules, err := options.rules()
	if err != nil {
		return nil, err
	}
	if err := options.validate(rules.Base); err != nil {
		return nil, err
	}
	run := batch.Options{
		Rules: rules, Namespace: cmp.Or(options.Namespace, metav1.NamespaceDefault), EnforceNamespace: options.EnforceNamespace,
		Selector: options.Selector, Prune: options.Prune, KeepGoing: options.KeepGoing, Wait: options.Wait, Timeout: options.Timeout,
		Backup: options.Backup, RecreateDir: options.RecreateDir, AllowEmpty: options.AllowEmpty,
	}
	if options.Unread != nil {
		run.Unread = func() (inputs []batch.Input) {
			for _, manifest := range options.Unread() {
				inputs = append(inputs, batch.Input{Content: manifest.Object, Source: manifest.Source})
			}
			return inputs
		}
	}
	if options.Set != "" {
		set, err := applyset.Parse(options.Set, run.Namespace)
		if err != nil {
			return nil, err
		}
		run.Set, run.Rules.Base.Set = &set, set.ID()
	}
	if options.Progress != nil {
		run.Progress = func(p batch.Progress) {
			options.Progress(Progress{Phase: Phase(p.Phase), Done: p.Done, Total: p.Total, Pending: p.Pending})
		}
	}
	client := &Client{compiled: batch.Compile(run.Rules), cluster: c.cluster, options: run, scheme: options.Scheme, apply: batch.Apply}
	if options.RollbackOnFailure {
		client.apply = batch.ApplyOrRollBack
	}
	return client, nil
}

func (o Options) validate(policy planner.Policy) error {
	manager := o.FieldManager
	if o.Share {
		manager += ownership.SharedSuffix
	}
	switch {
	case o.FieldManager == "":
		return errors.New("a field manager is required: it is the name under which you own objects")
	case len(manager) > metavalidation.FieldManagerMaxLength || strings.ContainsFunc(manager, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("the field manager %q must be printable text of at most %d bytes", manager, metavalidation.FieldManagerMaxLength)
	case o.Share && policy.Any():
		return errors.New("share leaves an object to its owner, so it cannot be combined with adopt, take-over, revert or recreate")
	case o.Share && o.Set != "":
		return errors.New("share leaves an object to its owner, so it cannot be combined with a set")
	case o.Prune && o.Set == "":
		return errors.New("prune needs a set, which records what earlier runs applied")
	case o.RollbackOnFailure && o.KeepGoing:
		return errors.New("rollback-on-failure undoes a run in which anything fails, so it cannot be combined with keep-going")
	case o.Concurrency < 0 || o.Timeout < 0:
		return errors.New("the concurrency or the timeout is negative")
	}
	return nil
}

// Plan decides what [Client.Apply] would do, checks it by dry runs, and stores
// nothing. The plan is never nil. The error is the one that Apply would give
// before its first write.
func (c *Client) Plan(ctx context.Context, objects ...runtime.Object) (*plan.Plan, error) {
	return c.run(ctx, batch.Apply, objects, true)
}

// Apply makes the cluster hold the objects, which it does not change. The plan
// is never nil, and says what was and was not written even beside an error.
//
// An object that is somebody else's gets a Warning Event.
func (c *Client) Apply(ctx context.Context, objects ...runtime.Object) (*plan.Plan, error) {
	return c.run(ctx, c.apply, objects, false)
}

// DeleteOptions are those of one call of [Client.Delete] or [Client.DeleteSet].
type DeleteOptions struct {
	// DryRun has the server check each delete, and removes nothing.
	DryRun bool
}

// Delete removes objects, in the background and only if each is still as it was
// seen. It passes the guard as [Client.Apply] does, so one that is somebody else's
// stops the run. One that does not exist is no error. Namespaces, CRDs, volumes
// and claims, and the objects that own one, are kept unless [Options].DeleteData is set.
// The plan is never nil.
func (c *Client) Delete(ctx context.Context, options DeleteOptions, objects ...runtime.Object) (*plan.Plan, error) {
	return c.run(ctx, batch.Delete, objects, options.DryRun)
}

// DeleteSet removes the members of [Options].Set, as a prune with no manifests
// would, and then the set's parent unless a member is kept. A set that does not
// exist is no error. The plan is never nil.
func (c *Client) DeleteSet(ctx context.Context, options DeleteOptions) (*plan.Plan, error) {
	return resultOf(batch.DeleteSet(ctx, c.cluster, c.optionsFor(options.DryRun)))
}

// RestoreOptions are those of one call of [Client.Restore].
type RestoreOptions struct {
	// DryRun has the server check each write, and stores nothing.
	DryRun bool
	// Force also restores an object that has changed since the run that saved it.
	// Those changes are lost.
	Force bool
	// Prune also deletes the objects that the run created, as [Client.Delete] would.
	Prune bool
	// OtherCluster restores a backup that is not known to be of this cluster.
	OtherCluster bool
}

// Restore makes each object of a backup as it was, with the owners that it had.
// It refuses one that has changed since the write that the backup was made for.
// It refuses a backup of another cluster. The plan is never nil.
//
// The backup says which manager and set it is about. Of the Client's options,
// only Selector, KeepGoing, Backup, Wait, Timeout, RecreateDir, DeleteData, Progress,
// those for the namespace, and the Rules' NeverPrune count.
func (c *Client) Restore(ctx context.Context, options RestoreOptions, file string) (*plan.Plan, error) {
	how := batch.RestoreOptions{Force: options.Force, Prune: options.Prune, OtherCluster: options.OtherCluster}
	return resultOf(batch.Restore(ctx, c.cluster, file, how, c.optionsFor(options.DryRun)))
}

// An operation is a run on some manifests.
type operation func(context.Context, *cluster.Cluster, []batch.Input, batch.Options) batch.Report

func (c *Client) run(ctx context.Context, do operation, objects []runtime.Object, dryRun bool) (*plan.Plan, error) {
	inputs, err := c.inputsOf(objects)
	if err != nil {
		return &plan.Plan{Steps: []plan.Step{}}, err
	}
	return resultOf(do(ctx, c.cluster, inputs, c.optionsFor(dryRun)))
}

func (c *Client) optionsFor(dryRun bool) batch.Options {
	options := c.options
	options.DryRun = dryRun
	return options
}
