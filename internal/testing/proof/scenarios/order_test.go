package scenarios

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/plan"
)

const rbacV1 = "rbac.authorization.k8s.io/v1"

func pod(spec string) string { return object("v1", "Pod", "spec: {"+spec+"}") }

// enforce has a policy check each create of a resource in the namespace. The rest of its spec and of its binding's are YAML.
func (w *world) enforce(resource, policy, binding string) {
	const admission = "admissionregistration.k8s.io/v1"
	for _, manifest := range []string{
		object(admission, "ValidatingAdmissionPolicy", `metadata: {name: $NS}, spec: {matchConstraints: {
			namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
			resourceRules: [{apiGroups: ['*'], apiVersions: [v1], operations: [CREATE], resources: [`+resource+`]}]}, `+policy+`}`),
		object(admission, "ValidatingAdmissionPolicyBinding", "metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny], "+binding+"}"),
	} {
		made := w.Create("test", w.Parse(manifest))
		w.Cleanup(func() { w.Delete(made) })
	}
}

// awaitDenial waits until the server's caches have it deny a create.
func (w *world) awaitDenial(manifest, words string) {
	w.Helper()
	probe := w.parse(manifest)
	w.Eventually("the server says "+words, func() bool {
		_, err := w.Resource(probe).Create(w.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return strings.Contains(fmt.Sprint(err), words)
	})
}

func TestADenialWaitsForTheRightsThatCureIt(t *testing.T) {
	w := newWorld(t)
	w.enforce("configmaps", `validations: [{message: the engine may not, expression:
		"authorizer.serviceAccount('$NS', 'engine').group('').resource('pods').namespace('$NS').check('get').allowed()"}]`, "")
	rule := named("rule", "") // A ConfigMap's stage comes before a binding's.
	w.awaitDenial(rule, "the engine may not")
	role := object(rbacV1, "Role", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]")
	binding := object(rbacV1, "RoleBinding", "roleRef: {kind: Role, name: app}, subjects: [{kind: ServiceAccount, name: engine}]")
	client := w.client(options{})

	_ = w.expect(client, w.batch(rule, secret("")), "fail create")
	_ = w.expect(client, w.batch(rule, role, binding, named("Bad_Name", "")), "create? create create fail")
	planned, err := client.Plan(t.Context(), w.batch(rule, role, binding)...)
	if step := planned.Steps[0]; err != nil || step.WaitsFor.Kind != "RoleBinding" || !strings.Contains(show(step), "the engine may not") {
		t.Errorf("the plan has %s: %v", show(step), err)
	}
	w.Must(w.expect(client, w.batch(rule, role, binding), "create! create! create!"))
}

func TestWeMayGrantOurselvesTheRightsThatWeLack(t *testing.T) {
	w := newWorld(t)
	config := w.User("{apiGroups: [rbac.authorization.k8s.io], resources: ['*'], verbs: ['*']}")
	client, err := fieldwarden.New(config, w.options(options{}))
	w.Must(err)
	role := object(rbacV1, "Role", "rules: [{apiGroups: [''], resources: [secrets], verbs: ['*']}]")
	bound := func(user string) string {
		return object(rbacV1, "RoleBinding", "roleRef: {kind: Role, name: app}, subjects: [{kind: User, name: "+user+"}]")
	}
	_ = w.expect(client, w.batch(secret(""), role, bound("somebody")), "fail create create")
	w.Must(w.expect(client, w.batch(secret(""), role, bound(config.Impersonate.UserName)), "create! create! create!"))
}

func TestADenialWaitsForItsNamespacesLabel(t *testing.T) {
	w := newWorld(t)
	level := func(level string) string {
		return object("v1", "Namespace", "metadata: {name: $NS-own, labels: {pod-security.kubernetes.io/enforce: "+level+"}}")
	}
	privileged := object("v1", "Pod", "metadata: {namespace: $NS-own}, spec: {hostPID: true, "+app("")+"}")
	client := w.client(options{})
	w.apply(client, w.batch(level("baseline"))...)
	w.awaitDenial(privileged, "violates PodSecurity")
	_ = w.expect(client, w.batch(privileged, level("baseline")), "fail unchanged")
	w.Must(w.expect(client, w.batch(privileged, level("privileged")), "create! apply!"))
}

func shopIngress(name, more string) string {
	return object("networking.k8s.io/v1", "Ingress", "metadata: {name: "+name+"}, spec: {rules: [{host: shop.example.com}], "+more+"}")
}

func TestAMemberThatHoldsAHostGoesFirst(t *testing.T) {
	w, ingress := newWorld(t), shopIngress
	pruning := options{Set: "set", Prune: true}
	w.apply(w.client(pruning), w.batch(ingress("old", ""))...)
	w.enforce("ingresses", `paramKind: {apiVersion: networking.k8s.io/v1, kind: Ingress}, validations: [
		{message: one Ingress a host, expression:
			"params == null || params.metadata.name == object.metadata.name || params.spec.rules[0].host != object.spec.rules[0].host"},
		{message: no classes, expression: "!has(object.spec.ingressClassName)"}]`, "paramRef: {selector: {}, parameterNotFoundAction: Allow}")
	w.awaitDenial(ingress("new", ""), "one Ingress a host")

	result, _ := w.client(pruning).Apply(t.Context(), w.batch(ingress("new", ""))...)
	if summary(result) != "fail delete" || !strings.Contains(show(result.Steps[0]), `"flag":"recreate"`) {
		t.Errorf("without consent the plan is %s", show(result))
	}
	pruning.Recreate = true
	_ = w.expect(w.client(pruning), w.batch(ingress("new", "ingressClassName: a")), "fail delete")
	result = w.apply(w.client(pruning), w.batch(ingress("new", ""))...)
	if _, err := os.Stat(result.Steps[1].SavedTo); summary(result) != "create! delete!" || err != nil {
		t.Errorf("the plan is %s: %v", show(result), err)
	}
}

func TestABannedValueCostsNoObject(t *testing.T) {
	w := newWorld(t)
	named := func(dir string) string { return pod("hostname: shop, " + app("workingDir: /"+dir)) }
	client := w.client(options{Set: "set", Prune: true, Recreate: true})
	w.apply(client, w.batch(shopIngress("old", ""), named("a"))...)
	w.enforce("ingresses, pods", `validations: [{message: that name is banned, expression:
		"has(object.spec.rules) ? object.spec.rules[0].host != 'shop.example.com' : object.spec.hostname != 'shop'"}]`, "")
	w.awaitDenial(shopIngress("new", ""), "is banned")
	_ = w.expect(client, w.batch(shopIngress("new", ""), named("a")), "fail unchanged delete")
	_ = w.expect(client, w.batch(shopIngress("old", ""), named("b")), "unchanged fail")
}

func exposed(name string, port int) string {
	return object("v1", "Service", fmt.Sprintf("metadata: {name: %s}, spec: {type: NodePort, ports: [{port: 1, nodePort: %d}]}", name, port))
}

func TestAMemberThatWentFirstComesBackIfItsSuccessorFails(t *testing.T) {
	w := newWorld(t)
	pruning := options{Set: "set", Prune: true, Recreate: true}
	w.apply(w.client(pruning), w.batch(exposed("old", 30023))...)
	config := lab.Intercept(w.Server.Config(), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/new") && !strings.Contains(r.URL.RawQuery, "dryRun") {
			return &http.Response{StatusCode: http.StatusBadRequest, Body: http.NoBody, Request: r}, nil
		}
		return next.RoundTrip(r)
	})
	client, err := fieldwarden.New(config, w.options(pruning))
	w.Must(err)
	result, err := client.Apply(t.Context(), w.batch(exposed("new", 30023))...)
	if err == nil || !strings.Contains(show(result), "has been put back") {
		t.Errorf("the plan is %s: %v", show(result), err)
	}
	w.Must(w.expect(client, w.batch(exposed("old", 30023)), "unchanged"))
}

