package fakecluster_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/fakecluster"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

func crdCluster(t *testing.T, options ...fakecluster.Option) *fakecluster.Cluster {
	t.Helper()
	scheme := widgetScheme()
	must(t, apiextensionsv1.AddToScheme(scheme))
	return fakecluster.Start(t, append(options, withShop(), fakecluster.WithScheme(scheme))...)
}

// documentURL returns where the Widget's OpenAPI document is, hash and all.
func documentURL(t *testing.T, cluster *fakecluster.Cluster) string {
	t.Helper()
	paths, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config()).OpenAPIV3().Paths()
	must(t, err)
	if document, ok := paths["apis/"+widgetKind.GroupVersion().String()]; ok {
		return document.ServerRelativeURL()
	}
	return ""
}

func TestACRDTakesEffectBeforeItsWriteReturns(t *testing.T) {
	t.Parallel()
	cluster := crdCluster(t)
	ctx, c, crd := t.Context(), cluster.Client(), conformance.CRD()
	must(t, c.Create(ctx, crd))
	if crd = reread(t, c, crd); !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		t.Fatalf("conditions %v", crd.Status.Conditions)
	}
	w := widget("one")
	if must(t, c.Create(ctx, w)); w.Spec.Colour != "red" {
		t.Errorf("the default colour is %q", w.Spec.Colour)
	}
	events, err := c.Watch(ctx, &WidgetList{})
	must(t, err)
	defer events.Stop()
	<-events.ResultChan()

	before := documentURL(t, cluster)
	crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["colour"].Default.Raw = []byte(`"blue"`)
	must(t, c.Update(ctx, crd))
	w = widget("two")
	if must(t, c.Create(ctx, w)); w.Spec.Colour != "blue" {
		t.Errorf("after the change, the default colour is %q", w.Spec.Colour)
	}
	if after := documentURL(t, cluster); after == before || !strings.Contains(after, "?hash=") {
		t.Errorf("the document moved from %s to %s", before, after)
	}
	for range events.ResultChan() { //nolint:revive // The watch on the old schema must end.
	}
}

func TestADeletedCRDWaitsForItsObjects(t *testing.T) {
	t.Parallel()
	held := widget("held")
	held.Finalizers = []string{"example.com/hold"}
	cluster := crdCluster(t, fakecluster.WithCRDs(conformance.CRD()), fakecluster.WithObjects(held, widget("free")))
	ctx, c, crd := t.Context(), cluster.Client(), conformance.CRD()
	must(t, c.Delete(ctx, crd))
	expectNames(t, listed(t, c, &WidgetList{}), "held")
	if err := c.Create(ctx, widget("late")); !apierrors.IsForbidden(err) {
		t.Errorf("a create during the deletion gave %v", err)
	}
	held = reread(t, c, held)
	held.Finalizers = nil
	must(t, c.Update(ctx, held))
	if err := c.Get(ctx, client.ObjectKeyFromObject(crd), crd); !apierrors.IsNotFound(err) || documentURL(t, cluster) != "" {
		t.Errorf("after its last object, the CRD gave %v and its document is at %q", err, documentURL(t, cluster))
	}
}

func TestACRDWaitsForItsNamesToBeFree(t *testing.T) {
	t.Parallel()
	c := crdCluster(t, fakecluster.WithCRDs(conformance.CRD())).Client()
	rival := conformance.CRD()
	rival.Name, rival.Spec.Names.Plural = "rivals."+rival.Spec.Group, "rivals"
	must(t, c.Create(t.Context(), rival))
	if apihelpers.IsCRDConditionTrue(reread(t, c, rival), apiextensionsv1.Established) {
		t.Error("two CRDs of one kind are established")
	}
	must(t, c.Delete(t.Context(), conformance.CRD()))
	if !apihelpers.IsCRDConditionTrue(reread(t, c, rival), apiextensionsv1.Established) {
		t.Error("the kind is free, and its CRD is not established")
	}
}

func TestAConversionWebhookBehindAServiceIsNeverDialled(t *testing.T) {
	t.Parallel()
	crd := conformance.CRD()
	second := *crd.Spec.Versions[0].DeepCopy()
	second.Name, second.Storage = "v2", false
	crd.Spec.Versions = append(crd.Spec.Versions, second)
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: "Webhook", Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{Namespace: "system", Name: "hook"}},
	}}
	c := crdCluster(t, fakecluster.WithCRDs(crd)).Client()
	must(t, c.Create(t.Context(), widget("one")))
	other := object(widgetKind.Group+"/v2", "Widget", "one", nil)
	if err := c.Get(t.Context(), client.ObjectKeyFromObject(other), other); err == nil || !strings.Contains(err.Error(), "cannot reach the Service system/hook") {
		t.Errorf("a read in the other version gave %v", err)
	}
}

func TestACRDIsDeletedWithoutItsConversionWebhook(t *testing.T) {
	t.Parallel()
	c := fakecluster.Start(t, withShop()).Client()
	crd := createYAML(t, c, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.example.com}, spec: {
		group: example.com, scope: Namespaced, names: {kind: Thing, plural: things},
		conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: shop, name: down}}}},
		versions: [{name: v1, served: true, storage: false, schema: &any {openAPIV3Schema: {type: object}}},
			{name: v2, served: true, storage: true, schema: *any}]}}`)
	must(t, c.Create(t.Context(), object("example.com/v2", "Thing", "one", nil)))
	must(t, c.Delete(t.Context(), crd))
	awaitGone(t, c, crd)
}

// Each CRD has a group of its own. The time runs from the create until a client has the new schema.
func BenchmarkANewCRDAmongTwoHundred(b *testing.B) {
	made := 0
	next := func() *apiextensionsv1.CustomResourceDefinition {
		made++
		crd := conformance.CRD()
		crd.Spec.Group = fmt.Sprintf("g%d.example.com", made)
		crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
		return crd
	}
	config := fakecluster.Start(b).Config()
	crds, schemas := apiextensionsclient.NewForConfigOrDie(config).CustomResourceDefinitions(), discovery.NewDiscoveryClientForConfigOrDie(config)
	add := func() string {
		crd := lab.Must(crds.Create(b.Context(), next(), metav1.CreateOptions{}))(b)
		lab.Must(lab.Must(schemas.OpenAPIV3().Paths())(b)["apis/"+crd.Spec.Group+"/v1"].Schema("application/json"))(b)
		return crd.Name
	}
	for range 200 {
		add()
	}
	for b.Loop() {
		name := add()
		b.StopTimer()
		if err := crds.Delete(b.Context(), name, metav1.DeleteOptions{}); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
	}
}
