package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

func redis(name string, replicas int) string {
	return fmt.Sprintf("apiVersion: apps.cozystack.io/v1alpha1\nkind: Redis\nmetadata: {name: %s}\nspec: {replicas: %d}\n", name, replicas)
}

func wantWords(t *testing.T, got any, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(got), word) {
			t.Errorf("want %q in:\n%v", word, got)
		}
	}
}

func TestBehindARealServer(t *testing.T) {
	t.Parallel()
	a := startAggregate(t, testserver.Options{})
	t.Run("kubectl", a.testKubectl)
	t.Run("fieldwarden", a.testFieldwarden)
	t.Run("who may", a.testAccess)
	t.Run("admission", a.testAdmission)
	t.Run("the manifests are valid", a.testManifests)
	t.Run("a replica that is not ready says why", a.testNotReady)
	t.Run("a replica that would change the uids is not ready", a.testChangedUIDs)
	t.Run("a watcher that never reads does not hold up a shutdown", a.testStuckWatcher)
	t.Run("an informer and the owners outlast a restart", a.testRestart)
	t.Run("with --keep-going the good kinds are served", a.testKeepGoing)
	t.Run("the garbage collector and namespace deletion work, beside kinds that are not served", a.testControllers)
}

func (a *aggregate) applyAs(namespace, manager, manifest string, flags ...string) error {
	_, err := a.TryKubectl(manifest, append([]string{"apply", "-n", namespace, "--server-side", "--field-manager", manager, "-f", "-"}, flags...)...)
	return err
}

func (a *aggregate) testKubectl(t *testing.T) {
	ns := a.Namespace(t)
	lab.Must(a.TryKubectl(redis("db", 0), "create", "-n", ns, "-f", "-"))(t)
	check(t, a.applyAs(ns, "manager-a", redis("db", 1), "--force-conflicts"))
	wantWords(t, a.applyAs(ns, "manager-b", redis("db", 2)), `conflict with "manager-a": .spec.replicas`)
	check(t, a.applyAs(ns, "manager-b", redis("db", 2), "--force-conflicts"))
	wantWords(t, a.Kubectl(t, "get", "-n", ns, "hr", "redis-db", "-o", "jsonpath={.spec.values}"), `{"replicas":2}`)

	a.Kubectl(t, "apply", "-n", ns, "-f", example+"redis.yaml")
	wantWords(t, a.Kubectl(t, "apply", "-n", ns, "-f", example+"redis.yaml"), "unchanged")
	a.Kubectl(t, "patch", "-n", ns, "hr", "redis-db", "--subresource=status", "--type=merge", "-p", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)
	a.Kubectl(t, "wait", "-n", ns, "redis/db", "--for=condition=Ready")
	wantWords(t, strings.Join(strings.Fields(a.Kubectl(t, "get", "-n", ns, "redises")), " "), "NAME REPLICAS READY AGE", "db 2 True")
	wantWords(t, a.Kubectl(t, "explain", "redis.spec.replicas"), "The number of Redis servers.")
	wantWords(t, a.applyAs(ns, "manager-b", redis("db", -1)), `The Redis "db" is invalid`)

	a.Kubectl(t, "delete", "-n", ns, "redises", "--all")
	if left := a.Kubectl(t, "get", "-n", ns, "hr", "-o", "name"); left != "" {
		t.Errorf("left: %s", left)
	}
}

