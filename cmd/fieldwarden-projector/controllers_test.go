package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
)

// testKeepGoing replaces the projector with one that cannot serve most of its kinds. Two more groups have only such a kind.
func (a *aggregate) testKeepGoing(t *testing.T) {
	text := string(lab.Must(os.ReadFile(example + "projection.yaml"))(t))
	_, kind, _ := strings.Cut(text, "kinds:\n")
	text += strings.NewReplacer("Redis", "Broken", "redises", "brokens", "type: boolean", "type: bool").Replace(kind)
	text += strings.NewReplacer("Redis", "Unbacked", "redises", "unbackeds", "helmreleases", "missings").Replace(kind)
	text += strings.NewReplacer("apps.cozystack.io/v", "broken.example.com/v", "columns:", "colums:").Replace(kind)
	text += strings.NewReplacer("apps.cozystack.io/v", "unbacked.example.com/v", "helmreleases", "missings").Replace(kind)
	check(t, os.WriteFile(a.path("mixed.yaml"), []byte(text), 0o600))
	a.stopProjector(t)
	a.launchProjector(t, a.path("mixed.yaml"), "--keep-going")
	a.awaitReady(t)
	a.awaitLog(t, `kinds[1].view.schema.properties.spec.properties.external.type`)
	for _, group := range []string{"broken.example.com", "unbacked.example.com"} {
		a.registerGroup(t, group, a.port)
	}
	a.Kubectl(t, "wait", "--for=condition=Available", "apiservice/v1alpha1.broken.example.com", "apiservice/v1alpha1.unbacked.example.com")
	a.awaitView(t)

	direct := a.direct(a.Config().BearerToken)
	listed := string(lab.Must(a.fetch(t, direct, "/apis/"+redises.GroupVersion().String()).Raw())(t))
	if !strings.Contains(listed, "redises") || strings.Contains(listed, "unbackeds") {
		t.Errorf("discovery = %s", listed)
	}
	for _, resource := range []string{"brokens", "unbackeds"} {
		// A 404 would tell the garbage collector that the owner is gone.
		views := dynamic.NewForConfigOrDie(direct).Resource(redises.GroupVersion().WithResource(resource))
		if _, err := views.Namespace("default").Get(t.Context(), "x", metav1.GetOptions{}); !apierrors.IsServiceUnavailable(err) {
			t.Errorf("%s: error = %v", resource, err)
		}
	}
}

// testControllers starts kube-controller-manager last, so that it knows the views at once.
func (a *aggregate) testControllers(t *testing.T) {
	ns := a.Namespace(t)
	kubectl := func(args ...string) string { return a.Kubectl(t, append([]string{"-n", ns}, args...)...) }
	ownedBy := func(apiVersion, kind, name, uid string) string {
		return fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q,"blockOwnerDeletion":true}]}}`,
			apiVersion, kind, name, uid)
	}
	uidOf := func(object string) string { return kubectl("get", object, "-o", "jsonpath={.metadata.uid}") }
	version := redises.GroupVersion().String()
	check(t, a.applyAs(ns, "a", redis("middle", 1)+"---\n"+redis("last", 1)+"---\n"+redis("left", 1)))
	for _, name := range []string{"parent", "child", "kept"} {
		kubectl("create", "configmap", name)
	}
	kubectl("patch", "redis/middle", "--type=merge", "-p", ownedBy("v1", "ConfigMap", "parent", uidOf("configmap/parent")))
	kubectl("patch", "configmap/child", "--type=merge", "-p", ownedBy(version, "Redis", "middle", uidOf("redis/middle")))
	kubectl("patch", "configmap/kept", "--type=merge", "-p", ownedBy(version, "Unbacked", "db", "of-a-kind-that-is-not-served"))
	check(t, a.StartControllers(t.Context()))

	kubectl("delete", "configmap", "parent")
	kubectl("wait", "--for=delete", "hr/redis-middle", "configmap/child", "--timeout=2m")
	kubectl("delete", "redis", "last", "--cascade=foreground", "--timeout=1m")
	kubectl("get", "configmap/kept")
	a.Kubectl(t, "delete", "namespace", ns, "--timeout=1m")
}
