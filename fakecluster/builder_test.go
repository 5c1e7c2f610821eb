package fakecluster_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fieldwarden/fieldwarden/fakecluster"
)

func builder() *fakecluster.ClientBuilder {
	return fakecluster.NewClientBuilder().WithScheme(sloppyScheme())
}

func listed(t *testing.T, c client.Client, list client.ObjectList, options ...client.ListOption) (names []string) {
	t.Helper()
	must(t, c.List(t.Context(), list, options...))
	must(t, meta.EachListItem(list, func(item runtime.Object) error {
		names = append(names, item.(client.Object).GetName())
		return nil
	}))
	return names
}

func expectNames(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSeedsKeepWhatTheyWereGiven(t *testing.T) {
	t.Parallel()
	then := metav1.NewTime(time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC))
	given := metav1.ObjectMeta{
		Namespace: "shop", Name: "Not_A_Valid_Name", UID: "fixed", ResourceVersion: "42", Generation: 7,
		CreationTimestamp: then, DeletionTimestamp: &then, Finalizers: []string{"example.com/hold"},
		ManagedFields: []metav1.ManagedFieldsEntry{{
			Manager: "old", Operation: "Apply", APIVersion: "v1", Time: &then, FieldsType: "FieldsV1",
			FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:finalizers":{}}}`),
		}},
	}
	p := &corev1.Pod{ObjectMeta: *given.DeepCopy(), Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	w := &Widget{ObjectMeta: *given.DeepCopy(), Status: WidgetStatus{Phase: "Ready"}}
	c := builder().WithObjects(p, w).WithStatusSubresource(w).Build(t)
	gotPod, gotWidget := reread(t, c, p), reread(t, c, w)
	if diff := cmp.Diff(given, gotPod.ObjectMeta) + cmp.Diff(given, gotWidget.ObjectMeta) +
		cmp.Diff(p.Status, gotPod.Status) + cmp.Diff(w.Status, gotWidget.Status); diff != "" {
		t.Error(diff)
	}
}

func TestASeedCanBeUpdatedWithoutReadingItFirst(t *testing.T) {
	t.Parallel()
	w, noNamespace := widget("one"), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "loose"}}
	c := builder().WithObjects(w, noNamespace).Build(t)
	w.Spec.Size = 2
	must(t, c.Update(t.Context(), w))
	if w.ResourceVersion != "1000" || w.Generation != 2 {
		t.Errorf("resourceVersion %s and generation %d, want 1000 and 2", w.ResourceVersion, w.Generation)
	}
	if got := reread(t, c, noNamespace).Namespace; got != "default" {
		t.Errorf("the seed with no namespace is in %q", got)
	}
	must(t, c.Update(t.Context(), noNamespace))
}

func TestFixturesWithNoUIDOwnAndAreOwned(t *testing.T) {
	t.Parallel()
	owner, namesake, seeded, later := widget("one"), widget("one"), pod("seeded"), pod("later")
	namesake.Namespace = "elsewhere"
	must(t, controllerutil.SetControllerReference(owner, seeded, sloppyScheme()))
	c := builder().WithObjects(seeded, owner, namesake).Build(t)
	must(t, c.Update(t.Context(), seeded))
	must(t, controllerutil.SetControllerReference(owner, later, c.Scheme()))
	must(t, c.Create(t.Context(), later))
	for _, dependent := range []client.Object{seeded, later} {
		if got := reread(t, c, dependent); !metav1.IsControlledBy(got, reread(t, c, owner)) || metav1.IsControlledBy(got, reread(t, c, namesake)) {
			t.Errorf("%s has the owners %v, want the uid %s", got.GetName(), got.GetOwnerReferences(), owner.UID)
		}
	}
}

func TestAFixtureWithAResourceVersionIsLeftAlone(t *testing.T) {
	t.Parallel()
	shared := widget("one")
	shared.ResourceVersion = "7"
	before := shared.DeepCopyObject()
	builder().WithObjects(shared).Build(t)
	if diff := cmp.Diff(before, shared); diff != "" {
		t.Error(diff)
	}
}

