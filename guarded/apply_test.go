package guarded_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/guarded"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestEveryFormOfApplyIsGuardedAndFillsItsArgument(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, theirs := w.guard(w.uncached()), w.make("a-user", w.configMap("theirs", "a", "theirs"))
	loose := func(name string) *lab.Object {
		return w.Parsef(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: $NS}, data: {a: ours}}`, name)
	}
	for form, apply := range map[string]func(name string) (types.UID, error){
		"typed": func(name string) (types.UID, error) {
			object := w.configMap(name, "a", "ours")
			object.TypeMeta = metav1.TypeMeta{}
			err := c.Patch(w.ctx, object, applyPatch, client.ForceOwnership)
			return object.UID, err
		},
		"unstructured": func(name string) (types.UID, error) {
			object := loose(name)
			err := c.Patch(w.ctx, object, applyPatch, client.ForceOwnership)
			return object.GetUID(), err
		},
		"yaml": func(name string) (types.UID, error) {
			object := w.configMap(name)
			patch := client.RawPatch(types.ApplyYAMLPatchType, []byte("{apiVersion: v1, kind: ConfigMap, data: {a: ours}}"))
			err := c.Patch(w.ctx, object, patch, client.ForceOwnership)
			return object.UID, err
		},
		"configuration": func(name string) (types.UID, error) {
			object := corev1ac.ConfigMap(name, w.Namespace).WithData(map[string]string{"a": "ours"})
			if err := c.Apply(w.ctx, object, client.ForceOwnership); err != nil {
				return "", err
			}
			return *object.UID, nil
		},
		"unstructured-configuration": func(name string) (types.UID, error) {
			object := loose(name)
			err := c.Apply(w.ctx, client.ApplyConfigurationFromUnstructured(object), client.ForceOwnership)
			return object.GetUID(), err
		},
	} {
		_, err := apply("theirs")
		w.wantRefusal(form, plan.Foreign, err)
		for range 2 { // a create, and then no change
			if uid, err := apply(form); err != nil || uid != w.live(form).UID {
				t.Errorf("%s: the uid is %q, and the error %v", form, uid, err)
			}
		}
		w.wantData(form, "a", "ours")
	}
	w.wantUntouched(theirs)
}

func TestAChildIsOursByItsControllerAndNeverByTheNameManager(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	parent, other := w.make("a-user", w.configMap("parent")), w.make("a-user", w.configMap("other"))
	w.make("an-old-name", w.childOf(parent, w.configMap("child", "a", "old")))
	theirs := w.make("manager", w.childOf(other, w.configMap("theirs", "a", "old")))
	loose := w.make("manager", w.configMap("loose", "a", "old"))

	c := w.guardWith(w.uncached(), fieldwarden.Options{FieldManager: "manager"})
	w.Must(c.Patch(w.ctx, w.childOf(parent, w.configMap("child", "a", "new")), applyPatch, client.ForceOwnership))
	w.wantData("child", "a", "new")
	for _, object := range []*corev1.ConfigMap{theirs, loose} {
		manifest := w.configMap(object.Name, "a", "new")
		w.wantRefusal("an apply", plan.Foreign, c.Patch(w.ctx, manifest, applyPatch, client.ForceOwnership))
		w.wantRefusal("as a child", plan.Foreign, c.Patch(w.ctx, w.childOf(parent, manifest), applyPatch, client.ForceOwnership))
		w.wantRefusal("a delete", plan.Foreign, c.Delete(w.ctx, w.live(object.Name)))
		w.wantUntouched(object)
	}
}

func TestOptionsOfACallMeanWhatTheyDoInControllerRuntime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, owner := w.guardWith(w.uncached(), fieldwarden.Options{}), client.FieldOwner(us)
	if err := c.Patch(w.ctx, w.configMap("app"), applyPatch); err == nil || !strings.Contains(err.Error(), "FieldOwner") {
		t.Errorf("with no manager: %v", err)
	}
	object := w.configMap("app", "a", "1")
	w.Must(c.Patch(w.ctx, object, applyPatch, owner, client.DryRunAll))
	if object.UID == "" || object.ResourceVersion != "" || w.live("app") != nil {
		t.Errorf("a dry run gave %v, and stored %v", object, w.live("app"))
	}
	w.Must(c.Patch(w.ctx, w.configMap("app", "a", "1"), applyPatch, owner))
	w.edit("kubectl-edit", "app", `{data: {a: "2", b: "2"}}`)

	err := c.Patch(w.ctx, w.configMap("app", "a", "1"), applyPatch, owner)
	if !apierrors.IsConflict(err) || !strings.HasSuffix(err.Error(), "to proceed, set Revert: RevertManual") {
		t.Errorf("without force: %v", err)
	}
	object = w.configMap("app", "a", "1")
	w.Must(c.Patch(w.ctx, object, applyPatch, owner, client.ForceOwnership, client.DryRunAll))
	if object.Data["a"] != "1" || object.Data["b"] != "2" {
		t.Errorf("a dry run gave %v", object.Data)
	}
	w.wantData("app", "a", "2")
	w.Must(c.Patch(w.ctx, w.configMap("app", "a", "1"), applyPatch, owner, client.ForceOwnership))
	w.wantData("app", "b", "2")
	w.Must(c.Patch(w.ctx, w.configMap("app", "a", "1"), applyPatch, owner, guarded.Allow(fieldwarden.Rule{Revert: new(fieldwarden.RevertAll)})))
	w.wantData("app", "b", "")
	w.Must(c.Delete(w.ctx, w.configMap("app")))
}

func TestTheWrappedClientsSettingsHold(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ours, theirs := w.make(us, w.configMap("ours", "a", "1")), w.make("a-user", w.configMap("theirs", "a", "1"))
	dry := w.guardWith(client.NewDryRunClient(w.uncached()), fieldwarden.Options{FieldManager: us, TakeOver: []string{us}})
	w.Must(dry.Patch(w.ctx, w.configMap("new", "a", "2"), applyPatch))
	w.Must(dry.Patch(w.ctx, w.configMap("ours", "a", "2"), applyPatch))
	w.Must(dry.Update(w.ctx, w.configMap("ours", "a", "2")))
	w.Must(dry.Patch(w.ctx, w.configMap("ours"), mergePatch(`{"data":{"a":"2"}}`)))
	w.wantRefusal("a dry run", plan.Foreign, dry.Patch(w.ctx, w.configMap(theirs.Name, "a", "2"), applyPatch))
	for _, request := range w.requests.Take() {
		if !strings.HasPrefix(request, "GET") && !strings.Contains(request, "dryRun=All") {
			t.Errorf("a dry-run client sent %s", request)
		}
	}
	w.Must(dry.Delete(w.ctx, w.configMap("ours")))
	w.wantUntouched(ours)

	var writes int
	counting := interceptor.NewClient(w.uncached(), interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			if obj.GetName() != "" {
				writes++
			}
			return c.Patch(ctx, obj, patch, opts...)
		},
	})
	c := w.guard(client.WithFieldOwner(client.NewNamespacedClient(counting, w.Namespace), "the-wrappers"))
	w.Must(c.Apply(w.ctx, corev1ac.ConfigMap("placed", "").WithData(map[string]string{"a": "1"})))
	if entries := w.live("placed").ManagedFields; len(entries) != 1 || entries[0].Manager != "the-wrappers" || writes != 1 {
		t.Errorf("the wrapped client saw %d writes, and the entries are %v", writes, entries)
	}
	if err := c.Apply(w.ctx, corev1ac.ConfigMap("elsewhere", "default")); err == nil || !strings.Contains(err.Error(), "does not match") {
		t.Errorf("in another namespace: %v", err)
	}
}

func TestAResourceVersionOrUIDIsAPrecondition(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, first := w.guard(w.uncached()), w.configMap("app", "a", "1")
	w.Must(c.Patch(w.ctx, first, applyPatch))
	w.edit("another", "app", `{data: {b: "1"}}`)
	apply := func(name string, uid types.UID, resourceVersion string) error {
		object := w.configMap(name, "a", "2")
		object.UID, object.ResourceVersion = uid, resourceVersion
		return c.Patch(w.ctx, object, applyPatch)
	}
	for i, err := range []error{apply("app", "", first.ResourceVersion), apply("app", "another", ""), apply("gone", first.UID, "")} {
		if !apierrors.IsConflict(err) {
			t.Errorf("case %d: %v", i, err)
		}
	}
	w.wantData("app", "a", "1")
	w.Must(apply("app", first.UID, w.live("app").ResourceVersion))
	w.wantData("app", "a", "2")
}

func TestAnApplyRemovesOurFinalizerAndKeepsOurUpdates(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, object := w.guard(w.uncached()), w.configMap("app", "a", "1")
	object.Finalizers = []string{"shop.example/cleanup"}
	w.Must(c.Patch(w.ctx, object.DeepCopy(), applyPatch))
	w.Must(c.Patch(w.ctx, w.configMap("app"), mergePatch(`{"data":{"patched":"1"}}`)))
	w.Must(c.Patch(w.ctx, object.DeepCopy(), applyPatch))
	w.wantData("app", "patched", "1")

	w.Must(c.Delete(w.ctx, object))
	w.wantRefusal("with the finalizer", plan.Terminating, c.Patch(w.ctx, object, applyPatch))
	w.Must(c.Patch(w.ctx, w.configMap("app", "a", "1"), applyPatch))
	if live := w.live("app"); live != nil {
		t.Errorf("it is still there: %v", live)
	}
}

func TestAConflictOfAZeroValuePointsToApplyConfigurations(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.guard(w.uncached())
	service := func() *corev1.Service {
		return &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "app"},
			Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
		}
	}
	w.Must(c.Patch(w.ctx, service(), applyPatch))
	patch := client.RawPatch(types.JSONPatchType, []byte(`[{"op":"replace","path":"/spec/ports/0/targetPort","value":8080}]`))
	w.Must(w.admin.Patch(w.ctx, service(), patch, client.FieldOwner("mesh")))
	if err := c.Patch(w.ctx, service(), applyPatch); !apierrors.IsConflict(err) || !strings.Contains(err.Error(), "Use an apply configuration") {
		t.Errorf("got %v", err)
	}
	w.Must(c.Apply(w.ctx, corev1ac.Service("app", w.Namespace).WithSpec(corev1ac.ServiceSpec().WithPorts(corev1ac.ServicePort().WithPort(80)))))
}

func TestTheUsualTestsSeeThroughOurErrors(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.guard(w.uncached())
	unknown := w.Parse(`{apiVersion: nowhere.example/v1, kind: Nothing, metadata: {name: a, namespace: $NS}}`)
	_, rootErr := lab.Must(fieldwarden.New(w.config, fieldwarden.Options{FieldManager: us}))(t).Apply(w.ctx, unknown)
	if err := c.Patch(w.ctx, unknown, applyPatch); !meta.IsNoMatchError(err) || !meta.IsNoMatchError(rootErr) {
		t.Errorf("an unknown kind: %v, and in the root package: %v", err, rootErr)
	}
	for i, err := range []error{
		c.Apply(w.ctx, corev1ac.ConfigMap("a", "no-such-namespace")), c.Patch(w.ctx, w.configMap("a"), applyPatch, guarded.Share),
		c.Update(w.ctx, w.configMap("a")), c.Delete(w.ctx, w.configMap("a")),
	} {
		if !apierrors.IsNotFound(err) {
			t.Errorf("case %d: %v", i, err)
		}
	}
	if err := c.Patch(w.ctx, w.configMap("a", "not a key", ""), applyPatch); !apierrors.IsInvalid(err) || fieldwarden.Condition(err).Reason != "Invalid" {
		t.Errorf("an invalid object: %v", err)
	}
	if _, err := guarded.NewClient(w.admin, w.config, fieldwarden.Options{Set: "app"}); err == nil {
		t.Error("a set was accepted")
	}
}

// It is not parallel, because the metrics are the whole process's.
func TestEveryRequestShowsInTheMetrics(t *testing.T) {
	w := newWorld(t)
	c := w.guard(w.uncached())
	count := func() (total int) {
		for _, family := range lab.Must(metrics.Registry.Gather())(t) {
			for _, metric := range family.GetMetric() {
				if family.GetName() == "rest_client_requests_total" && strings.Contains(metric.String(), "PATCH") {
					total += int(metric.GetCounter().GetValue())
				}
			}
		}
		return total
	}
	before := count()
	w.Must(c.Patch(w.ctx, w.configMap("app", "a", "1"), applyPatch))
	if counted, made := count()-before, w.requests.Take("PATCH"); counted != 2 || len(made) != 2 {
		t.Errorf("%d were counted of %q", counted, made)
	}
}

func TestARoleWithoutListOrWatchIsEnough(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.config = w.User(`{apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, update, delete]}`)
	c := w.guard(w.uncached())
	for _, value := range []string{"1", "2", "2"} {
		w.Must(c.Patch(w.ctx, w.configMap("app", "a", value), applyPatch))
	}
	w.Must(c.Update(w.ctx, w.live("app")))
	w.Must(c.Delete(w.ctx, w.configMap("app")))
	w.wantRefusal("with no right to Events", plan.Foreign, c.Delete(w.ctx, w.make("a-user", w.configMap("theirs", "a", "1"))))
}

func TestTheRootClientTakesApplyConfigurationsAndWarnsOfADroppedStatus(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	root := lab.Must(fieldwarden.New(w.config, fieldwarden.Options{FieldManager: us}))(t)
	configuration := lab.Must(fieldwarden.FromApplyConfiguration(corev1ac.ConfigMap("app", w.Namespace).WithData(map[string]string{"a": "1"})))(t)
	withStatus := w.deployment("with", "app:1")
	withStatus.Status.Replicas = 3
	result := lab.Must(root.Apply(w.ctx, configuration, w.deployment("without", "app:1"), withStatus))(t)
	w.wantData("app", "a", "1")
	for i, step := range result.Steps {
		if warned := slices.ContainsFunc(step.Warnings, func(text string) bool { return strings.Contains(text, "status") }); warned != (i == 2) {
			t.Errorf("%s has the warnings %q", step.Object, step.Warnings)
		}
	}
}
