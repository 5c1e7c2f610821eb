package projection_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/projection/owners"
)

var dryRun = []string{metav1.DryRunAll}

func TestACreateStartsFromTheTemplate(t *testing.T) {
	w := newWorld(t)
	view := w.apply("a", "spec: {maxMemoryBytes: 9223372036854775807}")
	release := w.release()
	wantAt(t, release, "metadata.labels", "{"+selectingLabel+": Redis}")
	wantAt(t, release, "spec.releaseName", "redis-db")
	wantAt(t, release, "spec.values", "{maxMemoryBytes: 9223372036854775807}")
	wantAt(t, w.get(), "spec", "{maxMemoryBytes: 9223372036854775807}")
	if view.GetUID() == "" || view.GetUID() == release.GetUID() {
		t.Errorf("the view's uid is %q, and the release's %q", view.GetUID(), release.GetUID())
	}
	generated := lab.Must(w.view.Create(t.Context(), w.manifest("metadata: {generateName: tmp-}"), metav1.CreateOptions{}))(t)
	wantEqual(t, "generateName", generated.GetGenerateName(), "tmp-")
	lab.Must(w.backing.Get(t.Context(), "redis-"+generated.GetName(), metav1.GetOptions{}))(t)
}

func TestEveryKindOfWriteLeavesTheRestOfTheBackingObject(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "spec: {replicas: 1, config: {a: b}, users: [{name: x}, {name: z}]}")
	w.edit(`
metadata:
  labels: {sharding.fluxcd.io/key: shard1, team: theirs}
  annotations: {note: theirs}
  finalizers: [finalizers.fluxcd.io]
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: "1"}]
spec:
  suspend: true
  interval: 1h
  values: {_cluster: {id: 9007199254740993}, image: unknown, config: {_nested: kept}, users: [{name: x}, {name: z, _token: kept}]}`)
	w.edit("status: {observedGeneration: 2}", "status")
	wantAt(t, w.get(), "spec", "{replicas: 1, config: {a: b}, users: [{name: x}, {name: z}]}")
	rest := func() *unstructured.Unstructured {
		release := w.release()
		for _, path := range []string{"metadata.resourceVersion", "metadata.generation", "metadata.managedFields", "spec.values"} {
			unstructured.RemoveNestedField(release.Object, strings.Split(path, ".")...)
		}
		unstructured.RemoveNestedField(release.Object, "metadata", "annotations", owners.Annotation)
		return release
	}
	before := rest()
	check := func(verb, visible string) {
		t.Helper()
		if diff := cmp.Diff(before, rest()); diff != "" {
			t.Errorf("%s: %s", verb, diff)
		}
		wantAt(t, w.release(), "spec.values", "{_cluster: {id: 9007199254740993}, image: unknown, config: {_nested: kept}, "+visible+"}")
	}

	w.apply("a", "spec: {replicas: 2, users: [{name: z, rules: all}]}")
	check("apply", "replicas: 2, users: [{name: z, rules: all, _token: kept}]")
	lab.Must(w.merge(w.view, "db", "spec: {replicas: 3, users: null}"))(t)
	check("merge patch", "replicas: 3")
	lab.Must(w.view.Patch(t.Context(), "db", types.JSONPatchType, []byte(`[{"op":"replace","path":"/spec/replicas","value":4}]`), metav1.PatchOptions{}))(t)
	check("JSON patch", "replicas: 4")
	bare := w.manifest("{}")
	bare.SetResourceVersion(w.get().GetResourceVersion())
	lab.Must(w.view.Update(t.Context(), bare, metav1.UpdateOptions{}))(t)
	check("update with no spec", "")
}

func TestUsersCannotSetAHiddenValue(t *testing.T) {
	w := newWorld(t)
	_, err := w.tryApply("a", "spec: {config: {_secret: x}}", metav1.ApplyOptions{})
	wantStatus(t, err, http.StatusUnprocessableEntity, "spec.config._secret")
}

