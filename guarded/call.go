package guarded

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/planner"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A call is one write, with the client's settings filled in.
type call struct {
	object  plan.Ref
	manager string
	// named says that the call itself named its manager, and unnamed that nothing did.
	named, unnamed bool
	dryRun         bool
	rules          planner.Rules
}

func (c *guardedClient) newCall(
	ctx context.Context, obj client.Object, manager string, dryRun []string, allowed []fieldwarden.Rule,
) (call, error) {
	kind, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return call{}, err
	}
	namespaced, err := c.IsObjectNamespaced(obj)
	if err != nil {
		return call{}, err
	}
	wrapped, err := c.settings.of(ctx, c.Client, kind, namespaced)
	if err != nil {
		return call{}, err
	}
	chosen := cmp.Or(manager, wrapped.manager, c.options.FieldManager)
	result := call{
		object:  plan.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: obj.GetName()},
		manager: cmp.Or(chosen, c.programName), named: manager != "", unnamed: chosen == "",
		dryRun: wrapped.dryRun || len(dryRun) > 0, rules: c.rules,
	}
	if namespaced {
		if result.object.Namespace, err = c.namespaceOf(obj, wrapped); err != nil {
			return call{}, err
		}
	}
	if len(allowed) > 0 {
		options := c.options
		options.Rules = withOption(options.Rules, allowed...)
		result.rules, err = compile(options)
	}
	result.rules.Base.Manager = result.manager
	return result, err
}

// namespaceOf fills in and checks an object's namespace, as a namespaced client does.
func (c *guardedClient) namespaceOf(obj client.Object, wrapped settings) (string, error) {
	only := wrapped.namespace
	if c.options.EnforceNamespace {
		only = cmp.Or(only, c.options.Namespace)
	}
	switch namespace := cmp.Or(obj.GetNamespace(), wrapped.namespace, c.options.Namespace); {
	case namespace == "":
		return "", fmt.Errorf("the object %q has no namespace, and its kind needs one", obj.GetName())
	case only != "" && namespace != only:
		return "", fmt.Errorf("namespace %s of the object %s does not match the namespace %s on the client", namespace, obj.GetName(), only)
	default:
		return namespace, nil
	}
}

// newObject returns an object of the same Go type as like, with only the call's kind and name.
func (c call) newObject(like runtime.Object) client.Object {
	obj := emptyLike(like)
	obj.GetObjectKind().SetGroupVersionKind(c.object.GroupVersionKind())
	obj.SetNamespace(c.object.Namespace)
	obj.SetName(c.object.Name)
	return obj
}

func (c call) key() client.ObjectKey {
	return client.ObjectKey{Namespace: c.object.Namespace, Name: c.object.Name}
}
