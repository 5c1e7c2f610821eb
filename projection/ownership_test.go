package projection_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/projection/owners"
)

func TestASecondApplierConflictsUntilItForces(t *testing.T) {
	w := newWorld(t)
	lab.Must(w.view.Create(t.Context(), w.manifest("spec: {replicas: 0}"), metav1.CreateOptions{FieldManager: "creator"}))(t)
	w.wantConflict("manager-a", "spec: {replicas: 1}", "creator", ".spec.replicas")
	lab.Must(w.tryApply("manager-a", "spec: {replicas: 1}", metav1.ApplyOptions{Force: true}))(t)
	w.wantConflict("manager-b", "spec: {replicas: 2}", "manager-a", ".spec.replicas")
	wantAt(t, w.release(), "spec.values", "{replicas: 1}")

	lab.Must(w.tryApply("manager-b", "spec: {replicas: 2}", metav1.ApplyOptions{Force: true}))(t)
	_, w.view = w.startProjector()
	wantEqual(t, "owners", ownersOf(t, w.get(), ".spec.replicas"), "manager-b")
	w.wantConflict("manager-a", "spec: {replicas: 1}", "manager-b", ".spec.replicas")
}

func TestOwnersAndValuesTakeOneWriteAndANoOpNone(t *testing.T) {
	w := newWorld(t)
	const first, second = "{metadata: {labels: {a: b}}, spec: {replicas: 1}}", "{metadata: {labels: {a: b}}, spec: {replicas: 2}}"
	for _, step := range []struct{ manager, text, want string }{
		{"a", first, "GET, POST"},
		{"a", first, "GET"},
		{"a", second, "GET, PUT"},
		{"b", second, "GET, PUT"},
		{"b", second, "GET"},
	} {
		requests, warnings := w.during(func() { w.apply(step.manager, step.text) })
		wantEqual(t, "requests", requests, step.want)
		wantEqual(t, "warnings", warnings, "")
	}
	w.edit("spec: {values: {size: 1Gi}}")
	live := w.get()
	requests, _ := w.during(func() {
		w.apply("a", second)
		lab.Must(w.view.Update(t.Context(), live, metav1.UpdateOptions{}))(t)
	})
	wantEqual(t, "requests after an edit", requests, "GET, GET")
}

func TestADirectEditConflictsWithTheNextApplyOfItsFieldAlone(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "spec: {replicas: 1, size: 1Gi, external: true}")
	w.edit("spec: {suspend: true, values: {replicas: 5, external: null, version: v8, users: [{name: x, rules: all}]}}")

	view := w.get()
	for path, want := range map[string]string{".spec.replicas": owners.EditManager, ".spec.size": "a", ".spec.external": ""} {
		wantEqual(t, path, ownersOf(t, view, path), want)
	}
	if diff := cmp.Diff(view, w.get()); diff != "" {
		t.Errorf("two reads differ: %s", diff)
	}
	w.wantConflict("a", "spec: {replicas: 1}", owners.EditManager, ".spec.replicas")
	w.wantConflict("b", "spec: {version: v7}", owners.EditManager, ".spec.version")
	w.wantConflict("b", "spec: {users: [{name: x, rules: none}]}", owners.EditManager, `.spec.users[name="x"].rules`)

	w.apply("a", "spec: {size: 2Gi}")
	w.wantConflict("a", "spec: {replicas: 1}", owners.EditManager, ".spec.replicas")
	wantAt(t, w.release(), "spec.values", "{replicas: 5, size: 2Gi, version: v8, users: [{name: x, rules: all}]}")
}

func TestAnObjectFromBeforeTheProjectionIsServedAndApplied(t *testing.T) {
	w := newWorld(t)
	w.createRelease("redis-db", true, `{replicas: 3, image: old, external: "yes", users: [{rules: nameless}]}`)
	_, warnings := w.during(func() { wantAt(t, w.get(), "spec", "{replicas: 3}") })
	if !strings.Contains(warnings, "the type that the schema requires") {
		t.Errorf("warnings = %q", warnings)
	}
	w.wantConflict("a", "spec: {replicas: 1}", "before-first-apply", ".spec.replicas")
	w.apply("a", "spec: {replicas: 3, size: 1Gi}")
	wantAt(t, w.release(), "spec.values", `{replicas: 3, size: 1Gi, image: old, external: "yes", users: [{rules: nameless}]}`)
}

