package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/fieldwarden/fieldwarden/internal/yamlfile"
)

// aliasBomb expands to 9^12 values.
var aliasBomb = func() string {
	text := "a0: &a0 [x]\n"
	for i := 1; i <= 12; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}()

// underCap ends the whole test binary if run passes either cap, because a goroutine
// cannot be stopped and would otherwise take the machine with it.
func underCap(memory uint64, limit time.Duration, run func()) {
	runtime.GC()
	done := make(chan struct{})
	go func() {
		defer close(done)
		run()
	}()
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for deadline := time.After(limit); ; {
		select {
		case <-done:
			return
		case <-deadline:
			panic("past the cap on time")
		case <-time.After(5 * time.Millisecond):
			metrics.Read(heap)
			if heap[0].Value.Uint64() > memory {
				panic("past the cap on memory")
			}
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestInputPastALimitIsRefusedUnderACap(t *testing.T) {
	repeat := strings.Repeat
	text := func(text string) io.Reader { return strings.NewReader(text) }
	for name, c := range map[string]struct {
		input io.Reader
		want  string
	}{
		"endless stream":        {endless{}, "larger than the limit of 256 MiB"},
		"huge object":           {text("a: " + repeat("x", 17<<20)), "larger than the limit of 16 MiB"},
		"millions of values":    {text("a: [" + repeat("1,", 2<<20) + "]"), "more than the limit of 1000000 lines, commas and brackets"},
		"alias bomb":            {text(aliasBomb), "aliases expand"},
		"many small bombs":      {text(repeat(strings.Split(aliasBomb, "a5:")[0]+"---\n", 5000)), "aliases expand"},
		"aliases of a long one": {text("a: &a " + repeat("x", 1<<20) + "\nb: [" + repeat("*a,", 1000) + "]"), "aliases expand"},
		"merge of itself":       {text("a: &a {<<: [*a, *a]}"), "nested deeper than the limit of 256 levels"},
		"deep YAML":             {text("a: " + repeat("[", 500_000)), "nested deeper"},
		"deep blocks":           {text(repeat("- ", 300) + "x"), "nested deeper"},
		"deep JSON":             {text(repeat(`{"a":`, 300) + "1" + repeat("}", 300)), "nested deeper"},
		"too many documents":    {text(repeat("a\n---\n", 250_001)), "more than the limit of 250000 documents"},
		"too many items":        {text(repeat("- a\n", 2_000_000)), "more than the limit of 250000 items"},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			memory := uint64(512 << 20)
			if _, never := c.input.(endless); never {
				// io.ReadAll holds a stream twice for a moment, in blocks and joined. Under the
				// race detector, it allocates each of those twice.
				memory = 1536 << 20
			}
			underCap(memory, time.Minute, func() { _, err = Read(Sources{Paths: []string{"-"}, Stdin: c.input}) })
			if !errors.Is(err, yamlfile.ErrLimit) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("error = %.200v, want %s", err, c.want)
			}
		})
	}
}

func TestAFileTooLargeIsRefusedUnread(t *testing.T) {
	inFolder(t, map[string]string{"big.yaml": ""})
	wantError(t, os.Truncate("big.yaml", 1<<30))
	var err error
	underCap(128<<20, time.Minute, func() { _, err = Read(Sources{Paths: []string{"big.yaml"}}) })
	wantError(t, err, "big.yaml: larger than the limit of 256 MiB")
}

func BenchmarkReadListItems(b *testing.B) {
	for _, n := range []int{500, 5000} {
		text := account("a") + "secrets:\n" + strings.Repeat("- name: some-secret\n  namespace: shop\n", n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Read(stdin(text)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
