package projection_test

import (
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/projection"
	"github.com/fieldwarden/fieldwarden/projection/owners"
)

// newLimitsWorld has a backing kind whose server respells quantities, and copies max to default.
func newLimitsWorld(t *testing.T) *world {
	return newWorld(t, lab.Must(projection.ReadFile("testdata/limits.yaml"))(t)...)
}

func TestWhatTheBackingServerMakesOfAWriteIsNoEdit(t *testing.T) {
	w := newLimitsWorld(t)
	const manifest = "spec: {limits: [{type: Container, max: {cpu: '0.5'}}]}"
	requests, _ := w.during(func() {
		view := w.apply("a", manifest)
		wantAt(t, view, "spec.limits", "[{type: Container, max: {cpu: 500m}, default: {cpu: 500m}, defaultRequest: {cpu: 500m}}]")
		wantEqual(t, "managers", len(view.GetManagedFields()), 1)
	})
	wantEqual(t, "requests", requests, "GET, POST, PUT")
	version := w.get().GetResourceVersion()
	wantEqual(t, "resourceVersion after the same apply", w.apply("a", manifest).GetResourceVersion(), version)
	wantEqual(t, "stored resourceVersion", w.get().GetResourceVersion(), version)
	wantAt(t, w.apply("a", "spec: {limits: [{type: Container, max: {cpu: '0.6'}}]}"), "spec.limits",
		"[{type: Container, max: {cpu: 600m}, default: {cpu: 500m}, defaultRequest: {cpu: 500m}}]")
	w.wantConflict("b", "spec: {limits: [{type: Container, max: {cpu: '2'}}]}", "a", ".max.cpu")

	requests, _ = w.during(func() {
		w.apply("b", "spec: {limits: [{type: Container, default: {cpu: 400m}, defaultRequest: {cpu: 400m}}]}")
	})
	wantEqual(t, "requests for values that are stored as they are", requests, "GET, PUT")
}

func TestAnEditJustAfterAChangedWriteIsStillAnEdit(t *testing.T) {
	w := newLimitsWorld(t)
	w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodPut {
			w.setIntercept(nil)
			w.edit("metadata: {labels: {team: red}}")
		}
		return next.RoundTrip(r)
	})
	w.apply("a", "spec: {team: blue, limits: [{type: Container, max: {cpu: '0.5'}}]}")
	view := w.get()
	wantAt(t, view, "spec.team", "red")
	wantEqual(t, "owners of the edit", ownersOf(t, view, ".spec.team"), owners.EditManager)
	wantEqual(t, "owners of the quantity", ownersOf(t, view, `.spec.limits[type="Container"].max.cpu`), "a")
}

func TestALaterWriteKeepsItsOwnersFromAChangedOne(t *testing.T) {
	w := newLimitsWorld(t)
	w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodPut {
			w.setIntercept(nil)
			w.apply("b", "spec: {team: red}")
		}
		return next.RoundTrip(r)
	})
	w.apply("a", "spec: {limits: [{type: Container, max: {cpu: '0.5'}}]}")
	wantEqual(t, "owners", ownersOf(t, w.get(), ".spec.team"), "b")
}

func TestADryRunShowsWhatTheBackingServerWouldStore(t *testing.T) {
	w := newLimitsWorld(t)
	const manifest = "spec: {limits: [{type: Container, max: {cpu: '0.5'}}]}"
	const want = "[{type: Container, max: {cpu: 500m}, default: {cpu: 500m}, defaultRequest: {cpu: 500m}}]"
	wantAt(t, lab.Must(w.view.Create(t.Context(), w.manifest(manifest), metav1.CreateOptions{DryRun: dryRun}))(t), "spec.limits", want)
	wantAt(t, lab.Must(w.tryApply("a", manifest, metav1.ApplyOptions{DryRun: dryRun}))(t), "spec.limits", want)

	live := w.apply("a", manifest)
	wantAt(t, lab.Must(w.tryApply("a", manifest, metav1.ApplyOptions{DryRun: dryRun}))(t), "spec.limits", want)
	live.Object["spec"] = lab.Parse(t, manifest).Object["spec"]
	wantAt(t, lab.Must(w.view.Update(t.Context(), live, metav1.UpdateOptions{DryRun: dryRun}))(t), "spec.limits", want)
	wantEqual(t, "resourceVersion", w.get().GetResourceVersion(), live.GetResourceVersion())
}
