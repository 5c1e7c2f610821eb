package scenarios

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/applyset"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testproxy"
	"github.com/fieldwarden/fieldwarden/plan"
)

var pruning = options{Set: "app", Prune: true}

func (w *world) clientOf(config *rest.Config, o options) *fieldwarden.Client {
	return lab.Must(fieldwarden.New(config, w.options(o)))(w)
}

func (w *world) account(name string) *unstructured.Unstructured {
	return w.Parsef("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}", name)
}

func (w *world) recordedKinds() string {
	return w.Get(w.Parse("{apiVersion: v1, kind: Secret, metadata: {name: app}}")).GetAnnotations()["applyset.kubernetes.io/contains-group-kinds"]
}

func TestAPruneKeepsWhatIsNoLongerOursOrIsMarked(t *testing.T) {
	w := newWorld(t)
	marked := func(name, metadata string) *unstructured.Unstructured {
		return w.Parsef("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}, data: {k: v}}", name, metadata)
	}
	stay, released := w.member("stay", "v"), w.member("released", "v")
	kept := []*unstructured.Unstructured{
		w.member("argocd-controller", "v"), w.member("terraform", "v"), w.member("team-b", "v"), w.member("client-side", "v"),
		w.member("same-values", "v"), released,
		marked("flux", "labels: {kustomize.toolkit.fluxcd.io/prune: disabled}"),
		marked("kpt", "annotations: {client.lifecycle.config.k8s.io/deletion: detach}"),
		marked("argo", "annotations: {argocd.argoproj.io/sync-options: 'Replace=true,Delete=confirm'}"),
	}
	gone := []*unstructured.Unstructured{w.member("edited", "v"), w.member("added-to", "v"), w.account("filled")}
	all := fieldwarden.Objects(slices.Concat(kept, gone, []*unstructured.Unstructured{stay}))
	w.apply(w.client(pruning), all...)
	w.Apply("helm", marked("released", "annotations: {meta.helm.sh/release-name: r}"))
	time.Sleep(1100 * time.Millisecond) // Entries have their times in seconds, and ours must be the later.
	released.SetLabels(map[string]string{"version": "2"})
	w.apply(w.client(pruning), all...)
	for _, manager := range []string{"argocd-controller", "Terraform", "team-b"} {
		w.Apply(manager, w.member(strings.ToLower(manager), "theirs"))
	}
	w.Patch("kubectl-client-side-apply", kept[3], "{data: {k: theirs}}")
	w.Apply("argocd-controller", kept[4])
	w.Patch("kubectl-edit", gone[0], "{data: {k: hotfix}}")
	w.Apply("operator", w.Parse("{apiVersion: v1, kind: ConfigMap, metadata: {name: added-to}, data: {a: b, c: d}}"))
	w.Apply("operator", w.Parse("{apiVersion: v1, kind: ServiceAccount, metadata: {name: filled}, imagePullSecrets: [{name: registry}]}"))

	w.apply(w.client(pruning), stay)
	for _, member := range slices.Concat(kept, gone) {
		if exists := w.Get(member) != nil; exists != slices.Contains(kept, member) {
			t.Errorf("%s exists: %t", member.GetName(), exists)
		}
	}
}

func TestWhatTheServerNeverLetsGoBlocksNothing(t *testing.T) {
	w := newWorld(t)
	public := w.Parse("{apiVersion: v1, kind: Namespace, metadata: {name: kube-public, labels: {team: red}}}")
	w.apply(w.client(options{Set: "app", Adopt: true}), w.member("app", "one"), public)
	result := w.apply(w.client(options{Set: "app", Prune: true, DeleteData: true}), w.member("app", "two"))
	if result.Steps[0].Outcome != plan.Written || result.Steps[1].Action != plan.Keep || w.recordedKinds() != "ConfigMap" {
		t.Errorf("the run gave %s", show(result))
	}
}

