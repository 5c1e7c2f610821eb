package main

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"
)

// clientGo is what fake.NewClientset is made of, and what client-gen makes for a custom resource.
// It sends the actions that the generated methods send.
type clientGo struct{ tracker clienttesting.ObjectTracker }

func newClientGo(t types) peer {
	return clientGo{clienttesting.NewFieldManagedObjectTracker(t.scheme, serializer.NewCodecFactory(t.scheme).UniversalDecoder(), t)}
}

func (f clientGo) watch(_ context.Context, c call) (watch.Interface, error) {
	return f.tracker.Watch(c.resource, c.Namespace, c.list)
}

func (f clientGo) do(_ context.Context, c call) (runtime.Object, error) {
	var action clienttesting.Action
	switch c.Verb {
	case "get":
		action = clienttesting.NewGetSubresourceAction(c.resource, c.Namespace, c.Subresource, c.Name)
	case "list":
		action = clienttesting.NewListActionWithOptions(c.resource, c.kind, c.Namespace, c.list)
	case "create":
		action = clienttesting.NewCreateActionWithOptions(c.resource, c.Namespace, c.object,
			metav1.CreateOptions{DryRun: c.write.DryRun, FieldManager: c.write.FieldManager, FieldValidation: c.write.FieldValidation})
	case "update":
		action = clienttesting.NewUpdateSubresourceActionWithOptions(c.resource, c.Subresource, c.Namespace, c.object,
			metav1.UpdateOptions{DryRun: c.write.DryRun, FieldManager: c.write.FieldManager})
	case "patch":
		action = clienttesting.NewPatchSubresourceActionWithOptions(c.resource, c.Namespace, c.Name, c.patchType, c.body, c.write, c.Subresource)
	case "delete":
		action = clienttesting.NewDeleteActionWithOptions(c.resource, c.Namespace, c.Name, c.deletion)
	case "deletecollection":
		return nil, nil // the clientset records it and does nothing
	default:
		return nil, fmt.Errorf("no action for %s", c.Verb)
	}
	_, result, err := clienttesting.ObjectReaction(f.tracker)(action)
	if err != nil || c.Verb != "list" {
		return result, err
	}
	return result, keepSelected(result, c.list.LabelSelector)
}

// keepSelected does what the generated List methods do after the tracker has answered.
func keepSelected(list runtime.Object, selector string) error {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return err
	}
	items, err := meta.ExtractList(list)
	if err != nil {
		return err
	}
	return meta.SetList(list, slices.DeleteFunc(items, func(item runtime.Object) bool {
		return !parsed.Matches(labels.Set(item.(metav1.Object).GetLabels()))
	}))
}
