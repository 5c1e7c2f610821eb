package guarded

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

// maxSends bounds how often a write is sent because the object changed after the guard saw it.
const maxSends = 100

// A plainWrite is an update, a patch other than an apply, or a delete. The wrapped client sends it.
type plainWrite struct {
	call
	argument client.Object
	// preconditions are the caller's own.
	preconditions planner.Call
	// whole says that the argument is the object as it is to be stored.
	whole   bool
	deletes bool
	// send makes the write as a manager, on the condition that the object is still as it was checked.
	send func(checked client.Object, manager string) error
}

func (c *guardedClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	given := (&client.UpdateOptions{}).ApplyOptions(opts).AsUpdateOptions()
	call, err := c.newCall(ctx, obj, given.FieldManager, given.DryRun, allowedBy(opts))
	if err != nil {
		return err
	}
	obj.SetNamespace(call.object.Namespace)
	own := obj.GetResourceVersion()
	return c.write(ctx, plainWrite{
		call: call, argument: obj, whole: true, preconditions: planner.Call{UID: string(obj.GetUID()), ResourceVersion: own},
		send: func(checked client.Object, manager string) error {
			obj.SetResourceVersion(checked.GetResourceVersion())
			err := c.Client.Update(ctx, obj, withOption(opts, client.UpdateOption(client.FieldOwner(manager)))...)
			if err != nil {
				obj.SetResourceVersion(own)
			}
			return err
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
	return c.write(ctx, plainWrite{
		call: call, argument: obj, whole: patch == client.Merge, preconditions: planner.Call{ResourceVersion: parsed.resourceVersion()},
		send: func(checked client.Object, manager string) error {
			conditional, err := parsed.at(checked.GetResourceVersion())
			if err != nil {
				return err
			}
			return send(conditional, manager)
		},
	})
}

// write reads the object from the server, asks the guard, and sends the write. If the object has
// changed in between, it starts again. A cache's copy is never used: it may lack a mark.
func (c *guardedClient) write(ctx context.Context, w plainWrite) (err error) {
	defer c.lock(w.object)()
	tried := ""
	for range maxSends {
		current := w.newObject(&metav1.PartialObjectMetadata{})
		if w.whole {
			current = w.newObject(w.argument)
		}
		if err := c.direct.Get(ctx, w.key(), current); err != nil {
			return err
		}
		if tried != "" && current.GetResourceVersion() == tried {
			break // The conflict had another cause.
		}
		tried = current.GetResourceVersion()
		manager, refused := c.guard(ctx, w, current)
		if refused != nil {
			return refused
		}
		if err = w.send(current, manager); !apierrors.IsConflict(err) {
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

// guard returns the manager that a write may be sent as, or the reason why it may not be sent.
func (c *guardedClient) guard(ctx context.Context, w plainWrite, current client.Object) (manager string, err error) {
	current.GetObjectKind().SetGroupVersionKind(w.object.GroupVersionKind())
	stored, err := contentOf(current)
	if err != nil {
		return "", err
	}
	if err := w.preconditions.Check(w.object, stored); err != nil {
		return "", err
	}
	live, err := ownership.Read(&unstructured.Unstructured{Object: stored})
	if err != nil {
		return "", err
	}
	content, err := contentOf(w.argument)
	if err != nil {
		return "", err
	}
	policy, _ := w.rules.For(w.object, live.Content)
	asked := planner.PlainWrite{Policy: policy, Content: content, Deletes: w.deletes, OurController: c.isOurController(w, current, live)}
	refusal := asked.Guard(live)
	switch {
	case refusal == nil && policy.Share, refusal != nil && w.whole && c.changesOnlyFinalizers(ctx, w, content, current, stored):
		// Under this name, the zero values that a typed object adds are no claim on it.
		return w.manager + ownership.SharedSuffix, nil
	case refusal == nil, !w.named && c.passesUnderAnotherName(asked, live):
		return w.manager, nil
	}
	return "", c.refuse(ctx, w.call, versionOf(current), refusal)
}

// passesUnderAnotherName is for an operator that names its manager in each apply, which a delete cannot do.
func (c *guardedClient) passesUnderAnotherName(asked planner.PlainWrite, live *ownership.Object) bool {
	return slices.ContainsFunc(c.identity.managersOf(live), func(name string) bool {
		asked.Policy.Manager = name
		return asked.Guard(live) == nil
	})
}

// changesOnlyFinalizers compares an update with the live object.
func (c *guardedClient) changesOnlyFinalizers(ctx context.Context, w plainWrite, wanted tree.Map, current client.Object, stored tree.Map) bool {
	resource, err := c.cluster.Resource(ctx, w.object.GroupVersionKind())
	rest := func(content tree.Map) tree.Map {
		content, metadata := maps.Clone(content), maps.Clone(tree.Field[tree.Map](content, "metadata"))
		ownership.DropServerSet(metadata)
		delete(metadata, "finalizers")
		content["apiVersion"], content["kind"], content["metadata"] = "", "", metadata
		if resource.HasStatus {
			delete(content, "status")
		}
		return content
	}
	// The server keeps its own entries if an update has none.
	entries := w.argument.GetManagedFields()
	return err == nil && tree.Equal(rest(wanted), rest(stored)) &&
		(len(entries) == 0 || equality.Semantic.DeepEqual(entries, current.GetManagedFields()))
}