func (a *aggregate) testFieldwarden(t *testing.T) {
	ns := a.Namespace(t)
	run := func(wantExit int, manifest string, args ...string) string {
		t.Helper()
		command := a.program(t, "fieldwarden", append(args, "--kubeconfig", a.Kubeconfig(), "-n", ns, "-f", "-")...)
		command.Stdin = strings.NewReader(manifest)
		out, _ := command.CombinedOutput()
		if exit := command.ProcessState.ExitCode(); exit != wantExit {
			t.Errorf("%v: exit %d, want %d:\n%s", args, exit, wantExit, out)
		}
		return string(out)
	}
	values := func() string { return a.Kubectl(t, "get", "-n", ns, "hr", "redis-db", "-o", "jsonpath={.spec.values}") }
	run(0, redis("db", 1), "apply", "--field-manager", "platform")
	run(0, redis("db", 1), "diff", "--field-manager", "platform")
	wantWords(t, run(3, redis("db", 2), "apply", "--field-manager", "intruder"), "platform")

	a.Kubectl(t, "patch", "-n", ns, "hr", "redis-db", "--type=merge", "-p", `{"spec":{"values":{"replicas":5,"size":"9Gi"}}}`)
	wantWords(t, run(3, redis("db", 1), "apply", "--field-manager", "platform"), "backing-edit", ".spec.replicas")
	wantWords(t, run(3, redis("db", 1), "apply", "--field-manager", "platform", "--revert"), "backing-edit") // It may be a controller.
	run(0, redis("db", 1), "apply", "--field-manager", "platform", "--take-over", "backing-edit")
	wantWords(t, values(), `{"replicas":1}`)
	run(0, redis("db", 1), "diff", "--field-manager", "platform")
}

func (a *aggregate) testAccess(t *testing.T) {
	ns := a.Namespace(t)
	limited := dynamic.NewForConfigOrDie(a.LimitedConfig())
	list := func(client dynamic.Interface) error {
		_, err := client.Resource(redises).Namespace(ns).List(t.Context(), metav1.ListOptions{})
		return err
	}
	for name, c := range map[string]struct {
		err     error
		refused func(error) bool
	}{
		"no RBAC":                  {list(limited), apierrors.IsForbidden},
		"direct, with no RBAC":     {list(dynamic.NewForConfigOrDie(a.direct(a.LimitedConfig().BearerToken))), apierrors.IsForbidden},
		"direct, with no token":    {list(dynamic.NewForConfigOrDie(a.direct(""))), apierrors.IsForbidden},
		"direct, with a bad token": {list(dynamic.NewForConfigOrDie(a.direct("wrong"))), apierrors.IsUnauthorized},
		"metrics, with no token":   {a.fetch(t, a.direct(""), "/metrics").Error(), apierrors.IsForbidden},
		"direct, with the proxy's headers but not its certificate": {
			discovery.NewDiscoveryClientForConfigOrDie(a.direct("")).RESTClient().Get().AbsPath("/apis", redises.Group, redises.Version, redises.Resource).
				SetHeader("X-Remote-User", "admin").SetHeader("X-Remote-Group", "system:masters").Do(t.Context()).Error(),
			apierrors.IsForbidden,
		},
	} {
		if !c.refused(c.err) {
			t.Errorf("%s: error = %v", name, c.err)
		}
	}
	check(t, a.fetch(t, a.direct(""), "/livez").Error())
	wantWords(t, string(lab.Must(a.fetch(t, a.direct(a.Config().BearerToken), "/metrics").Raw())(t)), "apiserver_request_total")

	// Rights on the view are enough, and give none on the backing objects. An apply creates only for those who may create.
	ns = a.Namespace(t)
	a.Kubectl(t, "create", "role", "-n", ns, "patcher", "--verb=get,patch", "--resource=redises")
	a.Kubectl(t, "create", "rolebinding", "-n", ns, "patcher", "--role=patcher", "--user", testserver.LimitedUser)
	check(t, a.applyAs(ns, "a", redis("db", 1)))
	lab.Retry(t, "the binding is in force", func() error { return a.applyAs(ns, "a", redis("db", 2), "--context", testserver.LimitedUser) })
	wantWords(t, a.applyAs(ns, "a", redis("new", 1), "--context", testserver.LimitedUser), "forbidden")
	if _, err := limited.Resource(releases).Namespace(ns).Get(t.Context(), "redis-db", metav1.GetOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("reading the release: %v", err)
	}
}

func (a *aggregate) testAdmission(t *testing.T) {
	ns := a.Namespace(t)
	lab.Must(a.TryKubectl(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: few}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps.cozystack.io], apiVersions: ["*"], resources: [redises], operations: [CREATE, UPDATE]}]
  validations: [{expression: object.spec.replicas < 100, message: too many replicas}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: few}
