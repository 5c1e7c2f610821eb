package guarded

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/batch"
	"github.com/fieldwarden/fieldwarden/internal/cluster"
	"github.com/fieldwarden/fieldwarden/internal/commit"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// An apply is one server-side apply, however it was asked for.
type apply struct {
	call
	argument argument
	// encoded is the manifest as JSON.
	encoded  []byte
	manifest *unstructured.Unstructured
	// like has the Go type in which the wrapped client reads and writes the object.
	like  client.Object
	typed bool
	force bool
	// inconsistent is the option DisableReadYourWritesConsistency.
	inconsistent bool
}

func (c *guardedClient) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	encoded, err := json.Marshal(obj)
	if err != nil {
		return fmt.Errorf("the apply configuration has no JSON form: %w", err)
	}
	a, err := newApply(obj, encoded)
	if err != nil {
		return err
	}
	if _, loose := obj.(runtime.Unstructured); !loose {
		typed, _ := c.Scheme().New(a.manifest.GroupVersionKind()) // Without a Go type, it stays unstructured.
		if like, ok := typed.(client.Object); ok {
			a.like = like
		}
	}
	given := (&client.ApplyOptions{}).ApplyOptions(opts)
	a.inconsistent = given.DisableReadYourWritesConsistency
	return c.apply(ctx, a, given.AsPatchOptions(), allowedBy(opts))
}

// applyPatch is Patch with client.Apply, or with a raw patch of that type.
func (c *guardedClient) applyPatch(ctx context.Context, obj client.Object, data []byte, opts []client.PatchOption) (err error) {
	if !json.Valid(data) {
		if data, err = yaml.YAMLToJSON(data); err != nil {
			// The parser's error may quote a Secret's value.
			return apierrors.NewBadRequest(fmt.Sprintf("the apply patch for %q is not valid YAML", obj.GetName()))
		}
	}
	a, err := newApply(obj, data)
	if err != nil {
		return err
	}
	kind, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	if a.manifest.GetKind() == "" {
		a.manifest.SetGroupVersionKind(kind)
	}
	a.manifest.SetName(cmp.Or(a.manifest.GetName(), obj.GetName()))
	a.manifest.SetNamespace(cmp.Or(a.manifest.GetNamespace(), obj.GetNamespace()))
	if a.manifest.GroupVersionKind() != kind || a.manifest.GetName() != obj.GetName() ||
		obj.GetNamespace() != "" && a.manifest.GetNamespace() != obj.GetNamespace() {
		return apierrors.NewBadRequest(fmt.Sprintf("the apply patch for %s %q names another object", kind.Kind, obj.GetName()))
	}
	switch obj.(type) {
	case runtime.Unstructured, *metav1.PartialObjectMetadata:
	default:
		a.like, a.typed = obj, true
	}
	given := (&client.PatchOptions{}).ApplyOptions(opts)
	a.inconsistent = given.DisableReadYourWritesConsistency
	return c.apply(ctx, a, given.AsPatchOptions(), allowedBy(opts))
}

func newApply(pointer any, encoded []byte) (apply, error) {
	manifest := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(encoded, &manifest.Object); err != nil || manifest.Object == nil {
		return apply{}, apierrors.NewBadRequest("what is to be applied is not an object")
	}
	return apply{argument: argument{pointer}, encoded: encoded, manifest: manifest, like: manifest}, nil
}

func (c *guardedClient) apply(ctx context.Context, a apply, given *metav1.PatchOptions, allowed []fieldwarden.Rule) (err error) {
	if a.call, err = c.newCall(ctx, a.manifest, given.FieldManager, given.DryRun, allowed); err != nil {
		return err
	}
	if a.unnamed {
		return errors.New("an apply needs a field manager: pass client.FieldOwner, or set FieldManager in the client's options")
	}
	a.force = given.Force != nil && *given.Force
	single := a.single()
	single.RecreateDir = c.options.RecreateDir
	if single.Policy.User, err = c.userFor(ctx, a.manager); err != nil {
		return err
	}
	request := sha256.Sum256(fmt.Appendf(nil, "%s %v %v %s", a.object.APIVersion, single.Policy, single.Call, a.encoded))
	defer c.lock(a.object)()

	cached, usable := c.readCache(ctx, a)
	single.FromCache = usable && !single.Policy.Verify
	if single.FromCache && cached != nil {
		switch last, known := c.memory.recall(a.call, request, cached, single.Call.ResourceVersion != ""); {
		case !known:
			if single.Cached, err = json.Marshal(cached); err != nil {
				return err
			}
		case last.unsure:
			single.FromCache = false
		case last.refusal != nil:
			return c.refuse(ctx, a.call, last.version, last.refusal)
		default:
			return a.argument.fillFrom(a.call, cached)
		}
	}
	result := batch.One(cluster.Via(ctx, c.patcher(a)), c.cluster, single)
	c.remember(a, request, cached, result)
	return c.finish(ctx, a, result)
}

