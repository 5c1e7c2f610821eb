package yamlfile

import (
	"math/rand/v2"
	"strings"
	"testing"
)

const usualManifest = `# A comment
apiVersion: apps/v1
metadata:
  name: web   # another
  annotations:
    "a.b/c": 'x'
    url: http://example.com/#top
spec:
  replicas: 2

  containers:
  - name: app
    args: ["--listen=:8080", -v, 1.5]
    command:
      - /bin/sh
      - |
        echo a: b

          # kept
    resources: {}
    empty:
  -   name: side
      script: |-
       one
`

// agreeOn reports whether the quick reader took the text, and fails if it is wrong.
func agreeOn(t *testing.T, text string) bool {
	t.Helper()
	p := piece{text: []byte(strings.TrimSuffix(text, "\n") + "\n"), offset: 3}
	got, _, ok := readQuickly(p, &sharedMappings{})
	if !ok {
		return false
	}
	if want, problem := new(reader).readFully(p); problem != nil || !sameDocuments(want, []Document{got}) {
		t.Fatalf("%q\nquick: %#v\nfull:  %#v, %v", text, got, want, problem)
	}
	return true
}

func TestTheUsualStyleIsReadQuickly(t *testing.T) {
	if !agreeOn(t, usualManifest) {
		t.Error("the quick reader gave up")
	}
}

// Random bytes are seldom YAML, so this builds lines from YAML's own parts.
func TestTheQuickReaderAgreesWithTheFullParser(t *testing.T) {
	starts := []string{"a:", "b:", "c:", "d: ", "- ", "- e:", "- f: ", "-  g: ", "h: ", "i: ", "", "-", "'j': ", "k :", "1: ", "l:m: ", "- - ", "? ", "--- ", "... "}
	ends := append([]string{"|", "|", "|-", "x # c", "# c", "x#c", "[]", "[a, 'b' ,1,]", "[a b]", "[-]", "[a:b]", "[,]", "{}", "{}#", "'a''b'", `"a\n"`, "a: b", "a:", "-x", " ", "   ", "---", "x  "}, scalars[:30]...)
	random, taken := rand.New(rand.NewPCG(1, 2)), 0
	for range 40_000 {
		var text strings.Builder
		for line := range 1 + random.IntN(5) {
			text.WriteString(strings.Repeat(" ", min(line, 1)*[]int{0, 0, 0, 1, 2, 2, 2, 3, 4}[random.IntN(9)]))
			start := starts[random.IntN(1+random.IntN(len(starts)))]
			text.WriteString(start)
			if !strings.HasSuffix(start, ":") {
				text.WriteString(ends[random.IntN(1+random.IntN(len(ends)))])
			}
			text.WriteString("\n")
		}
		if agreeOn(t, text.String()) {
			taken++
		}
	}
	if taken < 4000 {
		t.Errorf("only %d texts were compared", taken)
	}
}

func FuzzQuick(f *testing.F) {
	f.Add(usualManifest)
	f.Add("- a: 1\n- b\n")
	f.Fuzz(func(t *testing.T, text string) { agreeOn(t, text) })
}