spec: {policyName: few, validationActions: [Deny]}
`, "apply", "-f", "-"))(t)
	lab.Retry(t, "the policy is in force", func() error {
		if err := a.applyAs(ns, "a", redis("db", 100), "--dry-run=server"); !strings.Contains(fmt.Sprint(err), "too many replicas") {
			return fmt.Errorf("a dry run gave %w", err)
		}
		return nil
	})
	check(t, a.applyAs(ns, "a", redis("db", 99)))
}

// testManifests only dry-runs them, and leaves out cert-manager's kinds and the Service, which the test has replaced.
func (a *aggregate) testManifests(t *testing.T) {
	all := strings.Split(a.Kubectl(t, "kustomize", example), "\n---\n")
	known := slices.DeleteFunc(all, func(text string) bool {
		return strings.HasPrefix(text, "apiVersion: cert-manager.io/") || strings.Contains(text, "\nkind: Service\n")
	})
	out := lab.Must(a.TryKubectl(strings.Join(known, "\n---\n"), "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--warnings-as-errors", "-f", "-"))(t)
	wantWords(t, out, "deployment.apps/fieldwarden-projector", "configmap/projection-", "apiservice")

	args := a.Kubectl(t, "create", "--dry-run=client", "-f", "../../deploy/projector/deployment.yaml", "-o", "jsonpath={.spec.template.spec.containers[*].args[*]}")
	wantWords(t, args, "--projection")
	check(t, newCommand().ParseFlags(strings.Fields(args)))
}

func (a *aggregate) testNotReady(t *testing.T) {
	text := strings.Replace(string(lab.Must(os.ReadFile(example+"projection.yaml"))(t)), "plural: helmreleases", "plural: absentees", 1)
	check(t, os.WriteFile(a.path("wrong.yaml"), []byte(text), 0o600))
	other := &aggregate{Server: a.Server, dir: a.dir, port: freePort(t)}
	other.launchProjector(t, a.path("wrong.yaml"))
	defer func() {
		check(t, other.projector.Process.Kill())
		_ = other.projector.Wait() // Its error is the signal.
	}()
	other.awaitLog(t, "absentees.helm.toolkit.fluxcd.io: the cluster has no such resource")
	if other.fetch(t, other.direct(""), "/readyz").Error() == nil {
		t.Error("it is ready")
	}
}

func (a *aggregate) testChangedUIDs(t *testing.T) {
	answer, _ := a.TryKubectl("", "auth", "can-i", "list", "secrets", "--as", "system:serviceaccount:fieldwarden:fieldwarden-projector")
	if strings.Contains(answer, "yes") {
		t.Error("the shipped RBAC lets the projector list Secrets")
	}
	check(t, a.applyAs(a.Namespace(t), "a", redis("db", 1)))
	other := &aggregate{Server: a.Server, dir: a.dir, port: freePort(t)}
	text := string(lab.Must(os.ReadFile(example + "projection.yaml"))(t))
	_, kind, _ := strings.Cut(text, "kinds:\n")
	text = strings.Replace(text, "    namePrefix:", "    sameUID: true\n    namePrefix:", 1) +
		strings.NewReplacer("Redis", "Cache", "redises", "caches", "redis-", "cache-").Replace(kind)
	check(t, os.WriteFile(a.path("same.yaml"), []byte(text), 0o600))
	lab.Must(a.TryKubectl(`apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: views}
