package projection_test

import (
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

func (w *world) delete(options metav1.DeleteOptions) {
	w.t.Helper()
	if err := w.view.Delete(w.t.Context(), "db", options); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) wantGone() {
	w.t.Helper()
	_, err := w.backing.Get(w.t.Context(), w.backingName(), metav1.GetOptions{})
	wantStatus(w.t, err, http.StatusNotFound)
}

func TestADeleteHonoursItsPreconditions(t *testing.T) {
	w := newWorld(t)
	old := w.apply("a", "spec: {replicas: 1}")
	view := w.apply("a", "spec: {replicas: 2}")
	for _, stale := range []metav1.Preconditions{{UID: new(types.UID("other"))}, {ResourceVersion: new(old.GetResourceVersion())}} {
		wantStatus(t, w.view.Delete(t.Context(), "db", metav1.DeleteOptions{Preconditions: &stale}), http.StatusConflict, `"db"`)
	}
	requests, _ := w.during(func() {
		w.delete(metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(view.GetUID()), ResourceVersion: new(view.GetResourceVersion())}})
	})
	wantEqual(t, "requests", requests, "GET, DELETE")
	w.wantGone()
}

func TestAFinalizerOfTheViewHoldsTheBackingObject(t *testing.T) {
	for name, remove := range map[string]func(*world){
		"deleted through the view": func(w *world) { w.delete(metav1.DeleteOptions{}) },
		"deleted directly":         func(w *world) { w.cluster.Kubectl(w.t, "delete", "-n", w.namespace, "hr", "redis-db", "--wait=false") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.apply("a", "metadata: {finalizers: [example.com/one, example.com/two]}")
			remove(w)
			if w.apply("a", "metadata: {finalizers: [example.com/two]}").GetDeletionTimestamp() == nil {
				t.Error("the view is not being deleted")
			}
			w.apply("a", "{}")
			w.wantGone()
		})
	}
}

func TestAFinalizerOfTheBackingObjectOutlastsTheViews(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "{}")
	w.edit("metadata: {finalizers: [finalizers.fluxcd.io]}")
	w.apply("a", "metadata: {finalizers: [example.com/one]}")
	w.delete(metav1.DeleteOptions{})
	w.apply("a", "metadata: {labels: {written: late}}")
	w.delete(metav1.DeleteOptions{})

	wantAt(t, w.release(), "metadata.finalizers", "[finalizers.fluxcd.io]")
	wantAt(t, w.get(), "metadata.finalizers", "null")
	wantAt(t, w.get(), "metadata.labels", "{written: late}")
	w.edit("metadata: {finalizers: null}")
	w.wantGone()
}

func TestAPropagationPolicyLeavesAFinalizerOnTheViewForTheCollector(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "spec: {replicas: 1}")
	w.delete(metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	wantAt(t, w.get(), "metadata.finalizers", "[foregroundDeletion]")
	lab.Must(w.merge(w.view, "db", "metadata: {finalizers: null}"))(t)
	w.wantGone()
}

func TestAPolicyThatComesLateStillHoldsTheView(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "metadata: {finalizers: [example.com/hold]}")
	w.delete(metav1.DeleteOptions{})
	w.delete(metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)})
	lab.Must(w.merge(w.view, "db", "metadata: {finalizers: [orphan]}"))(t)
	wantAt(t, w.get(), "metadata.finalizers", "[orphan]")
	w.delete(metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	wantAt(t, w.get(), "metadata.finalizers", "[foregroundDeletion]")
	lab.Must(w.merge(w.view, "db", "metadata: {finalizers: null}"))(t)
	w.wantGone()
}

func TestADeleteThatFailsAfterItsDryRunTakesItsFinalizerBack(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "metadata: {finalizers: [example.com/hold]}")
	deletes := 0
	w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodDelete {
			if deletes++; deletes == 2 {
				return answer(http.StatusForbidden, metav1.StatusReasonForbidden), nil
			}
		}
		return next.RoundTrip(r)
	})
	err := w.view.Delete(t.Context(), "db", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)})
	wantStatus(t, err, http.StatusForbidden)
	wantAt(t, w.get(), "metadata.finalizers", "[example.com/hold]")
}

func TestACollectionIsDeletedWithOneRequestForEachView(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "metadata: {name: one}")
	w.apply("a", "metadata: {name: two}")
	deleteAll := func() {
		if err := w.view.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	requests, _ := w.during(deleteAll)
	wantEqual(t, "requests", requests, "GET, DELETE, DELETE")

	// A finalizer that comes after the list still holds its view.
	w.apply("a", "{}")
	w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodDelete {
			w.setIntercept(nil)
			w.apply("a", "metadata: {finalizers: [example.com/hold]}")
		}
		return next.RoundTrip(r)
	})
	deleteAll()
	wantAt(t, w.get(), "metadata.finalizers", "[example.com/hold]")
}