func TestTheViewsMetadataRoundTripsApartFromTheBackingObjects(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "{}")
	w.edit("metadata: {labels: {team: theirs}, annotations: {note: theirs}, finalizers: [example.com/hold]}")
	theirs := w.release()
	const mine = `
  labels: {team: mine, sharding.fluxcd.io/key: mine, ` + selectingLabel + `: Other, view.fieldwarden.io/x: "", a.view.fieldwarden.io/x: z}
  annotations: {note: mine, Example.COM/Key: "two\nlines"}
  finalizers: [example.com/second, example.com/hold]
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: "1", controller: true}]`
	w.apply("a", "metadata:"+mine)
	for key, want := range lab.Parse(t, mine).Object {
		if diff := cmp.Diff(want, w.get().Object["metadata"].(map[string]any)[key]); diff != "" {
			t.Errorf("%s: %s", key, diff)
		}
	}
	release := w.release()
	if labels := release.GetLabels(); labels["team"] != "theirs" || labels["sharding.fluxcd.io/key"] != "" || release.GetOwnerReferences() != nil {
		t.Errorf("the view's metadata reached the release: %v", release.Object["metadata"])
	}

	w.apply("a", "{}")
	release = w.release()
	if !maps.Equal(release.GetLabels(), theirs.GetLabels()) || !maps.Equal(release.GetAnnotations(), theirs.GetAnnotations()) {
		t.Errorf("metadata = %v", release.Object["metadata"])
	}
	wantAt(t, release, "metadata.finalizers", "[example.com/hold]")

	_, err := w.merge(w.view, "db", "metadata: {labels: {"+strings.Repeat("a.", 120)+"com/x: z}}")
	wantStatus(t, err, http.StatusUnprocessableEntity, "metadata.labels", "233")
}

func TestAKeyPrefixNamesTheViewsLabelsAndAnnotations(t *testing.T) {
	w := newWorld(t, lab.Must(variant(t, "    namePrefix:", "    keyPrefix: example.com-\n    namePrefix:"))(t)...)
	w.createRelease("redis-db", true, "{}")
	w.edit("metadata: {labels: {example.com-team: red, example.com--odd: kept}}")
	wantAt(t, w.apply("a", "metadata: {labels: {a.io/tier: gold}, annotations: {note: hi}}"), "metadata.labels", "{team: red, a.io/tier: gold}")
	wantAt(t, w.release(), "metadata.labels",
		"{"+selectingLabel+": Redis, example.com-team: red, example.com--odd: kept, example.com-a.io/tier: gold}")
	wantEqual(t, "annotation", w.release().GetAnnotations()["example.com-note"], "hi")
	_, err := w.merge(w.view, "db", "metadata: {labels: {"+strings.Repeat("x", 60)+": z}}")
	wantStatus(t, err, http.StatusUnprocessableEntity, "metadata.labels", "it is stored as")
}

func TestDefaultsAreWrittenOnlyWithTheSpec(t *testing.T) {
	w := newWorld(t, lab.Must(variant(t, "minimum: 0", "default: 2"))(t)...)
	w.createRelease("redis-db", true, "{size: 1Gi}")
	wantAt(t, w.get(), "spec", "{replicas: 2, size: 1Gi}")
	lab.Must(w.merge(w.view, "db", "metadata: {labels: {a: b}}"))(t)
	wantAt(t, w.release(), "spec.values", "{size: 1Gi}")
	w.apply("a", "spec: {replicas: 2}")
	wantAt(t, w.release(), "spec.values", "{replicas: 2, size: 1Gi}")
}

func TestObjectsThatTheViewDoesNotSelectAreOutOfReach(t *testing.T) {
	w := newWorld(t)
	w.createRelease("redis-db", false, "{replicas: 7}")
	w.createRelease("db", true, "{replicas: 7}")
	before := lab.Must(w.backing.List(t.Context(), metav1.ListOptions{}))(t).Items
	for _, options := range [][]string{nil, dryRun} {
		_, err := w.view.Get(t.Context(), "db", metav1.GetOptions{})
		wantStatus(t, err, http.StatusNotFound, `redises.apps.cozystack.io "db" not found`)
		_, err = w.view.Patch(t.Context(), "db", types.MergePatchType, []byte("{}"), metav1.PatchOptions{DryRun: options})
		wantStatus(t, err, http.StatusNotFound)
		wantStatus(t, w.view.Delete(t.Context(), "db", metav1.DeleteOptions{DryRun: options}), http.StatusNotFound)
		_, err = w.view.Create(t.Context(), w.manifest("{}"), metav1.CreateOptions{DryRun: options})
		wantStatus(t, err, http.StatusConflict, `redises.apps.cozystack.io "db" already exists`)
		_, err = w.tryApply("a", "spec: {replicas: 1}", metav1.ApplyOptions{Force: true, DryRun: options})
		wantStatus(t, err, http.StatusConflict, `redises.apps.cozystack.io "db" already exists`)
	}
	wantEqual(t, "items", len(lab.Must(w.view.List(t.Context(), metav1.ListOptions{}))(t).Items), 0)
	if err := w.view.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(before, lab.Must(w.backing.List(t.Context(), metav1.ListOptions{}))(t).Items); diff != "" {
		t.Error(diff)
	}
}

