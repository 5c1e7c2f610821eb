package main

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/dynamic"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/platform"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

const switchRole = "../../deploy/projector/switch-rbac.yaml"

// startPlatform puts a hand-written API behind the APIService.
func (a *aggregate) startPlatform(t *testing.T) {
	server := httptest.NewUnstartedServer(lab.Must(platform.NewHandler(a.Config(), platform.Options{ForgetOwners: true}))(t))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{lab.Must(tls.LoadX509KeyPair(a.path("serving.crt"), a.path("serving.key")))(t)}}
	server.StartTLS()
	a.stopPlatform = func() {
		_ = server.Listener.Close() // Without this, the collector's watch would come back and hold up Close.
		server.CloseClientConnections()
	}
	t.Cleanup(a.stopPlatform)
	a.register(t, server.Listener.Addr().(*net.TCPAddr).Port)
	lab.Retry(t, "the APIService serves the platform", func() error {
		_, err := a.TryKubectl("", "get", "redises.apps.cozystack.io")
		return err
	})
}

// writeProjection writes the example with the platform's defaults, and with these lines under backing.
func (a *aggregate) writeProjection(t *testing.T, name, backing string) string {
	text := strings.NewReplacer("minimum: 0", "default: 5", "such as 1Gi.\n", "such as 1Gi.\n              default: 1Gi\n",
		"    namePrefix:", backing+"    namePrefix:").Replace(string(lab.Must(os.ReadFile(example + "projection.yaml"))(t)))
	check(t, os.WriteFile(a.path(name), []byte(text), 0o600))
	return a.path(name)
}

func (a *aggregate) runCheck(t *testing.T, file string, wantExit int) string {
	t.Helper()
	command := a.program(t, "fieldwarden-projector", "--projection", file, "--check", "--kubeconfig", a.Kubeconfig())
	lab.Must(command.StdinPipe())(t)
	out, _ := command.CombinedOutput()
	if exit := command.ProcessState.ExitCode(); exit != wantExit {
		t.Errorf("exit %d, want %d:\n%s", exit, wantExit, out)
	}
	return string(out)
}

func (a *aggregate) awaitLog(t *testing.T, words string) {
	lab.Retry(t, "the log says "+words, func() error {
		if !strings.Contains(string(lab.Must(os.ReadFile(a.path("log")))(t)), words) {
			return errors.New("it is not there")
		}
		return nil
	})
}

