package projection_test

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/projection"
)

func TestAnObjectThatTheMappingCannotReadIsListedAndCanBeDeleted(t *testing.T) {
	w := newWorld(t, counterKind())
	w.apply("a", "spec: {count: 1}")
	w.edit("data: {count: many}")
	_, warnings := w.during(func() { wantEqual(t, "list", names(lab.Must(w.view.List(t.Context(), metav1.ListOptions{}))(t)), "db") })
	if !strings.Contains(warnings, "only its metadata is shown") {
		t.Errorf("warnings = %q", warnings)
	}
	_, err := w.tryApply("a", "spec: {count: 2}", metav1.ApplyOptions{})
	wantStatus(t, err, http.StatusUnprocessableEntity, `Counter.example.com "db"`, "many")
	w.delete(metav1.DeleteOptions{})
	w.wantGone()
}

func TestAFinalizerCanBeRemovedFromAnObjectThatTheMappingCannotRead(t *testing.T) {
	w := newWorld(t, counterKind())
	w.apply("a", "{metadata: {finalizers: [example.com/hold]}, spec: {count: 1}}")
	w.edit("data: {count: many}")
	w.delete(metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	lab.Must(w.merge(w.view, "db", "metadata: {finalizers: [example.com/hold]}"))(t)
	wantAt(t, w.release(), "data", "{count: many}")
	lab.Must(w.merge(w.view, "db", "metadata: {finalizers: null}"))(t)
	w.wantGone()
}

func TestAValueThatTheMappingDropsGivesAWarning(t *testing.T) {
	w := newWorld(t, counterKind())
	if _, warnings := w.during(func() { w.apply("a", "spec: {count: 1, note: lost}") }); !strings.Contains(warnings, "does not store .spec.note") {
		t.Errorf("warnings = %q", warnings)
	}
}

// careless is a mapping that trusts its backing objects.
type careless struct{ counterMapping }

func (m careless) ToView(backing *unstructured.Unstructured) (map[string]any, error) {
	if backing.GetLabels()["odd"] != "" {
		panic("unexpected")
	}
	return m.counterMapping.ToView(backing)
}

func TestAMappingThatPanicsDoesNotEndTheServer(t *testing.T) {
	kind := counterKind()
	kind.Mapping = careless{}
	w := newWorld(t, kind)
	w.apply("a", "spec: {count: 1}")
	w.edit("metadata: {labels: {odd: very}}")
	wantEqual(t, "list", names(lab.Must(w.view.List(t.Context(), metav1.ListOptions{}))(t)), "db")
}

// straying is a mapping that tries to turn its backing object into another.
type straying struct{ counterMapping }

func (m straying) ToBacking(view, backing *unstructured.Unstructured) error {
	backing.SetName("other")
	backing.SetLabels(nil)
	backing.SetResourceVersion("")
	return m.counterMapping.ToBacking(view, backing)
}

func TestAMappingCannotMoveItsObjectOutOfTheView(t *testing.T) {
	kind := counterKind()
	kind.Mapping = straying{}
	w := newWorld(t, kind)
	w.apply("a", "spec: {count: 1}")
	w.apply("a", "spec: {count: 2}")
	wantAt(t, w.get(), "spec.count", "2")
}

func TestABadKindIsRefusedByName(t *testing.T) {
	for want, spoil := range map[string]func(*projection.Kind){
		"mapping: Required":         func(k *projection.Kind) { k.Mapping = nil },
		"exactly one version":       func(k *projection.Kind) { k.View.Versions = nil },
		"openAPIV3Schema: Required": func(k *projection.Kind) { k.View.Versions[0].Schema = nil },
		"backing.plural":            func(k *projection.Kind) { k.Backing.Resource.Resource = "../secrets" },
	} {
		kind := counterKind()
		spoil(&kind)
		_, err := projection.NewHandler(&rest.Config{Host: "127.0.0.1:1"}, []projection.Kind{kind}, projection.HandlerOptions{})
		if err == nil || !strings.Contains(err.Error(), `"Counter"`) || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %s", err, want)
		}
	}
}
