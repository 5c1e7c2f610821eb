package owners_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fieldwarden/fieldwarden/projection/owners"
)

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

func compressed(data []byte) string {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return "v1+gzip:" + base64.StdEncoding.EncodeToString(packed.Bytes())
}

// The samples are annotations that stand in clusters. Never write them again: add one for a new version.
func TestTheSamplesOfEachFormatOpenAndTheirChecksumsStillHold(t *testing.T) {
	for name, ports := range map[string]int{"v1.txt": 3, "v1-gzip.txt": 200} {
		view := withPorts(t, ports, sameName)
		want := ownerOf(t, view)
		want[".spec.ratio"] = owners.EditManager
		view.Object["spec"].(map[string]any)["ratio"] = 0.25
		if err := owners.Restore(view, annotated(sample(t, name)), nil); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(want, ownerOf(t, view)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if got := stored(t, withPorts(t, 3, sameName)).GetAnnotations()[owners.Annotation]; got != sample(t, "v1.txt") {
		t.Errorf("the format has changed:\n%s", got)
	}
}

func TestOwnersCompressedByAnotherBuildAreNotWrittenAgain(t *testing.T) {
	packed, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(sample(t, "v1-gzip.txt"), "v1+gzip:"))
	if err != nil {
		t.Fatal(err)
	}
	packed[9] = 3 // The header's byte for the operating system.
	theirs := "v1+gzip:" + base64.StdEncoding.EncodeToString(packed)
	backing := annotated(theirs)
	if err := owners.Store(withPorts(t, 200, sameName), backing); err != nil || backing.GetAnnotations()[owners.Annotation] != theirs {
		t.Errorf("error = %v, or the annotation changed", err)
	}
}

func damagedAnnotations(t testing.TB) map[string]string {
	good := sample(t, "v1.txt")
	swap := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	return map[string]string{
		"empty":             "",
		"no version":        "[]",
		"later version":     swap("v1:", "v2:"),
		"cut JSON":          good[:len(good)/2],
		"null":              "v1:null",
		"not base64":        "v1+gzip:!!!",
		"cut gzip":          sample(t, "v1-gzip.txt")[:200],
		"bad operation":     swap("Apply", "Steal"),
		"unprintable name":  swap("alice", `\u001b[2J`),
		"long name":         swap("alice", strings.Repeat("a", 129)),
		"no apiVersion":     swap("example.com/v1", ""),
		"bad time":          swap("2026-01-02", "yesterday"),
		"bad path":          swap(`k:{\"port\":0}`, "k:{"),
		"value in a set":    swap(`"f:size":{}`, `"f:size":1`),
		"deep nesting":      swap(`"f:size":{}`, strings.Repeat(`"f:a":{`, 600)+strings.Repeat("}", 600)),
		"checksums cut off": swap(`"main":{`, `"other":{"fields":"AAAA"},"main":{`),
	}
}

func TestADamagedAnnotationLeavesAViewWithNoOwners(t *testing.T) {
	for name, text := range damagedAnnotations(t) {
		view := parse(t, widget)
		if err := owners.Restore(view, annotated(text), nil); !errors.Is(err, owners.ErrDamaged) || len(view.GetManagedFields()) > 0 {
			t.Errorf("%s: error = %v, with %d owners", name, err, len(view.GetManagedFields()))
		}
	}
}

func TestACompressionBombIsRefusedAtTheLimit(t *testing.T) {
	backing, view := annotated(compressed(make([]byte, 64<<20))), parse(t, widget)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := owners.Restore(view, backing, nil)
	runtime.ReadMemStats(&after)
	if !errors.Is(err, owners.ErrDamaged) || !strings.Contains(err.Error(), "limit of 4 MiB") {
		t.Errorf("error = %v", err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 32<<20 {
		t.Errorf("allocated %d MiB", allocated>>20)
	}
}

// FuzzRestore checks that whatever an annotation holds, a server accepts the owners that come of it.
func FuzzRestore(f *testing.F) {
	f.Add(sample(f, "v1.txt"), false)
	f.Add(strings.TrimPrefix(sample(f, "v1.txt"), "v1:"), true)
	for _, text := range damagedAnnotations(f) {
		f.Add(text, false)
	}
	original, types := parse(f, widget), widgetTypes(f)
	f.Fuzz(func(t *testing.T, text string, compress bool) {
		if compress {
			text = compressed([]byte(text))
		}
		view := original.DeepCopy()
		if err := owners.Restore(view, annotated(text), types); err != nil && !errors.Is(err, owners.ErrDamaged) {
			t.Fatal(err)
		}
		entries := view.GetManagedFields()
		if err := managedfields.ValidateManagedFields(entries); err != nil {
			t.Fatal(err)
		}
		if problems := metavalidation.ValidateManagedFields(entries, field.NewPath("managedFields")); len(problems) > 0 {
			t.Fatal(problems)
		}
		again := view.DeepCopy()
		if err := owners.Restore(again, stored(t, view), types); err != nil || !cmp.Equal(ownerOf(t, view), ownerOf(t, again)) {
			t.Fatalf("stored and restored: %v\n%s", err, cmp.Diff(ownerOf(t, view), ownerOf(t, again)))
		}
	})
}
