package fakecluster_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/fakecluster"
)

func createYAML(t *testing.T, c client.Client, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal([]byte(text), obj))
	must(t, c.Create(t.Context(), obj))
	return obj
}

func awaitGone(t *testing.T, c client.Client, obj client.Object) {
	t.Helper()
	eventually(t, obj.GetName()+" is gone", func() bool {
		return apierrors.IsNotFound(c.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
	})
}

func TestDeletingACRDCollectsWhatItsObjectsOwned(t *testing.T) {
	t.Parallel()
	owner, dependent := widget("owner"), pod("dependent")
	owner.UID = "owner"
	must(t, controllerutil.SetControllerReference(owner, dependent, widgetScheme()))
	c := fakecluster.Start(t, fakecluster.WithControllers(), fakecluster.WithCRDs(conformance.CRD()),
		fakecluster.WithScheme(widgetScheme()), fakecluster.WithObjects(owner, dependent)).Client()
	reread(t, c, dependent)
	crd := object("apiextensions.k8s.io/v1", "CustomResourceDefinition", conformance.CRD().Name, nil)
	must(t, c.Delete(t.Context(), crd))
	awaitGone(t, c, dependent)
}

func TestAForegroundDeleteReachesWhatDoesNotBlockIt(t *testing.T) {
	t.Parallel()
	top, middle, bottom := pod("top"), pod("middle"), pod("bottom")
	top.UID, middle.UID, middle.Finalizers = "top", "middle", []string{heldBy}
	must(t, controllerutil.SetControllerReference(top, middle, widgetScheme()))
	must(t, controllerutil.SetOwnerReference(middle, bottom, widgetScheme()))
	c := fakecluster.Start(t, fakecluster.WithControllers(), fakecluster.WithObjects(top, middle, bottom)).Client()
	must(t, c.Delete(t.Context(), top, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	awaitGone(t, c, bottom)
}

func TestADeletedNamespaceWaitsForItsFinalizersAndGoes(t *testing.T) {
	t.Parallel()
	ctx, held, plain := t.Context(), widget("held"), pod("plain")
	held.Finalizers, plain.Finalizers = []string{heldBy}, []string{metav1.FinalizerOrphanDependents}
	c := fakecluster.Start(t, fakecluster.WithControllers(), fakecluster.WithScheme(widgetScheme()), fakecluster.WithObjects(held, plain)).Client()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "default"}}
	must(t, c.Delete(ctx, account))
	eventually(t, "the default account is back", func() bool { return c.Get(ctx, client.ObjectKeyFromObject(account), account) == nil })

	shop := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	must(t, c.Delete(ctx, shop))
	awaitGone(t, c, plain)
	awaitGone(t, c, account)
	eventually(t, "the held object is being deleted", func() bool { return reread(t, c, held).DeletionTimestamp != nil })
	reread(t, c, shop)
	held = reread(t, c, held)
	held.Finalizers = nil
	must(t, c.Update(ctx, held))
	awaitGone(t, c, shop)
}

func TestControllersFillInTheAggregatedRoles(t *testing.T) {
	t.Parallel()
	cluster := fakecluster.Start(t, fakecluster.WithControllers())
	createYAML(t, cluster.Client(), `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: ann},
		roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: ann}]}`)
	config := cluster.Config()
	config.Impersonate.UserName = "ann"
	ann, err := client.New(config, client.Options{})
	must(t, err)
	must(t, ann.List(t.Context(), &corev1.PodList{}))
	if err := ann.List(t.Context(), &corev1.SecretList{}); !apierrors.IsForbidden(err) {
		t.Errorf("a viewer's list of Secrets gave %v", err)
	}
}

func TestWorkloadsBecomeReadyAndKeepAStatusThatTheTestWrites(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), fakecluster.Start(t, fakecluster.WithReadyWorkloads()).Client()
	const (
		containers = "containers: [{name: a, image: a}]"
		workload   = "selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {" + containers + "}}"
	)
	becomesReady := func(kind, spec string) *unstructured.Unstructured {
		apiVersion, kind, _ := strings.Cut(kind, " ")
		obj := createYAML(t, c, "{apiVersion: "+apiVersion+", kind: "+kind+", metadata: {namespace: default, name: a}, spec: {"+spec+"}}")
		created := obj.GetResourceVersion()
		eventually(t, kind+" is ready", func() bool {
			must(t, c.Get(ctx, client.ObjectKeyFromObject(obj), obj))
			result, err := status.Compute(obj)
			return err == nil && result.Status == status.CurrentStatus && obj.GetResourceVersion() != created
		})
		return obj
	}
	becomesReady("apps/v1 Deployment", workload+", replicas: 2")
	web := reread(t, c, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}})
	web.Status.ReadyReplicas, web.Status.AvailableReplicas = 0, 0
	must(t, c.Status().Update(ctx, web))

	becomesReady("apps/v1 ReplicaSet", workload)
	becomesReady("apps/v1 StatefulSet", workload)
	becomesReady("apps/v1 DaemonSet", workload)
	becomesReady("batch/v1 Job", "template: {spec: {restartPolicy: Never, "+containers+"}}")
	becomesReady("v1 PersistentVolumeClaim", "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}")
	becomesReady("v1 Service", "type: LoadBalancer, ports: [{port: 80}]")
	running := becomesReady("v1 Pod", "nodeName: one, "+containers)
	must(t, c.Delete(ctx, running))
	awaitGone(t, c, running)

	if web = reread(t, c, web); web.Status.ReadyReplicas != 0 {
		t.Errorf("the test's status was replaced by %+v", web.Status)
	}
	web.Spec.Replicas = new(int32(3))
	must(t, c.Update(ctx, web))
	eventually(t, "the new generation is ready", func() bool { return reread(t, c, web).Status.ReadyReplicas == 3 })
}

