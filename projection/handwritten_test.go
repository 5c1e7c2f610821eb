package projection_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/conformance"
	"github.com/fieldwarden/fieldwarden/internal/testing/lab"
	"github.com/fieldwarden/fieldwarden/internal/testing/platform"
	"github.com/fieldwarden/fieldwarden/projection/owners"
)

var races = flag.Int("races", 40, "how often two appliers race on a hand-written storage")

// newPlatformWorld has a hand-written rest.Storage, built on package owners, in place of the projection.
func newPlatformWorld(t *testing.T) *world {
	w := newWorld(t)
	server := httptest.NewServer(lab.Must(platform.NewHandler(lab.Intercept(w.backingConfig, w.record), platform.Options{}))(t))
	t.Cleanup(server.Close)
	w.config = &rest.Config{Host: server.URL, QPS: -1}
	w.view = dynamic.NewForConfigOrDie(w.config).Resource(redises).Namespace(w.namespace)
	return w
}

func redisKind() conformance.Kind {
	return conformance.Kind{
		GroupVersionKind: redises.GroupVersion().WithKind("Redis"), Resource: redises.Resource,
		Field: conformance.Field{Path: ".spec.replicas", Values: [3]any{1, 2, 3}},
	}
}

func TestAHandWrittenStoragePassesTheConformanceSuite(t *testing.T) {
	t.Parallel()
	w, kind := newPlatformWorld(t), redisKind()
	kind.StrategicMerge = true
	conformance.Run(t, w.config, conformance.ForKind(kind), conformance.InNamespace(w.namespace))
}

func TestOnAHandWrittenStorageADefaultOnReadIsNoEdit(t *testing.T) {
	t.Parallel()
	w := newPlatformWorld(t)
	w.apply("a", "spec: {replicas: 1}")
	wantAt(t, w.release(), "spec.values", "{replicas: 1}")
	wantAt(t, w.get(), "spec", "{replicas: 1, size: 1Gi}")
	wantEqual(t, "owners of the default", ownersOf(t, w.get(), ".spec.size"), "")
	w.apply("b", "spec: {size: 2Gi}")
	w.edit("spec: {values: {size: 3Gi}}")
	w.wantConflict("b", "spec: {size: 2Gi}", owners.EditManager, ".spec.size")
}

func TestOnAHandWrittenStorageAConflictThatIsAVerdictEndsTheWrite(t *testing.T) {
	t.Parallel()
	w := newPlatformWorld(t)
	w.apply("a", "spec: {replicas: 1}")
	w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodPut {
			return answer(http.StatusConflict, metav1.StatusReasonConflict), nil
		}
		return next.RoundTrip(r)
	})
	_, err := w.tryApply("a", "spec: {replicas: 2}", metav1.ApplyOptions{})
	wantStatus(t, err, http.StatusConflict)
}

func TestOnAHandWrittenStorageOneOfTwoRacingAppliersWins(t *testing.T) {
	t.Parallel()
	w := newPlatformWorld(t)
	// Each write waits for the other, so both appliers have read before either writes.
	meet := make(chan struct{})
	w.setIntercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method != http.MethodGet {
			select {
			case meet <- struct{}{}:
			case <-meet:
			case <-time.After(30 * time.Second):
				t.Error("a write came alone")
			}
		}
		return next.RoundTrip(r)
	})
	for round := 0; round < *races && !t.Failed(); round++ {
		name := fmt.Sprint("r", round/2)
		// They race to create an object, and in the next round to set another field of it.
		field, values := "replicas", [2]string{"1", "2"}
		if round%2 == 1 {
			field, values = "size", [2]string{"2Gi", "3Gi"}
		}
		var errs [2]error
		var group sync.WaitGroup
		for i := range errs {
			manifest := fmt.Sprintf("{metadata: {name: %s}, spec: {%s: %s}}", name, field, values[i])
			group.Go(func() { _, errs[i] = w.tryApply(fmt.Sprint(field, i), manifest, metav1.ApplyOptions{}) })
		}
		group.Wait()
		winner := 0
		if errs[0] != nil {
			winner = 1
		}
		if errs[winner] != nil {
			t.Fatalf("round %d: nobody won: %v", round, errs)
		}
		wantStatus(t, errs[1-winner], http.StatusConflict, fmt.Sprintf(`"%s%d"`, field, winner), ".spec."+field)
		view := lab.Must(w.view.Get(t.Context(), name, metav1.GetOptions{}))(t)
		wantAt(t, view, "spec."+field, values[winner])
		wantEqual(t, "owners", ownersOf(t, view, ".spec."+field), fmt.Sprint(field, winner))
	}
}
