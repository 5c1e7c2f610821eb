package ownership

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/fieldwarden/fieldwarden/internal/tree"
)

func TestAPathSetAnswersAsItsPathsDoOneByOne(t *testing.T) {
	port := func(name string, number int64) tree.Map {
		return tree.Map{"name": name, "port": number, "a": tree.Map{"b": "x"}}
	}
	content := tree.Map{
		"a": tree.Map{"a": "x", "b": []any{"x", "y", int64(1)}},
		"b": []any{port("x", 1), port("y", 1), tree.Map{"name": "z", "b": []any{"y"}}},
	}
	selectors := []string{".a", ".b", ".name", "[*]", "[0]", "[2]", "[=x]", "[=1]", "[name=x]", "[name=z]", "[port=1]", "[name=y,port=1]"}
	elements := []fieldpath.PathElement{
		fieldpath.FieldNameElement("a"), fieldpath.FieldNameElement("b"), fieldpath.IndexElement(0), fieldpath.IndexElement(1),
		fieldpath.ValueElement(value.NewValueInterface("x")), fieldpath.ValueElement(value.NewValueInterface(int64(1))),
		fieldpath.KeyElementByFields("name", "x"), fieldpath.KeyElementByFields("name", "y"), fieldpath.KeyElementByFields("name", "gone"),
		fieldpath.KeyElementByFields("name", "y", "port", int64(1)),
	}
	random, covered, placed := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range 3000 {
		var paths []Path
		var want []string
		for i := range 1 + random.IntN(4) {
			text := selectors[random.IntN(2)]
			for range random.IntN(3) {
				text += selectors[random.IntN(len(selectors))]
			}
			paths = append(paths, MustParsePath(text))
			for _, place := range paths[i].Find(content) {
				want = append(want, fmt.Sprint(place, i))
			}
		}
		set := NewPathSet(paths)
		var got []string
		for _, place := range set.Find(content) {
			got = append(got, fmt.Sprint(place.At, place.Path))
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("%v finds %v, want %v", paths, got, want)
		}
		placed += len(got)
		for range 10 {
			field := fieldpath.Path{elements[random.IntN(2)]}
			for range random.IntN(4) {
				field = append(field, elements[random.IntN(len(elements))])
			}
			want := slices.ContainsFunc(paths, func(path Path) bool { return path.Covers(field, content) })
			if set.Covers(field, content) != want {
				t.Fatalf("%v covers %v: got %t", paths, field, !want)
			}
			if want {
				covered++
			}
		}
	}
	if covered < 1000 || placed < 1000 {
		t.Errorf("only %d fields were covered, and %d places found", covered, placed)
	}
}
