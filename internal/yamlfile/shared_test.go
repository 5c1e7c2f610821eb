package yamlfile

import (
	"reflect"
	"strings"
	"testing"
)

func TestSharingChangesNoValue(t *testing.T) {
	text := []byte(strings.Join([]string{
		"top:\n  a: 1\n  b: 2\n",
		"other:\n  a: 1\n  b: 2\nnext: 1\n",
		// The same text from "a" on is two keys here, and one with a mapping inside there.
		"top:\n    a:\n    b: 2\n",
		"top:\n  a:\n    b: 2\n",
		"list:\n- a:\n  b: 2\n- a:\n    b: 2\n",
		"top:\n  a: |\n    text\n",
		"top:\n  a: |\n    text\n     \n",
		"top:\n  a: 1\n  b: 2\n   c: broken\n",
		"top:\n  a: 1\n  b: 2\n  c: {flow: style}\n",
	}, "---\n"))
	want, wantErr := Parse("f", text)
	got, err := ParseShared("f", text)
	if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(err, wantErr) {
		t.Fatalf("got %v, %v\nwant %v, %v", got, err, want, wantErr)
	}
	memory := func(document Document, key string) uintptr {
		return reflect.ValueOf(document.Value).MapIndex(reflect.ValueOf(key)).Elem().Pointer()
	}
	if memory(got[0], "top") != memory(got[1], "other") || memory(want[0], "top") == memory(want[1], "other") {
		t.Error("only ParseShared should share two equal mappings")
	}
}