func TestDependentsAreListedOnceAndOnlyForADelete(t *testing.T) {
	w := newWorld(t)
	stay := w.member("stay", "v")
	w.apply(w.client(pruning), stay, w.member("a", "v"), w.member("b", "v"))
	if lists := w.requests.Take("/persistentvolumeclaims"); len(lists) != 0 {
		t.Errorf("a run that deletes nothing asked for %q", lists)
	}
	w.apply(w.client(pruning), stay)
	if lists := w.requests.Take("/persistentvolumeclaims"); len(lists) != 1 || !strings.Contains(lists[0], w.Namespace) {
		t.Errorf("a prune in one namespace asked for %q", lists)
	}
}

func TestAUserWhoMayNotListClaimsNeedsDeleteData(t *testing.T) {
	w := newWorld(t)
	app := w.member("app", "v")
	w.apply(w.client(options{}), app)
	user := w.User(`{apiGroups: [""], resources: [configmaps], verbs: [get, delete]}`)
	result := lab.Must(w.clientOf(user, options{}).Delete(t.Context(), fieldwarden.DeleteOptions{}, app))(t)
	if step := result.Steps[0]; step.Action != plan.Keep || !strings.Contains(step.Reasons[0].Message, "lack the right to list persistentvolumeclaims") {
		t.Fatalf("the delete gave %s", show(step))
	}
	result = lab.Must(w.clientOf(user, options{DeleteData: true}).Delete(t.Context(), fieldwarden.DeleteOptions{}, app))(t)
	if step := result.Steps[0]; w.Get(app) != nil || !slices.Contains(step.Dependents.Unlisted, "pods") {
		t.Errorf("the delete gave %s", show(step))
	}
}

