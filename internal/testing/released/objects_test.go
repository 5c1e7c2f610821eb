package released

import (
	"errors"
	"testing"

	"github.com/fieldwarden/fieldwarden"
	"github.com/fieldwarden/fieldwarden/plan"
)

func TestAppliedObjectsAreStillOursAndUnchanged(t *testing.T) {
	install(t, "applied.json")
	objects := manifests(t, input+"applied.yaml")

	client, writes := newClient(t, fieldwarden.Options{FieldManager: manager, Namespace: "applied"})
	result, err := client.Apply(t.Context(), objects...)
	check(t, err)
	wantActions(t, result, map[string]plan.Action{
		"Deployment/applied/web":     plan.Unchanged,
		"Secret/applied/web":         plan.Unchanged,
		"ServiceAccount/applied/web": plan.Unchanged,
	})
	wantEqual(t, "writes and dry runs", writes.Load(), 0)

	other, _ := newClient(t, fieldwarden.Options{FieldManager: "other", Namespace: "applied"})
	for _, object := range objects {
		_, err := other.Apply(t.Context(), object)
		refused, ok := errors.AsType[*fieldwarden.RefusedError](err)
		if !ok || refused.Owner == nil || refused.Owner.Name != manager {
			t.Errorf("another manager's apply gave %v, want a refusal that names %q", err, manager)
		}
	}
}

func TestASetStillKnowsItsMembers(t *testing.T) {
	objects := install(t, "set.json")
	client, writes := newClient(t, fieldwarden.Options{FieldManager: manager, Namespace: "set", Set: "shop", Prune: true})

	result, err := client.Apply(t.Context(), manifests(t, input+"set-kept.yaml", input+"set-dropped.yaml")...)
	check(t, err)
	wantEqual(t, "the same manifests write", result.Writes(), false)
	wantEqual(t, "writes and dry runs", writes.Load(), 0)

	_, err = client.Apply(t.Context(), manifests(t, input+"set-kept.yaml")...)
	check(t, err)
	for _, object := range objects {
		wantEqual(t, object.GetKind()+" is pruned", live(t, object) == nil, object.GetName() == "dropped")
	}

	_, err = client.DeleteSet(t.Context(), fieldwarden.DeleteOptions{})
	check(t, err)
	for _, object := range objects {
		wantEqual(t, object.GetKind()+" is deleted with the set", live(t, object) == nil, true)
	}
}

func TestAPolicyStillHasItsEffect(t *testing.T) {
	objects := install(t, "policy.json")
	rules, err := fieldwarden.ReadPolicy(input + "policy.yaml")
	check(t, err)
	client, _ := newClient(t, fieldwarden.Options{FieldManager: manager, Namespace: "policy", Rules: rules})
	_, err = client.Apply(t.Context(), manifests(t, input+"policy-objects.yaml")...)
	check(t, err)

	// Both objects were edited to 8 workers. "web" also got the color red, a debug key and a label.
	want := map[string]map[string]any{
		"web-settings": {"workers": "8"},
		"web":          {"workers": "8", "color": "blue"},
	}
	for _, object := range objects {
		now := live(t, object)
		wantEqual[any](t, "the data of "+object.GetName(), now.Object["data"], want[object.GetName()])
		wantEqual(t, "the labels of "+object.GetName(), now.GetLabels(), object.GetLabels())
	}
}
