package projection_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/projection/owners"
)

func TestAStatusIsReadOnlyByDefault(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.apply("a", "spec: {replicas: 1}")
	w.edit(`status: {conditions: [{type: Ready, status: "False"}]}`, "status")
	before, forged := w.release(), `status: {conditions: [{type: Ready, status: "True"}]}`
	_, applyErr := w.tryApply("a", forged, metav1.ApplyOptions{Force: true}, "status")
	_, patchErr := w.merge(w.view, "db", forged, "status")
	_, updateErr := w.view.UpdateStatus(t.Context(), w.get(), metav1.UpdateOptions{})
	for _, err := range []error{applyErr, patchErr, updateErr} {
		wantStatus(t, err, http.StatusForbidden, `"db"`, "view.writableStatus")
	}
	lab.Must(w.merge(w.view, "db", forged))(t)
	wantEqual(t, "resourceVersion", w.release().GetResourceVersion(), before.GetResourceVersion())
	wantAt(t, lab.Must(w.view.Get(t.Context(), "db", metav1.GetOptions{}, "status"))(t), "status", `{conditions: [{type: Ready, status: "False"}]}`)
}

func TestAStatusIsReadFromTheBackingObjectAndWrittenToIt(t *testing.T) {
	t.Parallel()
	w := newWritableWorld(t)
	w.apply("a", "{spec: {replicas: 1}, status: {version: ignored}}")
	w.edit(`status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`, "status")
	wantAt(t, w.get(), "status", `{observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`)
	w.wantConflict("operator", `status: {conditions: [{type: Ready, status: "False"}]}`, owners.EditManager, ".status.conditions", "status")

	written := w.apply("operator", "{spec: {replicas: 9}, status: {version: '1'}}", "status")
	release := w.release()
	wantAt(t, release, "status", `{observedGeneration: 1, lastAttemptedRevision: "1", conditions: [{type: Ready, status: "True"}]}`)
	wantAt(t, release, "spec.values", "{replicas: 1}")
	wantEqual(t, "resourceVersion", written.GetResourceVersion(), release.GetResourceVersion())
	wantEqual(t, "generation", written.GetGeneration(), 1)
	wantEqual(t, "state", release.GetAnnotations()[stateAnnotation], "")

	w.edit("status: {observedGeneration: 2, conditions: null}", "status")
	w.wantConflict("other", "status: {version: '2'}", "operator", ".status.version", "status")
	wantEqual(t, "owners of the spec", ownersOf(t, w.get(), ".spec.replicas"), "a")
}

func TestAStatusThatTheBackingResourceRefusesLeavesNoTrace(t *testing.T) {
	t.Parallel()
	w := newWritableWorld(t)
	before := w.apply("a", "{}")
	for _, options := range []metav1.ApplyOptions{{DryRun: dryRun}, {}} {
		_, err := w.tryApply("a", "status: {conditions: [{type: Ready, status: Perhaps}]}", options, "status")
		wantStatus(t, err, http.StatusUnprocessableEntity, `Redis.apps.cozystack.io "db"`, "conditions[0].status")
	}
	lab.Must(w.tryApply("a", "status: {version: '1'}", metav1.ApplyOptions{DryRun: dryRun}, "status"))(t)
	wantEqual(t, "resourceVersion", w.release().GetResourceVersion(), before.GetResourceVersion())
}

func TestAStatusAndItsOwnersChangeTogetherWhereverTheProjectorDies(t *testing.T) {
	t.Parallel()
	// The requests are a read, a dry run, the pending owners, the status, and the final owners.
	for survived, want := range []string{"old", "old", "old", "old", "new", "new"} {
		t.Run(fmt.Sprint("after ", survived), func(t *testing.T) {
			w := newWritableWorld(t)
			w.apply("a", "{}")
			w.apply("old", "status: {version: old}", "status")
			left := survived
			w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				if left--; left < 0 {
					return nil, errors.New("dead")
				}
				return next.RoundTrip(r)
			})
			_, err := w.tryApply("new", "status: {version: new}", metav1.ApplyOptions{Force: true}, "status")
			wantEqual(t, "success", err == nil, want == "new")
			w.setIntercept(nil)

			check := func() {
				wantAt(t, w.get(), "status.version", want)
				wantEqual(t, "owner", ownersOf(t, w.get(), ".status.version"), want)
			}
			check()
			w.edit("status: {helmChart: meanwhile}", "status")
			check()
			w.apply("a", "spec: {replicas: 1}")
			check()
			wantEqual(t, "state", w.release().GetAnnotations()[stateAnnotation], "")
		})
	}
}
