package yamlfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

type object = map[string]any

func values(t *testing.T, text string) []any {
	t.Helper()
	documents, err := Parse("f.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var all []any
	for _, document := range documents {
		all = append(all, document.Value)
	}
	return all
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const first, second = "name: café 🙂\nnote: |\n  one\n  two\n", "size: 3\ntail: |\n  end\n"
	const clean = first + "---\n" + second
	const firstJSON, secondJSON = `{"name":"caf\u00e9 \ud83d\ude42","note":"one\ntwo\n"}`, `{"size":3,"tail":"end\n"}`
	want := []any{object{"name": "café 🙂", "note": "one\ntwo\n"}, object{"size": int64(3), "tail": "end\n"}}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	encode := func(e encoding.Encoding) string {
		text, err := e.NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"clean":                    clean,
		"byte order mark":          "\uFEFF" + clean,
		"joined files with marks":  "\uFEFF" + first + "\uFEFF---\n# Source: b\n\uFEFF" + second,
		"CRLF":                     crlf,
		"CR":                       strings.ReplaceAll(clean, "\n", "\r"),
		"CRLF converted twice":     strings.ReplaceAll(clean, "\n", "\r\r\n"),
		"no last line feed":        strings.TrimSuffix(clean, "\n"),
		"UTF-16 from PowerShell":   encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16 big-endian":        encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"empty documents":          "---\n---\n# only a comment\n---\n" + first + "---\nnull\n---\n\t\n---\n" + second + "---\n",
		"comments on markers":      "--- # one\n" + first + "---# two\n" + second,
		"directive and end marker": "%YAML 1.2\n---\n" + first + "...\n---\n" + second + "...\n",
		"content on the marker":    first + "--- " + secondJSON,
		"JSON stream":              firstJSON + secondJSON,
		"JSON lines with tabs":     "\t" + firstJSON + "\r\n\r\n\t" + secondJSON,
		"JSON between markers":     firstJSON + "\n---\n" + secondJSON,
		"JSON, then a comment":     first + "---\n" + secondJSON + " # done\n",
		"flow style":               first + "---\n{size: 3, tail: \"end\\n\"}",
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, values(t, text)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAnAliasIsACopy(t *testing.T) {
	value := values(t, "a: &labels {app: web}\nb: *labels\n")[0].(object)
	value["a"].(object)["app"] = "changed"
	if got := value["b"].(object)["app"]; got != "web" {
		t.Errorf("b.app = %v", got)
	}
}

func TestDocumentsAndItemsKnowTheirLines(t *testing.T) {
	documents, err := Parse("f", []byte("# head\n\na: 1\n---\n# Source: b\nitems:\n- a: 1\n\n- b: 2\n---\n\n{\"a\": 1}\n[\n1,\n{\n}]\n"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, document := range documents {
		got = append(got, fmt.Sprint(document.Line, document.ItemLines))
	}
	if diff := cmp.Diff([]string{"3 []", "6 [7 9]", "12 []", "13 [14 15]"}, got); diff != "" {
		t.Error(diff)
	}
}

// Each text holds "hunter2" as a value, which no message may repeat.
var brokenTexts = []struct{ name, text, want string }{
	{"tab", "a:\n  b: hunter2\n\tc: 1\n", "f:3: the line is indented with a tab"},
	{"tab first", "p: hunter2\na:\n\tb: 1\n", "f:3: the line is indented with a tab"},
	{"no-break space", "a:\n\u00a0\u00a0b: hunter2\n", "f:2: the line is indented with a no-break space"},
	{"no-break space after a key", "p: hunter2\na:\u00a01\nb: 2\n", "f:2: a no-break space follows"},
	{"comment above JSON", "// note\n{\n  \"p\": \"hunter2\"\n}\n", "f:1: neither JSON nor YAML has //"},
	{"repeated key", "x: 1\n---\na: hunter2\nb: 1\na: hunter22\n", `f:5: the key "a" is repeated (first on line 3)`},
	{"two objects of one kind", "kind: A\nname: a\nkind: A\nname: hunter2\n", `f:4: the key "name" is repeated (first on line 2) with another value: is a "---"`},
	{"merge below a key", "b: &b {a: 1, z: 1}\nc:\n  z: hunter2\n  <<: *b\n", `f:4: the merge key << gives the key "z" another value`},
	{"merge below a null", "z:\n<<: [{a: 1}, {z: hunter2}]\n", `f:2: the merge key << gives the key "z" another value`},
	{"repeated key, respelled", "on: hunter2\n\"true\": 1\n", `f:2: the key "true" is repeated`},
	{"repeated key after a merge", "<<: {a: 1}\na: 2\na: hunter2\n", `f:3: the key "a" is repeated (first on line 2)`},
	{"repeated key in JSON", "{\n\"a\": \"hunter2\",\n\"a\": 2}", `f:3: the key "a" is repeated (first on line 2)`},
	{"objects run together", "kind: A\np: hunter2\nkind: B\n", `is a "---" missing`},
	{"template value", "p: hunter2\nname: {{ .Values.name }}\n", "f:2: this is a template that was not rendered"},
	{"template and text", "p: hunter2\nm:\n  a: 1\n  name: {{ .Release.Name }}-web\n", "f:4: this is a template"},
	{"template block", "{{- if .Values.on }}\np: hunter2\n{{- end }}\n", "f:1: this is a template"},
	{"template include", "p: hunter2\nlabels:\n  {{- include \"labels\" . | nindent 4 }}\n", "f:3: this is a template"},
	{"template between keys", "p: hunter2\n{{ if .x }}\nq: 1\n{{ end }}\n", "f:2: this is a template"},
	{"Jinja", "p: hunter2\n{% if x %}\nq: 1\n", "f:2: this is a template"},
	{"merge conflict", "p: hunter2\n<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> main\n", "f:2: this is a marker of a merge conflict"},
	{"code fence", "```yaml\np: hunter2\n```\n", "f:1: this is a Markdown code fence"},
	{"bad indentation", "a:\n  b:\n    c: 1\n    d: 2\n    e: 3\n   f: hunter2\n  g: 1\n", "f:6: broken YAML: did not find expected key"},
	{"colon in a string", "a: 1\nb: hunter2: x\n", "f:2: broken YAML: mapping values are not allowed"},
	{"open quote", "a: 1\nb: \"hunter2\nc: 1\n", "f:2: broken YAML: a quote is never closed"},
	{"open bracket", "a: 1\nb: [hunter2\nc: 1\n", "f:2: broken YAML: did not find expected ',' or ']'"},
	{"star", "a: 1\nb: 2\npassword: *hunter2\n", "f:3: broken YAML: an alias refers to an anchor"},
	{"wrong tag", "a: !!int hunter2\n", "f:1: the value is not a valid !!int"},
	{"list as a key", "? [hunter2]\n: 1\n", "f:1: a key must be a string"},
	{"null key", "~: hunter2\n", "f:1: this key is not a string"},
	{"infinity", "p: hunter2\na: .inf\n", "f:2: Kubernetes has no infinity"},
	{"merge of a string", "<<: hunter2\n", "f:1: the merge key << takes a mapping"},
	{"anchor in itself", "a: &a [hunter2, *a]\n", "does an anchor hold an alias of itself?"},
	{"control character", "a: 1\nb: hunter2\x1b[0m\n", "f:2: the line holds a control character"},
	{"Latin-1", "a: 1\nb: hunter2\xe9\n", "f:2: this is not UTF-8"},
	{"cut UTF-16", "\xff\xfea\x00:\x00 \x00\x3d\xd8", "f: this is not UTF-8"},
	{"cut JSON", "{\n\"a\": \"hunter2\",\n\"b\": [\n", "f:3: broken JSON: unexpected end of JSON input"},
	{"JSON with no comma", "{\n\"a\": 1,\n\"b\": \"x\"\n\"hunter2\": 2}", "f:4: broken JSON: unexpected character after object key:value pair"},
	{"broken JSON stream", "{\"a\": 1}\n{\"a\": hunter2}\n", "f:2: broken JSON"},
	{"JSON number out of range", "{\"hunter\": 1e999}", "f:1: the value is not a valid !!float"},
}

func TestAProblemNamesItsCauseAndLineButNoValue(t *testing.T) {
	for _, c := range brokenTexts {
		t.Run(c.name, func(t *testing.T) {
			_, err := Parse("f", []byte(c.text))
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("error = %v, want %s", err, c.want)
			}
		})
	}
}

func TestABrokenDocumentDoesNotHideTheOthers(t *testing.T) {
	documents, err := Parse("f", []byte("a: [\n---\nb: 1\n---\nc: 1\nc: 2\n"))
	problems := Problems("f", err)
	if len(documents) != 1 || documents[0].Line != 3 || len(problems) != 2 || problems[0].Line != 1 || problems[1].Line != 6 {
		t.Errorf("documents = %v, error = %v", documents, err)
	}
}

func TestAFileNameCannotDriveTheTerminal(t *testing.T) {
	_, err := Parse("a\x1b[2J.yaml", []byte("a: ["))
	if err == nil || !strings.HasPrefix(err.Error(), `"a\x1b[2J.yaml":1: `) {
		t.Errorf("error = %q", err)
	}
}

func TestALongListReadsItemByItemAsItDoesWhole(t *testing.T) {
	const n = 4000
	repeat := func(item string) string { return strings.Repeat(item, n) }
	for name, c := range map[string]struct {
		text   string
		byItem bool
	}{
		"kubectl get":     {"apiVersion: v1\nitems:\n" + repeat("- a: |+\n    text\n\n  b: [1]\n# note\n") + "kind: List\n", true},
		"indented":        {"# dump\nkind: List\nitems:\n" + repeat("  - a: 1\n    b:\n    - 2\n"), true},
		"bare":            {"# dump\n" + repeat("-\n  name: something\n"), true},
		"JSON":            {"{\"kind\": \"List\",\n\"items\": [\n" + repeat("{\"name\":\n\"something\"},\n") + "null],\n\"z\": 1}\n", true},
		"bare JSON":       {"\n[" + repeat("{\"name\": \"something\"},\n") + "1]\n", true},
		"shared anchor":   {"items:\n- &a {x: 1}\n" + repeat("- name: *a # the first\n"), false},
		"dash in a quote": {"items:\n" + repeat("- \"some text\n- and more\"\n"), false},
		"inside a quote":  {"items: [1]\na: \"\nitems:\n" + repeat("- name: something\n") + "b\"\n", false},
	} {
		t.Run(name, func(t *testing.T) {
			p := piece{text: []byte(c.text), isJSON: looksLikeJSON([]byte(c.text))}
			want, problem := (&reader{file: "f"}).readPiece(p)
			got, err := Parse("f", p.text)
			if problem != nil || err != nil || len(c.text) < longList {
				t.Fatal(problem, err, len(c.text))
			}
			if !sameDocuments(want, got) {
				t.Error("the documents differ")
			}
			if _, byItem := readByItem(p); byItem != c.byItem {
				t.Errorf("read item by item: %v", byItem)
			}
		})
	}
}

func TestOtherEncodingsAreRefusedAndNeverMisread(t *testing.T) {
	const accented = "a: café\n"
	for name, c := range map[string]struct {
		encoding     encoding.Encoding
		prefix, text string
	}{
		"UTF-16 with no mark":            {unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "", accented},
		"UTF-16 with no mark, all ASCII": {unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "", "a: 1\n"},
		"big-endian JSON with no mark":   {unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "", `{"a": 1}`},
		"UTF-16 appended to UTF-8":       {unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "b: 1\n#", "a: 1\n"},
		"UTF-32":                         {utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "", accented},
		"big-endian UTF-32":              {utf32.UTF32(utf32.BigEndian, utf32.UseBOM), "", accented},
		"Latin-1":                        {charmap.ISO8859_1, "", accented},
		"Latin-1 in JSON":                {charmap.ISO8859_1, "", `{"a": "café"}`},
		"Latin-1 in the last byte":       {charmap.ISO8859_1, "", "a: café"},
		"Latin-1 after a UTF-8 mark":     {charmap.ISO8859_1, byteOrderMark, accented},
	} {
		t.Run(name, func(t *testing.T) {
			text, err := c.encoding.NewEncoder().String(c.text)
			if err != nil {
				t.Fatal(err)
			}
			documents, err := Parse("f.yaml", []byte(c.prefix+text))
			if len(documents) > 0 || err == nil || !strings.HasPrefix(err.Error(), "f.yaml:") ||
				!strings.HasSuffix(err.Error(), "save the file as UTF-8") {
				t.Errorf("documents = %v, error = %v", documents, err)
			}
		})
	}
}

func TestAReplacementCharacterInUTF8IsKept(t *testing.T) {
	if diff := cmp.Diff([]any{object{"a": "x\uFFFD"}}, values(t, "a: x\uFFFD\n")); diff != "" {
		t.Error(diff)
	}
}

func TestALongListIsNotEqualToAnEmptyOneThatRepeatsItsKey(t *testing.T) {
	for _, text := range []string{
		"items:\n" + strings.Repeat("- a: 1\n", longList) + "items: []\n",
		`{"items": [` + strings.Repeat("1,", longList) + `1], "items": []}`,
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), `"items" is repeated`) {
			t.Errorf("%.20q: got %v", text, err)
		}
	}
}
