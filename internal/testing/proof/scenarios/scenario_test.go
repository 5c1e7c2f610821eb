package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A scenario is the history of one object, a run on it, and what has to come of
// that. Every scenario also checks the promises that hold for all runs.
type scenario struct {
	name     string
	history  []event
	manifest string
	options  fieldwarden.Options

	action plan.Action
	// says lists texts that the step's JSON holds, less its backslashes.
	says []string
	// want gives the JSON at some paths: "" for none, or asBefore.
	want map[string]string
	// managers, if set, lists the entries left, as managersOf does.
	managers string
	// drift lists what is reported as staying, as "path manager".
	drift []string
	// plainApplyFails says that a forced server-side apply does not get want.
	plainApplyFails bool
	// remedy is the consent that the step must suggest. The run is made again
	// with it, and has to succeed.
	remedy plan.Remedy
}

const asBefore = "as before"

// An event is something that happened to the object, which it returns.
type event func(w *world, last *unstructured.Unstructured) *unstructured.Unstructured

func applied(manager, manifest string) event {
	return func(w *world, _ *unstructured.Unstructured) *unstructured.Unstructured {
		return w.Apply(manager, w.parse(manifest))
	}
}

// deployed is an apply by fieldwarden.
func deployed(manager, manifest string) event {
	return func(w *world, _ *unstructured.Unstructured) *unstructured.Unstructured {
		w.apply(w.client(fieldwarden.Options{FieldManager: manager}), w.parse(manifest))
		return w.parse(manifest)
	}
}

func created(manager, manifest string) event {
	return func(w *world, _ *unstructured.Unstructured) *unstructured.Unstructured {
		return w.Create(manager, w.parse(manifest))
	}
}

// patched is a strategic merge patch, a plain one for a custom resource or a
// subresource, and a JSON patch if it is a list.
func patched(manager, patch string, subresource ...string) event {
	return func(w *world, last *unstructured.Unstructured) *unstructured.Unstructured {
		as := types.StrategicMergePatchType
		if strings.HasPrefix(patch, "[") {
			as = types.JSONPatchType
		} else if last.GetKind() == "Widget" || subresource != nil {
			as = types.MergePatchType
		}
		w.PatchAs(manager, last, as, patch, subresource...)
		return last
	}
}

// forgotten deletes a manager's entry, which leaves its fields with no owner.
func forgotten(manager string) event {
	return func(w *world, last *unstructured.Unstructured) *unstructured.Unstructured {
		i := slices.IndexFunc(w.Get(last).GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager })
		return patched("janitor", fmt.Sprintf("[{op: remove, path: /metadata/managedFields/%d}]", i))(w, last)
	}
}

func defined(versions ...string) event {
	return func(w *world, last *unstructured.Unstructured) *unstructured.Unstructured {
		w.InstallCRD(w.Parse(widgetCRD(versions...)))
		return last
	}
}

var (
	wiped = patched("janitor", "{metadata: {managedFields: [{}]}}")
	// watched gives a running controller an annotation and a finalizer.
	watched = patched("backup-operator", "{metadata: {annotations: {backup.example.com/last: monday}, finalizers: [backup.example.com/hold]}}")
	deleted = func(w *world, last *unstructured.Unstructured) *unstructured.Unstructured {
		w.Must(w.Resource(last).Delete(w.Context(), last.GetName(), metav1.DeleteOptions{}))
		return last
	}
)

func object(apiVersion, kind, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", apiVersion, kind, fields)
}

func configMap(fields string) string { return object("v1", "ConfigMap", fields) }
func secret(fields string) string    { return object("v1", "Secret", fields) }
func service(spec string) string     { return object("v1", "Service", "spec: {"+spec+"}") }
func widget(spec string) string      { return object("$NS.example.com/v1", "Widget", "spec: {"+spec+"}") }

// workload is a Deployment, StatefulSet or DaemonSet.
func workload(kind, spec, podSpec string) string {
	return object("apps/v1", kind, "spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {"+podSpec+"}}, "+spec+"}")
}

func deployment(podSpec string) string { return workload("Deployment", "", podSpec) }

func job(podSpec string) string {
	return object("batch/v1", "Job", "spec: {template: {spec: {restartPolicy: Never, "+podSpec+"}}}")
}

func cronJob(podSpec string) string {
	return object("batch/v1", "CronJob", "spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, "+podSpec+"}}}}}")
}

// app is a pod spec's list of one container, with some more fields.
func app(fields string) string { return "containers: [{name: app, image: 'app:1', " + fields + "}]" }

// version is one version of the Widget, with the schema of its spec. The last
// one given to widgetCRD is stored.
func version(name, spec string) string {
	return "name: " + name + ", served: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, " + spec + "}}}}"
}

func widgetCRD(versions ...string) string {
	items := make([]string, len(versions))
	for i, fields := range versions {
		items[i] = fmt.Sprintf("{storage: %t, %s}", i == len(versions)-1, fields)
	}
	return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `metadata: {name: widgets.$NS.example.com},
		spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [`+strings.Join(items, ", ")+`]}`)
}

const (
	podSpec    = ".spec.template.spec"
	container  = podSpec + ".containers[name=app]"
	finalizers = ".metadata.finalizers"
	backupNote = `.metadata.annotations["backup.example.com/last"]`
)

func play(t *testing.T, scenarios []scenario) {
	t.Helper()
	t.Parallel()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) { s.play(newWorld(t)) })
	}
}

