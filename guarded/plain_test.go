package guarded_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/guarded"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A write changes or deletes a ConfigMap.
type write struct {
	name string
	send func(*world, client.Client, *corev1.ConfigMap) error
}

func rawPatch(patchType types.PatchType, text string) func(*world, client.Client, *corev1.ConfigMap) error {
	return func(w *world, c client.Client, object *corev1.ConfigMap) error {
		return c.Patch(w.ctx, object, client.RawPatch(patchType, []byte(text)))
	}
}

var writes = []write{
	{"update", func(w *world, c client.Client, object *corev1.ConfigMap) error {
		object.Data["a"], object.Finalizers = "new", []string{"shop.example/cleanup"}
		return c.Update(w.ctx, object)
	}},
	{"unconditional-update", func(w *world, c client.Client, object *corev1.ConfigMap) error {
		return c.Update(w.ctx, w.configMap(object.Name, "a", "new"))
	}},
	{"merge", rawPatch(types.MergePatchType, `{"data":{"a":"new"},"metadata":{"finalizers":["shop.example/cleanup"]}}`)},
	{"strategic", rawPatch(types.StrategicMergePatchType, `{"data":{"a":"new"}}`)},
	{"json", rawPatch(types.JSONPatchType, `[{"op":"add","path":"/data/a","value":"new"}]`)},
	{"delete", func(w *world, c client.Client, object *corev1.ConfigMap) error { return c.Delete(w.ctx, object) }},
	{"delete-all", func(w *world, c client.Client, object *corev1.ConfigMap) error {
		return c.DeleteAllOf(w.ctx, &corev1.ConfigMap{}, client.InNamespace(w.Namespace), client.MatchingFields{"metadata.name": object.Name})
	}},
}

func TestEveryWriteIsRefusedOnAnothersObjectAndPassesOnOurs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, other := w.guard(w.uncached()), w.make("a-user", w.configMap("other"))
	for _, theirs := range []*corev1.ConfigMap{
		w.make("a-user", w.configMap("theirs", "a", "old")), w.make("their-operator", w.childOf(other, w.configMap("their-child", "a", "old"))),
	} {
		for _, write := range writes {
			w.wantRefusal(write.name, plan.Foreign, write.send(w, c, theirs.DeepCopy()))
		}
		w.wantUntouched(theirs)
	}
	for _, write := range writes {
		ours := w.configMap(write.name, "a", "old")
		w.Must(c.Create(w.ctx, ours))
		w.Must(write.send(w, c, ours))
		if live := w.live(write.name); live != nil && live.Data["a"] != "new" {
			t.Errorf("%s left %v", write.name, live)
		}
	}
}

func TestAnObjectThatChangesOwnerAfterTheGuardIsNotWrittenTo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	give := func(obj client.Object) {
		if obj.GetName() != "" {
			w.edit("them", obj.GetName(), `{metadata: {annotations: {fieldwarden.io/owner: them}}}`)
		}
	}
	c := w.guard(interceptor.NewClient(w.uncached(), interceptor.Funcs{
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			give(obj)
			return c.Update(ctx, obj, opts...)
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			give(obj)
			return c.Patch(ctx, obj, patch, opts...)
		},
		Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
			give(obj)
			return c.Delete(ctx, obj, opts...)
		},
	}))
	for _, write := range writes {
		err := write.send(w, c, w.make(us, w.configMap(write.name, "a", "old")))
		if write.name != "update" {
			w.wantRefusal(write.name, plan.Foreign, err)
		} else if !apierrors.IsConflict(err) {
			t.Errorf("an update with a resourceVersion: %v", err)
		}
		w.wantData(write.name, "a", "old")
	}
}

func TestCreateOrUpdateReachesOnlyOurChildren(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, parent := w.guard(w.uncached()), w.make("a-user", w.configMap("parent"))
	reconcile := func(name string) error {
		child := w.configMap(name)
		_, err := controllerutil.CreateOrUpdate(w.ctx, c, child, func() error {
			w.childOf(parent, child).Data = map[string]string{"a": "new"}
			return nil
		})
		return err
	}
	w.make("manager", w.childOf(parent, w.configMap("by-default-name", "a", "old")))
	w.make("an-old-name", w.childOf(parent, w.configMap("by-old-name", "a", "old")))
	for _, name := range []string{"by-default-name", "by-old-name", "new"} {
		w.Must(reconcile(name))
		w.wantData(name, "a", "new")
	}
	for _, name := range []string{"by-default-name", "by-old-name", "new"} {
		w.Must(c.Delete(w.ctx, w.configMap(name)))
	}
	theirs := w.make("a-user", w.configMap("theirs", "a", "old"))
	w.wantRefusal("another's object", plan.Foreign, reconcile("theirs"))
	w.wantUntouched(theirs)
}