func TestAnIndexedJobListsItsIndexes(t *testing.T) {
	t.Parallel()
	c := fakecluster.Start(t, fakecluster.WithReadyWorkloads()).Client()
	for completions, want := range map[string]string{"1": "0", "2": "0,1", "5": "0-4"} {
		created := createYAML(t, c, `{apiVersion: batch/v1, kind: Job, metadata: {namespace: default, generateName: a}, spec: {
			completionMode: Indexed, completions: `+completions+`, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`)
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: created.GetName()}}
		eventually(t, "the Job is complete", func() bool { return reread(t, c, job).Status.CompletionTime != nil })
		if got := reread(t, c, job).Status.CompletedIndexes; got != want {
			t.Errorf("%s completions gave the indexes %q", completions, got)
		}
	}
}

func TestAClaimGetsAVolumeGrowsAndOutlivesItsPod(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c := fakecluster.Start(t, withShop(), fakecluster.WithReadyWorkloads(), fakecluster.WithControllers(), fakecluster.WithObjectDefaults()).Client()
	create := func(name string) *corev1.PersistentVolumeClaim {
		createYAML(t, c, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: `+name+`},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(name)}
		eventually(t, "the claim is bound", func() bool { return reread(t, c, claim).Status.Phase == corev1.ClaimBound })
		return reread(t, c, claim)
	}
	claim, unused := create("data"), create("unused")
	volume := reread(t, c, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName}})
	if volume.Status.Phase != corev1.VolumeBound || volume.Spec.ClaimRef.UID != claim.UID {
		t.Errorf("the claim's volume is %+v", volume)
	}
	claim.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("2Gi")
	must(t, c.Update(ctx, claim))
	eventually(t, "the claim has grown", func() bool { return reread(t, c, claim).Status.Capacity.Storage().String() == "2Gi" })

	user := createYAML(t, c, `{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: a}, spec: {
		nodeName: one, containers: [{name: a, image: a}], volumes: [{name: a, persistentVolumeClaim: {claimName: data}}]}}`)
	must(t, c.Delete(ctx, claim))
	must(t, c.Delete(ctx, unused))
	awaitGone(t, c, unused)
	reread(t, c, claim)
	must(t, c.Delete(ctx, user))
	awaitGone(t, c, claim)
	awaitGone(t, c, volume)
}