func TestARunningPlatformSwitchesToTheProjector(t *testing.T) {
	t.Parallel()
	a := startCluster(t, testserver.Options{})
	a.startPlatform(t)
	check(t, a.StartControllers(t.Context()))
	ns := a.Namespace(t)
	kubectl := func(args ...string) string { return a.Kubectl(t, append([]string{"-n", ns}, args...)...) }
	ownedBy := func(child, apiVersion, kind, name string) {
		owner := metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(kubectl("get", kind, name, "-o", "jsonpath={.metadata.uid}"))}
		meta := lab.Must(json.Marshal(metav1.ObjectMeta{Name: child, OwnerReferences: []metav1.OwnerReference{owner}}))(t)
		lab.Must(a.TryKubectl(fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": %s}`, meta), "create", "-n", ns, "-f", "-"))(t)
	}
	for _, name := range []string{"db", "orphaned", "foreground"} {
		manifest := strings.Replace(redis(name, 1), "}", ", labels: {team: "+name+", example.com/protected: 'yes'}, annotations: {note: hush}}", 1)
		check(t, a.applyAs(ns, "a", manifest, "--validate=false"))
		ownedBy("of-"+name, redises.GroupVersion().String(), "Redis", name)
	}
	ownedBy("grandchild", "v1", "ConfigMap", "of-db")
	wantWords(t, a.applyAs(ns, "a", redis("db", 2), "--validate=false"), `conflict with "before-first-apply"`)
	observe := func() string {
		const columns = "custom-columns=:.metadata.name,:.metadata.uid,:.metadata.labels,:.metadata.annotations,:.metadata.ownerReferences,:.spec"
		return kubectl("get", "redises,configmaps", "-o", columns) + kubectl("get", "redises", "-l", "team=db,example.com/protected", "-o", "name")
	}
	a.awaitCollector(t, ns)
	before, stored := observe(), kubectl("get", "hr", "-o", "yaml")
	wantWords(t, before, "redis.apps.cozystack.io/db", "team:db", "grandchild")

	naive := a.writeProjection(t, "naive.yaml", "")
	right := a.writeProjection(t, "right.yaml", "    keyPrefix: apps.cozystack.io-\n    sameUID: true\n")
	report := a.runCheck(t, naive, 1)
	db := fmt.Sprintf(`redises.apps.cozystack.io "%s/db"`, ns)
	wantWords(t, report, db+`: .metadata.labels.team would be gone ("db")`, db+": .metadata.uid would change from", db+": .metadata.annotations.note would be gone",
		`/of-db" would be collected: it would lose its owner `+db, `/grandchild" would be collected`, "would be collected: 4.", "sameUID")
	if strings.Contains(report, "hush") {
		t.Errorf("the report shows an annotation's value:\n%s", report)
	}
	wantWords(t, a.runCheck(t, right, 0), "Objects compared: 3. Differences: 0. Dependents that would be collected: 0.")

	a.launchProjector(t, naive)
	a.awaitLog(t, "set backing.sameUID: true. To let it search, apply deploy/projector/switch-rbac.yaml")
	a.Kubectl(t, "apply", "-f", switchRole)
	a.awaitLog(t, "so the garbage collector would delete them")
	_, err := dynamic.NewForConfigOrDie(a.direct(a.Config().BearerToken)).Resource(redises).Namespace(ns).Get(t.Context(), "db", metav1.GetOptions{})
	if !apierrors.IsServiceUnavailable(err) || a.fetch(t, a.direct(""), "/readyz").Error() == nil {
		t.Errorf("a projector that would change the uids is ready, or answers with %v", err)
	}
	a.stopProjector(t)

	a.Kubectl(t, "delete", "-f", switchRole)
	a.launchProjector(t, right)
	a.awaitReady(t)
	a.register(t, a.port)
	a.awaitView(t)
	a.stopPlatform()
	a.awaitCollector(t, ns)
	if after := observe(); after != before {
		t.Errorf("before the switch:\n%s\nafter it:\n%s", before, after)
	}
	if kubectl("get", "hr", "-o", "yaml") != stored {
		t.Error("the switch changed a release")
	}
	check(t, a.applyAs(ns, "a", strings.Replace(redis("db", 1), "replicas: 1", "size: 9Gi", 1)))
	wantWords(t, a.applyAs(ns, "b", strings.Replace(redis("db", 1), "replicas: 1", "size: 2Gi", 1)), `conflict with "a": .spec.size`)

	// The collector takes a view and its release for one object now. Each policy must still do its work.
	kubectl("delete", "redis", "orphaned", "--cascade=orphan", "--timeout=2m")
	kubectl("delete", "redis", "foreground", "--cascade=foreground", "--timeout=2m")
	kubectl("delete", "redis", "db")
	kubectl("wait", "--for=delete", "configmap/of-db", "configmap/of-foreground", "configmap/grandchild", "--timeout=2m")
	if owners := kubectl("get", "configmap", "of-orphaned", "-o", "jsonpath={.metadata.ownerReferences}"); owners != "" {
		t.Errorf("the orphan has the owners %s", owners)
	}
}

// awaitCollector returns once the garbage collector has asked for a Redis, and deleted the dependent of one that does not exist.
func (a *aggregate) awaitCollector(t *testing.T, namespace string) {
	lab.Must(a.TryKubectl(`apiVersion: v1
kind: ConfigMap
metadata: {name: canary,
  ownerReferences: [{apiVersion: apps.cozystack.io/v1alpha1, kind: Redis, name: absent, uid: `+string(uuid.NewUUID())+`}]}`, "create", "-n", namespace, "-f", "-"))(t)
	a.Kubectl(t, "wait", "-n", namespace, "--for=delete", "configmap/canary", "--timeout=2m")
}
