package guarded

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/internal/planner"
)

func (c *guardedClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	given := (&client.DeleteOptions{}).ApplyOptions(opts)
	call, err := c.newCall(ctx, obj, "", given.DryRun, allowedBy(opts))
	if err != nil {
		return err
	}
	return c.write(ctx, c.deletion(ctx, call, obj, obj, *given))
}

// deletion is the delete of one object. The wrapped client gets it in the Go type of like.
func (c *guardedClient) deletion(ctx context.Context, call call, obj, like client.Object, options client.DeleteOptions) plainWrite {
	own := ptr.Deref(options.Preconditions, metav1.Preconditions{})
	return plainWrite{
		call: call, argument: obj, deletes: true,
		preconditions: planner.Call{UID: string(ptr.Deref(own.UID, "")), ResourceVersion: ptr.Deref(own.ResourceVersion, "")},
		send: func(checked client.Object, _ string, _ mark) error {
			options.Preconditions = &metav1.Preconditions{UID: new(checked.GetUID()), ResourceVersion: new(checked.GetResourceVersion())}
			target := call.newObject(like)
			target.SetUID(checked.GetUID())
			return c.Client.Delete(ctx, target, &options)
		},
	}
}

// DeleteAllOf deletes nothing if any of the objects is another owner's. It deletes them one by one,
// because the server's own call would also take an object that appeared after the guard looked.
func (c *guardedClient) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) (err error) {
	given := (&client.DeleteAllOfOptions{}).ApplyOptions(opts)
	kind, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	collection := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: given.Namespace}}
	collection.SetGroupVersionKind(kind)
	call, err := c.newCall(ctx, collection, "", given.DryRun, allowedBy(opts))
	if err != nil {
		return err
	}
	given.Namespace = call.object.Namespace
	for range maxSends {
		if err = c.deleteListed(ctx, call, obj, given); !apierrors.IsConflict(err) || given.Preconditions != nil {
			break
		}
	}
	return err
}

// deleteListed gives a conflict if an object has changed since the list, and so may no longer be selected.
func (c *guardedClient) deleteListed(ctx context.Context, call call, like client.Object, given *client.DeleteAllOfOptions) error {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(call.object.GroupVersionKind().GroupVersion().WithKind(call.object.Kind + "List"))
	if err := c.direct.List(ctx, &list, &given.ListOptions); err != nil {
		return err
	}
	deletions := make([]plainWrite, len(list.Items))
	for i := range list.Items {
		item := &list.Items[i]
		call.object.Name = item.Name
		deletions[i] = c.deletion(ctx, call, item, like, given.DeleteOptions)
		if _, err := c.guard(ctx, deletions[i], item); err != nil {
			return err
		}
	}
	for _, w := range deletions {
		if err := client.IgnoreNotFound(w.send(w.argument, "", nil)); err != nil {
			return err
		}
		if !w.dryRun {
			c.memory.deleted(w.object, w.argument.GetResourceVersion())
		}
	}
	return nil
}