func TestAStuckWebhookHoldsUpOnlyItsOwnObjects(t *testing.T) {
	t.Parallel()
	called, release := make(chan struct{}, 1), make(chan struct{})
	hook := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		called <- struct{}{}
		<-release
	}))
	defer hook.Close()
	free := sync.OnceFunc(func() { close(release) })
	defer free()
	ctx, first, stuck, second, other := t.Context(), pod("first"), pod("stuck"), pod("second"), pod("other")
	first.UID, second.UID, stuck.Labels = "first", "second", map[string]string{"hooked": "yes"}
	must(t, controllerutil.SetControllerReference(first, stuck, widgetScheme()))
	must(t, controllerutil.SetControllerReference(second, other, widgetScheme()))
	c := fakecluster.Start(t, fakecluster.WithControllers(), fakecluster.WithObjects(first, stuck, second, other)).Client()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})
	createYAML(t, c, fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a}, webhooks: [{
		name: a.example.com, clientConfig: {url: %q, caBundle: %s}, sideEffects: None, admissionReviewVersions: [v1],
		timeoutSeconds: 30, failurePolicy: Ignore, objectSelector: {matchLabels: {hooked: "yes"}},
		rules: [{operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}]}`, hook.URL, mustJSON(authority)))
	must(t, c.Delete(ctx, first))
	<-called
	must(t, c.Delete(ctx, second))
	awaitGone(t, c, other)
	reread(t, c, stuck) // it would have gone first, at the webhook's timeout, if the collector had waited for it
	free()
	awaitGone(t, c, stuck)
}

func TestTheBuilderStartsEmptyAndItsPoliciesNeedNoNamespace(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), fakecluster.NewClientBuilder().Build(t)
	var roles rbacv1.ClusterRoleList
	if must(t, c.List(ctx, &roles)); len(roles.Items) > 0 {
		t.Errorf("it has %d roles", len(roles.Items))
	}
	createYAML(t, c, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: names}, spec: {
		matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]},
		validations: [{expression: "object.metadata.name == 'good'"}]}}`)
	must(t, c.Create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "names"},
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: "names", ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}))
	must(t, c.Create(ctx, pod("good")))
	if err := c.Create(ctx, pod("bad")); !apierrors.IsInvalid(err) {
		t.Errorf("a Pod that the policy refuses gave %v", err)
	}
	checking := fakecluster.NewClientBuilder().WithOptions(fakecluster.WithNamespaceCheck()).Build(t)
	if err := checking.Create(ctx, pod("stray")); !apierrors.IsNotFound(err) {
		t.Errorf("with the check, a Pod in a missing namespace gave %v", err)
	}
}

func TestAWriteToStatusOwnsTheLabelsThatItSends(t *testing.T) {
	t.Parallel()
	c := fakecluster.Start(t, fakecluster.WithCRDs(conformance.CRD()), fakecluster.WithScheme(widgetScheme()), fakecluster.WithObjects(widget("one"))).Client()
	labelled := object("conformance.fieldwarden.io/v1", "Widget", "one", nil)
	labelled.SetLabels(map[string]string{"tier": "web"})
	must(t, c.Status().Apply(t.Context(), client.ApplyConfigurationFromUnstructured(labelled), client.FieldOwner("reporter")))
	if owners := string(mustJSON(labelled.GetManagedFields())); !strings.Contains(owners, "f:tier") {
		t.Errorf("Kubernetes 1.34 would record the label, and the owners are %s", owners)
	}
}
