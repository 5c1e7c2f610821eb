package main

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/fakecluster"
)

func TestAUsersObjectOfTheSameNameIsLeftAlone(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	config := fakecluster.Start(t).Config()
	c, err := client.New(config, client.Options{FieldOwner: "a-user"})
	must(err)
	applier, err := fieldwarden.New(config, fieldwarden.Options{FieldManager: "package-operator", ForceConflicts: true})
	must(err)
	meta := func(name string, labels map[string]string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "default", Name: name, Labels: labels}
	}
	must(c.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: meta("taken-source", nil), Data: map[string]string{"url": "the user's"}}))

	for name, want := range map[string]string{"free": "the package's", "taken": "the user's"} {
		pkg := &corev1.ConfigMap{ObjectMeta: meta(name, map[string]string{packageLabel: "true"}), Data: map[string]string{"source": "the package's"}}
		must(c.Create(t.Context(), pkg))
		_, err := (&reconciler{c, applier}).Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(pkg)})
		must(err)
		var source corev1.ConfigMap
		must(c.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: name + "-source"}, &source))
		if source.Data["url"] != want {
			t.Errorf("%s-source holds %q", name, source.Data["url"])
		}
	}
	var events corev1.EventList
	must(c.List(t.Context(), &events))
	if len(events.Items) != 1 || events.Items[0].InvolvedObject.Name != "taken-source" {
		t.Errorf("the events are %v", events.Items)
	}
}
