package fakecluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/fakecluster"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// withShop adds the namespace of the fixtures.
func withShop() fakecluster.Option {
	return fakecluster.WithObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}})
}

func TestTwoHundredClustersLeakNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	options := []fakecluster.Option{withShop(), fakecluster.WithCRDs(conformance.CRD()), fakecluster.WithScheme(widgetScheme())}
	for i := range 200 {
		cluster, err := fakecluster.New(options...)
		must(t, err)
		var obj client.Object = pod("one")
		var list client.ObjectList = &corev1.PodList{}
		if i%10 == 0 {
			obj, list = widget("one"), &WidgetList{}
		}
		must(t, cluster.Client().Create(t.Context(), obj))
		events, err := cluster.Client().Watch(t.Context(), list)
		must(t, err)
		<-events.ResultChan()
		cluster.Close() // with the watch open
		events.Stop()
	}
	cluster := fakecluster.Start(t, fakecluster.WithControllers(), fakecluster.WithReadyWorkloads())
	cluster.Close()
	eventually(t, "the goroutines have ended", func() bool { return goleak.Find(before) == nil })
}

// recorder stands in for a test that is meant to fail.
type recorder struct {
	*testing.T
	failure string
}

func (r *recorder) Fatalf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

func file(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestBadInputFailsTheTestByName(t *testing.T) {
	t.Parallel()
	crdText := string(mustJSON(conformance.CRD()))
	crdFile := func(old, replacement string) fakecluster.Option {
		return fakecluster.WithCRDFiles(file(t, "crd.json", strings.Replace(crdText, old, replacement, 1)))
	}
	rival := conformance.CRD()
	rival.Name, rival.Spec.Names.Plural, rival.Spec.Names.Singular = "rivals.conformance.fieldwarden.io", "rivals", "rival"
	badOwners := pod("owned")
	badOwners.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "m", Operation: "Guess"}}
	for name, test := range map[string]struct {
		option fakecluster.Option
		want   []string
	}{
		"missing file":    {fakecluster.WithCRDFiles("no/such.yaml"), []string{"no/such.yaml"}},
		"broken YAML":     {fakecluster.WithCRDFiles(file(t, "crd.yaml", "kind: [")), []string{"crd.yaml:"}},
		"no CRD":          {fakecluster.WithCRDFiles(file(t, "pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: a}}")), []string{"pod.yaml", "no CustomResourceDefinition"}},
		"bad rule":        {crdFile("self == oldSelf", "self =="), []string{"crd.json:1", "widgets.conformance", "compilation failed"}},
		"bad field type":  {crdFile(`"served":true`, `"served":"yes"`), []string{"crd.json:1", "spec.versions.served"}},
		"old CRD version": {crdFile("apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1beta1"), []string{"crd.json:1", "v1beta1"}},
		"empty CRD":       {fakecluster.WithCRDs(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "hollow"}}), []string{"hollow", "spec.group"}},
		"kind taken":      {fakecluster.WithCRDs(conformance.CRD(), rival), []string{"rivals.conformance", "already in use"}},
		"nil CRD":         {fakecluster.WithCRDs(nil), []string{"CRD 1 is nil"}},
		"nil seed":        {fakecluster.WithObjects(pod("a"), (*corev1.Pod)(nil)), []string{"seed object 2", "nil"}},
		"wrong type":      {fakecluster.WithObjects(object("apps/v1", "Deployment", "web", doc{"spec": doc{"replicas": "three"}})), []string{`Deployment "shop/web"`, "spec.replicas"}},
		"unknown kind":    {fakecluster.WithObjects(object("apps/v1", "Deploymnet", "web", nil)), []string{"Deploymnet", "not served"}},
		"not in scheme":   {fakecluster.WithObjects(widget("lost")), []string{`Widget "lost"`, "WithScheme"}},
		"no name":         {fakecluster.WithObjects(&corev1.Pod{}), []string{"seed object 1", "no name"}},
		"slash in name":   {fakecluster.WithObjects(pod("a/b")), []string{"a/b", "may not contain"}},
		"twice":           {fakecluster.WithObjects(pod("twin"), pod("twin")), []string{`Pod "shop/twin"`, "twice"}},
		"bad owners":      {fakecluster.WithObjects(badOwners), []string{"shop/owned", "managedFields"}},
		"seed file": {
			fakecluster.WithObjectFiles(file(t, "seeds.yaml", "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: [1]}")),
			[]string{"seeds.yaml:2", `"a"`, "data"},
		},
	} {
		r := &recorder{T: t}
		fakecluster.Start(r, test.option)
		for _, want := range test.want {
			if !strings.Contains(r.failure, want) {
				t.Errorf("%s: the failure %q lacks %q", name, r.failure, want)
			}
		}
	}
}

