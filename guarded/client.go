package guarded

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// lockCount is large enough that two objects in flight rarely share a lock.
const lockCount = 1024

type guardedClient struct {
	// Client is the wrapped client. Every write to an object goes through it.
	client.Client
	// direct and cluster ask the server, past any cache.
	direct  client.Reader
	cluster *cluster.Cluster

	options fieldwarden.Options
	rules   planner.Rules
	// programName is the manager that the server records for a write that names none.
	programName string

	settings settingsByScope
	memory   memory
	identity identity
	subjects subjects
	// roles holds a role for each kindInNamespace, and stalled the kinds whose cache has not answered.
	roles, stalled *cache.LRUExpireCache
	// user is who the server takes us for, once that was needed.
	user   atomic.Pointer[string]
	events *batch.Recorder
	// locks keeps our own workers from spoiling each other's conditional writes to one object.
	locks keymutex.KeyMutex
}

// NewClient returns a client that guards the writes of another. It makes no request.
// The config must be that of the wrapped client: it is used for dry runs, Events, and
// reads that must not be stale.
//
// A write's manager is the call's [client.FieldOwner], or else that of the wrapped client,
// or else options.FieldManager. KeepOwnUpdates is always on. The options that are about
// a run of many objects are an error: Set, Prune, Selector, Backup, Wait and Progress.
func NewClient(wrapped client.Client, config *rest.Config, options fieldwarden.Options) (client.Client, error) {
	switch {
	case wrapped == nil || config == nil:
		return nil, errors.New("a guarded client needs a client to wrap, and its rest.Config")
	case options.Set != "" || options.Prune || options.Selector != nil || options.Backup != "" || options.Wait || options.Progress != nil:
		return nil, errors.New("a guarded client writes one object at a time: " +
			"for Set, Prune, Selector, Backup, Wait or Progress, use fieldwarden.New")
	}
	config = rest.CopyConfig(config)
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	options.KeepOwnUpdates = true
	c := &guardedClient{
		Client: wrapped, options: options, memory: newMemory(), identity: newIdentity(), locks: keymutex.NewHashed(lockCount),
		subjects: newSubjects(), roles: cache.NewLRUExpireCache(remembered), stalled: cache.NewLRUExpireCache(remembered),
	}
	c.programName, _, _ = strings.Cut(config.UserAgent, "/")

	var err error
	if c.rules, err = compile(options); err != nil {
		return nil, err
	}
	if c.direct, err = client.New(config, client.Options{Scheme: wrapped.Scheme(), Mapper: wrapped.RESTMapper()}); err != nil {
		return nil, err
	}
	c.cluster, err = cluster.New(withMetrics(config), cluster.Options{Concurrency: options.Concurrency, CacheDir: options.CacheDir})
	if err != nil {
		return nil, err
	}
	c.events = batch.NewRecorder(c.cluster)
	return c, nil
}

func (c *guardedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if err := c.Client.Get(ctx, key, obj, opts...); err != nil {
		return err
	}
	c.identity.noteHandedOut(obj)
	if kind, err := c.GroupVersionKindFor(obj); err == nil {
		c.subjects.noteRead(ctx, subject{kind.GroupKind(), obj.GetUID()}, metav1.GetControllerOfNoCopy(obj))
	}
	return nil
}

func (c *guardedClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if err := c.Client.List(ctx, list, opts...); err != nil {
		return err
	}
	if kind, err := c.GroupVersionKindFor(list); err == nil {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
		c.subjects.noteRead(ctx, subject{kind: kind.GroupKind()}, nil)
	}
	return nil
}

// Create needs no guard, because it fails if the object exists. It only sees to it that the
// new object is known to be ours later.
func (c *guardedClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	given := (&client.CreateOptions{}).ApplyOptions(opts).AsCreateOptions()
	call, err := c.newCall(ctx, obj, given.FieldManager, given.DryRun, nil)
	if err != nil {
		return err
	}
	obj.SetNamespace(call.object.Namespace)
	content, err := contentOf(obj)
	if err != nil {
		return err
	}
	if needsOwnerAnnotation(obj, content, call.manager) {
		ours, err := c.markOf(ctx, call.manager)
		if err != nil {
			return err
		}
		ours.putOn(obj)
	}
	if err := c.Client.Create(ctx, obj, withOption(opts, client.CreateOption(client.FieldOwner(call.manager)))...); err != nil {
		return err
	}
	if !call.dryRun && obj.GetUID() != "" {
		call.object.Name = obj.GetName() // It may have been generated.
		c.memory.wrote(call.object, obj.GetResourceVersion())
		c.identity.noteOwned(call.manager, obj)
	}
	return nil
}

// needsOwnerAnnotation reports whether the entry of a create will not show whose the object is:
// it has no field to record, the manager's name proves nothing, or the annotation was copied
// from another object. A review, such as a SubjectAccessReview, has no name and takes no annotation.
func needsOwnerAnnotation(obj client.Object, content tree.Map, manager string) bool {
	if obj.GetName() == "" && obj.GetGenerateName() == "" {
		return false
	}
	_, copied := obj.GetAnnotations()[ownership.OwnerAnnotation]
	rest := maps.Clone(content)
	rest["apiVersion"], rest["kind"], rest["metadata"], rest["status"] = nil, nil, nil, nil
	bare := len(obj.GetLabels())+len(obj.GetAnnotations())+len(obj.GetOwnerReferences()) == 0 &&
		!tree.AnyLeaf(rest, func(v any) bool { return v != nil })
	return copied || bare || manager == ownership.KubebuilderManager
}

// lock holds off our other writes to an object, until the function that it returns is called.
func (c *guardedClient) lock(object plan.Ref) (unlock func()) {
	key := object.String()
	c.locks.LockKey(key)
	return func() { _ = c.locks.UnlockKey(key) } // It has no error to return.
}

// refuse returns a refusal as an error, and records it as an Event.
func (c *guardedClient) refuse(ctx context.Context, call call, version cluster.Version, refusal *plan.Refusal) error {
	if !call.dryRun {
		if err := c.events.Record(ctx, call.manager, call.object, version, refusal); err != nil {
			warn(ctx, call.object, err.Error())
		}
	}
	return &fieldwarden.RefusedError{Object: call.object, Refusal: *refusal}
}

func warn(ctx context.Context, object plan.Ref, warning string) {
	log.FromContext(ctx).WithName("fieldwarden").Info(warning, "object", object.String())
}
