package guarded_test

import (
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/guarded"
	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestAReconcilerThatSetsAllAnnotationsKeepsItsObject(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, manager := range []string{"manager", us} {
		c := w.guardWith(w.uncached(), fieldwarden.Options{FieldManager: manager})
		for _, write := range []write{
			{"update", func(w *world, c client.Client, object *corev1.ConfigMap) error {
				object.Annotations = nil
				return c.Update(w.ctx, object)
			}},
			{"merge-from-new", func(w *world, c client.Client, object *corev1.ConfigMap) error {
				patch := client.MergeFrom(object.DeepCopy())
				object.Annotations = map[string]string{"new": "1"}
				return c.Patch(w.ctx, object, patch)
			}},
			{"merge", rawPatch(types.MergePatchType, `{"metadata":{"annotations":null}}`)},
			{"strategic", rawPatch(types.StrategicMergePatchType, `{"metadata":{"annotations":null}}`)},
			{"json", rawPatch(types.JSONPatchType, `[{"op":"remove","path":"/metadata/annotations"}]`)},
			{"json-new", rawPatch(types.JSONPatchType, `[{"op":"replace","path":"/metadata/annotations","value":{"new":"1"}}]`)},
		} {
			object := w.configMap(manager + "-" + write.name)
			w.Must(c.Create(w.ctx, object))
			want := maps.Clone(object.Annotations)
			if strings.HasSuffix(write.name, "-new") {
				want["new"] = "1"
			}
			w.Must(c.Patch(w.ctx, object, mergePatch(`{"metadata":{"annotations":{"old":"1"}}}`)))
			w.Must(write.send(w, c, object))
			if got := w.live(object.Name).Annotations; !maps.Equal(got, want) {
				t.Errorf("%s has the annotations %v, want %v", object.Name, got, want)
			}
			w.Check(c.Delete(w.ctx, w.configMap(object.Name)))
		}
	}
}

func TestAnUpdateThatNamesNoManagerLeavesTheObjectToTheNameThatAppliesIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	config := rest.CopyConfig(w.config)
	config.UserAgent = "manager/v1"
	c := lab.Must(guarded.NewClient(w.uncached(), config, fieldwarden.Options{}))(t)
	object := w.configMap("app", "a", "1")
	w.Must(c.Patch(w.ctx, object, applyPatch, client.FieldOwner(us)))
	object.Data["b"] = "1"
	w.Must(c.Update(w.ctx, object))
	w.Must(c.Patch(w.ctx, w.configMap("app", "a", "2"), applyPatch, client.FieldOwner(us)))
	w.wantData("app", "a", "2")
}

func TestAnOperatorNamedManagerGoesOnUnderAnotherUser(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const rights = `{apiGroups: [""], resources: [configmaps], verbs: ["*"]}`
	before, after, stranger := w.User(rights), w.User(rights), w.User(rights)
	start := func(config *rest.Config, adopt ...string) client.Client {
		w.config = config
		return w.guardWith(w.uncached(), fieldwarden.Options{FieldManager: "manager", AdoptFrom: adopt})
	}
	parent := w.make("a-user", w.configMap("parent"))
	w.Must(start(before).Create(w.ctx, w.childOf(parent, w.configMap("child", "a", "1"))))
	w.Check(start(after).Patch(w.ctx, w.childOf(parent, w.configMap("child", "a", "1", "b", "1")), applyPatch))

	w.Must(start(before).Create(w.ctx, w.configMap("applied")))
	w.Must(start(before).Create(w.ctx, w.configMap("patched")))
	w.Must(start(stranger).Create(w.ctx, w.configMap("theirs")))
	consent, change := "manager/"+before.Impersonate.UserName, mergePatch(`{"data":{"a":"1"}}`)
	if err := start(after).Patch(w.ctx, w.configMap("patched"), change); err == nil || !strings.Contains(err.Error(), consent) {
		t.Errorf("the refusal does not name the consent %s: %v", consent, err)
	}
	for _, c := range []client.Client{start(after, consent), start(after)} {
		w.Check(c.Patch(w.ctx, w.configMap("applied", "a", "1"), applyPatch))
		w.Check(c.Patch(w.ctx, w.configMap("patched"), change))
		w.wantRefusal("another user's object", plan.Foreign, c.Patch(w.ctx, w.configMap("theirs"), change))
	}
}

func TestTheUserAnnotationIsNotPartOfAManifestOrAPlan(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	original := w.configMap("original", "a", "1")
	w.Must(w.guardWith(w.uncached(), fieldwarden.Options{FieldManager: "manager"}).Patch(w.ctx, original, applyPatch))
	if original.Annotations[ownership.UserAnnotation] == "" {
		t.Fatalf("no user is recorded: %v", original.Annotations)
	}
	copied := w.configMap("copied", "a", "1")
	copied.Annotations = original.Annotations
	w.Must(w.guard(w.uncached()).Patch(w.ctx, copied, applyPatch))
	if user, has := copied.Annotations[ownership.UserAnnotation]; has {
		t.Errorf("the copy names the user %q", user)
	}
	root := lab.Must(fieldwarden.New(w.Config(), fieldwarden.Options{FieldManager: us, Adopt: true}))(t)
	for _, step := range lab.Must(root.Apply(w.ctx, w.configMap("original", "b", "1")))(t).Steps {
		if shown := step.Before.GetAnnotations(); len(shown) > 0 {
			t.Errorf("the plan shows the annotations %v", shown)
		}
	}
}