rules: [{apiGroups: [apps.cozystack.io], resources: [caches], verbs: [list]}]`, "create", "-f", "-"))(t)
	a.Kubectl(t, "create", "clusterrolebinding", "views", "--clusterrole=views", "--serviceaccount=fieldwarden:fieldwarden-projector")
	defer a.Kubectl(t, "delete", "clusterrolebinding", "views")
	other.launchProjector(t, a.path("same.yaml"), "--keep-going")
	defer other.stopProjector(t)
	other.awaitLog(t, "would lose the uid that it has now")
	lab.Retry(t, "the other kind is served", func() error {
		return other.fetch(t, other.direct(a.Config().BearerToken), "/apis/"+redises.GroupVersion().String()+"/caches").Error()
	})
	if other.fetch(t, other.direct(""), "/readyz").Error() == nil {
		t.Error("it is ready")
	}
}

func (a *aggregate) testStuckWatcher(t *testing.T) {
	ns := a.Namespace(t)
	other := &aggregate{Server: a.Server, dir: a.dir, port: freePort(t)}
	other.startProjector(t)
	config := other.direct(a.Config().BearerToken)
	const window = 64 << 10
	view := lab.Parse(t, redis("big", 1))
	view.Object["spec"] = map[string]any{"replicas": int64(1), "size": strings.Repeat("x", 4*window)}
	lab.Must(dynamic.NewForConfigOrDie(config).Resource(redises).Namespace(ns).Create(t.Context(), view, metav1.CreateOptions{}))(t)
	defer a.Kubectl(t, "delete", "-n", ns, "hr", "--all")
	watcher := &rest.Config{Host: config.Host, BearerToken: config.BearerToken, Timeout: time.Hour, Transport: &http.Transport{
		TLSClientConfig: lab.Must(rest.TLSConfigFor(config))(t), ForceAttemptHTTP2: true,
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: window},
	}}
	stream := lab.Must(discovery.NewDiscoveryClientForConfigOrDie(watcher).RESTClient().Get().
		AbsPath("/apis", redises.Group, redises.Version, "namespaces", ns, redises.Resource).Param("watch", "true").Stream(t.Context()))(t)
	defer func() { _ = stream.Close() }()
	// The first event is larger than the client's window, so a projector that has begun to send it is stuck.
	lab.Must(io.CopyN(io.Discard, stream, 1))(t)
	start := time.Now()
	// Upstream alone would wait for a minute.
	kill := time.AfterFunc(45*time.Second, func() { _ = other.projector.Process.Kill() })
	defer kill.Stop()
	other.stopProjector(t)
	t.Logf("the shutdown took %v", time.Since(start))
	// A watch that was not stuck is ended in good order.
	if _, err := io.Copy(io.Discard, stream); err == nil {
		t.Error("the watch was not cut off, so the projector was never stuck in it")
	}
}

func (a *aggregate) testRestart(t *testing.T) {
	ns := a.Namespace(t)
	check(t, a.applyAs(ns, "manager-a", redis("db", 1)))
	factory := dynamicinformer.NewFilteredDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(a.Config()), 0, ns, nil)
	cached := factory.ForResource(redises).Lister().ByNamespace(ns)
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	awaitReplicas := func(want int64) {
		t.Helper()
		lab.Retry(t, "the informer has caught up", func() error {
			object, err := cached.Get("db")
			if err != nil {
				return err
			}
			if got, _, _ := unstructured.NestedInt64(object.(*unstructured.Unstructured).Object, "spec", "replicas"); got != want {
				return fmt.Errorf("it has %d replicas, not %d", got, want)
			}
			return nil
		})
	}
	awaitReplicas(1)
	check(t, a.applyAs(ns, "manager-a", redis("db", 2)))
	awaitReplicas(2)

	a.stopProjector(t) // With the informer's watch open.
	a.startProjector(t)
	a.awaitView(t)
	wantWords(t, a.applyAs(ns, "manager-b", redis("db", 3)), `conflict with "manager-a": .spec.replicas`)
	check(t, a.applyAs(ns, "manager-a", redis("db", 4)))
	awaitReplicas(4)
}

func TestABadFileStopsTheStartAndNamesItsLine(t *testing.T) {
	path := t.TempDir() + "/p.yaml"
	check(t, os.WriteFile(path, []byte("apiVersion: fieldwarden.io/v1\nkind: Projection\nkinds:\n- veiw: {}\n"), 0o600))
	command := exec.Command(lab.Must(os.Executable())(t), "--projection", path, "--kubeconfig", t.TempDir()+"/none")
	command.Env = append(os.Environ(), programVariable+"=fieldwarden-projector")
	lab.Must(command.StdinPipe())(t)
	out, err := command.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 2 {
		t.Errorf("error = %v", err)
	}
	wantWords(t, string(out), "p.yaml:4: kinds[0].veiw: unknown key")
}

func TestCheckNeedsNoCluster(t *testing.T) {
	var out strings.Builder
	command := newCommand()
	command.SetOut(&out)
	command.SetArgs([]string{"--projection", example + "projection.yaml", "--check"})
	check(t, command.Execute())
	wantWords(t, out.String(), "redises.apps.cozystack.io is a view of helmreleases.helm.toolkit.fluxcd.io")
}
