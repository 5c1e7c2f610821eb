package main

import (
	"os"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	testserver.Main(m)
}

func TestAUsersObjectIsLeftAloneAndOurOwnChildrenStillUpdate(t *testing.T) {
	l, ctx := lab.New(t), t.Context()
	l.InstallCRD(l.Parse(string(lab.Must(os.ReadFile("crd.yaml"))(t))))
	plain := lab.Must(client.New(l.Config(), client.Options{Scheme: lab.Must(newScheme())(t), FieldOwner: "a-user"}))(t)
	key := func(name string) client.ObjectKey { return client.ObjectKey{Namespace: l.Namespace, Name: name} }
	settings := func(shop string) (found corev1.ConfigMap) {
		l.Must(client.IgnoreNotFound(plain.Get(ctx, key(shop+"-settings"), &found)))
		return found
	}
	shop := func(name, currency string) *lab.Object {
		return l.Parsef(`{apiVersion: example.com/v1, kind: Shop, metadata: {name: %s}, spec: {currency: %s}}`, name, currency)
	}
	for _, name := range []string{"overwritten", "taken"} {
		l.Must(plain.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: name + "-settings"}, Data: map[string]string{"currency": "theirs"},
		}))
	}
	theirs := settings("taken")

	// Without the guard, the same reconciler makes a child, and overwrites a user's object.
	for _, name := range []string{"older", "overwritten"} {
		l.Apply("a-user", shop(name, "EUR"))
		lab.Must((&ShopReconciler{plain}).Reconcile(ctx, ctrl.Request{NamespacedName: key(name)}))(t)
		if currency := settings(name).Data["currency"]; currency != "EUR" {
			t.Fatalf("%s has the currency %q", name, currency)
		}
	}

	mgr := lab.Must(newManager(l.Config()))(t)
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	t.Cleanup(func() { l.Check(<-stopped) })
	for name, reason := range map[string]string{"older": "Applied", "new": "Applied", "taken": "OwnershipRefused"} {
		for _, currency := range []string{"USD", "JPY"} {
			generation := l.Apply("a-user", shop(name, currency)).GetGeneration()
			l.Eventually(name+" has the reason "+reason, func() bool {
				var reconciled Shop
				l.Must(plain.Get(ctx, key(name), &reconciled))
				condition := meta.FindStatusCondition(reconciled.Status.Conditions, fieldwarden.ConditionType)
				return condition != nil && condition.Reason == reason && condition.ObservedGeneration == generation
			})
			if got := settings(name).Data["currency"]; reason == "Applied" && got != currency {
				t.Errorf("%s has the currency %q, want %q", name, got, currency)
			}
		}
	}
	if now := settings("taken"); now.ResourceVersion != theirs.ResourceVersion {
		t.Errorf("the user's object is now %v", now)
	}
}