// single takes the preconditions out of the manifest, and returns what is to be done.
func (a apply) single() batch.Single {
	preconditions := versionOf(a.manifest)
	a.manifest.SetUID("")
	a.manifest.SetResourceVersion("")
	a.manifest.SetNamespace(a.object.Namespace)
	policy, _ := a.rules.For(a.object, a.manifest.Object)
	policy.ForceConflicts = policy.ForceConflicts || a.force
	return batch.Single{Manifest: a.manifest.Object, Policy: policy, DryRun: a.dryRun, Call: planner.Call{
		UID: preconditions.UID, ResourceVersion: preconditions.ResourceVersion, Finalizers: true, Typed: a.typed,
	}}
}

// patcher sends an apply's real writes through the wrapped client, so that all it does to a write still happens.
func (c *guardedClient) patcher(a apply) cluster.Patcher {
	return func(ctx context.Context, patch cluster.Patch) (cluster.Raw, error) {
		options := &client.PatchOptions{FieldManager: patch.Manager, DisableReadYourWritesConsistency: a.inconsistent}
		if patch.Force {
			options.Force = new(true)
		}
		stored := a.newObject(a.like)
		if err := c.Client.Patch(ctx, stored, client.RawPatch(patch.Type, patch.Body), options); err != nil {
			return nil, err
		}
		stored.GetObjectKind().SetGroupVersionKind(a.object.GroupVersionKind())
		return json.Marshal(stored)
	}
}

// remember keeps what lets the same apply be answered with no request.
func (c *guardedClient) remember(a apply, request digest, cached client.Object, result commit.Result) {
	seen, stored := result.Seen.Version(), result.Stored.Version()
	switch {
	case result.Step.Outcome == plan.Unknown || result.Step.Outcome == plan.Written && result.Stopped():
		c.memory.deleted(a.object, seen.ResourceVersion) // Whatever is there now, it is not what was seen.
	case result.Step.Failure != nil:
	case !result.Step.Action.Writes():
		answer := verdict{question: question{seen, request}, refusal: result.Step.Refusal}
		if cached != nil && versionOf(cached) == seen {
			answer.besideStatus = digestBesideStatus(cached)
		}
		c.memory.decided(a.call, answer)
	case !a.dryRun && result.Stored != nil:
		c.memory.wrote(a.object, stored.ResourceVersion)
		c.memory.decided(a.call, verdict{question: question{stored, request}, unsure: stored == seen})
	}
	if !result.Stopped() && !a.dryRun {
		c.identity.noteOwned(a.manager, a.manifest)
	}
}

// finish gives the caller the result: an error, or the stored object in the argument.
func (c *guardedClient) finish(ctx context.Context, a apply, result commit.Result) error {
	step := result.Step
	if step.Refusal != nil { // Its warnings are about a write that has not happened.
		return c.refuse(ctx, a.call, result.Seen.Version(), step.Refusal)
	}
	for _, warning := range step.Warnings {
		warn(ctx, a.object, warning)
	}
	switch {
	case step.Failure != nil:
		return &fieldwarden.FailedError{Object: a.object, Failure: *step.Failure, Err: result.Cause}
	case result.Stored != nil:
		return a.argument.fill(a.call, result.Stored)
	case step.Action == plan.Recreate && a.dryRun:
		return nil // The server cannot show the new object while the old one has its name.
	case result.Seen != nil:
		return a.argument.fill(a.call, result.Seen)
	}
	return nil
}