func TestARestoreTakesANodePortBackFromItsSuccessor(t *testing.T) {
	w := newWorld(t)
	file, client := filepath.Join(t.TempDir(), "backup"), w.client(options{Set: "set", Prune: true})
	w.apply(client, w.batch(exposed("old", 30024))...)
	w.apply(w.client(options{Set: "set", Prune: true, Recreate: true, Backup: file}), w.batch(exposed("new", 30024))...)
	_, err := client.Restore(t.Context(), fieldwarden.RestoreOptions{Prune: true}, file)
	w.Must(err)
	w.Must(w.expect(client, w.batch(exposed("old", 30024)), "unchanged"))
}

func TestARollbackGivesANodePortBack(t *testing.T) {
	w := newWorld(t)
	client, before := w.client(options{Set: "set", Prune: true}), w.batch(exposed("old", 30025), configMap("data: {a: old}"))
	w.apply(client, before...)
	risky := w.client(options{Set: "set", Prune: true, Recreate: true, RollbackOnFailure: true, Wait: true, Timeout: time.Second})
	result, err := risky.Apply(t.Context(), w.batch(exposed("new", 30025), configMap("data: {a: new}"), pod(app("")))...)
	if err == nil || result.Rollback == nil {
		t.Fatalf("the plan is %s: %v", show(result), err)
	}
	// The set forgets the kind Pod only now, and has none to prune.
	w.Must(w.expect(client, before, "unchanged unchanged apply!"))
}