func (s scenario) play(w *world) {
	var last *unstructured.Unstructured
	for _, happen := range s.history {
		last = happen(w, last)
	}
	manifest := w.parse(s.manifest)
	before := w.atRest(manifest)
	if s.plainApplyFails {
		dryRun := metav1.ApplyOptions{FieldManager: us, Force: true, DryRun: []string{metav1.DryRunAll}}
		if result, err := w.TryApply(manifest, dryRun); err == nil && s.unmet(before, result) == nil {
			w.Fatal("plain server-side apply does not have this fault")
		}
	}
	client := w.client(s.options)
	step := s.run(w, client, manifest, before)
	if step.Action != s.action {
		w.Fatalf("the action is not %s: %s", s.action, show(step))
	}
	for _, text := range s.says {
		if said := strings.ReplaceAll(show(step), `\`, ""); !strings.Contains(said, text) {
			w.Errorf("the step does not say %s: %s", text, said)
		}
	}
	if s.remedy.Flag != "" {
		remedies := cmp.Or(step.Refusal, &plan.Refusal{}).Remedies
		if remedies = append(remedies, cmp.Or(step.Failure, &plan.Failure{}).Remedies...); !slices.Equal(remedies, []plan.Remedy{s.remedy}) {
			w.Fatalf("the remedies are %v, not %v", remedies, s.remedy)
		}
		consent(&s.options, s.remedy)
		if step = s.run(w, w.client(s.options), manifest, before); !step.Action.Writes() {
			w.Fatalf("the remedy does not help: %s", show(step))
		}
	}
	after := w.Get(manifest)
	for _, problem := range s.unmet(before, after) {
		w.Error(problem)
	}
	if s.managers != "" && managersOf(after) != s.managers {
		w.Errorf("the managers are %s, not %s", managersOf(after), s.managers)
	}
	if step.Action == plan.Refuse || step.Action == plan.Fail {
		return
	}
	for _, step := range []plan.Step{step, w.wantUnchanged(client, s.options, manifest)} {
		var drift []string
		for _, d := range step.Drift {
			drift = append(drift, d.Path+" "+cmp.Or(d.Manager, &plan.Manager{Name: "nobody"}).Name)
		}
		if !slices.Equal(drift, s.drift) {
			w.Errorf("the drift of the %s step is %q, not %q", step.Action, drift, s.drift)
		}
	}
}

// run plans and applies, and checks what holds for every run.
func (s scenario) run(w *world, client *fieldwarden.Client, manifest, before *unstructured.Unstructured) plan.Step {
	given := manifest.DeepCopy()
	planned, planErr := client.Plan(w.Context(), manifest)
	if diff := gocmp.Diff(before, w.Get(manifest)); diff != "" {
		w.Fatalf("planning changed the object:\n%s", diff)
	}
	done, err := client.Apply(w.Context(), manifest)
	if len(done.Steps) != 1 {
		w.Fatalf("no step: %v", err)
	}
	step, after := done.Steps[0], w.Get(manifest)
	if (err != nil) != (step.Action == plan.Refuse || step.Action == plan.Fail) || (err == nil) != (planErr == nil) {
		w.Fatalf("the errors %v and %v do not fit %s", planErr, err, show(step))
	}
	ignore := cmpopts.IgnoreFields(plan.Step{}, "Outcome", "SavedTo")
	if diff := gocmp.Diff(planned.Steps[0], step, ignore, cmpopts.IgnoreFields(plan.Manager{}, "Time")); diff != "" {
		w.Errorf("apply did not do what was planned:\n%s", diff)
	}
	switch {
	case !gocmp.Equal(given, manifest):
		w.Error("the run changed its argument")
	case !step.Action.Writes():
		if diff := gocmp.Diff(before, after); diff != "" {
			w.Errorf("a %s step changed the object:\n%s", step.Action, diff)
		}
	case step.Outcome != plan.Written:
		w.Errorf("the outcome is %s", step.Outcome)
	case before == nil:
	case (before.GetUID() != after.GetUID()) != (step.Action == plan.Recreate):
		w.Errorf("after a %s step the uid is %s, and was %s", step.Action, after.GetUID(), before.GetUID())
	case after.GetGeneration() > before.GetGeneration()+1:
		w.Errorf("the generation went from %d to %d", before.GetGeneration(), after.GetGeneration())
	}
	return step
}

func (s scenario) unmet(before, after *unstructured.Unstructured) (problems []string) {
	for path, want := range s.want {
		if want == asBefore {
			if want = valuesAt(before, path); want == "" {
				problems = append(problems, path+" was not there before")
			}
		}
		if got := valuesAt(after, path); got != want {
			problems = append(problems, fmt.Sprintf("%s is %s, not %s", path, cmp.Or(got, "absent"), cmp.Or(want, "absent")))
		}
	}
	return problems
}

// consent gives what a remedy asks for.
func consent(options *fieldwarden.Options, remedy plan.Remedy) {
	switch remedy.Flag {
	case "adopt":
		options.AdoptFrom = append(options.AdoptFrom, remedy.Value)
	case "take-over":
		options.TakeOver = append(options.TakeOver, remedy.Value)
	case "ignore":
		options.Ignore = append(options.Ignore, remedy.Value)
	case "revert":
		options.Revert |= map[string]fieldwarden.Revert{"manual": fieldwarden.RevertManual, "unowned": fieldwarden.RevertUnowned}[remedy.Value]
	case "force-conflicts":
		options.ForceConflicts = true
	case "recreate":
		options.Recreate = true
	}
}

type (
	options = fieldwarden.Options
	paths   = map[string]string
	history = []event
	texts   = []string
)

func takeOver(managers ...string) options { return options{TakeOver: managers} }
func ignore(paths ...string) options      { return options{Ignore: paths} }

var revert = options{Revert: fieldwarden.RevertAll}
