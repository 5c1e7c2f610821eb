package main

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden"
)

// ShopReconciler gives each Shop NAME a ConfigMap NAME-settings. It works with any client. With a
// plain one, it overwrites a user's ConfigMap of that name, and deleting the Shop then deletes it.
type ShopReconciler struct {
	client.Client
}

// +kubebuilder:rbac:groups=example.com,resources=shops,verbs=get;list;watch
// +kubebuilder:rbac:groups=example.com,resources=shops/status,verbs=update
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=events,verbs=create

// Reconcile applies a Shop's ConfigMap, and reports the result in the Shop's status.
func (r *ShopReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var shop Shop
	if err := r.Get(ctx, request.NamespacedName, &shop); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	settings := &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: shop.Namespace, Name: shop.Name + "-settings"},
		Data:       map[string]string{"currency": shop.Spec.Currency},
	}
	if err := ctrl.SetControllerReference(&shop, settings, r.Scheme()); err != nil {
		return ctrl.Result{}, err
	}
	//nolint:staticcheck // Client.Apply is guarded too, but this is the form that most operators have.
	err := r.Patch(ctx, settings, client.Apply, client.FieldOwner("shop-operator"), client.ForceOwnership)

	condition := fieldwarden.Condition(err)
	condition.ObservedGeneration = shop.Generation
	if meta.SetStatusCondition(&shop.Status.Conditions, condition) {
		err = errors.Join(err, r.Status().Update(ctx, &shop))
	}
	return ctrl.Result{}, err
}

// SetupWithManager has the manager call Reconcile.
func (r *ShopReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&Shop{}).Owns(&corev1.ConfigMap{}).Complete(r)
}