func TestADryRunStoresNothingAndMeetsTheBackingValidation(t *testing.T) {
	// The release allows 53 characters here, and the view any number.
	w := newWorld(t, lab.Must(variant(t,
		"        releaseName: redis-$(name)\n", "",
		"        status:\n", "        title: {type: string}\n        status:\n",
		"  fields:\n", "  fields:\n  - {view: .title, backing: .spec.releaseName}\n"))(t)...)
	tooLong := "title: " + strings.Repeat("x", 54)
	check := func(wantRequests string) {
		t.Helper()
		requests, _ := w.during(func() {
			wantAt(t, lab.Must(w.tryApply("a", "title: short", metav1.ApplyOptions{DryRun: dryRun}))(t), "title", "short")
		})
		wantEqual(t, "requests", requests, wantRequests)
		for _, options := range []metav1.ApplyOptions{{DryRun: dryRun}, {}} {
			_, err := w.tryApply("a", tooLong, options)
			wantStatus(t, err, http.StatusUnprocessableEntity, `Redis.apps.cozystack.io "db" is invalid`, "title: Too long")
			details := err.(apierrors.APIStatus).Status().Details
			if details.Kind != "Redis" || details.Name != "db" || details.Causes[0].Field != "title" || strings.Contains(err.Error(), "Helm") {
				t.Errorf("error = %v, details = %+v", err, details)
			}
		}
	}
	check("GET, POST dry")
	_, err := w.view.Create(t.Context(), w.manifest(tooLong), metav1.CreateOptions{DryRun: dryRun})
	wantStatus(t, err, http.StatusUnprocessableEntity)
	wantEqual(t, "releases", len(lab.Must(w.backing.List(t.Context(), metav1.ListOptions{}))(t).Items), 0)

	before := w.apply("a", "title: first")
	check("GET, PUT dry")
	requests, _ := w.during(func() {
		if err := w.view.Delete(t.Context(), "db", metav1.DeleteOptions{DryRun: dryRun}); err != nil {
			t.Error(err)
		}
	})
	if !strings.HasSuffix(requests, "DELETE") {
		t.Errorf("requests = %s", requests)
	}
	wantEqual(t, "resourceVersion", w.release().GetResourceVersion(), before.GetResourceVersion())
}

func TestANumberMappedToALabelIsRefused(t *testing.T) {
	w := newWorld(t, lab.Must(variant(t,
		"        status:\n", "        shard: {x-kubernetes-int-or-string: true}\n        status:\n",
		"  fields:\n", "  fields:\n  - {view: .shard, backing: .metadata.labels.shard}\n"))(t)...)
	w.apply("a", "shard: one")
	_, err := w.tryApply("a", "shard: 2", metav1.ApplyOptions{})
	wantStatus(t, err, http.StatusUnprocessableEntity, `"db"`, "labels")
	wantAt(t, w.release(), "metadata.labels.shard", "one")
}

func TestAValueMappedToAFieldThatTheBackingResourceLacksIsRefused(t *testing.T) {
	w := newWorld(t, lab.Must(variant(t, "backing: .spec.values}", "backing: .spec.valeus}"))(t)...)
	_, err := w.tryApply("a", "spec: {replicas: 1}", metav1.ApplyOptions{})
	wantStatus(t, err, http.StatusBadRequest, `redises.apps.cozystack.io "db"`, "spec.valeus")
}
