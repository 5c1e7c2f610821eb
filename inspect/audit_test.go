package inspect_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/inspect"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/load"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestWhatControllersDoIsNoFinding(t *testing.T) {
	t.Parallel()
	w := worldOn(t, testserver.Start(t, testserver.Options{ControllerManager: true}))
	marks := `labels: {kustomize.toolkit.fluxcd.io/name: k, app: a}, annotations: {meta.helm.sh/release-name: r, fieldwarden.io/owner: platform}`
	pod := "template: {metadata: {labels: {app: a}}, spec: {%s" + oneContainer + "}}"
	workload := "selector: {matchLabels: {app: a}}, " + fmt.Sprintf(pod, "")
	for _, object := range [][3]string{
		{"apps/v1", "Deployment", "spec: {" + workload + "}"},
		{"apps/v1", "StatefulSet", "spec: {serviceName: app, " + workload + "}"},
		{"apps/v1", "DaemonSet", "spec: {" + workload + "}"},
		{"batch/v1", "Job", "spec: {" + fmt.Sprintf(pod, "restartPolicy: Never, ") + "}"},
		{"v1", "Service", "spec: {type: NodePort, selector: {app: a}, ports: [{port: 80}]}"},
		{"v1", "PersistentVolumeClaim", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"},
		{"v1", "ServiceAccount", ""},
	} {
		w.apply("platform", fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: app, %s}, %s}", object[0], object[1], marks, object[2]))
	}
	w.create("kubectl-client-side-apply", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: app},
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}}`)

	w.Eventually("the controllers have done their work", func() bool {
		made := must(w.Blame(t.Context(), inspect.Selection{Namespace: w.Namespace, Targets: []string{"rs", "ep", "endpointslices", "po"}}, inspect.BlameOptions{}))
		return len(made) >= 6 && w.ownersAt(".rules") == "clusterrole-aggregation-controller/Apply"
	})
	report := must(w.Audit(t.Context(), inspect.Selection{AllNamespaces: true}, inspect.AuditOptions{}))
	if len(report.Findings)+len(report.Skipped)+len(report.Warnings) > 0 || report.Objects < 100 {
		t.Errorf("of %d objects: %+v %+v %q", report.Objects, report.Findings, report.Skipped, report.Warnings)
	}
}

func TestAnAuditListsMetadataAndCountsOverlaps(t *testing.T) {
	w := newWorld(t)
	for i := range 3 {
		manifest := strings.Replace(configMap("data: {a: '1'}"), "app", fmt.Sprint("app", i), 1)
		w.apply("flux", manifest)
		if w.patch("operator", "data: {b: '1'}"); i == 2 {
			w.apply("kubectl", manifest)
		}
	}
	var mu sync.Mutex
	var requests []string
	client := w.through(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		mu.Lock()
		requests = append(requests, fmt.Sprint(r.Method, " ", r.URL.Path, " ", strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata")))
		mu.Unlock()
		return next.RoundTrip(r)
	})
	selection := inspect.Selection{Namespace: w.Namespace, Targets: []string{"cm/app0", "cm", "ConfigMap"}}
	report := must(client.Audit(t.Context(), selection, inspect.AuditOptions{}))
	if want := []string{"GET /api false", "GET /apis false", "GET /api/v1/namespaces/" + w.Namespace + "/configmaps true"}; !slices.Equal(requests, want) {
		t.Errorf("the requests were %q", requests)
	}
	if diff := cmp.Diff([]inspect.Overlap{
		{Kind: "ConfigMap", Managers: [2]string{"flux", "kubectl"}, Objects: 1, CoOwned: 1},
		{Kind: "ConfigMap", Managers: [2]string{"flux", "operator"}, Objects: 3},
		{Kind: "ConfigMap", Managers: [2]string{"kubectl", "operator"}, Objects: 1},
	}, report.Overlaps); diff != "" {
		t.Error(diff)
	}
	var last inspect.Progress
	client = must(inspect.New(w.Config(), inspect.Options{Progress: func(p inspect.Progress) { last = p }}))
	must(client.Audit(t.Context(), inspect.Selection{Namespace: w.Namespace, Targets: []string{"cm", "svc"}}, inspect.AuditOptions{}))
	if last != (inspect.Progress{Phase: fieldwarden.Reading, Done: 2, Total: 2, Read: 3}) {
		t.Errorf("the last report of progress is %+v", last)
	}
	blames := must(w.Audit(t.Context(), selection, inspect.AuditOptions{Blames: 2})).Blames
	if len(blames) != 2 || blames[0].Object.Name != "app2" || blames[1].Object.Name != "app0" {
		t.Errorf("the object with a finding does not come first in %+v", blames)
	}
}

func TestOfflineAFileWithNoEntriesIsStrippedAndNotWiped(t *testing.T) {
	t.Parallel()
	input := func(file, name, entries string) fieldwarden.Manifest {
		return fieldwarden.Manifest{Source: plan.Source{File: file}, Unstructured: lab.Parse(t,
			"{apiVersion: apps/v1, kind: Deployment, metadata: {name: "+name+", managedFields: ["+entries+"]}, spec: {paused: true}}")}
	}
	old := `{manager: helm, operation: Update, apiVersion: extensions/v1beta1, fieldsV1: {"f:spec": {"f:paused": {}}}}`
	inputs := []fieldwarden.Manifest{input("stripped", "a", ""), input("whole", "b", old), input("whole", "c", ""), input("copy", "b", old)}
	report := must(inspect.AuditObjects(inputs, inspect.Selection{}, inspect.AuditOptions{Deployers: []string{"flux"}}))
	var fixes []string
	for _, finding := range report.Findings {
		fixes = append(fixes, finding.Fix)
	}
	if want := []string{"fieldwarden repair deployment.apps/b", "fieldwarden transfer deployment.apps/c --unowned --to flux"}; !slices.Equal(fixes, want) {
		t.Errorf("the fixes are %q", fixes)
	}
	if len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "in stripped,") {
		t.Errorf("the warnings are %q", report.Warnings)
	}
	if _, err := inspect.AuditObjects(inputs[:1], inspect.Selection{}, inspect.AuditOptions{}); !errors.Is(err, inspect.ErrNoManagedFields) {
		t.Errorf("the error is %v", err)
	}
}

func TestOfflineTheNewestStateOfAnObjectIsAudited(t *testing.T) {
	t.Parallel()
	state := func(version, other string) string {
		return `{apiVersion: v1, kind: ConfigMap, data: {a: "1", b: "2"}, metadata: {name: app, uid: u, resourceVersion: "` + version + `", managedFields: [
  {manager: helm, operation: Apply, apiVersion: v1, fieldsV1: {"f:data": {"f:a": {}}}},
  {manager: ` + other + `, operation: Update, apiVersion: v1, fieldsV1: {"f:data": {"f:b": {}}}}]}}` + "\n---\n"
	}
	saved := must(load.Stream("watch.yaml", strings.NewReader(state("9", "operator")+state("11", "kubectl-edit")+state("10", "operator"))))
	report := must(inspect.AuditObjects(saved, inspect.Selection{}, inspect.AuditOptions{}))
	if report.Objects != 1 || len(report.Findings) != 1 || report.Findings[0].Source != saved[1].Source {
		t.Errorf("of %d objects, the findings are %+v", report.Objects, report.Findings)
	}
}

func TestASelectorThatMatchesNothingDoesNotSelectEverything(t *testing.T) {
	t.Parallel()
	client := must(inspect.New(testserver.Shared(t).Config(), inspect.Options{}))
	_, err := client.Audit(t.Context(), inspect.Selection{Selector: labels.Nothing()}, inspect.AuditOptions{})
	if err == nil || !strings.Contains(err.Error(), "can match no object") {
		t.Errorf("the error is %v", err)
	}
}

const mixedDump = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mice.example.com}
spec: {group: example.com, names: {kind: Mouse, plural: mice, shortNames: [ms]}, versions: [{name: v1, served: true}]}
---
apiVersion: example.com/v1
kind: Mouse
metadata:
  name: old
  namespace: shop
  labels: {app: web}
  managedFields: [{manager: helm, operation: Update, apiVersion: example.com/v1beta1, fieldsV1: {"f:spec": {}}}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: bare, namespace: lab}, data: {a: "1"}}
`