func TestADamagedAnnotationGivesAWarningAndIsFixedByAWrite(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "spec: {replicas: 1}")
	good := w.release().GetAnnotations()[owners.Annotation]
	for i, damage := range [][2]string{
		{owners.Annotation, "nonsense\n"},
		{owners.Annotation, good[:len(good)-9]},
		{owners.Annotation, strings.Replace(good, "f:replicas", "k:{", 1)},
		{owners.Annotation, "v1+gzip:AAAA"},
		{stateAnnotation, `v1:{"ownerReferences":7}`},
	} {
		w.edit(fmt.Sprintf("metadata: {annotations: {%q: %q}}", damage[0], damage[1]))
		for verb, request := range map[string]func(){
			"get": func() { wantAt(t, w.get(), "spec.replicas", "1") },
			"list": func() {
				wantEqual(t, "items", len(lab.Must(w.view.List(t.Context(), metav1.ListOptions{}))(t).Items), 1)
			},
		} {
			if _, warnings := w.during(request); !strings.Contains(warnings, `Redis "`+w.namespace+`/db"`) || !strings.Contains(warnings, "damaged") {
				t.Errorf("%s of %q: warnings = %q", verb, damage[1], warnings)
			}
		}
		w.apply("b", fmt.Sprintf("spec: {config: {k%d: v}}", i))
		_, warnings := w.during(func() { w.get() })
		wantEqual(t, "warnings after a write", warnings, "")
	}
}

func TestOwnersOutliveAChangeOfTheViewsVersion(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "spec: {replicas: 1}")
	w.kinds = lab.Must(variant(t, "io/v1alpha1", "io/v1"))(t)
	_, w.view = w.startProjector()
	w.wantConflict("b", "spec: {replicas: 2}", "a", ".spec.replicas")
	w.apply("a", "spec: {replicas: 2}")
}

func TestUsersCannotSeeOrSetTheProjectionsAnnotations(t *testing.T) {
	w := newWorld(t)
	w.apply("a", "spec: {replicas: 1}")
	wantAt(t, w.get(), "metadata.annotations", "null")
	before := w.release()
	for _, key := range []string{owners.Annotation, stateAnnotation} {
		_, err := w.merge(w.view, "db", fmt.Sprintf("metadata: {annotations: {%s: forged}}", key))
		wantStatus(t, err, http.StatusUnprocessableEntity, key)
	}
	wantEqual(t, "resourceVersion", w.release().GetResourceVersion(), before.GetResourceVersion())
}

func TestOwnersTooLargeToStoreRefuseEveryKindOfWrite(t *testing.T) {
	w := newWorld(t)
	before := w.apply("a", "spec: {replicas: 1}")
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	text.WriteString("spec:\n  config:\n")
	for range 400 {
		text.WriteString("    k")
		for range 60 {
			fmt.Fprintf(&text, "%016x", random.Uint64())
		}
		text.WriteString(": v\n")
	}
	large := text.String() + "  size: " + strings.Repeat("x", 10) + "\nmetadata: {annotations: {big: " + strings.Repeat("x", 50<<10) + "}}"
	_, err := w.tryApply("b", large, metav1.ApplyOptions{})
	wantStatus(t, err, http.StatusRequestEntityTooLarge, `Redis "db"`, "nothing was written")
	_, err = w.merge(w.view, "db", large)
	wantStatus(t, err, http.StatusRequestEntityTooLarge, `Redis "db"`)
	if diff := cmp.Diff(before, w.get()); diff != "" {
		t.Errorf("%.500s", diff)
	}
}

// The sample is a backing object as it stands in clusters. Never write it again.
func TestTheSampleOfABackingObjectOpens(t *testing.T) {
	w := newWorld(t)
	w.cluster.Kubectl(t, "create", "-n", w.namespace, "-f", "testdata/release-v1.yaml")
	view := w.get()
	wantAt(t, view, "metadata.labels", "{team: a, example.com/tier: gold}")
	wantAt(t, view, "metadata.annotations", "{note: hello}")
	wantAt(t, view, "metadata.finalizers", "[example.com/backup]")
	wantAt(t, view, "metadata.generateName", "d")
	wantAt(t, view, "metadata.ownerReferences", "[{apiVersion: v1, kind: ConfigMap, name: parent, uid: '1234'}]")
	wantEqual(t, "owners", ownersOf(t, view, ".spec.replicas"), "alice")

	// It was left in the middle of a status write, whose owners count from the moment the status is there.
	wantEqual(t, "owners before", ownersOf(t, view, ".status.version"), "")
	w.edit("status: {lastAttemptedRevision: '1.2'}", "status")
	wantEqual(t, "owners after", ownersOf(t, w.get(), ".status.version"), "operator")
}