func TestWhatTheSetsOwnWebhookBlockedIsCheckedAgain(t *testing.T) {
	w := newWorld(t)
	// The Service does not exist, so the server dials nothing.
	webhook := w.Parse(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS},
		webhooks: [{name: engine.example.com, admissionReviewVersions: [v1], sideEffects: None,
		clientConfig: {service: {namespace: $NS, name: absent}}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
		rules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps, secrets]}]}]}`)
	t.Cleanup(func() { w.Delete(webhook) })
	engine := w.member("engine", "v")
	w.apply(w.client(pruning), engine, w.member("app", "one"), webhook)
	w.Eventually("the webhook denies", func() bool {
		return w.Resource(engine).Delete(t.Context(), "engine", metav1.DeleteOptions{DryRun: []string{"All"}}) != nil
	})
	shown := lab.Must(w.client(pruning).DeleteSet(t.Context(), fieldwarden.DeleteOptions{DryRun: true}))(t)
	if step := shown.Steps[0]; step.Action != plan.Delete || step.WaitsFor == nil {
		t.Errorf("the plan has %s", show(step))
	}
	w.apply(w.client(pruning), w.member("app", "two"))
	if w.Get(engine) != nil || valuesAt(w.Get(w.member("app", "v")), ".data.k") != `"two"` || w.recordedKinds() != "ConfigMap" {
		t.Error("the prune or the change is missing")
	}
}

func TestAnObjectWithAFinalizerIsGoneBeforeWhatItMayNeed(t *testing.T) {
	w := newWorld(t)
	held, needed := w.member("held", "v"), w.account("operator")
	held.SetFinalizers([]string{"example.com/cleanup"})
	w.apply(w.client(pruning), held, needed)
	_, err := w.client(options{Set: "app", Timeout: time.Second, KeepGoing: true}).DeleteSet(t.Context(), fieldwarden.DeleteOptions{})
	if !strings.Contains(fmt.Sprint(err), "example.com/cleanup") || w.Get(needed) == nil {
		t.Fatalf("with an operator that does nothing, the run gave %v", err)
	}
	var finish sync.Once
	client := w.client(options{Set: "app", Progress: func(p fieldwarden.Progress) {
		if p.Phase == fieldwarden.Waiting && w.Get(needed) != nil {
			finish.Do(func() { w.Patch("operator", held, "{metadata: {finalizers: null}}") })
		}
	}})
	lab.Must(client.DeleteSet(t.Context(), fieldwarden.DeleteOptions{}))(t)
	if w.Get(held) != nil || w.Get(needed) != nil {
		t.Error("something is left")
	}
}

func TestTheCallersOwnRightsGoLastAndAreNotRecreated(t *testing.T) {
	w := newWorld(t)
	role := func(name string) *unstructured.Unstructured {
		return w.Parsef(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s},
			rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, create, patch, delete]}]}`, name)
	}
	binding := func(role string) *unstructured.Unstructured {
		return w.Parsef(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: pipeline},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %s}, subjects: [{kind: User, name: limited}]}`, role)
	}
	app := w.member("app", "v")
	w.apply(w.client(pruning), role("old"), role("new"), binding("old"), app)
	var requests lab.Requests
	client := w.clientOf(requests.Record(w.Server.LimitedConfig()), options{Set: "app", Recreate: true})
	w.Eventually("the role is in force", func() bool {
		_, err := client.Plan(t.Context(), app)
		return err == nil
	})
	if _, err := client.Apply(t.Context(), binding("new")); !strings.Contains(fmt.Sprint(err), "not recreated: it gives you rights") {
		t.Fatalf("the recreate gave %v", err)
	}
	lab.Must(client.DeleteSet(t.Context(), fieldwarden.DeleteOptions{}))(t)
	deletes := requests.Take("DELETE")
	last := strings.Join(deletes[len(deletes)-2:], " ")
	if !strings.Contains(last, "/roles/old") || !strings.Contains(last, "/rolebindings/pipeline") || w.Get(app) != nil || w.Get(role("new")) != nil {
		t.Errorf("the deletes were %q", deletes)
	}
}

func TestOverlappingRunsForgetNoMember(t *testing.T) {
	// In each case one run is held up at a write, while the other runs from start to end.
	for name, c := range map[string]struct {
		pruneWaits bool
		path       string
	}{
		"the prune, at its delete": {true, "/serviceaccounts/one"},
		"the prune, at the parent": {true, "/secrets/app"},
		"the other, at its create": {false, "/serviceaccounts/two"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			base := w.member("base", "v")
			w.apply(w.client(pruning), base, w.account("one"))
			prune := func(config *rest.Config) {
				_, err := w.clientOf(config, pruning).Apply(t.Context(), base)
				w.Check(err)
			}
			add := func(config *rest.Config) {
				_, err := w.clientOf(config, options{Set: "app"}).Apply(t.Context(), base, w.account("two"))
				w.Check(err)
			}
			slow, fast := add, prune
			if c.pruneWaits {
				slow, fast = prune, add
			}
			var once sync.Once
			slow(w.Proxy(func(x *testproxy.Exchange) {
				if x.Method != http.MethodGet && x.Stores() && strings.HasSuffix(x.URL.Path, c.path) {
					once.Do(func() { fast(w.Config()) })
				}
			}).Config())
			if w.Get(w.account("two")) == nil || w.recordedKinds() != "ConfigMap,ServiceAccount" {
				t.Errorf("the set records %s", w.recordedKinds())
			}
		})
	}
}

func TestASetThatIsTakenOverFromKubectlKeepsItsMembers(t *testing.T) {
	w := newWorld(t)
	id := lab.Must(applyset.Parse("app", w.Namespace))(t).ID()
	w.Apply("kubectl-applyset", w.Parsef(`{apiVersion: v1, kind: Secret, metadata: {name: app, labels: {applyset.kubernetes.io/id: %s},
		annotations: {applyset.kubernetes.io/tooling: kubectl/v1.27.0, applyset.kubernetes.io/contains-group-resources: serviceaccounts}}}`, id))
	old, app := w.account("old"), w.member("app", "v")
	old.SetLabels(map[string]string{"applyset.kubernetes.io/part-of": id})
	w.Apply("kubectl", old)
	w.apply(w.client(options{Set: "app", TakeOver: texts{"kubectl"}}), app)
	result := w.apply(w.client(pruning), app)
	if !strings.Contains(show(result), "--adopt=kubectl") || w.recordedKinds() != "ConfigMap,ServiceAccount" {
		t.Fatalf("the prune gave %s, and the set records %s", show(result), w.recordedKinds())
	}
	w.apply(w.client(options{Set: "app", Prune: true, AdoptFrom: texts{"kubectl"}}), app)
	if w.Get(old) != nil {
		t.Error("the member was not pruned")
	}
}

func TestAPruneAndARestoreFollowAChangeOfVersion(t *testing.T) {
	w := newWorld(t)
	crd := func(served string) *unstructured.Unstructured {
		var versions []string
		for _, name := range []string{"v1", "v2"} {
			versions = append(versions, fmt.Sprintf("{name: %s, served: %t, storage: %t, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}",
				name, name == served, name == "v1"))
		}
		return w.Parsef(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gizmos.$NS.example.com},
			spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Gizmo, plural: gizmos}, versions: [%s]}}`, strings.Join(versions, ", "))
	}
	gizmo := func(version, name string) *unstructured.Unstructured {
		return w.Parsef("{apiVersion: $NS.example.com/%s, kind: Gizmo, metadata: {name: %s}, spec: {size: 1}}", version, name)
	}
	w.apply(w.client(pruning), crd("v1"), gizmo("v1", "old"), gizmo("v1", "saved"))
	file := filepath.Join(t.TempDir(), "backup")
	lab.Must(w.client(options{Set: "app", Backup: file}).Delete(t.Context(), fieldwarden.DeleteOptions{}, gizmo("v1", "saved")))(t)

	w.apply(w.client(pruning), crd("v2"))
	if w.Get(gizmo("v2", "old")) != nil {
		t.Error("the object outlived its prune")
	}
	lab.Must(w.client(options{}).Restore(t.Context(), fieldwarden.RestoreOptions{}, file))(t)
	if restored := w.Get(gizmo("v2", "saved")); restored == nil || managersOf(restored) != us+":Apply" {
		t.Fatalf("the restore gave %s", show(restored))
	}

	// With no version served, its members are out of reach, but not forgotten.
	w.apply(w.client(options{Set: "app"}), crd("none"))
	w.Eventually("the prune meets no version", func() bool {
		result, err := w.client(pruning).Plan(t.Context(), crd("none"))
		return err == nil && strings.Contains(show(result.Warnings), "serves no version")
	})
	w.apply(w.client(pruning), crd("none"))
	if !strings.Contains(w.recordedKinds(), "Gizmo") {
		t.Errorf("the set records %s", w.recordedKinds())
	}
}

