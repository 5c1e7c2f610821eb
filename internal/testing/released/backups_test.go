package released

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/load"
	"github.com/fieldwarden/fieldwarden/plan"
)

// contentAndOwners leaves out what the server sets anew when an object is written or created.
func contentAndOwners(object *unstructured.Unstructured) map[string]any {
	object = object.DeepCopy()
	object.SetUID("")
	object.SetResourceVersion("")
	object.SetCreationTimestamp(metav1.Time{})
	entries := object.GetManagedFields()
	for i := range entries {
		entries[i].Time = nil
	}
	slices.SortFunc(entries, func(a, b metav1.ManagedFieldsEntry) int { return strings.Compare(a.Manager, b.Manager) })
	object.SetManagedFields(entries)
	return object.Object
}

func TestABackupRestoresValuesAndOwners(t *testing.T) {
	install(t, "backup-after.json")
	client, _ := newClient(t, fieldwarden.Options{FieldManager: manager, RecreateDir: t.TempDir()})
	// The sample was made on a server that is long gone.
	_, err := client.Restore(t.Context(), fieldwarden.RestoreOptions{OtherCluster: true}, stored+"run.backup")
	check(t, err)
	for _, before := range sample(t, "backup-before.json") {
		now := live(t, before)
		if now == nil {
			t.Fatalf("%s did not come back", before.GetName())
		}
		wantEqual(t, before.GetName(), contentAndOwners(now), contentAndOwners(&before))
	}
}

func TestTheFileOfARecreateBringsTheOldObjectBack(t *testing.T) {
	install(t, "recreate-after.json")
	before := sample(t, "recreate-before.json")[0]
	saved, err := load.Files(stored + "recreate.saved")
	check(t, err)
	if len(saved) != 1 {
		t.Fatalf("the file holds %d objects", len(saved))
	}
	wantEqual(t, "the saved object", saved[0].Object, before.Object)

	client, _ := newClient(t, fieldwarden.Options{FieldManager: manager, Recreate: true, RecreateDir: t.TempDir()})
	result, err := client.Apply(t.Context(), saved[0])
	check(t, err)
	wantActions(t, result, map[string]plan.Action{"ConfigMap/recreate/frozen": plan.Recreate})
	now := live(t, before)
	wantEqual(t, "the data", now.Object["data"], before.Object["data"])
	wantEqual(t, "the labels", now.GetLabels(), before.GetLabels())
}
