package yamlfile

import (
	"bytes"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	kjson "sigs.k8s.io/json"
	kyaml "sigs.k8s.io/yaml"
)

// asKubectl reads one document by the road that kubectl takes.
func asKubectl(text []byte) (value any, err error) {
	if text, err = kyaml.YAMLToJSON(text); err != nil {
		return nil, err
	}
	return value, kjson.UnmarshalCaseSensitivePreserveInts(text, &value)
}

var scalars = append(strings.Fields(`on On ON oN off y n Y yes no NO true True tRUE null Null ~ nil
	0 -0 +1 0755 0o755 0O17 089 0x1F 0XfF -0x1f 0b101 -0b11 0b-1 1_000 _1 1__ 1:30 190:20:30
	1e3 1E3 1e-3 1.0 1.10 1. .5 -.5 +.5 ._5 .1_0 -0.0 1e21 1e20 1e999 1.5e300 0x1p4 123456789.123456789e10 1.2.3 . - + -inf +Inf -nan
	9007199254740993 9223372036854775807 -9223372036854775808 9223372036854775808 18446744073709551616 9.223372036854775807e18
	2024-01-02 2024-01-02T03:04:05Z 2001-12-14t21:59:43.10-05:00 128Mi 500m = << "on" '0755' "\u00e9\x41" .inf -.INF .nan`),
	"", "!!str 1", "!!int '12'", "!!float 1", "!!float 9007199254740993", "!!bool yes", "!!null ''", "!!int x", "!!binary aGk=", "!!binary /w==",
	"!!timestamp 2024-01-02", "!!timestamp x", "!custom 1", "! 1", "! on", "&a ! 1", "!", "2024-01-02 03:04:05")

var structures = []string{
	"base: &b {x: 1, z: 2}\nuse:\n  <<: *b\n  z: 3\n",
	"base: &b {x: 1, z: 2}\nuse:\n  z: 2\n  <<: *b\n",
	"a: &a {x: 1}\nb: &b {x: 2}\nuse: {x: 1, <<: [*a, *b]}\n",
	"a: {b: [1, x]}\nc: 1\na:\n  b: [1.0, \"x\"]\n",
	"{\"a\": 1, \"a\": 1}\n",
	"a: &a {x: 1}\nb: &b {x: 2, z: 2}\nuse: {<<: [*a, *b]}\nagain: {<<: *a, <<: *b}\n",
	"a: &k name\n*k : 1\n\"<<\": 2\n",
	"a: >-\n  one\n  two\n\n  three\nb: |2+\n    x\n\nc: 'it''s'\nd: long\n  line\n",
	"items:\n- a: 1\n- b: [1, {c: d}]\nkind: List\n",
	"{\"items\": [{\"a\": 1.0}, [], null, \"x\"], \"b\": 1e2}\n",
}

func TestValuesMeanWhatTheyMeanToKubectl(t *testing.T) {
	texts := append([]string(nil), structures...)
	for _, scalar := range scalars {
		texts = append(texts, "key: "+scalar+"\n", "? "+scalar+"\n: {a: value}\n")
	}
	for _, text := range texts {
		want, wantErr := asKubectl([]byte(text))
		documents, err := Parse("f", []byte(text))
		if (err != nil) != (wantErr != nil) {
			t.Errorf("%q: error = %v, and kubectl's = %v", text, err, wantErr)
		} else if err == nil && !cmp.Equal(want, documents[0].Value) {
			t.Errorf("%q: %s", text, cmp.Diff(want, documents[0].Value))
		}
	}
}

func sameDocuments(a, b []Document) bool { return reflect.DeepEqual(a, b) }

func readByItem(p piece) ([]Document, bool) {
	l, ok := splitList(p)
	if !ok {
		return nil, false
	}
	document, problem := (&reader{file: "f"}).readList(l)
	return []Document{document}, problem == nil
}

// oddBreak matches the line ends of YAML 1.1 that no editor writes, and stray marks.
var oddBreak = regexp.MustCompile("[\u0085\u2028\u2029\uFEFF]")

// FuzzParse checks that no text crashes the reader, that a document which we and
// kubectl both accept has one meaning, and that a list read by item is the same list.
func FuzzParse(f *testing.F) {
	for _, text := range structures {
		f.Add([]byte(text))
	}
	for _, scalar := range scalars {
		f.Add([]byte("key: " + scalar))
	}
	for _, broken := range brokenTexts {
		f.Add([]byte(broken.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		before := bytes.Clone(data)
		_, err := Parse("f", data)
		if !bytes.Equal(before, data) {
			t.Fatal("the input was changed")
		}
		if err != nil && strings.ContainsFunc(err.Error(), isControl) {
			t.Fatalf("a control character in %q", err)
		}
		text, problem := decodeText(data)
		if problem != nil || oddBreak.Match(text) {
			return
		}
		pieces, _ := split(text)
		for _, p := range pieces {
			documents, problem := (&reader{file: "f"}).readPiece(p)
			if problem != nil || len(documents) != 1 {
				continue
			}
			if byItem, ok := readByItem(p); ok && !sameDocuments(documents, byItem) {
				t.Fatalf("whole: %#v\nby item: %#v", documents, byItem)
			}
			if want, err := asKubectl(p.text); err == nil && !p.isJSON && !reflect.DeepEqual(want, documents[0].Value) {
				t.Fatal(cmp.Diff(want, documents[0].Value))
			}
		}
	})
}