func TestEndpointsAndTokensGoWithWhatTheyBelongTo(t *testing.T) {
	w := newWorld(t)
	web, robot := w.Parse("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}"), w.account("robot")
	w.apply(w.client(options{}), web, robot)
	w.Create("controller", w.Parse("{apiVersion: v1, kind: Endpoints, metadata: {name: web}}"))
	w.Create("controller", w.Parsef(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: token,
		annotations: {kubernetes.io/service-account.name: robot, kubernetes.io/service-account.uid: "%s"}}}`, w.Get(robot).GetUID()))
	shown := lab.Must(w.client(options{}).Delete(t.Context(), fieldwarden.DeleteOptions{DryRun: true}, web, robot))(t)
	for i, want := range []string{"Endpoints", "Secret"} {
		if dependents := shown.Steps[i].Dependents; dependents == nil || !slices.Equal(dependents.Kinds, []plan.KindCount{{Kind: want, Count: 1}}) {
			t.Errorf("the plan has %s", show(shown.Steps[i]))
		}
	}
}

// An admission policy has nothing else to tell our deletes by.
func TestEveryDeleteCarriesPreconditionsEvenAsADryRun(t *testing.T) {
	w := newWorld(t)
	w.apply(w.client(pruning), w.member("app", "v"))
	var conditional lab.Requests
	proxy := w.Proxy(func(x *testproxy.Exchange) {
		if x.Method == http.MethodDelete && strings.Contains(string(x.Body), `"resourceVersion"`) {
			conditional.Add(x.Request)
		}
	})
	lab.Must(w.clientOf(proxy.Config(), pruning).DeleteSet(t.Context(), fieldwarden.DeleteOptions{}))(t)
	if deletes := conditional.Take(); len(deletes) != 4 {
		t.Errorf("want a dry run and a delete of the member and of the parent; got %q", deletes)
	}
}
