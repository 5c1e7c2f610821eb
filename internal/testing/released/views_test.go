package released

import (
	"net/http/httptest"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/fieldwarden/fieldwarden/internal/testing/testserver"
	"github.com/fieldwarden/fieldwarden/projection"
)

func TestViewsKeepTheirUIDsOwnersAndContent(t *testing.T) {
	install(t, "backing.json")
	kinds, err := projection.ReadFile(input + "projection.yaml")
	check(t, err)
	handler, err := projection.NewHandler(testserver.Shared(t).Config(), kinds, projection.HandlerOptions{})
	check(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL}

	for _, want := range sample(t, "views.json") {
		views := resourceOf(config, want)
		got, err := views.Get(t.Context(), want.GetName(), metav1.GetOptions{})
		check(t, err)
		want.SetResourceVersion(got.GetResourceVersion())
		wantEqual(t, want.GetName(), got.Object, want.Object)

		if want.GetKind() == "Worker" {
			rival := `{"apiVersion": "example.com/v1", "kind": "Worker", "spec": {"replicas": 9}}`
			_, err := views.Patch(t.Context(), want.GetName(), types.ApplyPatchType, []byte(rival),
				metav1.PatchOptions{FieldManager: "rival"})
			if !apierrors.IsConflict(err) {
				t.Errorf("another manager's apply gave %v, want a conflict with the stored owner", err)
			}
		}
	}
}
