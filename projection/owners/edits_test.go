package owners_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"pgregory.net/rapid"

	"github.com/fieldwarden/fieldwarden/projection/owners"
)

// drawWidget has so few values to choose from that two widgets have much in common.
func drawWidget(t *rapid.T) *unstructured.Unstructured {
	word := rapid.SampledFrom([]string{"a", "b"})
	some := func(parts map[string]any, names ...string) map[string]any {
		chosen := map[string]any{}
		for _, name := range names {
			if rapid.Bool().Draw(t, name) {
				chosen[name] = parts[name]
			}
		}
		return chosen
	}
	words := func() map[string]any {
		return map[string]any{word.Draw(t, "key"): word.Draw(t, "value"), word.Draw(t, "key"): word.Draw(t, "value")}
	}
	ports := func() (items []any) {
		for _, port := range rapid.SliceOfNDistinct(rapid.Int64Range(1, 3), 1, 3, rapid.ID).Draw(t, "ports") {
			item := some(map[string]any{"name": word.Draw(t, "name")}, "name")
			item["port"] = port
			items = append(items, item)
		}
		return items
	}
	metadata := some(map[string]any{"labels": words(), "annotations": words()}, "labels", "annotations")
	metadata["name"] = "w"
	spec := some(map[string]any{
		"args": []any{word.Draw(t, "arg")}, "tags": []any{word.Draw(t, "tag")}, "selector": words(), "ports": ports(), "extra": ports(),
	}, "args", "tags", "selector", "ports", "extra")
	spec["color"] = word.Draw(t, "color")
	spec["resources"] = map[string]any{"requests": map[string]any{"cpu": "1"}, "limits": map[string]any{"cpu": word.Draw(t, "cpu")}}
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": spec}}
}

func TestAnEditMovesTheValuesThatAServersUpdateWould(t *testing.T) {
	types := widgetTypes(t)
	valueOwners := func(object runtime.Object) map[string]string {
		byPath := ownerOf(t, object.(owners.Object))
		// Owning a map or a keyed list, apart from what is in it, causes no conflict.
		for _, path := range []string{
			".spec", ".spec.tags", ".spec.ports", ".spec.extra", ".spec.resources", ".spec.resources.requests", ".spec.resources.limits",
			".metadata.labels", ".metadata.annotations",
		} {
			delete(byPath, path)
		}
		return byPath
	}
	rapid.Check(t, func(r *rapid.T) {
		applied, edited := drawWidget(r), drawWidget(r)
		server := managedfieldstest.NewTestFieldManager(types, applied.GroupVersionKind())
		if err := server.Apply(applied, "alice", false); err != nil {
			r.Fatal(err)
		}
		backing := stored(t, server.Live().(owners.Object))
		if err := server.Update(edited.DeepCopy(), owners.EditManager); err != nil {
			r.Fatal(err)
		}
		if err := owners.Restore(edited, backing, types); err != nil {
			r.Fatal(err)
		}
		if diff := cmp.Diff(valueOwners(server.Live()), valueOwners(edited)); diff != "" {
			r.Error(diff)
		}
	})
}
