package main

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden"
)

// packageLabel marks the ConfigMaps that stand in for a custom resource here.
const packageLabel = "example.com/package"

// A reconciler gives each package NAME a ConfigMap NAME-source.
type reconciler struct {
	client  client.Client
	applier *fieldwarden.Client
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var pkg corev1.ConfigMap
	if err := r.client.Get(ctx, request.NamespacedName, &pkg); err != nil || pkg.Labels[packageLabel] == "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	source := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: pkg.Namespace, Name: pkg.Name + "-source"},
		Data:       map[string]string{"url": pkg.Data["source"]},
	}
	if err := ctrl.SetControllerReference(&pkg, source, r.client.Scheme()); err != nil {
		return ctrl.Result{}, err
	}

	_, err := r.applier.Apply(ctx, source)
	if refused, ok := errors.AsType[*fieldwarden.RefusedError](err); ok {
		// Only a person can settle this, and the object already has a Warning Event.
		ctrl.LoggerFrom(ctx).Info("not installed", "object", refused.Object.String(), "why", refused.Message)
		return ctrl.Result{RequeueAfter: time.Minute}, nil
	}
	return ctrl.Result{}, err
}
