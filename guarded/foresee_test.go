package guarded_test

import (
	"bytes"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/internal/tree"
	"github.com/fieldwarden/fieldwarden/plan"
)

// neverBehind returns a client whose reads stand for a cache that has every write, and are not counted.
func (w *world) neverBehind() client.Client { return w.readingFrom(w.admin) }

// The root Client always sends a dry run, so it shows what each change should come to.
func TestAChangeWithNoDryRunEndsAsOneWithADryRunDoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	root := lab.Must(fieldwarden.New(w.Config(), fieldwarden.Options{FieldManager: us}))(t)
	c := w.guard(w.neverBehind())
	w.Must(c.Patch(w.ctx, w.deployment("warm-up", "app:1"), applyPatch))
	w.Must(c.Patch(w.ctx, w.deployment("warm-up", "app:2"), applyPatch))
	const unlimited = 100
	for name, change := range map[string]struct {
		edit     func(*appsv1.DeploymentSpec)
		requests int
	}{
		"image":    {func(s *appsv1.DeploymentSpec) { s.Template.Spec.Containers[0].Image = "app:2" }, 1},
		"replicas": {func(s *appsv1.DeploymentSpec) { s.Replicas = new(int32(3)) }, 1},
		"mirrored": {func(s *appsv1.DeploymentSpec) { s.Template.Spec.ServiceAccountName = "second" }, 2},
		"dropped":  {func(s *appsv1.DeploymentSpec) { s.Template.Spec.ServiceAccountName = "" }, unlimited},
		"added":    {func(s *appsv1.DeploymentSpec) { s.Template.Spec.Containers[0].WorkingDir = "/" }, 2},
		"invalid":  {func(s *appsv1.DeploymentSpec) { s.Strategy.Type = appsv1.RecreateDeploymentStrategyType }, unlimited},
		"reordered": {func(s *appsv1.DeploymentSpec) {
			env := s.Template.Spec.Containers[0].Env
			s.Replicas, env[0], env[1] = new(int32(3)), env[1], env[0]
		}, 2},
	} {
		build := func(changed bool) *appsv1.Deployment {
			object := w.deployment(name, "app:1")
			spec := &object.Spec
			spec.Replicas, spec.Strategy.Type = new(int32(2)), appsv1.RollingUpdateDeploymentStrategyType
			spec.Template.Spec.ServiceAccountName = "first"
			spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A", Value: "1"}, {Name: "B", Value: "2"}}
			if changed {
				change.edit(spec)
			}
			return object
		}
		key := w.Parsef(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}}`, name)
		lab.Must(root.Apply(w.ctx, build(false)))(t)
		lab.Must(root.Apply(w.ctx, build(true)))(t)
		want := w.Get(key)
		w.Delete(key)

		w.Must(c.Patch(w.ctx, build(false), applyPatch))
		w.costs(name, change.requests, func() error { return c.Patch(w.ctx, build(true), applyPatch) })
		if got := w.Get(key); !tree.Equal(got.Object["spec"], want.Object["spec"]) {
			t.Errorf("%s: the spec is\n%v, want\n%v", name, got.Object["spec"], want.Object["spec"])
		}
		w.Patch("a-controller", key, `{status: {replicas: 1}}`, "status")
		w.costs(name+", and then no change", 0, func() error { return c.Patch(w.ctx, build(true), applyPatch) })
	}
}

func TestAChangeThatTheServerRejectsIsExplainedAndStoresNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.guard(w.neverBehind())
	apply := func(value string) error {
		object := w.configMap("frozen", "a", value)
		object.Immutable = new(true)
		return c.Patch(w.ctx, object, applyPatch)
	}
	w.Must(apply("1"))
	before := w.live("frozen")
	if err := apply("2"); err == nil || !strings.Contains(err.Error(), "Recreate") {
		t.Errorf("the error does not name the option that would help: %v", err)
	}
	w.wantUntouched(before)

	w.Must(c.Patch(w.ctx, w.configMap("shared", "a", "1"), applyPatch))
	w.Apply("another", w.Parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {a: "1"}}`))
	w.wantRefusal("a change of a value that another has applied too", plan.Conflicting, c.Patch(w.ctx, w.configMap("shared", "a", "2"), applyPatch))
	w.wantData("shared", "a", "1")
}

// The proxy stands for a mutating webhook: it changes a value in each write, dry runs included.
func TestAValueThatAdmissionChangedIsAppliedOnceTheWebhookIsGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var mutating atomic.Bool
	w.config = w.Proxy(func(x *testproxy.Exchange) {
		if mutating.Load() && x.Method != http.MethodGet {
			x.Body = bytes.ReplaceAll(x.Body, []byte("docker.io"), []byte("mirror.io"))
		}
	}).Config()
	c := w.guard(w.neverBehind())
	apply := func(name, image string) metav1.Object {
		object := w.configMap(name, "image", image)
		w.Must(c.Patch(w.ctx, object, applyPatch))
		return object
	}
	apply("changed", "docker.io/app:1")
	mutating.Store(true)
	for _, name := range []string{"created", "changed"} {
		stored := apply(name, "docker.io/app:2")
		w.wantData(name, "image", "mirror.io/app:2")
		if again := apply(name, "docker.io/app:2"); again.GetResourceVersion() != stored.GetResourceVersion() {
			t.Errorf("%s was written again while the webhook was there", name)
		}
	}
	mutating.Store(false)
	for _, name := range []string{"created", "changed"} {
		apply(name, "docker.io/app:2")
		w.wantData(name, "image", "docker.io/app:2")
	}
}
