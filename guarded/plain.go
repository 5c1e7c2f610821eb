package guarded

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
)

// maxSends bounds how often a write is sent because the object changed after the guard saw it.
const maxSends = 100

// A plainWrite is an update, a patch other than an apply, or a delete. The wrapped client sends it.
type plainWrite struct {
	call
	argument client.Object
	// preconditions are the caller's own.
	preconditions planner.Call
	deletes       bool
	// send makes the write as a manager, on the condition that the object is still as it was checked.
	send sender
	// sendFinalizers is send for the argument's finalizers alone. Only a write whose argument
	// is the object as it is to be stored has it.
	sendFinalizers sender
}

type sender func(checked client.Object, manager string, keep mark) error

func (c *guardedClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	given := (&client.UpdateOptions{}).ApplyOptions(opts).AsUpdateOptions()
	call, err := c.newCall(ctx, obj, given.FieldManager, given.DryRun, allowedBy(opts))
	if err != nil {
		return err
	}
	obj.SetNamespace(call.object.Namespace)
	own := obj.GetResourceVersion()
	return c.write(ctx, plainWrite{
		call: call, argument: obj, preconditions: planner.Call{UID: string(obj.GetUID()), ResourceVersion: own},
		send: func(checked client.Object, manager string, keep mark) error {
			keep.putOn(obj)
			obj.SetResourceVersion(checked.GetResourceVersion())
			err := c.Client.Update(ctx, obj, withOption(opts, client.UpdateOption(client.FieldOwner(manager)))...)
			if err != nil {
				obj.SetResourceVersion(own)
			}
			return err
		},
		sendFinalizers: func(checked client.Object, manager string, _ mark) error {
			checked.SetFinalizers(obj.GetFinalizers())
			// To wait for this write would start a second informer, for unstructured objects.
			more := []client.UpdateOption{client.FieldOwner(manager), client.DisableReadYourWritesConsistency}
			if err := c.Client.Update(ctx, checked, withOption(opts, more...)...); err != nil {
				return err
			}
			return argument{obj}.fillFrom(call, checked)
		},
	})
}

func (c *guardedClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	data, err := patch.Data(obj)
	if err != nil {
		return err
	}
	if patch.Type() == types.ApplyYAMLPatchType {
		return c.applyPatch(ctx, obj, data, opts)
	}
	parsed, err := parsePatch(patch.Type(), data)
	if err != nil {
		return err
	}
	given := (&client.PatchOptions{}).ApplyOptions(opts).AsPatchOptions()
	call, err := c.newCall(ctx, obj, given.FieldManager, given.DryRun, allowedBy(opts))
	if err != nil {
		return err
	}
	obj.SetNamespace(call.object.Namespace)
	send := func(data []byte, manager string) error {
		return c.Client.Patch(ctx, obj, client.RawPatch(patch.Type(), data), withOption(opts, client.PatchOption(client.FieldOwner(manager)))...)
	}
	if parsed.onlyFinalizers() {
		defer c.lock(call.object)()
		err := send(data, call.manager)
		if err == nil && !call.dryRun {
			c.memory.wrote(call.object, obj.GetResourceVersion())
		}
		return err
	}
	senderOf := func(parsed parsedPatch) sender {
		return func(checked client.Object, manager string, keep mark) error {
			conditional, err := parsed.keeping(keep, checked.GetAnnotations()).at(checked.GetResourceVersion())
			if err != nil {
				return err
			}
			return send(conditional, manager)
		}
	}
	w := plainWrite{call: call, argument: obj, preconditions: planner.Call{ResourceVersion: parsed.resourceVersion()}, send: senderOf(parsed)}
	if patch == client.Merge {
		w.sendFinalizers = senderOf(finalizersPatch(obj))
	}
	return c.write(ctx, w)
}

