package fieldwarden

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A Client applies objects to one cluster. It is safe for concurrent use.
type Client struct {
	cluster *cluster.Cluster
	options Options
	// policy is what the options consent to for every object.
	policy planner.Policy
	rules  []rule
	// set is nil unless the options name one.
	set *applyset.Set
}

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
	if err := options.validate(); err != nil {
		return nil, err
	}
	policy := planner.Policy{
		Manager:        options.FieldManager,
		ForceConflicts: options.ForceConflicts,
		Adopt:          options.Adopt,
		AdoptFrom:      slices.Clone(options.AdoptFrom),
		Share:          options.Share,
		TakeOver:       slices.Clone(options.TakeOver),
		RevertManual:   options.Revert&RevertManual != 0,
		RevertUnowned:  options.Revert&RevertUnowned != 0,
		Trust:          slices.Clone(options.Trust),
		Recreate:       options.Recreate,
		KeepOwnUpdates: options.KeepOwnUpdates,
		Verify:         options.Verify,
	}
	for _, text := range options.Ignore {
		path, err := planner.ParseIgnore(text)
		if err != nil {
			return nil, fmt.Errorf("ignore: %w", err)
		}
		policy.Ignore = append(policy.Ignore, path)
	}
	rules, err := compileRules(options.Rules)
	if err != nil {
		return nil, err
	}
	client := &Client{cluster: c.cluster, options: options, policy: policy, rules: rules}
	if options.Set != "" {
		set, err := applyset.Parse(options.Set, cmp.Or(options.Namespace, metav1.NamespaceDefault))
		if err != nil {
			return nil, err
		}
		client.set, client.policy.Set = &set, set.ID()
	}
	return client, nil
}

func (o Options) validate() error {
	manager := o.FieldManager
	if o.Share {
		manager += ownership.SharedSuffix
	}
	switch {
	case o.FieldManager == "":
		return errors.New("a field manager is required: it is the name that objects are owned under")
	case len(manager) > metavalidation.FieldManagerMaxLength || strings.ContainsFunc(manager, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("the field manager %q is not at most %d bytes of printable text", manager, metavalidation.FieldManagerMaxLength)
	case slices.Contains(slices.Concat(o.AdoptFrom, o.TakeOver, o.Trust), ""):
		return errors.New("a name to adopt from, take over or trust is empty")
	case o.Share && (o.Adopt || len(o.AdoptFrom)+len(o.TakeOver) > 0 || o.Revert != 0 || o.Recreate):
		return errors.New("share leaves an object to its owner, so it does not go with adopt, take-over, revert or recreate")
	case o.Share && o.Set != "":
		return errors.New("share leaves an object to its owner, so it makes none a member of a set")
	case o.Prune && o.Set == "":
		return errors.New("prune needs a set, which records what there is to prune")
	case o.Concurrency < 0 || o.Timeout < 0:
		return errors.New("the concurrency or the timeout is negative")
	}
	return nil
}

// Plan decides what [Client.Apply] would do, checks it by dry runs, and stores
// nothing. The plan is never nil. The error is the one that Apply would give
// before its first write.
func (c *Client) Plan(ctx context.Context, objects ...runtime.Object) (*plan.Plan, error) {
	r := c.newRun(ctx)
	defer r.abort(nil)
	r.preflight(objects)
	return r.result()
}

// Apply makes the cluster hold the objects, which it does not change. The plan
// is never nil, and says what was and was not written even beside an error.
//
// An object that is somebody else's gets a Warning Event.
func (c *Client) Apply(ctx context.Context, objects ...runtime.Object) (*plan.Plan, error) {
	r := c.newRun(ctx)
	defer r.abort(nil)
	r.preflight(objects)
	r.writing(false, func() {
		r.widenSet()
		r.writeStages()
		r.awaitReady()
		r.prune()
		r.narrowSet()
		r.awaitGone()
	})
	r.recordRefusals()
	return r.result()
}