func TestAFinalizerComesAndGoesOnAnothersObjectAndClaimsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.guard(w.uncached())
	patchWith := func(from func(client.Object) client.Patch) func(*corev1.ConfigMap, []string) error {
		return func(object *corev1.ConfigMap, finalizers []string) error {
			patch := from(object.DeepCopy())
			object.Finalizers = finalizers
			return c.Patch(w.ctx, object, patch)
		}
	}
	for name, set := range map[string]func(*corev1.ConfigMap, []string) error{
		"update": func(object *corev1.ConfigMap, finalizers []string) error {
			object.Finalizers = finalizers
			return c.Update(w.ctx, object)
		},
		"merge":     patchWith(client.MergeFrom),
		"strategic": patchWith(func(old client.Object) client.Patch { return client.StrategicMergeFrom(old) }),
		"json": func(object *corev1.ConfigMap, finalizers []string) error {
			if finalizers == nil {
				return rawPatch(types.JSONPatchType, `[{"op":"remove","path":"/metadata/finalizers/0"}]`)(w, c, object)
			}
			return rawPatch(types.JSONPatchType, `[{"op":"add","path":"/metadata/finalizers","value":["shop.example/cleanup"]}]`)(w, c, object)
		},
		"apply": func(object *corev1.ConfigMap, finalizers []string) error {
			return c.Apply(w.ctx, corev1ac.ConfigMap(object.Name, w.Namespace).WithFinalizers(finalizers...))
		},
	} {
		w.Must(set(w.make("a-user", w.configMap(name, "a", "1")), []string{"shop.example/cleanup"}))
		if live := w.live(name); len(live.Finalizers) != 1 || len(live.Annotations) != 0 {
			t.Errorf("%s gave %v", name, live)
		}
		w.wantRefusal("a delete after "+name, plan.Foreign, c.Delete(w.ctx, w.configMap(name)))
		w.Must(w.admin.Delete(w.ctx, w.configMap(name)))
		w.Must(set(w.live(name), nil))
		if live := w.live(name); live != nil {
			t.Errorf("%s left %v", name, live)
		}
	}
}

func TestShareAddsToAnothersObjectForOneCallAndSubresourcesPass(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.guard(w.uncached())
	w.make("a-user", w.configMap("theirs", "a", "1"))
	w.Must(c.Patch(w.ctx, w.configMap("theirs", "applied", "1"), applyPatch, guarded.Share))
	w.Must(c.Patch(w.ctx, w.configMap("theirs"), mergePatch(`{"data":{"patched":"1"}}`), guarded.Share))
	if data := w.live("theirs").Data; len(data) != 3 {
		t.Errorf("the data is %v", data)
	}
	err := c.Patch(w.ctx, w.configMap("theirs"), mergePatch(`{"data":{"a":"2"}}`))
	if w.wantRefusal("the next call", plan.Foreign, err); err != nil && !strings.Contains(err.Error(), "guarded.Share") {
		t.Errorf("the refusal does not name Share: %v", err)
	}
	w.wantRefusal("a shared delete", plan.Foreign, c.Delete(w.ctx, w.configMap("theirs"), guarded.Share))
	w.Must(c.Delete(w.ctx, w.configMap("theirs"), guarded.Allow(fieldwarden.Rule{AdoptFrom: []string{"a-user"}})))

	deployment := w.deployment("theirs", "app:1")
	w.Must(w.admin.Create(w.ctx, deployment, client.FieldOwner("a-user")))
	deployment.Status.Replicas = 1
	w.Must(c.Status().Update(w.ctx, deployment))
}

func TestADeleteKeepsItsOptionsAndIsAllOrNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, ours := w.guard(w.uncached()), w.make(us, w.configMap("a-ours", "a", "1"))
	w.make("a-user", w.configMap("b-theirs", "a", "1"))
	w.wantRefusal("all of them", plan.Foreign, c.DeleteAllOf(w.ctx, &corev1.ConfigMap{}, client.InNamespace(w.Namespace)))
	if err := c.DeleteAllOf(w.ctx, &corev1.ConfigMap{}, client.MatchingFields{"metadata.name": ours.Name}); err == nil {
		t.Error("a delete with no namespace was accepted")
	}
	if err := c.Delete(w.ctx, ours, client.Preconditions{UID: new(types.UID("another"))}); !apierrors.IsConflict(err) {
		t.Errorf("with another uid: %v", err)
	}
	w.Must(c.Delete(w.ctx, ours, client.DryRunAll))
	w.wantUntouched(ours)
	w.Must(c.Delete(w.ctx, ours, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	if live := w.live(ours.Name); live == nil || !slices.Contains(live.Finalizers, metav1.FinalizerOrphanDependents) {
		t.Errorf("an orphaning delete left %v", live)
	}
}

func TestWhatWeCreatedIsStillOursAfterARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bare := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: "bare-"}}
	copied := w.configMap("copied", "a", "1")
	copied.Annotations = map[string]string{"fieldwarden.io/owner": "the-parents"}
	for object, manager := range map[client.Object]string{bare: us, copied: us, w.configMap("default-name", "a", "1"): "manager"} {
		options := fieldwarden.Options{FieldManager: manager}
		w.Must(w.guardWith(w.uncached(), options).Create(w.ctx, object))
		w.Must(w.guardWith(w.uncached(), options).Delete(w.ctx, object))
	}
	w.Must(w.guardWith(w.uncached(), fieldwarden.Options{FieldManager: "manager"}).Create(w.ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: "a-user", ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get"}},
	}))
}