func TestATrackerFailsTheTestAndNamesWhatToUse(t *testing.T) {
	t.Parallel()
	r := &recorder{T: t}
	builder().WithObjectTracker(clienttesting.NewObjectTracker(sloppyScheme(), nil)).Build(r)
	if !strings.Contains(r.failure, "WithObjectTracker") || !strings.Contains(r.failure, "Config()") {
		t.Errorf("the failure is %q", r.failure)
	}
}

func TestLaterWritesAreValidatedUnlessThatIsTurnedOff(t *testing.T) {
	t.Parallel()
	for _, lenient := range []bool{false, true} {
		bare, b := &appsv1.Deployment{ObjectMeta: named("bare")}, builder()
		if lenient {
			b.WithOptions(fakecluster.WithoutValidation())
		}
		c := b.WithObjects(bare).Build(t)
		bare.Status.Replicas = 1
		must(t, c.Status().Update(t.Context(), bare))
		for _, err := range []error{c.Update(t.Context(), bare), c.Create(t.Context(), &corev1.Pod{ObjectMeta: named("empty")})} {
			if lenient && err != nil || !lenient && !apierrors.IsInvalid(err) {
				t.Errorf("without validation %t: got %v", lenient, err)
			}
		}
	}
}

func TestListsAndRuntimeObjectsAreSeeded(t *testing.T) {
	t.Parallel()
	loose := object(widgetKind.GroupVersion().String(), "Widget", "d", doc{"spec": doc{"size": 1, "tags": []string{"plain Go values"}}})
	c := builder().WithLists(&WidgetList{Items: []Widget{*widget("a"), *widget("b")}}).
		WithRuntimeObjects(widget("c"), &unstructured.UnstructuredList{Items: []unstructured.Unstructured{*loose}}).Build(t)
	expectNames(t, listed(t, c, &WidgetList{}, client.InNamespace("shop")), "a", "b", "c", "d")
	expectNames(t, listed(t, c, &corev1.NamespaceList{}))
	heads := &metav1.PartialObjectMetadataList{}
	heads.SetGroupVersionKind(widgetKind.GroupVersion().WithKind("WidgetList"))
	expectNames(t, listed(t, c, heads, client.Limit(2)), "a", "b")
}

func TestStatusIsASubresourceOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	w := widget("one")
	w.Status.Phase = "Ready"
	plain := builder().Build(t)
	must(t, plain.Create(t.Context(), w))
	if err := plain.Status().Update(t.Context(), w); !apierrors.IsNotFound(err) || w.Status.Phase != "Ready" {
		t.Errorf("without the subresource: error %v, phase %q", err, w.Status.Phase)
	}
	w.ResourceVersion = ""
	must(t, builder().WithStatusSubresource(w).Build(t).Create(t.Context(), w))
	if w.Status.Phase != "" {
		t.Errorf("with the subresource, a create stored the phase %q", w.Status.Phase)
	}
}

func TestAMadeCRDTakesItsScopeFromUse(t *testing.T) {
	t.Parallel()
	for _, namespace := range []string{"", "shop"} {
		c := builder().Build(t)
		events, err := c.Watch(t.Context(), &WidgetList{})
		must(t, err)
		defer events.Stop()
		w := &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "one"}}
		must(t, c.Create(t.Context(), w))
		if namespaced, err := c.IsObjectNamespaced(w); err != nil || namespaced != (namespace != "") || reread(t, c, w).Namespace != namespace {
			t.Errorf("created in %q: namespaced %t, error %v", namespace, namespaced, err)
		}
		if event := <-events.ResultChan(); event.Type != watch.Added {
			t.Errorf("the watch that was open before got %v", event)
		}
	}
}

func TestARESTMapperGivesScopeAndPlural(t *testing.T) {
	t.Parallel()
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.AddSpecific(widgetKind, widgetKind.GroupVersion().WithResource("gizmos"), widgetKind.GroupVersion().WithResource("gizmo"), meta.RESTScopeRoot)
	cluster := builder().WithRESTMapper(mapper).Start(t)
	must(t, cluster.Client().Create(t.Context(), widget("one")))
	if got := cluster.Requests()[0].String(); got != "create gizmos one" || cluster.Client().RESTMapper() != mapper {
		t.Errorf("the request was %q", got)
	}
}

