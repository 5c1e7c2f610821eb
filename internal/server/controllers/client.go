package controllers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// client writes as one controller.
type client struct {
	dynamic.Interface
	resourceAt func(prefix string) (schema.GroupVersionResource, bool)
}

func (m *Manager) clientFor(account string) client {
	return client{dynamic.NewForConfigOrDie(m.server.ConfigFor(account)), m.server.ResourceAt}
}

// at returns the client for an object's resource and namespace.
func (c client) at(o *object) (dynamic.ResourceInterface, error) {
	resource, ok := c.resourceAt(o.prefix)
	if !ok {
		return nil, errors.New("no version of " + o.prefix + " is served")
	}
	return c.Resource(resource).Namespace(o.Namespace), nil
}

// delete deletes an object, and never another of the same name.
func (c client) delete(ctx context.Context, o *object, options metav1.DeleteOptions) error {
	resource, err := c.at(o)
	if err != nil {
		return err
	}
	options.Preconditions = cmp.Or(options.Preconditions, &metav1.Preconditions{})
	options.Preconditions.UID = &o.UID
	return resource.Delete(ctx, o.Name, options)
}

func (c client) removeFinalizer(ctx context.Context, o *object, name string) error {
	if !o.waitsOn(name) {
		return nil
	}
	return c.patch(ctx, o, metadataPatch{Finalizers: new(slices.DeleteFunc(o.Finalizers, func(f string) bool { return f == name }))})
}

type metadataPatch struct {
	ResourceVersion string                   `json:"resourceVersion"`
	OwnerReferences *[]metav1.OwnerReference `json:"ownerReferences,omitempty"`
	Finalizers      *[]string                `json:"finalizers,omitempty"`
}

// patch writes, unless the object has changed since it was seen. It gives o its new resourceVersion.
func (c client) patch(ctx context.Context, o *object, change metadataPatch) error {
	change.ResourceVersion = o.ResourceVersion
	body, err := json.Marshal(map[string]metadataPatch{"metadata": change})
	if err != nil {
		return err
	}
	resource, err := c.at(o)
	if err != nil {
		return err
	}
	written, err := resource.Patch(ctx, o.Name, types.MergePatchType, body, metav1.PatchOptions{})
	if err == nil {
		o.ResourceVersion = written.GetResourceVersion()
	}
	return err
}
