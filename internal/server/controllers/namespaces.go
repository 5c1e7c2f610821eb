package controllers

import (
	"context"
	"errors"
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
		n.tasks.add("empty "+name, func(ctx context.Context) error { return n.empty(ctx, name) })
	case o.prefix == namespacesPrefix, o.prefix == accountsPrefix && after == nil:
		n.tasks.add("account "+name, func(ctx context.Context) error { return n.addAccount(ctx, name) })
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
func (n *namespaces) empty(ctx context.Context, name string) error {
	namespace, err := builtin.Get[*corev1.Namespace](n.server.Objects, "", name)
	if err != nil || namespace.DeletionTimestamp == nil || !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return err
	}
	content := n.index.inNamespace(name)
	if len(content) == 0 {
		namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, func(f corev1.FinalizerName) bool {
			return f == corev1.FinalizerKubernetes
		})
		_, err = n.finalizer.Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{})
		return err
	}
	var errs []error
	for _, o := range content {
		// A delete in the background also ends one in the foreground that is under way. It carries no
		// resourceVersion: upstream's handler refuses any if the delete removes the last finalizer.
		if o.deleting() && !o.waitsOn(foreground) && !o.waitsOn(orphan) {
			continue
		}
		err := n.deleter.delete(ctx, o, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
		if !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