func TestAnyKindWorksWithoutACRD(t *testing.T) {
	t.Parallel()
	scheme := runtime.NewScheme()
	must(t, policyv1beta1.AddToScheme(scheme))
	c := fakecluster.NewClientBuilder().WithScheme(scheme).Build(t)
	scheme.AddKnownTypes(widgetKind.GroupVersion(), &Widget{}, &WidgetList{}) // late, which the fake client allows
	for _, obj := range []client.Object{
		widget("late"),
		object("unheard.example.com/v1", "Policy", "unstructured", doc{"rules": []any{"a"}}),
		&policyv1beta1.PodDisruptionBudget{ObjectMeta: named("removed-version")},
	} {
		must(t, c.Create(t.Context(), obj))
		must(t, c.Delete(t.Context(), reread(t, c, obj)))
	}
}

func TestIndexesAndServerFieldsSelectTogether(t *testing.T) {
	t.Parallel()
	a, b, other := pod("a"), pod("b"), pod("c")
	b.Spec.NodeName, other.Spec.Containers[0].Image = "node", "other:1"
	c := builder().WithObjects(a, b, other).WithIndex(&corev1.Pod{}, "image", func(obj client.Object) []string {
		return []string{obj.(*corev1.Pod).Spec.Containers[0].Image}
	}).Build(t)
	expectNames(t, listed(t, c, &corev1.PodList{}, client.MatchingFields{"image": "app:1"}), "a", "b")
	expectNames(t, listed(t, c, &corev1.PodList{}, client.MatchingFields{"image": "other:1"}, client.Limit(1)), "c")
	expectNames(t, listed(t, c, &corev1.PodList{}, client.MatchingFields{"image": "app:1", "spec.nodeName": "node"}), "b")
	if err := c.List(t.Context(), &corev1.PodList{}, client.MatchingFields{"unindexed": "x"}); !apierrors.IsBadRequest(err) {
		t.Errorf("a field with no index gave %v", err)
	}
}

func TestInterceptorsComeFirst(t *testing.T) {
	t.Parallel()
	refused := errors.New("refused")
	c := builder().WithObjects(widget("one")).WithInterceptorFuncs(interceptor.Funcs{
		Delete: func(context.Context, client.WithWatch, client.Object, ...client.DeleteOption) error { return refused },
	}).Build(t)
	if err := c.Delete(t.Context(), widget("one")); !errors.Is(err, refused) {
		t.Errorf("got %v", err)
	}
	must(t, c.DeleteAllOf(t.Context(), &Widget{}, client.InNamespace("shop")))
	expectNames(t, listed(t, c, &WidgetList{}))
}

func TestSubresourcesOfBuiltInKinds(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), pod("one")
	d, account := &appsv1.Deployment{ObjectMeta: named("web")}, &corev1.ServiceAccount{ObjectMeta: named("robot")}
	c := builder().WithObjects(p, d, account).WithOptions(fakecluster.WithoutValidation()).Build(t)

	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 4}}
	must(t, c.SubResource("scale").Update(ctx, d, client.WithSubResourceBody(scale)))
	if got := *reread(t, c, d).Spec.Replicas; got != 4 {
		t.Errorf("%d replicas after scaling to 4", got)
	}
	token := &authenticationv1.TokenRequest{}
	if must(t, c.SubResource("token").Create(ctx, account, token)); token.Status.Token == "" {
		t.Error("no token")
	}
	p.Spec.EphemeralContainers, p.Spec.Hostname = []corev1.EphemeralContainer{{TargetContainerName: "app"}}, "ignored"
	if must(t, c.SubResource("ephemeralcontainers").Update(ctx, p)); len(p.Spec.EphemeralContainers) != 1 || p.Spec.Hostname != "" {
		t.Errorf("after adding an ephemeral container: %+v", p.Spec)
	}
	must(t, c.SubResource("binding").Create(ctx, p, &corev1.Binding{Target: corev1.ObjectReference{Name: "node"}}))
	must(t, c.SubResource("eviction").Create(ctx, p, &policyv1.Eviction{}))
	if got := reread(t, c, p); got.Spec.NodeName != "node" || got.DeletionTimestamp == nil {
		t.Errorf("a bound and evicted Pod is on %q, deleted at %v", got.Spec.NodeName, got.DeletionTimestamp)
	}
}