// write reads the object from the server, asks the guard, and sends the write. If the object has
// changed in between, it starts again. A cache's copy is never used: it may lack a mark.
func (c *guardedClient) write(ctx context.Context, w plainWrite) (err error) {
	defer c.lock(w.object)()
	tried := ""
	for range maxSends {
		current := w.newObject(&metav1.PartialObjectMetadata{})
		if w.sendFinalizers != nil {
			current = w.newObject(&unstructured.Unstructured{})
		}
		if err := c.direct.Get(ctx, w.key(), current); err != nil {
			return err
		}
		if tried != "" && current.GetResourceVersion() == tried {
			break // The conflict had another cause.
		}
		tried = current.GetResourceVersion()
		send, refused := c.guard(ctx, w, current)
		if refused != nil {
			return refused
		}
		if err = send(); !apierrors.IsConflict(err) {
			break
		}
	}
	switch {
	case err != nil || w.dryRun:
	case w.deletes:
		c.memory.deleted(w.object, tried)
	default:
		c.memory.wrote(w.object, w.argument.GetResourceVersion())
	}
	return err
}

// guard returns a function that sends a write, or the reason why it may not be sent.
func (c *guardedClient) guard(ctx context.Context, w plainWrite, current client.Object) (send func() error, err error) {
	current.GetObjectKind().SetGroupVersionKind(w.object.GroupVersionKind())
	stored, err := contentOf(current)
	if err != nil {
		return nil, err
	}
	if err := w.preconditions.Check(w.object, stored); err != nil {
		return nil, err
	}
	live, err := ownership.Read(&unstructured.Unstructured{Object: stored})
	if err != nil {
		return nil, err
	}
	content, err := contentOf(w.argument)
	if err != nil {
		return nil, err
	}
	policy, _ := w.rules.For(w.object, live.Content)
	asked := planner.PlainWrite{Policy: policy, Content: content, Deletes: w.deletes}
	if err := c.identify(ctx, w, current, live, &asked); err != nil {
		return nil, err
	}
	refusal := asked.Guard(live)
	asSharer := func(send sender) (func() error, error) {
		return func() error { return send(current, w.manager+ownership.SharedSuffix, nil) }, nil
	}
	asOwner := func(owner string) (func() error, error) {
		keep, err := c.markToKeep(ctx, w, current, owner)
		return func() error { return w.send(current, w.manager, keep) }, err
	}
	switch whole := w.sendFinalizers != nil; {
	case refusal == nil && policy.Share:
		return asSharer(w.send)
	case refusal == nil:
		return asOwner(w.manager)
	case whole && c.differInFinalizersAtMost(ctx, w.call, content, stored):
		return asSharer(w.send)
	case whole && c.differInFinalizersAtMost(ctx, w.call, content, w.throughGoType(current)):
		// The argument lacks the fields that its Go type does not know, and has zero values of its own.
		return asSharer(w.sendFinalizers)
	}
	if name := c.otherNameThatPasses(asked, live); name != "" && !w.named {
		return asOwner(name)
	}
	if !w.deletes {
		refusal.Message += "; to change it without making it yours, as with the resource that you reconcile, pass guarded.Share"
	}
	return nil, c.refuse(ctx, w.call, versionOf(current), refusal)
}

// identify fills in what says who is asking, beyond the manager's name.
func (c *guardedClient) identify(
	ctx context.Context, w plainWrite, current client.Object, live *ownership.Object, asked *planner.PlainWrite,
) (err error) {
	if asked.Policy.Share && !w.deletes {
		return nil
	}
	if asked.Policy.User, err = c.userFor(ctx, current.GetAnnotations()[ownership.OwnerAnnotation]); err != nil {
		return err
	}
	asked.OurController, err = c.isOurController(ctx, w, current, live)
	return err
}

// otherNameThatPasses is for an operator that names its manager in each apply, which a delete cannot do.
func (c *guardedClient) otherNameThatPasses(asked planner.PlainWrite, live *ownership.Object) string {
	for _, name := range c.identity.managersOf(live) {
		asked.Policy.Manager = name
		if asked.Guard(live) == nil {
			return name
		}
	}
	return ""
}
