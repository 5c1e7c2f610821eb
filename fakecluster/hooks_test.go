package fakecluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fieldwarden/fieldwarden/fakecluster"
)

func TestFailActsOnTheChosenRequestsOnly(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		match  fakecluster.Match
		stored []string
	}{
		{fakecluster.Match{Verb: "create"}, []string{"b", "c", "d"}},
		{fakecluster.Match{Verb: "create", Skip: 1, Times: 2}, []string{"a", "d"}},
		{fakecluster.Match{Verb: "create", Skip: 1, Times: fakecluster.Always}, []string{"a"}},
		{fakecluster.Match{Resource: "pods", Namespace: "shop", Name: "c"}, []string{"a", "b", "d"}},
		{fakecluster.Match{FieldManager: "d"}, []string{"a", "b", "c"}},
		{fakecluster.Match{If: func(r fakecluster.Request) bool { return r.Name > "a" }}, []string{"a", "c", "d"}},
		{fakecluster.Match{Resource: "pods/status"}, []string{"a", "b", "c", "d"}},
		{fakecluster.Match{Group: "apps"}, []string{"a", "b", "c", "d"}},
	} {
		cluster := fakecluster.Start(t, withShop())
		hook := cluster.Fail(test.match, apierrors.NewServiceUnavailable("down"))
		pods := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().Pods("shop") // speaks protobuf
		for _, name := range []string{"a", "b", "c", "d"} {
			_, err := pods.Create(t.Context(), pod(name), metav1.CreateOptions{FieldManager: name})
			if apierrors.IsServiceUnavailable(err) == slices.Contains(test.stored, name) {
				t.Errorf("%+v: creating %s gave %v", test.match, name, err)
			}
		}
		hook.Remove()
		expectNames(t, listed(t, cluster.Client(), &corev1.PodList{}), test.stored...)
		if hook.Count() != 4-len(test.stored) {
			t.Errorf("%+v acted %d times", test.match, hook.Count())
		}
	}
}

func TestFailTurnsAPlainErrorIntoA500(t *testing.T) {
	t.Parallel()
	cluster := fakecluster.Start(t, withShop())
	cluster.Fail(fakecluster.Match{}, errors.New("disk on fire"))
	if err := cluster.Client().Create(t.Context(), pod("a")); !apierrors.IsInternalError(err) || err.Error() != "Internal error occurred: disk on fire" {
		t.Errorf("got %v", err)
	}
}

func TestADelayedRequestThatIsGivenUpStoresNothing(t *testing.T) {
	t.Parallel()
	cluster := fakecluster.Start(t, withShop())
	hook := cluster.Delay(fakecluster.Match{Name: "slow"}, time.Hour)
	cluster.Delay(fakecluster.Match{Name: "brief"}, time.Millisecond)
	ctx, giveUp := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- cluster.Client().Create(ctx, pod("slow")) }()
	eventually(t, "the request is held", func() bool { return hook.Count() == 1 })
	must(t, cluster.Client().Create(t.Context(), pod("brief")))
	giveUp()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	eventually(t, "the server has dropped it", func() bool { return cluster.Requests()[0].Code != 0 })
	expectNames(t, listed(t, cluster.Client(), &corev1.PodList{}), "brief")
}

func TestRequestsDescribeWhatWasSent(t *testing.T) {
	t.Parallel()
	cluster := fakecluster.Start(t, fakecluster.WithObjects(pod("a")))
	ctx, c := t.Context(), cluster.Client()
	must(t, c.List(ctx, &corev1.PodList{}))
	cluster.ClearRequests()
	must(t, c.Status().Patch(ctx, pod("a"), client.RawPatch(types.MergePatchType, []byte(`{"status":{}}`)), client.FieldOwner("me")))
	must(t, c.Delete(ctx, pod("a"), client.DryRunAll))
	if err := c.Create(ctx, pod("a")); !apierrors.IsAlreadyExists(err) {
		t.Fatal(err)
	}
	var got []string
	for _, r := range cluster.Requests() {
		got = append(got, fmt.Sprintf("%s|%s|%s|%t|%d", r, r.FieldManager, r.PatchType, r.DryRun, r.Code))
	}
	expectNames(t, got, "patch pods/status shop/a|me|application/merge-patch+json|false|200", "delete pods shop/a|||true|200", "create pods shop/a|||false|409")
	if body := string(cluster.Requests()[0].Body); body != `{"status":{}}` {
		t.Errorf("the body is %s", body)
	}
}