func TestFilesGiveCRDsAndObjectsWithTheirStatus(t *testing.T) {
	t.Parallel()
	seeds := file(t, "seeds.yaml", `
apiVersion: conformance.fieldwarden.io/v1
kind: Widget
metadata: {name: one, namespace: shop, uid: fixed}
spec: {size: -1}
status: {phase: Ready}
---
{apiVersion: v1, kind: Secret, metadata: {name: one, namespace: shop}, stringData: {key: value}}
`)
	c := fakecluster.Start(t, fakecluster.WithObjectFiles(seeds), fakecluster.WithScheme(widgetScheme()),
		fakecluster.WithCRDFiles(filepath.Dir(file(t, "crd.json", string(mustJSON(conformance.CRD())))))).Client()
	w := reread(t, c, widget("one"))
	if w.UID != "fixed" || w.Status.Phase != "Ready" || w.Spec.Size != -1 || w.Spec.Colour != "red" {
		t.Errorf("got %+v", w)
	}
	if got := reread(t, c, &corev1.Secret{ObjectMeta: named("one")}).Data["key"]; string(got) != "value" {
		t.Errorf("the Secret holds %q", got)
	}
	expectNames(t, listed(t, c, &corev1.NamespaceList{}), "default", "kube-node-lease", "kube-public", "kube-system", "shop")
	if err := c.Create(t.Context(), object("unheard.example.com/v1", "Thing", "one", nil)); !meta.IsNoMatchError(err) {
		t.Errorf("a kind with no CRD and no Go type gave %v", err)
	}
}

func TestNamespacesMustExist(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c := fakecluster.Start(t, fakecluster.WithScheme(widgetScheme()), fakecluster.WithObjects(pod("seed"))).Client()
	must(t, c.Create(ctx, widget("one")))
	for _, stray := range []client.Object{widget("stray"), pod("stray")} {
		stray.SetNamespace("missing")
		if err := c.Create(ctx, stray); !apierrors.IsNotFound(err) {
			t.Errorf("%T in a missing namespace: %v", stray, err)
		}
	}
	shop := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	must(t, c.Delete(ctx, shop))
	if err := c.Create(ctx, pod("late")); !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		t.Errorf("a Pod in a deleted namespace: %v", err)
	}
	shop = reread(t, c, shop)
	shop.Spec.Finalizers = nil
	must(t, c.SubResource("finalize").Update(ctx, shop))
	if err := c.Get(ctx, client.ObjectKeyFromObject(shop), shop); !apierrors.IsNotFound(err) {
		t.Errorf("a finalized namespace: %v", err)
	}
}

func TestOneClustersTokenOpensNoOther(t *testing.T) {
	t.Parallel()
	config := fakecluster.Start(t).Config()
	for _, token := range []string{"", fakecluster.Start(t).Config().BearerToken} {
		config.BearerToken = token
		if _, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsUnauthorized(err) {
			t.Errorf("token %q gave %v", token, err)
		}
	}
}

func TestAKubeconfigOpensTheClusterAndReplacesNoFile(t *testing.T) {
	t.Parallel()
	cluster, path := fakecluster.Start(t, fakecluster.WithObjects(pod("one"))), filepath.Join(t.TempDir(), "kubeconfig")
	must(t, cluster.WriteKubeconfig(path))
	info, err := os.Stat(path)
	if must(t, err); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the token is in a file of mode %v", info.Mode())
	}
	text, err := os.ReadFile(path)
	must(t, err)
	config, err := clientcmd.RESTConfigFromKubeConfig(text)
	must(t, err)
	_, err = kubernetes.NewForConfigOrDie(config).CoreV1().Pods("shop").Get(t.Context(), "one", metav1.GetOptions{})
	must(t, err)

	taken := file(t, "config", "precious")
	if err := cluster.WriteKubeconfig(taken); !errors.Is(err, os.ErrExist) || !strings.Contains(err.Error(), taken) {
		t.Errorf("a path that is taken gave %v", err)
	}
	if text, err := os.ReadFile(taken); string(text) != "precious" {
		t.Errorf("the file now holds %q, error %v", text, err)
	}
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	t.Parallel()
	const writers = 12
	c := builder().WithObjects(widget("one")).Build(t)
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() {
			setting := object(widgetKind.GroupVersion().String(), "Widget", "one", doc{"spec": doc{"settings": doc{fmt.Sprint(i): "set"}}})
			err := c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(setting), client.FieldOwner(fmt.Sprint(i)))
			if err == nil {
				err = retry.RetryOnConflict(wait.Backoff{Steps: 1000}, func() error {
					w := widget("one")
					if err := c.Get(t.Context(), client.ObjectKeyFromObject(w), w); err != nil {
						return err
					}
					w.Spec.Size++
					return c.Update(t.Context(), w)
				})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if spec := reread(t, c, widget("one")).Spec; spec.Size != writers || len(spec.Settings) != writers {
		t.Errorf("after %d writers: %+v", writers, spec)
	}
}
