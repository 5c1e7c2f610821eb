package ownership_test

import (
	"errors"
	"strings"
	"testing"
	"unicode"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/fieldwarden/fieldwarden/internal/ownership"
	"github.com/fieldwarden/fieldwarden/internal/tree"
)

func TestAPathFindsWhatItNames(t *testing.T) {
	content := decode(t, `{metadata: {annotations: {a.b/c: one, a.b/c.d: two}, finalizers: [x/y, z]},
		ports: [{port: 53, protocol: TCP, name: t}, {port: 53, protocol: UDP, name: u}, {port: 1000000, name: 'a,b]'}]}`)
	for text, want := range map[string]string{
		`.metadata.annotations["a.b/c"]`:    `.metadata.annotations["a.b/c"]`,
		`.metadata.annotations.['a.b/c.d']`: `.metadata.annotations["a.b/c.d"]`,
		`.metadata.annotations[*]`:          `.metadata.annotations["a.b/c"] .metadata.annotations["a.b/c.d"]`,
		`.metadata.finalizers[=x/y]`:        `.metadata.finalizers[0]`,
		`.ports[port=53,protocol=UDP].name`: `.ports[1].name`,
		`.ports[port=53]`:                   `.ports[0] .ports[1]`,
		`.ports[port=1000000]`:              `.ports[2]`,
		`.ports[name="a,b]"]`:               `.ports[2]`,
		`.ports[*].protocol`:                `.ports[0].protocol .ports[1].protocol`,
		`.ports[1].port`:                    `.ports[1].port`,
		`.ports[7]`:                         ``,
		`.ports.name`:                       ``,
	} {
		var got []string
		for _, place := range ownership.MustParsePath(text).Find(content) {
			got = append(got, ownership.PathOf(place).String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s finds %q, not %q", text, got, want)
		}
	}
}

func TestAPathCoversAFieldAndWhatIsBelow(t *testing.T) {
	content := decode(t, `{ports: [{port: 1, name: a}, {port: 2, name: b}]}`)
	field := fieldpath.MakePathOrDie("ports", fieldpath.KeyByFields("port", 2), "name")
	for text, want := range map[string]bool{
		".ports": true, ".ports[*].name": true, ".ports[port=2]": true, ".ports[name=b]": true, ".ports[1]": true,
		".port": false, ".ports[port=1]": false, ".ports[name=a]": false, ".ports[0]": false, ".ports[*].name.more": false,
	} {
		if got := ownership.MustParsePath(text).Covers(field, content); got != want {
			t.Errorf("%s covers it: %t", text, got)
		}
	}
}

func TestABadPathIsPointedAt(t *testing.T) {
	for text, offset := range map[string]int{
		"": 0, "spec": 0, ".": 1, ".spec..x": 6, ".a[": 3, ".a[name=x": 9, ".a[name=]": 8, ".a[b]": 3,
		`.a["b]`: 3, ".a.b/c": 4, ".a[x=1,y]": 8, ".a[-1]": 3,
	} {
		_, err := ownership.ParsePath(text)
		if bad, ok := errors.AsType[*ownership.PathError](err); !ok || bad.Offset != offset {
			t.Errorf("%q gives %v, and not an error at %d", text, err, offset)
		} else if !strings.HasSuffix(err.Error(), "\n  "+strings.Repeat(" ", offset)+"^") {
			t.Errorf("the caret is misplaced in\n%v", err)
		}
	}
}

// FuzzParsePath checks that no text crashes the parser, and that a path printed
// for any key, even that text, can be pasted back.
func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{".spec.replicas", `.a["b.c/d"][*]`, `.p[port=53,protocol="U\x1bP"]`, ".f[=x]", ".r[0]", "53", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if path, err := ownership.ParsePath(text); err != nil {
			if lines := strings.Split(err.Error(), "\n"); len(lines) != 3 {
				t.Fatalf("the error is %q", err)
			}
		} else if again := ownership.MustParsePath(path.String()); again.String() != path.String() {
			t.Fatalf("%s is read as %s", path, again)
		}

		field := fieldpath.MakePathOrDie(text, fieldpath.KeyByFields(text, text), "set", value.NewValueInterface(text))
		content := tree.Map{text: []any{tree.Map{"set": []any{text}, text: text}}}
		printed := ownership.PathOf(field).String()
		path, err := ownership.ParsePath(printed)
		if err != nil || strings.ContainsFunc(printed, unicode.IsControl) || !path.Covers(field, content) ||
			text != "set" && len(path.Find(content)) != 1 {
			t.Fatalf("%s does not name the field that it was printed for: %v", printed, err)
		}
	})
}