func TestOfflineWhatIsNotSelectedStillTellsAboutTheRest(t *testing.T) {
	t.Parallel()
	saved := must(load.Stream("dump.yaml", strings.NewReader(mixedDump)))
	for _, c := range []struct {
		selection inspect.Selection
		want      string
	}{
		{inspect.Selection{Namespace: "shop"}, "1 unserved-version"},
		{inspect.Selection{Selector: labels.Set{"app": "web"}.AsSelector()}, "1 unserved-version"},
		{inspect.Selection{Targets: []string{"ms/old"}}, "1 unserved-version"},
		{inspect.Selection{Targets: []string{"mice.example.com", "sts"}}, "1 unserved-version"},
		{inspect.Selection{Targets: []string{"cm/bare"}}, "1 wiped"},
		{inspect.Selection{Targets: []string{"cm", "deploymnt", "cm/gone"}}, "the input holds no deploymnt and no cm/gone"},
		{inspect.Selection{Targets: []string{"cm"}, Namespace: "shop"}, "the input holds no cm in the namespace shop"},
		{inspect.Selection{Selector: labels.Set{"app": "db"}.AsSelector()}, `the input holds no object whose labels match "app=db"`},
	} {
		report, err := inspect.AuditObjects(saved, c.selection, inspect.AuditOptions{})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(report.Objects)
			for _, finding := range report.Findings {
				got += " " + finding.Rule
			}
		}
		if got != c.want {
			t.Errorf("%+v gives %q, not %q", c.selection, got, c.want)
		}
	}
}
