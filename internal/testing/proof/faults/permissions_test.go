package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/plan"
)

// A need prepares a run on the Deployment "web", and returns its arguments and a
// test of whether it has done its job.
type need func(w *world) (args []string, done func(exit int) bool)

func running(op operation, args ...string) need {
	return func(w *world) ([]string, func(int) bool) {
		_, manifests := op.setup(w, "web")
		return append([]string{"apply", "--field-manager", us, "-f", w.manifestFile(manifests...)}, args...),
			func(exit int) bool { return exit == 0 && op.done(w.Get(w.deployment("web", "a"))) }
	}
}

func onOurs(args ...string) need {
	return func(w *world) ([]string, func(int) bool) {
		applying.setup(w, "web")
		return args, func(exit int) bool { return exit == 0 }
	}
}

var needs = map[string]need{
	"`apply` of existing objects": running(applying),
	"`apply` of new objects":      running(creating),
	"`apply --take-over`":         running(takingOver, "--take-over=legacy"),
	"`apply --revert=manual`":     running(reverting, "--revert=manual"),
	"`apply --recreate`":          running(recreating, "--recreate"),
	"`apply --prune`":             running(pruning, "--set=web", "--prune"),
	"`blame`":                     onOurs("blame", "deploy/web"),
	"`transfer`":                  onOurs("transfer", "deploy/web", "--from", us, "--to=other"),
	"`diff`": func(w *world) ([]string, func(int) bool) {
		args, _ := running(applying)(w)
		return append([]string{"diff"}, args[1:]...), func(exit int) bool { return exit == 1 }
	},
	"`delete`": func(w *world) ([]string, func(int) bool) {
		args, _ := running(applying)(w)
		return append([]string{"delete"}, args[1:]...), func(exit int) bool { return exit == 0 && w.Get(w.deployment("web", "a")) == nil }
	},
	"`apply --revert=unowned`": func(w *world) ([]string, func(int) bool) {
		args, done := running(reverting, "--revert=unowned")(w)
		live := w.Get(w.deployment("web", "a"))
		live.SetManagedFields(slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != us }))
		_, err := w.Resource(live).Update(w.Context(), live, metav1.UpdateOptions{})
		w.Must(err)
		return args, done
	},
	"`restore`": func(w *world) ([]string, func(int) bool) {
		options, manifests := applying.setup(w, "web")
		options.Backup = filepath.Join(w.TempDir(), "backup")
		w.apply(options, manifests...)
		return []string{"restore", options.Backup}, func(exit int) bool { return exit == 0 && !applying.done(w.Get(manifests[0])) }
	},
	// The test finishes the rollout once it sees the attempt to watch.
	"`apply --wait`": func(w *world) ([]string, func(int) bool) {
		manifest := w.deployment("web", "a", "new")
		w.apply(fieldwarden.Options{}, manifest)
		return []string{"apply", "--field-manager", us, "-f", w.manifestFile(manifest), "--wait", "--timeout=1m"}, func(exit int) bool { return exit == 0 }
	},
}

func TestTheDocumentedVerbsAreEnoughAndNoneIsSpare(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join("..", "..", "..", "..", "docs", "permissions.md"))
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile("(?m)^\\| (`[^|]+) \\| ([a-z, ]+) \\|\r?$").FindAllStringSubmatch(string(page), -1)
	if len(rows) != len(needs) {
		t.Fatalf("the page has %d rows, and the test %d", len(rows), len(needs))
	}
	g := atOnce(t, 3)
	defer g.Wait()
	for n, row := range rows {
		verbs := strings.Split(row[2], ", ")
		for i, without := range append([]string{"nothing"}, verbs...) {
			if !*long && i > 0 && (n%4 != 1 || i < len(verbs)) {
				continue
			}
			g.run(row[1]+" without "+without, func(t *testing.T) {
				w := newWorld(t)
				args, done := needs[row[1]](w)
				granted := slices.DeleteFunc(slices.Clone(verbs), func(verb string) bool { return verb == without })
				user := w.User(fmt.Sprintf(`{apiGroups: [apps], resources: [deployments], verbs: [%s]},
  {apiGroups: [""], resources: [secrets], resourceNames: [web], verbs: [get, patch, create]},
  {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list]},
  {apiGroups: [""], resources: [configmaps], verbs: [get, list]}`, strings.Join(append(granted, "none"), ", ")))
				proxy := testproxy.Start(t, w.Server.Config(), func(x *testproxy.Exchange) {
					if x.URL.Query().Has("fieldSelector") && slices.Contains(args, "--wait") {
						w.Patch("controller", w.deployment("web", "a"), rolledOut, "status")
					}
				})
				p := w.program(proxy.Kubeconfig(t), append(args, "--as", user.Impersonate.UserName, "--cache-dir", filepath.Join(schemaCache, "programs"))...)
				w.Must(p.Start())
				if worked := done(p.wait(t)); worked != (i == 0) || !worked && !strings.Contains(p.stderr.String(), "cannot "+without) {
					t.Errorf("worked is %t:\n%s%s", worked, &p.stdout, &p.stderr)
				}
			})
		}
	}
}

const rolledOut = `{"status":{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1,
	"conditions":[{"type":"Available","status":"True"},{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}}`

func TestAUserWhoMayNeitherListNorRecordEvents(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	user := w.User(`{apiGroups: [""], resources: [configmaps], verbs: [get, patch, create]}`)
	manifests := []*object{w.configMap("foreign", "a: b")}
	w.Create("rival", manifests[0])
	for i := range 12 {
		manifests = append(manifests, w.configMap(fmt.Sprint("app-", i), "a: b"))
	}
	for _, want := range []plan.Action{plan.Create, plan.Unchanged} {
		result, _ := w.try(w.connect(user, schemaCache), fieldwarden.Options{KeepGoing: true}, manifests...)
		if step := result.Steps[0]; step.Action != plan.Refuse || !strings.Contains(fmt.Sprint(step.Warnings), "not recorded as an Event") {
			t.Errorf("the foreign object: %+v", step)
		}
		for _, step := range result.Steps[1:] {
			if step.Action != want || step.Failure != nil {
				t.Errorf("%s: %s, %+v", step.Object, step.Action, step.Failure)
			}
		}
	}
}

// The server looks a binding's Role up, unless the user may bind anything.
func TestARoleBindingBesideItsRole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	user := w.User(`{apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, patch, create]}`,
		`{apiGroups: [test], resources: [probes], verbs: [get]}`)
	const rbac = `{apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: reader, namespace: $NS}, `
	binding := w.Parsef(rbac + `kind: RoleBinding, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}, subjects: [{kind: User, name: a}]}`)
	role := w.Parsef(rbac + `kind: Role, rules: [{apiGroups: [test], resources: [probes], verbs: [get]}]}`)
	preview, err := w.with(w.connect(user, schemaCache), fieldwarden.Options{}).Plan(t.Context(), binding, role)
	if w.Must(err); preview.Steps[0].WaitsFor == nil {
		t.Errorf("the binding does not wait for its Role: %+v", preview.Steps[0])
	}
	_, err = w.try(w.connect(user, schemaCache), fieldwarden.Options{}, binding, role)
	w.Must(err)
	w.atRest(fieldwarden.Options{}, binding, role)
}