func TestARollbackNeverUndoesAnEarlierRun(t *testing.T) {
	w := newWorld(t)
	settings := options{Set: "set", Backup: filepath.Join(t.TempDir(), "backup")}
	unready := w.batch(pod(app("")))
	parent := w.apply(w.client(settings), unready...).Steps[1].Object
	w.Delete(w.parse(object("v1", parent.Kind, "metadata: {name: "+parent.Name+"}")))
	settings.RollbackOnFailure, settings.Wait, settings.Timeout = true, true, time.Second
	result, err := w.client(settings).Apply(t.Context(), unready...)
	if err == nil || result.Rollback != nil {
		t.Errorf("the plan is %s: %v", show(result), err)
	}
}

func TestANodePortMovesBetweenServices(t *testing.T) {
	w := newWorld(t)
	client := w.client(options{Set: "set", Prune: true, Recreate: true})
	w.apply(client, w.batch(exposed("a", 30021))...)
	w.Must(w.expect(client, w.batch(exposed("b", 30021), exposed("a", 30022)), "create! apply!"))
	w.Must(w.expect(client, w.batch(exposed("b", 30021), exposed("c", 30022)), "unchanged create! delete!"))
}

func TestARecreateDoesNotCollideWithTheDefaultClassThatItReplaces(t *testing.T) {
	// It is not parallel, because every new Pod gets the default class.
	w := worldOn(t, lab.New(t).Server)
	class := func(name, policy string) string {
		return object("scheduling.k8s.io/v1", "PriorityClass", "metadata: {name: "+name+"}, value: 1, globalDefault: true, preemptionPolicy: "+policy)
	}
	client := w.client(options{Recreate: true})
	w.apply(client, w.batch(class("$NS", "PreemptLowerPriority"))...)
	w.awaitDenial(class("probe", "Never"), "already marked as default")
	w.Must(w.expect(client, w.batch(class("$NS", "Never")), "recreate!"))
	w.Delete(w.parse(class("$NS", "Never")))
	w.Eventually("there is no default class", func() bool {
		made, err := w.TryApply(w.parse(pod(app(""))), metav1.ApplyOptions{FieldManager: us, DryRun: []string{metav1.DryRunAll}})
		return err == nil && valuesAt(made, ".spec.priorityClassName") == ""
	})
}

