package tree_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

func port(number int, protocol string) fieldpath.Path {
	return fieldpath.MakePathOrDie("ports", fieldpath.KeyByFields("port", number, "protocol", protocol), "name")
}

func TestAFinderAgreesWithGet(t *testing.T) {
	var ports []any
	for i := range int64(40) {
		ports = append(ports, tree.Map{"port": i, "protocol": "TCP", "name": i})
	}
	ports = append(ports, tree.Map{"port": int64(7), "protocol": "TCP", "name": "last"}, tree.Map{"port": int64(99), "name": "defaulted"})
	content := tree.Map{"ports": ports}
	finder := tree.NewFinder(content)
	for _, c := range []struct {
		path fieldpath.Path
		want any
	}{{port(3, "TCP"), int64(3)}, {port(7, "TCP"), "last"}, {port(99, "TCP"), "defaulted"}, {port(3, "UDP"), nil}} {
		if got, _ := tree.Get(content, c.path); got != c.want || finder.Value(c.path) != c.want {
			t.Errorf("%s is %v to Get and %v to a Finder, not %v", c.path, got, finder.Value(c.path), c.want)
		}
	}
}

func TestSetMakesObjectsButNoItemsAndPruneTakesThemAway(t *testing.T) {
	content := tree.Map{"keep": true}
	if !tree.Set(content, tree.Path("a", "b", "c"), "x") || tree.Set(content, port(1, "TCP"), "x") {
		t.Fatalf("the content is %v", content)
	}
	tree.Prune(content, tree.Path("a", "b", "c"))
	if diff := cmp.Diff(tree.Map{"keep": true}, content); diff != "" {
		t.Error(diff)
	}
}

func TestDeleteAllCountsItemsAsTheyWere(t *testing.T) {
	item := func(n int64) tree.Map { return tree.Map{"port": n, "protocol": "TCP", "name": "x"} }
	content := tree.Map{"ports": []any{item(1), item(2), item(3)}, "args": []any{"a", "b", "c"}}
	tree.DeleteAll(content, []fieldpath.Path{
		port(1, "TCP")[:2], port(1, "TCP"), port(3, "TCP"), port(4, "TCP"),
		fieldpath.MakePathOrDie("args", 0), fieldpath.MakePathOrDie("args", 1), fieldpath.MakePathOrDie("args", 3),
	})
	want := tree.Map{"ports": []any{item(2), tree.Map{"port": int64(3), "protocol": "TCP"}}, "args": []any{"c"}}
	if diff := cmp.Diff(want, content); diff != "" {
		t.Error(diff)
	}
}

func TestPruneAllRemovesWhatItEmpties(t *testing.T) {
	content := tree.Map{"items": []any{
		tree.Map{"name": "a", "inner": tree.Map{"args": []any{"x", "y"}}},
		tree.Map{"inner": tree.Map{"args": []any{"x", "y"}}},
		tree.Map{"inner": tree.Map{"args": []any{"x"}}},
	}}
	arg := func(item, arg int) fieldpath.Path {
		return fieldpath.MakePathOrDie("items", item, "inner", "args", arg)
	}
	tree.PruneAll(content, []fieldpath.Path{arg(0, 0), arg(0, 1), arg(1, 0), arg(2, 0)})
	want := tree.Map{"items": []any{tree.Map{"name": "a"}, tree.Map{"inner": tree.Map{"args": []any{"y"}}}, tree.Map{}}}
	if diff := cmp.Diff(want, content); diff != "" {
		t.Error(diff)
	}
}

func TestALoopOverElementsMayEndAtAnyOfThem(t *testing.T) {
	set := fieldpath.NewSet(tree.Path("a"), tree.Path("b"), tree.Path("b", "x"), tree.Path("c", "x"), tree.Path("d", "x"))
	want := []string{"a", "b", "c", "d"}
	for n := 1; n <= len(want); n++ {
		var got []string
		for element := range tree.Elements(set) {
			got = append(got, *element.FieldName)
			if len(got) == n {
				break
			}
		}
		if diff := cmp.Diff(want[:n], got); diff != "" {
			t.Error(diff)
		}
	}
}
