package controllers

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fieldwarden/fieldwarden/internal/server/builtin"
)

const (
	namespacesPrefix = "/core/namespaces"
	accountsPrefix   = "/core/serviceaccounts"

	defaultAccount = "default"
)

// namespaces gives each namespace its default service account, and empties and finalizes a deleted one.
type namespaces struct {
	*Manager
	deleter             client
	finalizer, accounts corev1client.CoreV1Interface
}

func newNamespaces(m *Manager) *namespaces {
	const account = "namespace-controller"
	return &namespaces{
		Manager: m, deleter: m.clientFor(account),
		finalizer: corev1client.NewForConfigOrDie(m.server.ConfigFor(account)),
		accounts:  corev1client.NewForConfigOrDie(m.server.ConfigFor("service-account-controller")),
	}
}

func (n *namespaces) observe(before, after *object) {
	o := after
	if o == nil {
		o = before
	}
	name := o.Namespace
	if o.prefix == namespacesPrefix {
		name = o.Name
	}
	switch namespace := n.index.tables[namespacesPrefix][namespacesPrefix+"/"+name]; {
	case namespace == nil:
	case namespace.deleting():
		n.tasks.add("empty", namespace, func() write { return n.empty(name) })
	case o.prefix == namespacesPrefix, o.prefix == accountsPrefix && after == nil:
		n.tasks.add("account", namespace, always(func(ctx context.Context) error { return n.addAccount(ctx, name) }))
	}
}

func (n *namespaces) addAccount(ctx context.Context, namespace string) error {
	if _, err := builtin.Get[*corev1.ServiceAccount](n.server.Objects, namespace, defaultAccount); !apierrors.IsNotFound(err) {
		return err
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: defaultAccount}}
	_, err := n.accounts.ServiceAccounts(namespace).Create(ctx, account, metav1.CreateOptions{})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}

// empty deletes what is in a namespace. It runs again at each change there, and finalizes the namespace when nothing is left.
func (n *namespaces) empty(name string) write {
	namespace, err := builtin.Get[*corev1.Namespace](n.server.Objects, "", name)
	if err != nil || namespace.DeletionTimestamp == nil || !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return nil
	}
	content := n.index.inNamespace(name)
	for _, o := range content {
		if survivesDelete(o) {
			continue
		}
		n.tasks.add("purge", o, always(func(ctx context.Context) error { return n.purge(ctx, o) }))
	}
	if len(content) > 0 {
		return nil
	}
	namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, func(f corev1.FinalizerName) bool {
		return f == corev1.FinalizerKubernetes
	})
	return func(ctx context.Context) error {
		_, err := n.finalizer.Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{})
		return err
	}
}

// survivesDelete reports whether a delete in the background would change nothing. Such a delete ends one in the foreground.
func survivesDelete(o *object) bool {
	return o.deleting() && !o.waitsOn(foreground) && !o.waitsOn(orphan)
}

// purge sends no resourceVersion: upstream's handler refuses any if the delete removes the last finalizer.
func (n *namespaces) purge(ctx context.Context, o *object) error {
	if o = n.index.latest(o); o == nil || survivesDelete(o) {
		return nil
	}
	return n.deleter.delete(ctx, o, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}