func TestARecreateDoesNotCollideWithItsOwnQuota(t *testing.T) {
	w := newWorld(t)
	asking := func(cpu string) string {
		return pod(app("workingDir: /" + cpu + ", resources: {requests: {cpu: " + cpu + "}}"))
	}
	client := w.client(options{Recreate: true})
	w.apply(client, w.batch(asking("400m"))...)
	const hard = "hard: {pods: '1', requests.cpu: '1'}"
	quota := w.Create("test", w.parse(object("v1", "ResourceQuota", "spec: {"+hard+"}")))
	w.Patch("controller", quota, "{status: {"+hard+", used: {pods: '1', requests.cpu: 400m}}}", "status")
	w.awaitDenial(asking("400m"), "exceeded quota")
	_ = w.expect(client, w.batch(asking("1100m")), "fail")

	// This plays the quota's controller, which is slower than our first try at the create.
	deleted, controller := false, w.Concurrent()
	config := lab.Intercept(w.Server.Config(), func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		deleted = deleted || r.Method == http.MethodPatch && !strings.Contains(r.URL.RawQuery, "dryRun")
		if err == nil && deleted && response.StatusCode == http.StatusForbidden {
			controller.Patch("controller", quota, "{status: {used: {pods: '0', requests.cpu: '0'}}}", "status")
		}
		return response, err
	})
	client, err := fieldwarden.New(config, w.options(options{Recreate: true, Concurrency: 1}))
	w.Must(err)
	w.Must(w.expect(client, w.batch(asking("700m")), "recreate!"))
}

func TestWhatTheControlPlaneMakesComesWithItsNamespace(t *testing.T) {
	w := newWorld(t)
	namespace := object("v1", "Namespace", "metadata: {name: $NS-own}")
	account := func(name, fields string) string {
		return object("v1", "ServiceAccount", "metadata: {namespace: $NS-own, name: "+name+"}, "+fields)
	}
	const pulling = "imagePullSecrets: [{name: registry}]"
	client := w.client(options{})
	w.apply(client, w.batch(namespace)...)
	created("kube-controller-manager", account("default", ""))(w, nil)
	created("somebody", account("other", ""))(w, nil)
	_ = w.expect(client, w.batch(account("default", pulling)), "refuse")
	_ = w.expect(client, w.batch(namespace, account("other", pulling)), "unchanged refuse")
	w.Must(w.expect(client, w.batch(namespace, account("default", pulling)), "unchanged apply!"))
}

func TestWhatTheClusterAddsIsNoChange(t *testing.T) {
	aggregated := object(rbacV1, "ClusterRole", "metadata: {name: $NS}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}, rules: []")
	class := object("node.k8s.io/v1", "RuntimeClass", "metadata: {name: $NS}, handler: h, scheduling: {tolerations: [{key: sandbox, operator: Exists}]}")
	tolerant := func(team string) string {
		return object("v1", "Pod", "metadata: {labels: {team: "+team+"}}, spec: {runtimeClassName: $NS, "+app("")+
			", tolerations: [{key: spot, operator: Exists}]}")
	}
	play(t, []scenario{{
		name: "an aggregated role's rules", manifest: aggregated, options: options{ForceConflicts: true}, action: plan.Unchanged,
		history: history{deployed(us, aggregated), patched("clusterrole-aggregation-controller", "{rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}")},
	}, {
		name: "a toleration that admission adds on create", history: history{created("admin", class), deployed(us, tolerant("red"))},
		manifest: tolerant("blue"), action: plan.Apply, plainApplyFails: true,
		want: paths{".spec.tolerations": asBefore, ".metadata.labels.team": `"blue"`},
	}})
}

func TestADenialWaitsForAPolicysParameters(t *testing.T) {
	w := newWorld(t)
	w.enforce("serviceaccounts", `paramKind: {apiVersion: v1, kind: ConfigMap},
		validations: [{message: the ConfigMap limits forbids it, expression: "params.data.open == 'a'"}]`,
		"paramRef: {name: limits, parameterNotFoundAction: Deny}")
	account := func(name string) string { return object("v1", "ServiceAccount", "metadata: {name: "+name+"}") }
	client := w.client(options{})
	w.awaitDenial(account("a"), "no params found")
	w.Must(w.expect(client, w.batch(account("a"), named("limits", "data: {open: a}")), "create! create!"))

	w.apply(client, w.batch(named("limits", "data: {open: b}"))...)
	w.awaitDenial(account("b"), "forbids it")
	_ = w.expect(client, w.batch(account("b"), named("unrelated", "")), "fail create")
	w.Must(w.expect(client, w.batch(account("b"), named("limits", "data: {open: a}")), "create! apply!"))
}
