package guarded_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/guarded"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	testserver.Main(m)
}

const us = "shop-operator"

var applyPatch = client.Apply //nolint:staticcheck // Most operators still use it.

// A world is a namespace with an admin, and a log of what our clients ask.
type world struct {
	*lab.Lab
	ctx      context.Context
	admin    client.WithWatch
	requests lab.Requests
	config   *rest.Config
}

func newWorld(t testing.TB) *world {
	w := &world{Lab: lab.New(t), ctx: t.Context()}
	w.admin = lab.Must(client.NewWithWatch(w.Config(), client.Options{}))(t)
	w.config = w.requests.Record(w.Config())
	return w
}

func (w *world) uncached() client.WithWatch {
	return lab.Must(client.NewWithWatch(w.config, client.Options{}))(w)
}

// cached returns a client as a manager's is. The cache's own requests are not logged.
func (w *world) cached(options cache.Options) client.Client {
	options.DefaultNamespaces = map[string]cache.Config{w.Namespace: {}}
	informers := lab.Must(cache.New(w.Config(), options))(w)
	go func() { _ = informers.Start(w.ctx) }()
	informers.WaitForCacheSync(w.ctx)
	return w.readingFrom(informers)
}

func (w *world) readingFrom(reader client.Reader) client.Client {
	return lab.Must(client.New(w.config, client.Options{Cache: &client.CacheOptions{Reader: reader}}))(w)
}

func (w *world) guard(wrapped client.Client) client.Client {
	return w.guardWith(wrapped, fieldwarden.Options{FieldManager: us})
}

func (w *world) guardWith(wrapped client.Client, options fieldwarden.Options) client.Client {
	return lab.Must(guarded.NewClient(wrapped, w.config, options))(w)
}

func (w *world) configMap(name string, pairs ...string) *corev1.ConfigMap {
	object := &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name},
	}
	if len(pairs) > 0 {
		object.Data = map[string]string{}
	}
	for pair := range slices.Chunk(pairs, 2) {
		object.Data[pair[0]] = pair[1]
	}
	return object
}

func (w *world) deployment(name, image string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name, Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				Containers: []corev1.Container{{
					Name: "app", Image: image, Ports: []corev1.ContainerPort{{ContainerPort: 8080}},
					Env: []corev1.EnvVar{{Name: "MODE", Value: "production"}},
				}},
			}},
		},
	}
}

// make creates a ConfigMap as another manager.
func (w *world) make(manager string, object *corev1.ConfigMap) *corev1.ConfigMap {
	w.Helper()
	w.Must(w.admin.Create(w.ctx, object, client.FieldOwner(manager)))
	return object
}

func (w *world) childOf(parent client.Object, child *corev1.ConfigMap) *corev1.ConfigMap {
	w.Must(controllerutil.SetControllerReference(parent, child, scheme.Scheme))
	return child
}

func (w *world) edit(manager, name, patch string) {
	w.Helper()
	w.Patch(manager, w.Parsef(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}`, name), patch)
}

// live returns a ConfigMap as it is stored, or nil.
func (w *world) live(name string) *corev1.ConfigMap {
	w.Helper()
	object := w.configMap(name)
	if err := w.admin.Get(w.ctx, client.ObjectKeyFromObject(object), object); err != nil {
		w.Must(client.IgnoreNotFound(err))
		return nil
	}
	return object
}

// awaitCache waits until a client's cache has the stored state of an object.
func (w *world) awaitCache(c client.Client, object client.Object) {
	w.Helper()
	stored, _ := object.DeepCopyObject().(client.Object)
	cached, _ := object.DeepCopyObject().(client.Object)
	key := client.ObjectKeyFromObject(object)
	w.Must(w.admin.Get(w.ctx, key, stored))
	w.Eventually("the cache has the object", func() bool {
		return c.Get(w.ctx, key, cached) == nil && cached.GetResourceVersion() == stored.GetResourceVersion()
	})
}

// costs checks how many requests a call makes.
func (w *world) costs(what string, most int, call func() error) {
	w.Helper()
	w.requests.Take()
	w.Must(call())
	if made := w.requests.Take(); len(made) > most {
		w.Errorf("%s made %d requests, want at most %d:\n%s", what, len(made), most, strings.Join(made, "\n"))
	}
}

func (w *world) wantRefusal(what string, reason plan.RefusalReason, err error) {
	w.Helper()
	if refused, ok := errors.AsType[*fieldwarden.RefusedError](err); !ok || refused.Reason != reason {
		w.Errorf("%s: got %v, want a refusal as %s", what, err, reason)
	}
}

func (w *world) wantUntouched(object *corev1.ConfigMap) {
	w.Helper()
	if live := w.live(object.Name); live == nil || live.ResourceVersion != object.ResourceVersion {
		w.Errorf("%s was written to, and is now %v", object.Name, live)
	}
}

func (w *world) wantData(name, key, want string) {
	w.Helper()
	if live := w.live(name); live == nil || live.Data[key] != want {
		w.Errorf("%s should have %s=%q, and is %v", name, key, want, live)
	}
}

func mergePatch(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }
