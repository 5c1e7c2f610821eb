package fakecluster

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// namespaceOf lets a seed that named no namespace be reached the way it was written.
func (c *clusterClient) namespaceOf(obj runtime.Object, key client.ObjectKey) string {
	if gvk, err := c.GroupVersionKindFor(obj); err == nil && key.Namespace == "" &&
		slices.Contains(c.kinds.movedToDefault, objectName{gvk.GroupKind(), key.Name}) {
		return metav1.NamespaceDefault
	}
	return key.Namespace
}

// with makes a call about one object.
func (c *clusterClient) with(obj client.Object, call func(client.Client) error) error {
	if namespace := c.namespaceOf(obj, client.ObjectKeyFromObject(obj)); namespace != obj.GetNamespace() {
		obj.SetNamespace(namespace)
	}
	inner, err := c.forObject(obj, obj.GetNamespace())
	if err != nil {
		return err
	}
	return call(inner)
}

func (c *clusterClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	key.Namespace = c.namespaceOf(obj, key)
	inner, err := c.forObject(obj, key.Namespace)
	if err != nil {
		return err
	}
	return inner.Get(ctx, key, obj, opts...)
}

func (c *clusterClient) Watch(ctx context.Context, list client.ObjectList, opts ...client.ListOption) (watch.Interface, error) {
	inner, _, err := c.forList(list, (&client.ListOptions{}).ApplyOptions(opts).Namespace)
	if err != nil {
		return nil, err
	}
	return inner.Watch(ctx, list, opts...)
}

func (c *clusterClient) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	inner, err := c.forConfiguration(obj)
	if err != nil {
		return err
	}
	return inner.Apply(ctx, obj, opts...)
}

func (c *clusterClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return c.with(obj, func(inner client.Client) error { return inner.Create(ctx, obj, opts...) })
}

func (c *clusterClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return c.with(obj, func(inner client.Client) error { return inner.Update(ctx, obj, opts...) })
}

func (c *clusterClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return c.with(obj, func(inner client.Client) error { return inner.Patch(ctx, obj, patch, opts...) })
}

func (c *clusterClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return c.with(obj, func(inner client.Client) error { return inner.Delete(ctx, obj, opts...) })
}

func (c *clusterClient) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	inner, err := c.forObject(obj, (&client.DeleteAllOfOptions{}).ApplyOptions(opts).Namespace)
	if err != nil {
		return err
	}
	return inner.DeleteAllOf(ctx, obj, opts...)
}

func (c *clusterClient) Status() client.SubResourceWriter { return c.SubResource("status") }

func (c *clusterClient) SubResource(name string) client.SubResourceClient {
	return subresourceClient{c, name}
}

type subresourceClient struct {
	parent *clusterClient
	name   string
}

func (s subresourceClient) Get(ctx context.Context, obj, subresource client.Object, opts ...client.SubResourceGetOption) error {
	return s.parent.with(obj, func(inner client.Client) error { return inner.SubResource(s.name).Get(ctx, obj, subresource, opts...) })
}

func (s subresourceClient) Create(ctx context.Context, obj, subresource client.Object, opts ...client.SubResourceCreateOption) error {
	return s.parent.with(obj, func(inner client.Client) error {
		return inner.SubResource(s.name).Create(ctx, obj, subresource, opts...)
	})
}

func (s subresourceClient) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	return s.parent.with(obj, func(inner client.Client) error { return inner.SubResource(s.name).Update(ctx, obj, opts...) })
}

func (s subresourceClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	return s.parent.with(obj, func(inner client.Client) error { return inner.SubResource(s.name).Patch(ctx, obj, patch, opts...) })
}

func (s subresourceClient) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	inner, err := s.parent.forConfiguration(obj)
	if err != nil {
		return err
	}
	return inner.SubResource(s.name).Apply(ctx, obj, opts...)
}
