package main

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	apitypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

type controllerRuntime struct{ client.WithWatch }

func newControllerRuntime(t types) peer {
	return controllerRuntime{fake.NewClientBuilder().WithScheme(t.scheme).WithTypeConverters(t).
		WithStatusSubresource(&Widget{}).WithReturnManagedFields().WithGlobalResourceVersionCounter().Build()}
}

func listOptions(c call) (options *client.ListOptions, err error) {
	options = &client.ListOptions{Namespace: c.Namespace, Limit: c.list.Limit, Continue: c.list.Continue, Raw: &c.list}
	if c.list.FieldSelector != "" {
		if options.FieldSelector, err = fields.ParseSelector(c.list.FieldSelector); err != nil {
			return nil, err
		}
	}
	options.LabelSelector, err = labels.Parse(c.list.LabelSelector)
	return options, err
}

func (f controllerRuntime) watch(ctx context.Context, c call) (watch.Interface, error) {
	options, err := listOptions(c)
	if err != nil {
		return nil, err
	}
	return f.Watch(ctx, c.emptyList, options)
}

func (f controllerRuntime) do(ctx context.Context, c call) (runtime.Object, error) {
	list, err := listOptions(c)
	if err != nil {
		return nil, err
	}
	update := client.UpdateOptions{DryRun: c.write.DryRun, FieldManager: c.write.FieldManager}
	switch c.Verb + "/" + c.Subresource {
	case "get/":
		return c.empty, f.Get(ctx, client.ObjectKeyFromObject(c.empty), c.empty)
	case "get/scale":
		return c.object, f.SubResource("scale").Get(ctx, c.empty, c.object)
	case "list/":
		return c.emptyList, f.List(ctx, c.emptyList, list)
	case "create/":
		return c.object, f.Create(ctx, c.object, &client.CreateOptions{DryRun: c.write.DryRun, FieldManager: c.write.FieldManager, FieldValidation: c.write.FieldValidation})
	case "update/":
		return c.object, f.Update(ctx, c.object, &update)
	case "update/status":
		return c.object, f.Status().Update(ctx, c.object, &client.SubResourceUpdateOptions{UpdateOptions: update})
	case "update/scale":
		return c.object, f.SubResource("scale").Update(ctx, c.empty, &client.SubResourceUpdateOptions{UpdateOptions: update, SubResourceBody: c.object})
	case "patch/", "patch/status", "patch/scale":
		return f.patch(ctx, c)
	case "delete/":
		return nil, f.Delete(ctx, c.empty, &client.DeleteOptions{Preconditions: c.deletion.Preconditions, DryRun: c.deletion.DryRun})
	case "deletecollection/":
		return nil, f.DeleteAllOf(ctx, c.empty, &client.DeleteAllOfOptions{ListOptions: *list})
	default:
		return nil, fmt.Errorf("no call for %s %s", c.Verb, c.Subresource)
	}
}

func (f controllerRuntime) patch(ctx context.Context, c call) (runtime.Object, error) {
	if c.patchType == apitypes.ApplyYAMLPatchType {
		return f.apply(ctx, c)
	}
	patch := client.RawPatch(c.patchType, c.body)
	options := client.PatchOptions{DryRun: c.write.DryRun, FieldManager: c.write.FieldManager, Force: c.write.Force}
	if c.Subresource == "" {
		return c.empty, f.Patch(ctx, c.empty, patch, &options)
	}
	return c.empty, f.SubResource(c.Subresource).Patch(ctx, c.empty, patch, &client.SubResourcePatchOptions{PatchOptions: options})
}

func (f controllerRuntime) apply(ctx context.Context, c call) (runtime.Object, error) {
	manifest := &unstructured.Unstructured{}
	if err := manifest.UnmarshalJSON(c.body); err != nil {
		return nil, err
	}
	manifest.SetNamespace(c.Namespace)
	configuration := client.ApplyConfigurationFromUnstructured(manifest)
	options := client.ApplyOptions{DryRun: c.write.DryRun, FieldManager: c.write.FieldManager, Force: c.write.Force}
	if c.Subresource == "" {
		return manifest, f.Apply(ctx, configuration, &options)
	}
	return manifest, f.SubResource(c.Subresource).Apply(ctx, configuration, &client.SubResourceApplyOptions{ApplyOptions: options})
}
